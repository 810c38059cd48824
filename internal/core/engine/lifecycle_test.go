package engine

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func maxFailures(n int) func(*job.Spec) {
	return func(spec *job.Spec) { spec.Policy.MaxFailures = n }
}

func (c *cluster) expectOutcome(name string, want state.Outcome) {
	c.t.Helper()
	if j := c.job(name); j.Outcome != want || j.Ended != (want != state.Open) {
		c.t.Fatalf("job %s is %s (ended %t), want %s", name, j.Outcome, j.Ended, want)
	}
}

func (c *cluster) expectNoUse() {
	c.t.Helper()
	for name, account := range c.state.RoleAccounts() {
		c.t.Fatalf("role %s still has %+v", name, account)
	}
	if account := c.state.QueueAccount("root", ""); !account.Used.IsZero() || !account.Waiting.IsZero() {
		c.t.Fatalf("root still has %+v", account)
	}
	for n := range c.state.Nodes() {
		if !n.Used.IsZero() {
			c.t.Fatalf("node %s still has %v", n.Name, n.Used)
		}
	}
}

func TestWhichEndingsAreReplaced(t *testing.T) {
	for _, tc := range []struct {
		kind     job.Kind
		end      job.State
		failures int
		want     string
		outcome  state.Outcome
	}{
		{job.Service, job.Finished, 1, "RUNNING", state.Open},
		{job.Service, job.Failed, 1, "RUNNING", state.Open},
		{job.Batch, job.Finished, 1, "FINISHED", state.Succeeded},
		{job.Batch, job.Failed, 1, "FAILED", state.Failed},
		{job.Batch, job.Failed, 2, "RUNNING", state.Open},
		{job.Batch, job.Failed, -1, "RUNNING", state.Open},
		{job.Batch, job.Lost, 1, "RUNNING", state.Open},
		{job.Batch, job.Killed, 1, "RUNNING", state.Open},
	} {
		t.Run(fmt.Sprint(tc.kind, tc.end, tc.failures), func(t *testing.T) {
			c := newCluster(t, bigNode)
			c.apply(jobDoc(tc.kind, "x", 1, "", maxFailures(tc.failures)))
			c.run(time.Second)
			c.say(c.task("x", 0), tc.end, 1)
			c.run(0)
			c.expectStates("x", tc.want)
			c.expectOutcome("x", tc.outcome)
		})
	}
}

func TestShortRunsBackOffAndALongOneResets(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Service, "web", 1, ""))
	c.run(0)
	crash := func() int {
		crashed := c.Now()
		c.exit("web", 0, 1)
		c.restartFromSnapshot()
		c.reconnectAll()
		for c.run(0); c.task("web", 0).State != job.Running; {
			c.run(time.Second)
		}
		return int(c.Now().Sub(crashed).Seconds())
	}
	var waits []int
	for range 12 {
		waits = append(waits, crash())
	}
	c.run(6 * time.Minute)
	waits = append(waits, crash(), crash(), crash())
	if want := []int{0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 0, 0, 1}; !slices.Equal(waits, want) {
		t.Fatalf("waited %v s, want %v", waits, want)
	}
}

func TestRestartDoesNotChargeEndedJobs(t *testing.T) {
	c := newCluster(t, bigNode)
	capped := percent("default", 100)
	capped.Capacity, capped.Max = queue.Absolute(resource.Limits{"cpus": 2 * resource.One}), queue.Absolute(resource.Limits{"cpus": 2 * resource.One})
	c.apply(queuesDoc(capped), jobDoc(job.Batch, "good", 1, "cpus:1"), jobDoc(job.Batch, "bad", 1, "cpus:1"))
	c.run(time.Second)
	c.exit("good", 0, 0)
	c.exit("bad", 0, 7)
	for _, restart := range []func(){c.restartFromLog, c.restartFromSnapshot} {
		restart()
		c.reconnectAll()
		c.run(time.Hour)
		c.expectNoUse()
		c.expectStates("good", "FINISHED")
		c.expectStates("bad", "FAILED")
	}
	if message := c.job("bad").Message; message != "instance 0 failed: exit code 7" {
		t.Fatalf("the failed job says %q", message)
	}
}

