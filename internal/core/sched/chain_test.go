package sched_test

import (
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

func threeLeaves(t *testing.T, nodes int) *cluster {
	c := newCluster(t, share("x", "50%", over(share("a", "1w"), share("b", "1w"))), share("c", "50%"))
	c.nodes(nodes, "cpus:8;mem:16384;gpus:2")
	return c
}

// The team of the owner's own queue outranks it, and would take the room that it made.
func TestNothingIsEvictedForWorkThatWouldBeEvictedAtOnce(t *testing.T) {
	c := threeLeaves(t, 1)
	c.submit("train", 1, "cpus:2;gpus:2", in("b"))
	c.submit("team", 2, "cpus:4", in("a"), gang, priority(1))
	c.wait(time.Minute)
	c.submit("owner", 1, "cpus:2;gpus:0.25", in("a"))
	c.wait(time.Hour)
	c.expect("train=1")
	c.expectEvicted("")
	c.kill("team")
	c.expect("owner=1 train=0")
}

func TestAVictimInsideItsGuaranteeReclaimsFromWhatStartedSince(t *testing.T) {
	c := halves(t)
	c.nodes(2, "cpus:4")
	c.submit("victim", 1, "cpus:4", in("a"), on("n1"))
	c.submit("urgent", 1, "cpus:1", in("a"), on("n1"), priority(1), service)
	c.submit("borrower", 8, "cpus:1", in("b"))
	c.expect("victim=0 borrower=7")
	c.kill("urgent")
	c.expect("victim=1 borrower=4")
}

func TestEvictionsEndThoughVictimsRestartInRoomLeftOver(t *testing.T) {
	c := threeLeaves(t, 3)
	submit := func(name string, instances int, resources string, edits ...edit) {
		c.wait(100 * time.Second)
		c.submit(name, instances, resources, edits...)
	}
	submit("gpu", 2, "cpus:2;mem:4096;gpus:0.5", in("a"), tier(job.Production))
	submit("small", 7, "cpus:1;mem:1024", in("b"))
	submit("urgent", 4, "cpus:1;mem:8192", in("b"), priority(1))
	submit("wide", 6, "cpus:4;mem:4096", in("a"))
	submit("owner", 6, "cpus:2;mem:8192", in("c"), tier(job.Production))
	submit("prod", 5, "cpus:1;mem:8192", in("b"), tier(job.Production))
	submit("last", 5, "cpus:1;mem:8192", in("a"))
	before := len(c.evictions)
	if c.wait(time.Hour); len(c.evictions) > before {
		t.Errorf("evictions go on: %q", c.evictions[before:])
	}
}

func TestWorkDoesNotStartOnlyForProductionToEvictIt(t *testing.T) {
	c := newCluster(t)
	c.nodes(1, "cpus:1")
	c.submit("first", 1, "cpus:1", tier(job.Production))
	c.submit("batch", 1, "cpus:1", priority(1))
	c.submit("second", 1, "cpus:1", tier(job.Production))
	c.finish("first", 1)
	c.expect("second=1 batch=0")
	c.expectEvicted("")
}

func TestProductionDoesNotPassTheHoldOfAHigherPriority(t *testing.T) {
	c := newCluster(t)
	c.nodes(1, "cpus:2")
	c.submit("first", 1, "cpus:1", tier(job.Production))
	c.submit("large", 1, "cpus:2", priority(1))
	c.submit("second", 1, "cpus:1", tier(job.Production))
	c.expect("first=1 large=0 second=0")
}

func TestAHigherPriorityChoosesItsNodeBeforeProduction(t *testing.T) {
	c := newCluster(t)
	c.nodes(2, "cpus:1")
	c.offer("prod", 1, "cpus:1", tier(job.Production))
	c.submit("picky", 1, "cpus:1", priority(1), on("n1"))
	c.expect("picky=1 prod=1")
}
