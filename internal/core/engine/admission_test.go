package engine

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func queuesDoc(children ...queue.Spec) document.Document {
	return document.Document{Queues: &queue.Config{Root: queue.Spec{Queues: children}}}
}

func percent(name string, share queue.Decimal) queue.Spec {
	return queue.Spec{Name: name, Capacity: queue.Percent(share * queue.Whole)}
}

func inQueue(name string) func(*job.Spec) {
	return func(spec *job.Spec) { spec.Config.Queue = name }
}

func after(names ...string) func(*job.Spec) {
	return func(spec *job.Spec) {
		for _, name := range names {
			spec.Policy.After = append(spec.Policy.After, job.Dependency{Key: keyOf(name)})
		}
	}
}

func TestQuotaAdmitsCreationScalingUpdatesAndCron(t *testing.T) {
	c := newCluster(t, bigNode)
	c.expectApplyRefused(docs(jobDoc(job.Service, "web", 1, "cpus:1", production)), "role shop needs 1 more cpus (asks 1, uses 0, quota 0)", "mem")
	c.apply(jobDoc(job.Service, "web", 3, "cpus:2", production), quotaDoc("cpus:8;mem:4096"))
	c.expectRefusal(func() error { return c.Scale(operator, keyOf("web"), 5) }, "needs 2 more cpus (asks 4, uses 6, quota 8)", "stint quota set shop")
	c.expectApplyRefused(docs(jobDoc(job.Service, "web", 3, "cpus:3", production)), "needs 1 more cpus")
	c.expectApplyRefused(docs(jobDoc(job.Cron, "nightly", 3, "cpus:1", production)), "needs 1 more cpus")
	c.expectApplyRefused(docs(quotaDoc("cpus:5;mem:4096")), "already uses 6 cpus")
	c.apply(jobDoc(job.Cron, "nightly", 2, "cpus:1;gpus:1", production), jobDoc(job.Batch, "unchecked", 100, "cpus:1"))
	c.expectApplyRefused(docs(quotaDoc("cpus:8;mem:4096;gpus:1")), "already uses 2 gpus")
}

func TestDocumentsApplyAllOrNone(t *testing.T) {
	c := newCluster(t, bigNode)
	request := docs(
		queuesDoc(percent("default", 100)), quotaDoc("cpus:2;mem:4096"),
		jobDoc(job.Service, "first", 2, "cpus:1;widgets:1", production), jobDoc(job.Service, "second", 1, "cpus:1", production),
	)
	c.expectApplyRefused(request, "uses 2, quota 2")
	_, err := c.Apply(operator, request)
	if refused, _ := errors.AsType[*refusal.Error](err); refused.Document != 4 || c.job("first") != nil || c.state.Names().Index("widgets") >= 0 {
		t.Fatalf("refusal %+v left job %v and names %v", refused, c.job("first"), c.state.Names())
	}
	c.expectApplyRefused(docs(request[2], request[2]), "stated twice")
}

func TestApplyingAgainChangesNothing(t *testing.T) {
	c := newCluster(t, bigNode)
	request := docs(queuesDoc(percent("default", 100)), quotaDoc("cpus:2"),
		jobDoc(job.Service, "web", 2, "cpus:1"), jobDoc(job.Batch, "once", 1, ""), jobDoc(job.Cron, "nightly", 1, ""))
	c.apply(request...)
	c.run(time.Minute)
	c.exit("once", 0, 0)
	c.restartFromSnapshot()
	version := c.state.Version()
	outcomes, err := c.Apply(access.Caller{User: "someone-else", Admin: true}, request)
	c.ok(err)
	for _, outcome := range outcomes {
		if outcome.Action != Unchanged || c.state.Version() != version {
			t.Fatalf("%+v, and the state went from version %d to %d", outcome, version, c.state.Version())
		}
	}
}

func TestEqualConfigurationsAreStoredOnce(t *testing.T) {
	c := newCluster(t)
	for i := range 50 {
		c.apply(jobDoc(job.Batch, fmt.Sprint("j", i), 3, "cpus:1"))
	}
	if last := c.state.Counters().LastConfig; last != 1 {
		t.Fatalf("50 equal jobs defined %d configurations", last)
	}
}

func TestOnlyOpenLeavesTakeJobs(t *testing.T) {
	c := newCluster(t, bigNode)
	parent, stopped, small := percent("ml", 50), percent("old", 25), percent("small", 25)
	parent.Queues, stopped.Stopped, small.MaxJobs = []queue.Spec{percent("train", 100)}, true, new(int32(1))
	c.apply(queuesDoc(parent, stopped, small), jobDoc(job.Batch, "a", 1, "", inQueue("small")))
	for name, word := range map[string]string{"ml": "train", "trian": "train", "old": "stopped", "small": "limit of 1 jobs"} {
		c.expectApplyRefused(docs(jobDoc(job.Batch, "b", 1, "", inQueue(name))), word)
	}
	c.run(0)
	c.exit("a", 0, 0)
	c.apply(jobDoc(job.Batch, "b", 1, "", inQueue("small")))
}

func TestQueueWithJobsKeepsItsPlace(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(queuesDoc(percent("a", 60), percent("b", 40)), jobDoc(job.Service, "web", 2, "cpus:1", inQueue("a")))
	c.run(0)
	withChild := percent("a", 100)
	withChild.Queues = []queue.Spec{percent("x", 100)}
	c.expectApplyRefused(docs(queuesDoc(percent("b", 100))), "root.a cannot be removed", "shop/prod/web")
	c.expectApplyRefused(docs(queuesDoc(withChild)), "given children")
	c.apply(queuesDoc(percent("new", 70), percent("a", 30)))
	if used := c.state.QueueAccount("root.a", "").Used.At(resource.CPUsAt); used != 2*resource.One {
		t.Fatalf("root.a uses %s cpus in the new tree", used)
	}
	c.ok(c.Kill(operator, keyOf("web"), nil))
	c.run(0)
	c.apply(queuesDoc(percent("b", 100)))
	c.expectRefusal(func() error { return c.Restart(operator, keyOf("web"), nil) }, "root.a")
}

