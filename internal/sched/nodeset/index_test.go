package nodeset

import (
	"math/rand/v2"
	"testing"

	"github.com/stint-scheduler/stint/internal/resource"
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
	var allowed Set
	has := make([]resource.Vector, 200)
	for range 20_000 {
		node := random.IntN(len(has))
		has[node] = vector()
		index.Put(node, has[node])
		allowed.Put(node, random.IntN(4) > 0)

		demand, at, want := vector(), random.IntN(3), -1
		for node := range has {
			if allowed.Has(node) && has[node].Covers(demand) && (want < 0 || Level(has[node].At(at)) < Level(has[want].At(at))) {
				want = node
			}
		}
		var set Set
		set.Copy(allowed)
		index.Narrow(&set, demand)
		if got := index.Tightest(set, at, demand.At(at), func(node int) bool { return has[node].Covers(demand) }); got != want {
			t.Fatalf("demand %v by resource %d: got node %d, want %d", demand, at, got, want)
		}
	}
}
