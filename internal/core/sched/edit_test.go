package sched_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/document"
)

func TestABoundInstanceRunsOnItsNodeOrNowhere(t *testing.T) {
	c := newCluster(t)
	c.nodes(2, "cpus:2")
	c.submit("bob/there", 1, "cpus:2", on("n2"))
	c.offer("x", 2, "cpus:1")
	c.bind("x", 0, "n2")
	c.run()
	c.expectOn("x", "n1")
	if why := c.why("x"); !strings.Contains(why.Summary, "the instance is bound to node n2 (1 of 2 nodes)") {
		t.Errorf("got %+v", why)
	}
	c.failOver()
	c.expectOn("x", "n1")
	c.bind("x", 0, "")
	c.run()
	c.expectOn("x", "n1 n1")
}

func TestABoundInstanceHoldsAndEvictsOnItsNode(t *testing.T) {
	c := newCluster(t)
	c.nodes(3, "cpus:2")
	c.submit("low", 3, "cpus:2")
	c.offer("x", 1, "cpus:1", priority(1))
	c.bind("x", 0, "n1")
	c.run()
	c.expectOn("x", "n1")
	c.expectEvicted("low")
	c.offer("bob/y", 1, "cpus:2", priority(2))
	c.bind("bob/y", 0, "n1")
	c.submit("small", 1, "cpus:1")
	c.expect("small=0")
	c.finish("x", 1)
	c.expectOn("bob/y", "n1")
}

func TestAnEditedTaskKeepsItsAgeAmongVictims(t *testing.T) {
	c := newCluster(t)
	c.nodes(2, "cpus:1")
	c.submit("old", 1, "cpus:1")
	c.submit("young", 1, "cpus:1")
	c.submit("old", 1, "cpus:1", lasting(time.Hour))
	c.submit("urgent", 1, "cpus:1", priority(1))
	c.expectEvicted("young")
}

func TestAnEditedEvictorKeepsItsRoom(t *testing.T) {
	c := halves(t)
	c.slowExits = true
	c.nodes(1, "cpus:4")
	c.submit("low", 8, "cpus:1", in("a"))
	c.submit("x", 1, "cpus:2", in("a"), priority(1))
	c.submit("x", 1, "cpus:2", in("b"))
	for a := range c.State().Allocations() {
		if queue := c.State().Config(a.Config).Queue; queue != "root.b" {
			t.Errorf("its room is charged to %s", queue)
		}
	}
	c.exit("low")
	c.expect("x=1 low=2")
	c.expectEvicted("low low")
}

// The rival comes first in line and fits in what the first victim frees.
func TestFreedRoomIsStillTheEvictors(t *testing.T) {
	for name, event := range map[string]func(*cluster){
		"after a failover": (*cluster).failOver,
		"after a queue edit": func(c *cluster) {
			c.queues(share("default", "100%", fifo))
			c.run()
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.slowExits = true
			c.nodes(1, "cpus:4")
			c.submit("low", 4, "cpus:1")
			c.submit("x", 1, "cpus:4", priority(1))
			c.submit("bob/rival", 1, "cpus:1", priority(9))
			event(c)
			if plan := c.plan(document.Document{Job: spec("bob/late", 1, "cpus:1", priority(9))}); len(plan.Placements) > 0 {
				t.Errorf("a plan gives the room away: %+v", plan.Placements)
			}
			c.exit("low")
			c.expect("x=1 bob/rival=0")
			c.expectEvicted("low low low low")
		})
	}
}