func TestKillsAndRepeatedExitsLeakNoUse(t *testing.T) {
	c := newCluster(t, "cpus:4;mem:4096")
	for range 100 {
		c.apply(jobDoc(job.Service, "web", 6, "cpus:1"))
		c.run(0)
		c.expectStates("web", "RUNNING RUNNING RUNNING RUNNING PENDING PENDING")
		c.ok(c.Kill(operator, keyOf("web"), nil))
		for instance := range uint32(8) {
			c.exit("web", instance/2, 143)
		}
		c.commit()
		c.expectStates("web", "KILLED KILLED KILLED KILLED KILLED KILLED")
		c.expectNoUse()
	}
}

func TestTenthsOfACPUAddUpExactly(t *testing.T) {
	c := newCluster(t, "cpus:0.3;mem:4096")
	c.apply(jobDoc(job.Service, "web", 3, "cpus:0.1"))
	for range 10_000 {
		c.ok(c.Step())
		c.expectStates("web", "ASSIGNED ASSIGNED ASSIGNED")
		for instance := range uint32(3) {
			c.say(c.task("web", instance), job.Lost, -1)
		}
		c.Drain()
	}
	c.ok(c.state.Check())
}

func TestScalingAddsAndRemovesTheHighestInstances(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Service, "web", 2, "", func(spec *job.Spec) { spec.Config.Ports = []string{"http", "admin"} }))
	c.run(0)
	first := c.task("web", 0).ID
	for _, step := range []struct {
		instances int
		want      string
	}{{4, "RUNNING RUNNING RUNNING RUNNING"}, {1, "RUNNING KILLED KILLED KILLED"}, {2, "RUNNING RUNNING KILLED KILLED"}} {
		c.ok(c.Scale(operator, keyOf("web"), step.instances))
		c.run(0)
		c.expectStates("web", step.want)
	}
	if c.task("web", 0).ID != first || len(c.state.Detail(first).Ports) != 2 {
		t.Fatal("scaling disturbed instance 0 or its ports")
	}
	c.ok(c.Scale(operator, keyOf("web"), 0))
	c.run(0)
	c.expectOutcome("web", state.Open)
}

func TestRestartKeepsAServiceAvailable(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Service, "web", 3, ""))
	c.run(0)
	c.manual = true
	c.ok(c.Restart(operator, keyOf("web"), nil))
	c.run(0)
	c.expectStates("web", "RESTARTING RUNNING RUNNING")
	c.exit("web", 0, 0)
	c.restartFromSnapshot()
	c.reconnectAll()
	c.run(time.Minute)
	c.expectStates("web", "ASSIGNED RUNNING RUNNING")
	c.say(c.task("web", 0), job.Running, -1)
	c.expectStates("web", "RUNNING RUNNING RUNNING")
	c.run(job.DefaultUpFor)
	c.expectStates("web", "RUNNING RESTARTING RUNNING")
	c.manual = false
	c.run(time.Minute)
	if last := c.state.Counters().LastTask; last != 6 {
		t.Fatalf("restarting 3 instances took %d tasks in all", last)
	}
}

func TestEndedBatchJobRunsAgainOnlyWhenAsked(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Batch, "x", 2, ""))
	c.run(0)
	c.exit("x", 0, 0)
	c.exit("x", 1, 1)
	c.ok(c.Restart(operator, keyOf("x"), job.OneInstance(1)))
	c.run(0)
	c.expectStates("x", "FINISHED RUNNING")
	c.exit("x", 1, 0)
	c.expectOutcome("x", state.Succeeded)
	c.expectRefusal(func() error { return c.Restart(operator, keyOf("x"), nil) }, "--all")
	c.ok(c.RestartAll(operator, keyOf("x")))
	c.run(0)
	c.expectStates("x", "RUNNING RUNNING")
}

func TestEditingABatchJobKeepsWorkInProgress(t *testing.T) {
	c := newCluster(t, "cpus:1;mem:4096")
	c.apply(jobDoc(job.Batch, "x", 2, "cpus:1"))
	c.run(time.Minute)
	running, waiting := c.task("x", 0), c.task("x", 1)
	c.apply(jobDoc(job.Batch, "x", 2, "cpus:1", command("mended"), func(spec *job.Spec) { spec.IfStarted = job.KeepStarted }))
	if now := c.task("x", 1); c.task("x", 0) != running || now.Config == waiting.Config {
		t.Fatalf("tasks are %+v and %+v", c.task("x", 0), now)
	}
	c.exit("x", 0, 0)
	c.run(0)
	c.expectStates("x", "FINISHED RUNNING")
	c.exit("x", 1, 0)
	if j := c.job("x"); j.Outcome != state.Succeeded || j.Message != "1 of its 2 instances ran an earlier version than 2" {
		t.Fatalf("the job is %s: %s", j.Outcome, j.Message)
	}
}

