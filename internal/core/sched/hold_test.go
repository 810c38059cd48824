package sched_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
)

func on(node string) edit { return where(job.Constraint{Attribute: "node", In: []string{node}}) }

func TestALargeTaskHoldsOneNodeWhileTheOtherKeepsWorking(t *testing.T) {
	c := newCluster(t)
	c.nodes(2, "gpus:8")
	c.submit("left", 8, "gpus:1", on("n1"))
	c.submit("right", 8, "gpus:1", on("n2"))
	c.submit("backlog", 100, "gpus:1")
	c.submit("bob/large", 1, "gpus:8", priority(1))
	for range 7 {
		c.finish("right", 1)
		c.finish("left", 1)
	}
	c.expectOn("backlog", "n1 n1 n1 n1 n1 n1 n1")
	c.finish("right", 1)
	c.expectOn("bob/large", "n2")
}

func TestCancellingHeldWorkFreesItsHold(t *testing.T) {
	c := newCluster(t, share("a", "10%"), share("b", "0%"), share("idle", "90%"))
	c.nodes(1, "cpus:8")
	c.submit("earlier", 1, "cpus:4", in("idle"))
	c.submit("large", 1, "cpus:8", in("a"))
	c.submit("small", 4, "cpus:1", in("b"))
	c.expect("small=0")
	c.kill("large")
	c.expect("small=4")
}

func TestBackfillNeverDelaysTheHeldWork(t *testing.T) {
	c := newCluster(t, share("default", "100%", fifo))
	c.nodes(1, "cpus:10")
	c.submit("earlier", 1, "cpus:5", lasting(time.Hour))
	c.submit("large", 1, "cpus:8")
	c.submit("endless", 1, "cpus:3")
	c.submit("beside", 3, "cpus:1", lasting(2*time.Hour))
	c.submit("before", 9, "cpus:1", lasting(time.Minute))
	c.expect("endless=0 beside=2 before=3")
}

func TestTheDefaultOrderingBackfillsShortestFirstAndFifoByArrival(t *testing.T) {
	for ordering, want := range map[queue.Ordering]string{queue.OrderDefault: "longer=0 shorter=1", queue.OrderFIFO: "longer=1 shorter=0"} {
		c := newCluster(t, share("default", "100%", ordered(ordering)))
		c.nodes(1, "cpus:2")
		c.submit("earlier", 2, "cpus:1", lasting(10*time.Hour))
		c.submit("bob/large", 1, "cpus:2", priority(1))
		c.submit("longer", 1, "cpus:1", lasting(20*time.Minute))
		c.wait(time.Hour)
		c.submit("shorter", 1, "cpus:1", lasting(10*time.Minute))
		c.finish("earlier", 1)
		c.expect(want)
	}
}

func TestAHoldTakesTheRoomThatFreesSoonestAndNeverWaitsOnAService(t *testing.T) {
	c := newCluster(t, share("default", "100%", fifo))
	c.nodes(3, "cpus:4")
	c.submit("web", 1, "cpus:1", on("n1"), service)
	c.submit("slow", 1, "cpus:1", on("n2"), lasting(2*time.Hour))
	c.submit("quick", 3, "cpus:1", on("n3"), lasting(time.Hour))
	c.submit("large", 1, "cpus:4")
	c.submit("small", 9, "cpus:1")
	c.expectOn("small", "n1 n1 n1 n2 n2 n2")
}

func TestWorkThatCanNeverFitHoldsNothing(t *testing.T) {
	c := newCluster(t, share("default", "100%", fifo))
	c.nodes(1, "cpus:8")
	c.submit("earlier", 1, "cpus:2")
	c.submit("giant", 1, "cpus:9")
	c.submit("horde", 9, "cpus:1", gang)
	c.submit("small", 1, "cpus:1")
	c.submit("large", 1, "cpus:8")
	c.submit("late", 1, "cpus:1")
	c.expect("small=1 late=0")
}

func TestAHoldKeepsNoMoreThanItNeeds(t *testing.T) {
	c := newCluster(t, share("default", "100%", fifo))
	c.nodes(1, "cpus:16;gpus:2")
	c.submit("earlier", 1, "cpus:8;gpus:1")
	c.submit("large", 1, "cpus:10;gpus:2")
	c.submit("compute", 9, "cpus:1")
	c.expect("compute=6")
}

func TestAGangsHoldLeavesFreeTheNodesThatItCanDoWithout(t *testing.T) {
	c := newCluster(t, share("default", "100%", fifo))
	c.nodes(3, "cpus:4")
	c.submit("earlier", 2, "cpus:4", lasting(time.Hour))
	c.submit("team", 2, "cpus:4", gang)
	c.submit("endless", 2, "cpus:4")
	c.expect("endless=1")
	c.finish("earlier", 2)
	c.expect("team=2 endless=1")
}

func TestAHoldKeepsHeadroom(t *testing.T) {
	for name, setUp := range map[string]func(*cluster){
		"queue maximum": func(c *cluster) { c.queues(share("default", "25%", fifo, capped("25%")), share("idle", "75%")) },
		"role limit":    func(c *cluster) { c.queues(share("default", "100%", fifo)); c.limit("ann", "cpus:4") },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			setUp(c)
			c.nodes(2, "cpus:8")
			c.submit("earlier", 2, "cpus:1", lasting(time.Hour))
			c.submit("large", 1, "cpus:4")
			c.submit("endless", 9, "cpus:1")
			c.submit("brief", 1, "cpus:1", lasting(time.Minute))
			c.expect("endless=0 brief=1")
			c.finish("brief", 1)
			c.finish("earlier", 2)
			c.expect("large=1 endless=0")
		})
	}
}

func TestAHoldOutsideItsGuaranteeYieldsToWorkInside(t *testing.T) {
	c := newCluster(t, share("a", "50%"), share("b", "50%"))
	c.nodes(1, "cpus:8")
	c.submit("earlier", 1, "cpus:1", in("b"))
	c.submit("large", 1, "cpus:8", in("a"))
	c.submit("small", 9, "cpus:1", in("b"))
	c.expect("small=3")
}

func TestHoldsAreListedWithTheirNodesAndStart(t *testing.T) {
	c := newCluster(t, share("a", "50%"), share("b", "50%", capped("50%")))
	c.nodes(3, "cpus:4")
	c.submit("long", 1, "cpus:3", in("b"), on("n1"), lasting(3*time.Hour))
	c.submit("short", 2, "cpus:3", in("a"), lasting(time.Hour))
	start := c.Now()
	c.submit("team", 2, "cpus:4", in("a"), gang)
	c.submit("capped", 1, "cpus:4", in("b"))
	c.submit("impossible", 1, "cpus:5", in("a"), priority(1))
	var got []string
	for _, h := range c.Holds() {
		got = append(got, fmt.Sprintf("%s in %s after %s: %v %s", h.Job.Name, h.Queue, h.ExpectedStart.Sub(start).Round(time.Minute), h.Nodes, h.Ceiling))
	}
	want := []string{"team in root.a after 1h0m0s: [{n2 1 cpus:4} {n3 1 cpus:4}] ", "capped in root.b after 3h0m0s: [] the maximum of queue root.b"}
	if !slices.Equal(got, want) {
		t.Errorf("holds are %q, want %q", got, want)
	}
	c.kill("team")
	c.kill("capped")
	if holds := c.Holds(); len(holds) > 0 {
		t.Errorf("holds outlast their jobs: %v", holds)
	}
}
