package nodeset

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

func TestLevelsKeepTheOrderOfAmounts(t *testing.T) {
	for amount := resource.Amount(0); amount < resource.MaxPerHolder; amount += 1 + amount/50 {
		if step := Level(amount+1+amount/50) - Level(amount); step < 0 || step > 1 {
			t.Fatalf("the level moves by %d after %d", step, amount)
		}
	}
}

func TestIndexAgreesWithAPlainScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	vector := func() (v resource.Vector) {
		for range random.IntN(4) {
			v = append(v, resource.Amount(random.IntN(1<<random.IntN(14))))
		}
		return v
	}
	var index Index
	var allowed, barred Set
	has := make([]resource.Vector, 700)
	for range 20_000 {
		node := random.IntN(len(has))
		has[node] = vector()
		index.Put(node, has[node])
		allowed.Put(node, random.IntN(4) > 0)
		barred.Put(node/2, random.IntN(4) == 0)

		demand, at, want := vector(), random.IntN(3), -1
		for node := range has {
			if allowed.Has(node) && !barred.Has(node) && has[node].Covers(demand) && (want < 0 || Level(has[node].At(at)) < Level(has[want].At(at))) {
				want = node
			}
		}
		var narrowed, selected Set
		narrowed.Copy(allowed)
		narrowed.Drop(barred)
		index.Narrow(&narrowed, demand)
		selection := index.Select(Selection{}.Keep(allowed).Drop(barred), demand)
		if selection.Into(&selected); !slices.Equal(selected, narrowed) {
			t.Fatalf("demand %v: selected %b, want %b", demand, selected, narrowed)
		}
		if got := index.Tightest(selection, at, demand.At(at), func(node int) bool { return has[node].Covers(demand) }); got != want {
			t.Fatalf("demand %v by resource %d: got node %d, want %d", demand, at, got, want)
		}
	}
}
