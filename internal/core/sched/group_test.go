package sched_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

func rack(name string) job.Constraint { return job.Constraint{Attribute: "rack", In: []string{name}} }

func TestASmallHeadLeavesTheOnlyLargeNodeToItsWorker(t *testing.T) {
	c := newCluster(t)
	c.node("fits-worker", "cpus:8;mem:64")
	c.node("much-cpu", "cpus:16;mem:8")
	c.submit("team", 0, "cpus:1", gang, groups(group("head", 1, "cpus:1;mem:1"), group("worker", 1, "cpus:8;mem:64")))
	c.expectOn("team", "fits-worker much-cpu")
}

func TestALargeWorkerLeavesTheOnlyRackToItsHead(t *testing.T) {
	c := newCluster(t)
	c.node("a1", "cpus:8", "rack=a")
	c.node("b1", "cpus:12", "rack=b")
	c.submit("team", 0, "cpus:1", gang, groups(group("head", 1, "cpus:1", rack("a")), group("worker", 1, "cpus:8")))
	c.expectOn("team", "a1 b1")
}

func TestGroupsShareNodesWhereNeitherFitsFirst(t *testing.T) {
	c := newCluster(t)
	c.nodes(2, "cpus:10")
	c.submit("team", 0, "cpus:1", gang, groups(group("head", 2, "cpus:4"), group("worker", 4, "cpus:3")))
	c.expect("team=6")
}

var headAndWorkers = groups(group("head", 1, "cpus:2"), group("worker", 2, "cpus:4;gpus:1"))

func TestAMixedGangHoldsWhatEachGroupNeeds(t *testing.T) {
	c := newCluster(t, share("default", "100%", fifo))
	c.node("g1", "cpus:4;gpus:1")
	c.node("g2", "cpus:4;gpus:1")
	c.node("plain", "cpus:4")
	c.submit("earlier", 1, "cpus:4;gpus:1", lasting(time.Hour))
	c.submit("team", 0, "cpus:1", gang, headAndWorkers)
	c.submit("endless", 9, "cpus:1")
	c.expectOn("endless", "plain plain")
	if got := fmt.Sprint(c.Holds()[0].Nodes); got != "[{g1 1 cpus:4; gpus:1} {g2 1 cpus:4; gpus:1} {plain 1 cpus:2}]" {
		t.Errorf("it holds %s", got)
	}
	if why := c.why("team"); !strings.Contains(why.Summary, "for group worker") || why.ExpectedStart.Sub(c.Now()).Round(time.Minute) != time.Hour {
		t.Errorf("got %+v", why)
	}
	c.finish("earlier", 1)
	c.expect("team=3")
}

func TestAMixedGangEvictsForAllOfItsGroupsOrForNone(t *testing.T) {
	for plain, want := range map[string]string{"cpus:2": "low low low low low", "cpus:1": ""} {
		c := newCluster(t)
		c.node("g1", "cpus:4;gpus:1")
		c.node("g2", "cpus:4;gpus:1")
		c.node("plain", plain)
		c.submit("low", 5, "cpus:2")
		c.submit("team", 0, "cpus:1", gang, headAndWorkers, priority(1))
		c.expectEvicted(want)
		c.expect(fmt.Sprint("team=", 3*min(len(want), 1)))
	}
}

func TestWhyNamesTheGroupThatFitsNowhere(t *testing.T) {
	c := newCluster(t)
	c.nodes(2, "cpus:8")
	c.submit("team", 0, "cpus:1", gang, groups(group("head", 1, "cpus:1", rack("a")), group("worker", 1, "cpus:8")))
	if why := c.why("team"); !strings.Contains(why.Summary, "for group head, no node meets its constraints") {
		t.Errorf("got %+v", why)
	}
}
