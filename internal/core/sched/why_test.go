package sched_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched"
)

// why asks as the API does.
func (c *cluster) why(name string) engine.Explanation {
	why := must(c.Why(key(name)))
	c.Trial().Foretell(&why)
	return why
}

func TestWhyNamesTheCauseWithItsNumbers(t *testing.T) {
	for _, test := range []struct {
		kind  sched.CauseKind
		setUp func(*cluster)
		says  string
		// in is how long until the expected start; 0 if there is none.
		in time.Duration
	}{
		{sched.NoNodes, func(c *cluster) {
			c.submit("x", 1, "cpus:1", func(s *job.Spec) { s.Config.Pool = "gpu" })
		}, "pool gpu has no nodes", 0},
		{sched.Impossible, func(c *cluster) { c.submit("x", 1, "cpus:5") }, "the largest has 4 cpus", 0},
		{sched.Impossible, func(c *cluster) { c.submit("x", 3, "cpus:3", gang) }, "could only ever take 2", 0},
		{sched.Constraints, func(c *cluster) { c.submit("x", 1, "cpus:1", on("n9")) }, "node is not n9 (2 of 2 nodes)", 0},
		{sched.Constraints, func(c *cluster) {
			c.submit("x", 3, "cpus:1", where(job.Constraint{Attribute: "host", Limit: 1}))
		}, "at the limit of 1 for each host", 0},
		{sched.QueueMaximum, func(c *cluster) {
			c.queues(share("org", "25%", capped("25%"), over(share("default", "100%"))), share("rest", "75%"))
			c.submit("x", 3, "cpus:1", in("default"), lasting(time.Hour))
		}, "maximum of queue root.org: cpus (asks 1, in use 2, allowed 2)", time.Hour},
		{sched.RoleLimit, func(c *cluster) {
			c.limit("ann", "cpus:1")
			c.submit("x", 1, "cpus:2")
		}, "would never fit", 0},
		{sched.UserLimit, func(c *cluster) {
			c.queues(share("default", "25%", func(q *queue.Spec) { q.UserLimitFactor = new(queue.Whole) }), share("rest", "75%"))
			c.submit("x", 3, "cpus:1")
		}, "user ann in queue root.default: cpus (asks 1, in use 2, allowed 2)", 0},
		{sched.RunningJobs, func(c *cluster) {
			c.queues(share("default", "100%", func(q *queue.Spec) { q.MaxRunningJobs = new(int32(1)) }))
			c.submit("earlier", 1, "cpus:1")
			c.submit("x", 1, "cpus:1")
		}, "root.default has 1 job running", 0},
		{sched.Fragmentation, func(c *cluster) {
			c.submit("earlier", 2, "cpus:3", lasting(time.Hour))
			c.submit("x", 1, "cpus:2")
		}, "cpus 2 is free in all but at most cpus 1 on one node", time.Hour},
		{sched.Resources, func(c *cluster) {
			c.queues(share("default", "100%", fifo))
			c.submit("earlier", 6, "cpus:4", lasting(time.Hour))
			c.submit("x", 1, "cpus:1")
		}, "number 5 in line", 3 * time.Hour},
		{sched.Line, func(c *cluster) {
			c.submit("earlier", 1, "cpus:4", lasting(time.Hour))
			c.submit("bob/large", 2, "cpus:4", gang, priority(1), lasting(time.Hour))
			c.submit("x", 1, "cpus:1")
		}, "timeLimit of at most 59m59s", 2 * time.Hour},
		{sched.Hold, func(c *cluster) {
			c.queues(share("a", "100%"), share("default", "0%"))
			c.submit("earlier", 1, "cpus:4", in("a"))
			c.submit("large", 2, "cpus:4", in("a"), gang)
			c.submit("x", 1, "cpus:1", service)
		}, "held for ann/dev/large of queue root.a", 0},
		{sched.Preempting, func(c *cluster) {
			c.slowExits = true
			c.submit("low", 2, "cpus:4")
			c.submit("x", 1, "cpus:1", priority(1))
		}, "room on n2 is kept", 30 * time.Second},
		{sched.Dependency, func(c *cluster) {
			c.submit("earlier", 1, "cpus:1")
			c.submit("x", 1, "cpus:1", func(s *job.Spec) { s.Policy.After = []job.Dependency{{Key: key("earlier")}} })
		}, "comes after ann/dev/earlier", 0},
		{sched.BackOff, func(c *cluster) {
			c.submit("x", 1, "cpus:1", service)
			c.finish("x", 1)
			c.finish("x", 1)
		}, "instance 0 tries again in 1s", time.Second},
	} {
		t.Run(test.kind, func(t *testing.T) {
			c := newCluster(t)
			c.nodes(2, "cpus:4")
			test.setUp(c)
			version := c.State().Version()
			why := c.why("x")
			if len(why.Causes) != 1 {
				t.Fatalf("got %+v", why)
			}
			cause := why.Causes[0]
			t.Log(why.Summary, "|", cause.Remedy)
			if cause.Kind != test.kind || cause.Remedy == "" || !strings.Contains(why.Summary+cause.Remedy, test.says) {
				t.Errorf("got %+v, want it to say %q", cause, test.says)
			}
			if in := max(why.ExpectedStart.Sub(c.Now()), 0).Round(time.Second); why.ExpectedStart == 0 && test.in != 0 || why.ExpectedStart != 0 && in != test.in {
				t.Errorf("the start is expected at %d, in %s; want %s", why.ExpectedStart, in, test.in)
			}
			if c.run(); c.State().Version() != version {
				t.Error("asking changed the state")
			}
		})
	}
}

