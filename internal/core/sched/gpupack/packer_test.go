package gpupack

import (
	"math"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

const one = resource.One

// learned returns a packer for which Where names the one node that a kind may use, as a digit.
func learned(kinds ...Kind) *Packer {
	p := New(func(where string, node int) bool { return where == "" || int(where[0]-'0') == node })
	for _, kind := range kinds {
		for range 100 {
			p.See(kind)
		}
	}
	return p
}

func expectCheaper(t *testing.T, p *Packer, demand Demand, cheap, dear int) {
	t.Helper()
	if prices := p.Prices(demand); prices.At(cheap) >= prices.At(dear) {
		t.Errorf("node %d costs %.1f, and node %d %.1f", cheap, prices.At(cheap), dear, prices.At(dear))
	}
}

func TestAShareGoesWhereItsRemainderIsOfUse(t *testing.T) {
	p := learned(Kind{Demand: Demand{GPUs: 500}})
	p.SetRoom(0, 0, 0, []resource.Amount{600})
	p.SetRoom(1, 0, 0, []resource.Amount{800})
	expectCheaper(t, p, Demand{GPUs: 300}, 1, 0)

	for range 10_000 {
		p.See(Kind{Demand: Demand{GPUs: 800}})
	}
	expectCheaper(t, p, Demand{GPUs: 300}, 0, 1)
}

func TestCPUsAreLeftForIdleDevices(t *testing.T) {
	p := learned(Kind{Demand: Demand{CPUs: 8 * one, GPUs: one}})
	p.SetRoom(0, 10*one, 0, []resource.Amount{one})
	p.SetRoom(1, 32*one, 0, []resource.Amount{one, one})
	expectCheaper(t, p, Demand{CPUs: 4 * one}, 1, 0)
}

func TestNodesThatConstrainedTasksNeedAreSpared(t *testing.T) {
	p := learned(Kind{Demand{GPUs: one}, "0"}, Kind{Demand{GPUs: one}, ""})
	p.SetRoom(0, 0, 0, []resource.Amount{one})
	p.SetRoom(1, 0, 0, []resource.Amount{one, one})
	expectCheaper(t, p, Demand{GPUs: one}, 1, 0)
}

func TestTasksThatWaitOutweighThoseSeen(t *testing.T) {
	p := learned(Kind{Demand{GPUs: one}, "0"})
	p.SetRoom(0, 0, 0, []resource.Amount{one})
	p.SetRoom(1, 0, 0, []resource.Amount{one})
	expectCheaper(t, p, Demand{GPUs: one}, 1, 0)
	p.Await(Kind{Demand{GPUs: one}, "1"}, 1000)
	expectCheaper(t, p, Demand{GPUs: one}, 0, 1)
}

func TestPricesFollowTheRoom(t *testing.T) {
	p := learned(Kind{Demand: Demand{GPUs: one}})
	p.SetRoom(0, 0, 0, []resource.Amount{one})
	before := p.Prices(Demand{GPUs: one}).At(0)
	p.SetRoom(0, 0, 0, []resource.Amount{900})
	if after := p.Prices(Demand{GPUs: one}).At(0); math.IsInf(before, 1) || !math.IsInf(after, 1) {
		t.Errorf("a whole device costs %v with room, and %v without", before, after)
	}
}
