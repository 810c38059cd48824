package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func madeUp(prefix string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "%s%d:1;", prefix, i)
	}
	return text.String() + "cpus:1"
}

func ofRole(role string) func(*job.Spec) { return func(spec *job.Spec) { spec.Key.Role = role } }

func TestJobsUseUpNoResourceNames(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Batch, "a", 1, madeUp("a", 59)), jobDoc(job.Batch, "b", 1, madeUp("b", 59)),
		jobDoc(job.Batch, "early", 3, "fpga:1"), jobDoc(job.Batch, "both", 1, "fpga:1;tpu:1"), jobDoc(job.Service, "web", 1, "cpus:1"))
	c.run(time.Minute)
	c.expectStates("early", "PENDING PENDING PENDING")
	why, err := c.Why(keyOf("both"))
	if c.ok(err); !strings.Contains(why.Summary, "no node has fpga or tpu") || why.Causes[0].Shortfalls[0] != (Shortfall{Resource: "fpga", Asked: resource.One}) {
		t.Errorf("it is explained as %+v", why)
	}
	c.connect("new", "cpus:8;mem:8192;fpga:2")
	c.run(time.Minute)
	c.expectStates("early", "RUNNING RUNNING PENDING")
	c.expectStates("both", "PENDING")
	c.expectStates("web", "RUNNING")

	c.restartFromSnapshot()
	c.reconnectAll()
	c.connect("newer", "cpus:8;mem:8192;fpga:2;tpu:1")
	c.run(time.Minute)
	c.expectStates("early", "RUNNING RUNNING RUNNING")
	c.expectStates("both", "RUNNING")
	c.expectStates("a", "PENDING")
}

func TestAQuotaCoversAResourceThatNoNodeHasYet(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(quotaDoc("cpus:8;mem:8192;fpga:2"), jobDoc(job.Batch, "first", 2, "fpga:1", production))
	c.expectApplyRefused(docs(jobDoc(job.Batch, "second", 1, "fpga:1", production)), "1 more fpga")
}

// The last release gave every name of every job a position.
func TestNamesThatAreUsedUpGiveWayToNodes(t *testing.T) {
	c := newCluster(t, bigNode+";licence:1")
	greedy := jobDoc(job.Batch, "greedy", 1, madeUp("x", 58))
	config := greedy.Job.Config
	config.Queue = "root.default"
	c.must(state.DefineConfig{Role: "shop", User: operator.User, Config: config, Named: config.Resources})
	c.apply(greedy, jobDoc(job.Batch, "licensed", 2, "licence:1"), jobDoc(job.Batch, "early", 1, "fpga:1"))
	c.run(time.Minute)
	if len(c.state.Names()) <= resource.MaxNames {
		t.Fatalf("the names are only %v", c.state.Names())
	}
	c.connect("new", "cpus:8;mem:8192;fpga:1")
	c.run(time.Minute)
	c.expectStates("early", "RUNNING")
	c.expectStates("greedy", "PENDING")
	c.expectStates("licensed", "RUNNING PENDING")

	crowded, err := resource.ParseResources(madeUp("y", 58), "")
	c.ok(err)
	c.expectRefusal(func() error {
		_, err := c.Connect(Hello{Machine: state.Machine{Name: "crowded", Resources: crowded}})
		return err
	}, "limit of 64")
}

