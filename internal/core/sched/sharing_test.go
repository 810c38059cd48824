package sched_test

import (
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
)

func TestMostUnderServedQueueGoesFirst(t *testing.T) {
	c := newCluster(t, share("a", "75%"), share("b", "25%"), share("none", "0%"))
	for _, name := range []string{"none", "b", "a"} {
		c.submit(name, 20, "cpus:1", in(name))
	}
	c.nodes(2, "cpus:4")
	c.expect("a=6 b=2 none=0")
}

func TestSharesAreJudgedByTheDominantResource(t *testing.T) {
	shielded := func(q *queue.Spec) { q.MinRunTime = new(time.Hour) }
	c := newCluster(t, share("a", "50%"), share("b", "50%", shielded))
	c.submit("memory", 9, "cpus:1;mem:4", in("a"))
	c.submit("compute", 9, "cpus:3;mem:1", in("b"))
	c.nodes(1, "cpus:9;mem:18")
	c.expect("memory=3 compute=2")
}

func TestIdleCapacityIsLentToSiblingsFirst(t *testing.T) {
	c := newCluster(t, share("org", "50%", over(share("busy", "20%"), share("idle", "80%"))), share("other", "50%"))
	c.submit("busy", 20, "cpus:1", in("busy"))
	c.submit("other", 20, "cpus:1", in("other"))
	c.nodes(1, "cpus:10")
	c.expect("busy=5 other=5")
}

func TestEveryAncestorsMaximumHolds(t *testing.T) {
	c := newCluster(t, share("org", "20%", capped("50%"), over(share("a", "50%", capped("60%")), share("b", "50%"))), share("rest", "80%"))
	c.nodes(1, "cpus:10")
	c.submit("a", 9, "cpus:1", in("a"))
	c.submit("b", 9, "cpus:1", in("b"))
	c.expect("a=3 b=2")
	c.queues(share("org", "20%", over(share("a", "50%"), share("b", "50%"))), share("rest", "80%"))
	c.run()
	c.expect("a=5 b=5")
}

func TestAQueueAtItsMaximumLeavesNothingIdle(t *testing.T) {
	c := newCluster(t, share("a", "20%", capped("20%")), share("b", "10%"), share("idle", "70%"))
	c.nodes(1, "cpus:10")
	c.submit("a", 20, "cpus:1", in("a"))
	c.submit("b", 20, "cpus:1", in("b"))
	c.expect("a=2 b=8")
}

func TestRoleLimitSpansQueuesAndPools(t *testing.T) {
	c := newCluster(t, share("a", "50%"), share("b", "50%"))
	c.node("plain", "cpus:8")
	c.node("special", "cpus:8", "pool=fast")
	c.limit("ann", "cpus:3")
	c.submit("first", 2, "cpus:1", in("a"))
	c.submit("second", 5, "cpus:1", in("b"), func(s *job.Spec) { s.Config.Pool = "fast" })
	c.submit("bob/free", 4, "cpus:1", in("a"))
	c.expect("first=2 second=1 bob/free=4")
	c.finish("first", 1)
	c.expectOn("second", "special special")
	c.limit("ann", "cpus:9")
	c.run()
	c.expect("second=5")
}

func TestOrderings(t *testing.T) {
	for ordering, want := range map[queue.Ordering]string{
		queue.OrderFIFO:    "long=1 short=0 bob/newcomer=0",
		queue.OrderDefault: "long=0 short=1 bob/newcomer=0",
		queue.OrderFair:    "long=0 short=0 bob/newcomer=1",
	} {
		t.Run(ordering.String(), func(t *testing.T) {
			c := newCluster(t, share("q", "100%", ordered(ordering)))
			c.nodes(1, "cpus:1")
			c.submit("earlier", 1, "cpus:1", in("q"))
			c.wait(10 * time.Minute)
			c.submit("long", 1, "cpus:1", in("q"), lasting(time.Hour))
			c.submit("short", 1, "cpus:1", in("q"), lasting(time.Minute))
			c.submit("bob/newcomer", 1, "cpus:1", in("q"), lasting(time.Hour))
			c.submit("cy/urgent", 1, "cpus:1", in("q"), lasting(24*time.Hour), priority(1))
			c.finish("earlier", 1)
			c.expect("cy/urgent=1")
			c.failOver()
			c.finish("cy/urgent", 1)
			c.expect(want)
		})
	}
}

func TestDefaultOrderingAgesLongWork(t *testing.T) {
	c := newCluster(t)
	c.nodes(1, "cpus:1")
	c.submit("earlier", 1, "cpus:1")
	c.submit("long", 1, "cpus:1", lasting(1000*time.Hour))
	c.wait(24 * time.Hour)
	c.submit("short", 1, "cpus:1", lasting(time.Minute))
	c.finish("earlier", 1)
	c.expect("long=1 short=0")
}

func TestFairOrderingSplitsRoomBetweenUsers(t *testing.T) {
	c := newCluster(t, share("q", "100%", ordered(queue.OrderFair)))
	c.submit("ann/x", 20, "cpus:1", in("q"))
	c.submit("ann/y", 20, "cpus:1", in("q"))
	c.submit("bob/x", 20, "cpus:2", in("q"))
	c.nodes(1, "cpus:12")
	c.expect("ann/x=6 ann/y=0 bob/x=3")
}

func TestUserLimits(t *testing.T) {
	t.Run("factor", func(t *testing.T) {
		c := newCluster(t, share("q", "20%", func(q *queue.Spec) { q.UserLimitFactor = new(2 * queue.Whole) }), share("idle", "80%"))
		c.nodes(1, "cpus:10")
		c.submit("ann/x", 9, "cpus:1", in("q"))
		c.submit("bob/x", 9, "cpus:1", in("q"))
		c.expect("ann/x=4 bob/x=4")
	})
	t.Run("percent", func(t *testing.T) {
		c := newCluster(t, share("q", "100%", fifo, func(q *queue.Spec) { q.MinUserLimitPercent = new(50 * queue.Whole) }))
		for _, name := range []string{"ann/x", "bob/x", "cy/x"} {
			c.submit(name, 20, "cpus:1", in("q"))
		}
		c.nodes(1, "cpus:12")
		c.expect("ann/x=6 bob/x=6 cy/x=0")
	})
}

func TestRunningJobLimits(t *testing.T) {
	c := newCluster(t)
	c.apply("root", document.Document{Queues: &queue.Config{
		Root:               queue.Spec{MaxRunningJobs: new(int32(2)), Queues: []queue.Spec{share("default", "100%", fifo)}},
		UserMaxRunningJobs: map[string]int32{"ann": 1},
	}})
	for _, name := range []string{"ann/x", "ann/y", "bob/x", "bob/y"} {
		c.submit(name, 2, "cpus:1")
	}
	c.nodes(1, "cpus:10")
	c.expect("ann/x=2 ann/y=0 bob/x=2 bob/y=0")
	c.finish("bob/x", 2)
	c.expect("ann/y=0 bob/y=2")
	c.finish("ann/x", 2)
	c.expect("ann/y=2")
}