func TestWhySaysHowAJobStandsIfNothingWaits(t *testing.T) {
	c := newCluster(t)
	c.nodes(1, "cpus:4")
	c.submit("x", 2, "cpus:1")
	for _, want := range []string{"2 RUNNING", "1 RUNNING", "ended as SUCCEEDED"} {
		if why := must(c.Why(key("x"))); len(why.Causes) > 0 || !strings.Contains(why.Summary, want) {
			t.Errorf("got %+v, want %q", why, want)
		}
		c.finish("x", min(1, len(c.tasks("x", running))))
	}
	if _, err := c.Why(key("absent")); err == nil {
		t.Error("an unknown job is explained")
	}
}

func TestWhyNamesTheHoldOnADevice(t *testing.T) {
	c := newCluster(t, share("default", "100%", fifo))
	c.nodes(1, "cpus:8;gpus:2")
	c.submit("earlier", 2, "gpus:0.6", lasting(time.Hour))
	c.submit("large", 1, "gpus:0.7", lasting(time.Hour))
	c.submit("beside", 1, "gpus:0.4", lasting(20*time.Hour))
	c.submit("x", 1, "gpus:0.4", lasting(20*time.Hour))
	if why := must(c.Why(key("x"))); len(why.Causes) != 1 || why.Causes[0].Kind != sched.Line || !strings.Contains(why.Summary, "held for ann/dev/large") {
		t.Errorf("got %+v, want it to name the hold", why)
	}
}

// An aborted update leaves its instance at the larger size, and no longer keeps quota for it.
func TestWhyNamesTheQuotaThatAReplacementLacks(t *testing.T) {
	c := newCluster(t)
	c.slowExits = true
	c.nodes(2, "cpus:4")
	apply := func(name, resources string) {
		c.apply("ann", document.Document{Job: spec(name, 1, resources, service, tier(job.Production))})
		c.run()
	}
	c.apply("root", document.Document{Quota: &document.Quota{Role: "ann", Quota: must(resource.ParseLimits("cpus:4")), KeepLimit: true}})
	apply("x", "cpus:1")
	apply("x", "cpus:4")
	c.ok(c.AbortUpdate(admin("root"), key("x")))
	apply("other", "cpus:2")
	c.exit("x")
	why := must(c.Why(key("x")))
	if len(why.Causes) != 1 || why.Causes[0].Kind != sched.Quota || !strings.Contains(why.Summary, "cpus (asks 4, in use 2, quota 4)") {
		t.Fatalf("got %+v, want it to name the quota", why)
	}
	c.kill("other")
	c.exit("other")
	c.expect("x=1")
}

func TestWhyNamesAShortageOnce(t *testing.T) {
	c := newCluster(t)
	c.nodes(2, "cpus:4")
	c.submit("full", 2, "cpus:4")
	c.submit("x", 1, "cpus:2")
	if why := c.why("x"); strings.Count(why.Summary, "short of cpus") != 1 {
		t.Error(why.Summary)
	}
}