func TestARoleUsesUpOnlyItsOwnBounds(t *testing.T) {
	bounded := func(role document.Role) *cluster {
		c := newCluster(t, bigNode)
		role.Name = "shop"
		c.apply(document.Document{Role: &role})
		return c
	}
	t.Run("tasks", func(t *testing.T) {
		c := bounded(document.Role{MaxTasks: 10})
		c.apply(jobDoc(job.Batch, "a", 4, "cpus:999"), jobDoc(job.Cron, "b", 3, "cpus:1"), jobDoc(job.Service, "c", 3, "cpus:1"))
		for _, d := range docs(jobDoc(job.Batch, "d", 1, "cpus:1"), jobDoc(job.Cron, "d", 1, "cpus:1"), jobDoc(job.Batch, "a", 5, "cpus:999"),
			jobDoc(job.Cron, "b", 4, "cpus:1"), jobDoc(job.Service, "c", 4, "cpus:1"), jobDoc(job.Service, "c", 4, "cpus:2")) {
			c.expectApplyRefused(docs(d), "role shop has 10 unfinished tasks", "maxTasks")
		}
		c.apply(jobDoc(job.Batch, "d", 20, "cpus:1", ofRole("other")), jobDoc(job.Service, "c", 3, "cpus:2"))
		c.ok(c.Kill(operator, keyOf("a"), nil))
		c.apply(jobDoc(job.Batch, "d", 4, "cpus:1"))
		c.expectRefusal(func() error { return c.Restart(operator, keyOf("a"), nil) }, "maxTasks")
	})
	t.Run("jobs", func(t *testing.T) {
		c := bounded(document.Role{MaxJobs: 1})
		c.expectApplyRefused(docs(jobDoc(job.Batch, "a", 1, "cpus:1"), jobDoc(job.Cron, "b", 1, "cpus:1")), "maxJobs")
		c.apply(jobDoc(job.Batch, "a", 1, "cpus:1"), jobDoc(job.Batch, "a", 1, "cpus:1", ofRole("other")))
		c.apply(jobDoc(job.Batch, "a", 2, "cpus:1"))
	})
	t.Run("storage", func(t *testing.T) {
		c := bounded(document.Role{MaxStorage: 250_000})
		large := func(name string) document.Document {
			return jobDoc(job.Batch, name, 1, "cpus:1", command(strings.Repeat(name, 100_000)))
		}
		c.apply(large("a"), large("b"))
		c.expectApplyRefused(docs(large("c")), "maxStorage")
		c.expectApplyRefused(docs(jobDoc(job.Batch, "wide", 1000, "cpus:1")), "maxStorage")
		c.apply(jobDoc(job.Batch, "same-text", 1, "cpus:1", command(strings.Repeat("a", 100_000))))

		// Its own history makes way, and nobody else's.
		c.apply(jobDoc(job.Batch, "b", 1, "cpus:1", ofRole("other")))
		other := job.Key{Role: "other", Env: "prod", Name: "b"}
		c.ok(c.Kill(operator, other, nil))
		c.ok(c.Kill(operator, keyOf("b"), nil))
		if c.run(30 * time.Second); c.job("b") == nil {
			t.Error("a job left history before its end could be seen")
		}
		c.run(time.Minute)
		if c.apply(large("c")); c.job("b") != nil || c.state.JobByKey(other) == nil {
			t.Errorf("history has %v and %v", c.job("b"), c.state.JobByKey(other))
		}
	})
}

func TestLargeRolesLeaveTheClustersLastTasksToSmallOnes(t *testing.T) {
	c := newCluster(t, bigNode)
	for i, tasks := range []int{1_000_000, 1_000_000, 1_000_000, 600_000} {
		c.apply(jobDoc(job.Cron, "wide", tasks, "cpus:1", ofRole(fmt.Sprint("large", i))))
	}
	c.expectApplyRefused(docs(jobDoc(job.Batch, "more", 300_000, "cpus:1", ofRole("large0"))), "its limit of 1200000")
	c.expectApplyRefused(docs(jobDoc(job.Batch, "more", 1, "cpus:1", ofRole("large3"))), "the cluster has 3600000")
	c.apply(jobDoc(job.Batch, "small", 100, "cpus:1"))
}

func TestAQueueBoundsItsTasksAndThoseBelowIt(t *testing.T) {
	c := newCluster(t, bigNode)
	tree := queue.Default()
	leaf := tree.Root.Queues[0]
	leaf.Capacity = queue.Capacity{}
	small, other := leaf, leaf
	small.Name, small.MaxTasks, other.Name, tree.Root.MaxTasks = "small", new(int32(5)), "other", new(int32(9))
	tree.Root.Queues = []queue.Spec{small, other}
	in := func(name string) func(*job.Spec) { return func(spec *job.Spec) { spec.Config.Queue = name } }
	c.apply(document.Document{Queues: &tree}, jobDoc(job.Batch, "a", 4, "cpus:99", in("small")), jobDoc(job.Batch, "b", 4, "cpus:99", in("other")))
	c.expectApplyRefused(docs(jobDoc(job.Batch, "c", 2, "cpus:1", in("small"))), "queue root.small has 4 unfinished tasks")
	c.expectApplyRefused(docs(jobDoc(job.Batch, "c", 2, "cpus:1", in("other"))), "queue root has 8")
	c.expectApplyRefused(docs(jobDoc(job.Batch, "b", 4, "cpus:99", in("small"))), "queue root.small has 4", "4 more")
	c.apply(jobDoc(job.Batch, "a", 5, "cpus:99", in("other")))
	c.commit()
}