func TestBadTreeLeavesNoPartOfItself(t *testing.T) {
	c := newCluster(t, bigNode)
	good := queuesDoc(percent("a", 60), percent("b", 40))
	c.apply(good)
	bad := percent("a", 70)
	bad.Submit = []string{"ann"}
	c.expectApplyRefused(docs(queuesDoc(bad, percent("b", 40))), "root", "110")
	c.restartFromLog()
	if !c.state.Queues().Config().Equal(*good.Queues) {
		t.Fatalf("the tree is now %+v", c.state.Queues().Config())
	}
}

func TestRightsComeFromRolesAndQueues(t *testing.T) {
	c := newCluster(t, bigNode)
	web, ml := percent("web", 50), percent("ml", 50)
	web.Submit, web.Administer = []string{"group:shoppers"}, []string{"lead"}
	c.apply(queuesDoc(web, ml), document.Document{Role: &document.Role{Name: "shop", Members: []string{"ann"}}})
	ann, bob := access.Caller{User: "ann", Groups: []string{"shoppers"}}, access.Caller{User: "bob", Groups: []string{"shoppers"}}
	applyAs := func(caller access.Caller, d document.Document) func() error {
		return func() error {
			_, err := c.Apply(caller, docs(d))
			return err
		}
	}
	service := jobDoc(job.Service, "web", 1, "", inQueue("web"))
	c.expectRefusal(applyAs(bob, service), "not a member of role shop")
	c.expectRefusal(applyAs(ann, jobDoc(job.Service, "web", 1, "", inQueue("ml"))), "may not submit to queue root.ml")
	c.expectRefusal(applyAs(ann, jobDoc(job.Service, "web", 1, "", inQueue("web"), func(spec *job.Spec) {
		spec.Config.Priority, spec.UseQueuePriority = 1, false
	})), "maxPriority")
	c.expectRefusal(applyAs(ann, quotaDoc("cpus:1")), "administrator")
	c.expectRefusal(applyAs(ann, queuesDoc(percent("web", 100))), "administrator")
	c.ok(applyAs(ann, service)())
	c.expectRefusal(func() error { return c.Kill(bob, keyOf("web"), nil) }, "neither a member")
	c.expectRefusal(func() error { return c.SetMaintenance(ann, []string{"n1"}, state.Draining, 0, job.Availability{}) }, "administrator")
	c.ok(c.Kill(access.Caller{User: "lead"}, keyOf("web"), nil))
}

func TestDependenciesMustExistAndNotLoop(t *testing.T) {
	c := newCluster(t, bigNode)
	c.expectApplyRefused(docs(jobDoc(job.Batch, "b", 1, "", after("a"))), "does not exist")
	c.expectApplyRefused(docs(jobDoc(job.Batch, "a", 1, "", after("c")), jobDoc(job.Batch, "b", 1, "", after("a")), jobDoc(job.Batch, "c", 1, "", after("b"))),
		"shop/prod/a after shop/prod/c after shop/prod/b after shop/prod/a")
	c.expectApplyRefused(docs(jobDoc(job.Cron, "a", 1, ""), jobDoc(job.Batch, "b", 1, "", after("a"))), "never succeeds")
}

func TestImpossibleJobsAreRefusedWithTheCause(t *testing.T) {
	c := newCluster(t)
	for word, d := range map[string]document.Document{
		"allows no eviction": jobDoc(job.Service, "web", 3, "", func(spec *job.Spec) { spec.Policy.Availability.MinUpPercent = 95_00 }),
		"Mars":               jobDoc(job.Cron, "c", 1, "", func(spec *job.Spec) { spec.Policy.Cron.TimeZone = "Mars/Olympus" }),
		"never fire":         jobDoc(job.Cron, "c", 1, "", func(spec *job.Spec) { spec.Policy.Cron.Schedule = "0 0 30 2 *" }),
		"at most":            jobDoc(job.Batch, "b", 1, "cpus:100000000000"),
		"too large":          {Quota: &document.Quota{Role: "shop", Quota: resource.Limits{"cpus": 1e18}}},
	} {
		c.expectApplyRefused(docs(d), word)
	}
}

// BenchmarkQuotaCheck admits and refuses production work beside a role's other tasks.
func BenchmarkQuotaCheck(b *testing.B) {
	for _, tasks := range []int{100, 1_000_000} {
		b.Run(fmt.Sprint(tasks, "_tasks"), func(b *testing.B) {
			c := newCluster(b)
			c.apply(quotaDoc(fmt.Sprintf("cpus:%d;mem:1000000000", tasks+1)))
			for i := range 100 {
				c.apply(jobDoc(job.Batch, fmt.Sprint("j", i), tasks/100, "cpus:1", production))
				c.Drain()
			}
			s, err := c.resolve(operator, *jobDoc(job.Service, "web", 2, "cpus:1", production).Job)
			c.ok(err)
			if s.admitInstances(job.FirstInstances(2)) == nil {
				b.Fatal("two more tasks fit a quota with room for one")
			}
			for one := job.FirstInstances(1); b.Loop(); {
				if err := s.admitInstances(one); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
