package job

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

// setOf returns the instances of a plain set, which has a bit for each.
func setOf(plain uint32) (set Instances) {
	for ; plain != 0; plain &= plain - 1 {
		set.Append(uint32(bits.TrailingZeros32(plain)))
	}
	return set
}

// Every pair of sets of up to seven instances has every way for spans to meet.
func TestSetOperationsAgreeWithAPlainSet(t *testing.T) {
	const sets = 1 << 7
	for a := range uint32(sets) {
		for b := range uint32(sets) {
			x, y := setOf(a), setOf(b)
			for name, results := range map[string][2]Instances{
				"with": {x.With(y), setOf(a | b)}, "without": {x.Without(y), setOf(a &^ b)}, "within": {x.Within(y), setOf(a & b)},
			} {
				if !slices.Equal(results[0], results[1]) {
					t.Fatalf("{%v} %s {%v} is {%v}, want {%v}", x, name, y, results[0], results[1])
				}
			}
			if !slices.Equal(x, setOf(a)) || !slices.Equal(y, setOf(b)) {
				t.Fatalf("an operation on {%v} and {%v} wrote to them", setOf(a), setOf(b))
			}
		}
	}
}

func TestLowestAndHighestTakeFromTheEnds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		set, n := setOf(random.Uint32()&random.Uint32()), 1+random.IntN(16)
		all := slices.Collect(set.All())
		kept := min(n, len(all))
		if got := set.Lowest(n); !got.Valid() || !slices.Equal(slices.Collect(got.All()), all[:kept]) {
			t.Fatalf("the %d lowest of {%v} are {%v}", n, set, got)
		}
		if got := set.Highest(n); !got.Valid() || !slices.Equal(slices.Collect(got.All()), all[len(all)-kept:]) {
			t.Fatalf("the %d highest of {%v} are {%v}", n, set, got)
		}
	}
}

func TestARunThatIsInsertedBelowOthersTakesOneSpan(t *testing.T) {
	set := Instances{{100, 199}}
	for n := range uint32(110) {
		set.Insert(n)
	}
	if len(set) != 2 || set.Len() != 200 || !set.Valid() {
		t.Errorf("got %v", []Span(set))
	}
}