func TestGangRestartsAsOneAndCountsOneFailure(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Batch, "g", 4, "", maxFailures(2), func(spec *job.Spec) { spec.Policy.Gang = true }))
	c.run(time.Minute)
	c.exit("g", 0, 0)
	c.ok(c.Report(1, 1, []Report{{Task: c.task("g", 1).ID, State: job.Failed}, {Task: c.task("g", 2).ID, State: job.Failed}}))
	c.expectStates("g", "PENDING PENDING PENDING RESTARTING")
	c.run(0)
	c.expectStates("g", "RUNNING RUNNING RUNNING RUNNING")
	c.exit("g", 3, 1)
	c.run(0)
	c.expectStates("g", "KILLED KILLED KILLED FAILED")
	c.expectOutcome("g", state.Failed)
}

func TestDependenciesReleaseOrCancel(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Batch, "c", 1, "", after("b")), jobDoc(job.Batch, "b", 1, "", after("a")), jobDoc(job.Batch, "a", 1, ""), jobDoc(job.Batch, "d", 1, "", after("c")))
	c.run(0)
	c.expectStates("b", "THROTTLED")
	c.restartFromSnapshot()
	c.reconnectAll()
	c.exit("a", 0, 0)
	c.run(0)
	c.exit("b", 0, 1)
	c.expectOutcome("c", state.Cancelled)
	c.expectOutcome("d", state.Cancelled)
}

func TestHistoryIsBoundedAndKeepsOutcomes(t *testing.T) {
	options := DefaultOptions()
	options.Control.EndedTasks, options.Control.EndedJobs, options.Control.EndedTasksPerInstance = 10, 5, 3
	c := newClusterWith(t, options, bigNode)
	c.apply(jobDoc(job.Batch, "long", 2, "", maxFailures(-1)))
	c.run(0)
	c.exit("long", 0, 0)
	for range 8 {
		c.exit("long", 1, 1)
		c.run(10 * time.Minute)
	}
	var kept []state.TaskID
	for task := range c.state.History(c.state.Instance(c.task("long", 1).Key())) {
		kept = append(kept, task.ID)
	}
	if want := []state.TaskID{10, 9, 8, 7, 2}; !slices.Equal(kept, want) {
		t.Fatalf("one instance keeps the tasks %v, want its active one, the newest three and its first failure: %v", kept, want)
	}
	for i := range 20 {
		name := fmt.Sprint("short", i)
		c.apply(jobDoc(job.Batch, name, 3, ""))
		c.ok(c.Kill(operator, keyOf(name), nil))
		c.run(time.Minute)
	}
	if jobs, tasks := c.state.JobCount(), c.state.TaskCounts().Sum(job.State.Ended); jobs != 6 || tasks != 10 {
		t.Fatalf("history has %d jobs and %d ended tasks", jobs, tasks)
	}
	c.restartFromSnapshot()
	c.reconnectAll()
	c.run(time.Minute)
	c.expectStates("long", "UNKNOWN RUNNING")
	c.exit("long", 1, 0)
	c.expectOutcome("long", state.Succeeded)
	c.run(8 * 24 * time.Hour)
	if _, due := c.NextStep(); due || c.state.JobCount() != 0 || len(slices.Collect(c.state.Configs())) != 0 {
		t.Fatalf("after 8 days %d jobs are left, and a step is due: %t", c.state.JobCount(), due)
	}
}

func TestARestartThatWaitsFollowsAChangeOfUpFor(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Service, "web", 3, "cpus:1"))
	c.run(time.Hour)
	c.exit("web", 2, 1)
	c.run(time.Minute)
	c.manual = true
	c.ok(c.Restart(operator, keyOf("web"), job.FirstInstances(2)))
	c.apply(jobDoc(job.Service, "web", 3, "cpus:1", func(spec *job.Spec) {
		spec.Policy.Availability = job.Availability{MaxDown: 2, UpFor: 2 * time.Minute}
	}))
	c.run(0)
	c.expectStates("web", "RESTARTING RUNNING RUNNING")
	c.run(time.Minute)
	c.expectStates("web", "RESTARTING RESTARTING RUNNING")
}
