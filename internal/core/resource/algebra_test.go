package resource

import (
	"math"
	"math/bits"
	"testing"

	"pgregory.net/rapid"

	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

// rangesOf returns the numbers base+i for each bit i of members.
func rangesOf(base, members uint64) Ranges {
	var spans []Range
	for i := range uint64(64) {
		if members>>i&1 != 0 {
			spans = append(spans, Range{base + i, base + i})
		}
	}
	return NewRanges(spans...)
}

func TestRangesBehaveAsSetsOfNumbers(t *testing.T) {
	sharedtest.CheckProperty(t, func(t *rapid.T) {
		base := rapid.SampledFrom([]uint64{0, 1000, math.MaxUint64 - 63}).Draw(t, "base")
		x, y, n := rapid.Uint64().Draw(t, "x"), rapid.Uint64().Draw(t, "y"), rapid.Uint64Max(63).Draw(t, "n")
		a, b := rangesOf(base, x), rangesOf(base, y)
		check(t, map[string]bool{
			"add":      a.Add(b).String() == rangesOf(base, x|y).String(),
			"sub":      a.Sub(b).String() == rangesOf(base, x&^y).String(),
			"contains": a.Contains(b) == (y&^x == 0),
			"has":      a.Has(base+n) == (x>>n&1 != 0),
			"count":    a.Count() == int64(bits.OnesCount64(x)),
		})
	})
}

func check(t *rapid.T, laws map[string]bool) {
	t.Helper()
	for law, kept := range laws {
		if !kept {
			t.Errorf("broken: %s", law)
		}
	}
}

var anyResources = rapid.Custom(func(t *rapid.T) Resources {
	var all Resources
	for _, role := range []string{"", "shop"} {
		all = all.Add(Resources{
			{Name: CPUs, Role: role, Scalar: Amount(rapid.IntRange(0, 5000).Draw(t, "cpus"))},
			{Name: Ports, Role: role, Kind: KindRanges, Ranges: rangesOf(1, rapid.Uint64().Draw(t, "ports"))},
			{Name: "zones", Role: role, Kind: KindSet, Set: rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.ID).Draw(t, "zones")},
		})
	}
	return all
})

func TestResourcesObeyTheAlgebra(t *testing.T) {
	sharedtest.CheckProperty(t, func(t *rapid.T) {
		a, b, c := anyResources.Draw(t, "a"), anyResources.Draw(t, "b"), anyResources.Draw(t, "c")
		before, common := a.String()+b.String(), a.Sub(a.Sub(b))
		p, q := a.Quantities(), b.Quantities()
		check(t, map[string]bool{
			"commutes":             a.Add(b).Equal(b.Add(a)),
			"associates":           a.Add(b).Add(c).Equal(a.Add(b.Add(c))),
			"sum contains parts":   a.Add(b).Contains(a) && a.Add(b).Contains(b),
			"self cancels":         len(a.Sub(a)) == 0,
			"a part can go back":   b.Contains(common) && a.Sub(common).Add(common).Equal(a),
			"roles partition":      a.ForRole("").Add(a.ForRole("shop")).Equal(a),
			"text reads back":      resources(a.String()).Equal(a),
			"quantities cancel":    p.Add(q).Sub(q).Equal(p),
			"quantities stop at 0": len(p.Sub(p.Add(q))) == 0,
			"quantities read back": quantities(p.String()).Equal(p),
			"operands unchanged":   a.String()+b.String() == before,
		})
	})
}

func TestExactFormatReadsBack(t *testing.T) {
	sharedtest.CheckProperty(t, func(t *rapid.T) {
		amount := Amount(rapid.Int64Range(0, 900_000).Draw(t, "digits")) << rapid.IntRange(0, 30).Draw(t, "shift")
		if text := FormatExact(Mem, amount); must(ParseAmount(Mem, text)) != amount {
			t.Fatalf("%d is written %s", amount, text)
		}
	})
}
