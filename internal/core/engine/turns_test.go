package engine

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func TestALargeRestartGoesInTurnsAndOutlastsItsLeader(t *testing.T) {
	const instances = 60_000
	c := newCluster(t)
	c.apply(jobDoc(job.Batch, "wide", instances, "cpus:1"))
	c.ok(c.finishTurns())
	replaced := func() int { return int(c.state.Counters().LastTask) - instances }
	c.ok(c.Restart(operator, keyOf("wide"), nil))
	if replaced() == 0 || replaced() >= instances {
		t.Fatalf("the request itself replaced %d tasks", replaced())
	}
	view := c.state.Freeze()
	for _, leader := range []*Engine{c.Engine, New(view, c.Now(), c.options)} {
		c.Engine = leader
		for at, due := c.NextStep(); due && at == c.Now(); at, due = c.NextStep() {
			c.ok(c.Step())
		}
		if replaced() != instances || c.job("wide").Tasks[job.Pending] != instances {
			t.Errorf("%d tasks were replaced, and the job has %v", replaced(), c.job("wide").Tasks)
		}
	}
}

func TestVeryLargeChangesGoInTurnsAndStartNothingOutdated(t *testing.T) {
	const instances = control.TasksInOneTurn*2 + 5000
	c := newCluster(t)
	// After each request a new leader takes over, to which a node connects at once.
	change := func(d document.Document, want, placed int) {
		t.Helper()
		c.apply(d)
		if len(c.Behind()) != 1 {
			t.Fatalf("the request left %d jobs behind", len(c.Behind()))
		}
		c.Engine = New(c.state.Freeze(), c.Now(), c.options)
		if placed > 0 && c.state.NodeCount() == 0 {
			c.connect("n", "cpus:1;mem:1024")
		}
		for at, due := c.NextStep(); due && at == c.Now(); at, due = c.NextStep() {
			c.ok(c.Step())
		}
		j, current := c.job("wide"), 0
		for task := range c.state.ActiveTasks(j.ID) {
			current += lists.Count(task.Config == j.Config())
		}
		if current != want || j.ActiveTasks() != want || j.PlacedTasks() != placed {
			t.Fatalf("%d of %d tasks are current, %d are placed, and %d are wanted", current, j.ActiveTasks(), j.PlacedTasks(), want)
		}
	}
	change(jobDoc(job.Batch, "wide", instances, "cpus:1"), instances, 0)
	change(jobDoc(job.Batch, "wide", instances, "cpus:1", command("other")), instances, 1)
	change(jobDoc(job.Batch, "wide", 1, "cpus:1", command("other")), 1, 1)
	if tasks := c.state.Counters().LastTask; tasks != instances {
		t.Errorf("%d tasks were made for %d instances", tasks, instances)
	}
}

func TestTasksKeepTheirOrderInLineThroughEditsInTheMiddle(t *testing.T) {
	c := newCluster(t)
	c.apply(jobDoc(job.Batch, "a", 8, "cpus:1"))
	c.run(time.Second)
	for _, span := range []job.Instances{{{First: 4, Last: 7}}, {{First: 0, Last: 3}}} {
		c.ok(c.Restart(operator, keyOf("a"), span))
		c.run(time.Second)
	}
	c.ok(c.Kill(operator, keyOf("a"), job.Instances{{First: 1, Last: 1}, {First: 5, Last: 6}}))
	c.apply(jobDoc(job.Batch, "a", 8, "cpus:1", func(spec *job.Spec) { spec.Config.Priority, spec.UseQueuePriority = -1, false }))
	c.run(time.Second)
	c.connect("n", "cpus:3;mem:4096")
	c.run(time.Second)
	c.expectStates("a", "RUNNING KILLED PENDING PENDING RUNNING KILLED KILLED RUNNING")
}

// catchUpAnew has a new leader, to which the nodes connect at once, take the turns that a request has left.
func (c *cluster) catchUpAnew() {
	c.t.Helper()
	if len(c.Behind()) == 0 {
		c.t.Fatal("the request left nothing for later")
	}
	c.restartFromSnapshot()
	c.reconnectAll()
	for at, due := c.NextStep(); due && at == c.Now(); at, due = c.NextStep() {
		c.ok(c.Step())
	}
	c.commit()
}

func TestALargeHoldGoesInTurnsAndStartsNothingMeanwhile(t *testing.T) {
	const instances = control.TasksInOneTurn*3 + 10
	c := newCluster(t)
	c.apply(jobDoc(job.Batch, "wide", instances, "cpus:1"))
	c.ok(c.finishTurns())
	c.connect("n", "cpus:1;mem:1024")
	c.ok(c.Hold(operator, keyOf("wide"), nil))
	c.ok(c.Step())
	if c.catchUpAnew(); c.job("wide").Tasks[job.Throttled] != instances {
		t.Fatalf("the held job has %v", c.job("wide").Tasks)
	}
	c.ok(c.Release(operator, keyOf("wide"), nil))
	if c.catchUpAnew(); c.job("wide").Tasks[job.Pending] != instances-1 || c.job("wide").PlacedTasks() != 1 {
		t.Fatalf("the released job has %v", c.job("wide").Tasks)
	}
}

func TestProductionWorkGoesInTurnsAndIsChargedAtOnce(t *testing.T) {
	const instances = control.TasksInOneTurn*2 + 10
	c := newCluster(t)
	c.apply(quotaDoc(fmt.Sprintf("cpus:%d;mem:1000000000", 2*instances)))
	wide := func(instances, cpus int) document.Document {
		return jobDoc(job.Batch, "wide", instances, fmt.Sprint("cpus:", cpus), production)
	}
	other := func(cpus int) document.Document {
		return jobDoc(job.Batch, "other", 1, fmt.Sprint("cpus:", cpus), production)
	}
	expect := func(cpus int) {
		t.Helper()
		if got := c.state.RoleAccount("shop").Charged[quota.ProdShared].At(resource.CPUsAt); got != resource.Amount(cpus)*resource.One {
			t.Fatalf("the role is charged %s cpus, want %d", got, cpus)
		}
	}
	c.expectApplyRefused(docs(wide(instances, 2), other(1)), "quota")
	c.apply(wide(instances, 1))
	expect(instances)
	c.expectApplyRefused(docs(other(instances+1)), "quota")
	// An edit before the tasks exist takes the place of what they were charged.
	c.apply(wide(instances, 2))
	expect(2 * instances)
	c.catchUpAnew()
	if expect(2 * instances); c.job("wide").Tasks[job.Pending] != instances {
		t.Fatalf("the job has %v", c.job("wide").Tasks)
	}
	c.apply(wide(instances, 1))
	expect(instances)
	c.catchUpAnew()
	expect(instances)
	c.apply(wide(1, 1))
	expect(1)
	c.catchUpAnew()
	if expect(1); c.job("wide").ActiveTasks() != 1 {
		t.Fatalf("the job has %v", c.job("wide").Tasks)
	}
}

func TestAnotherJobStartsWhileALargeOneGoesInTurns(t *testing.T) {
	c := newCluster(t, "cpus:4;mem:1024")
	_, err := c.Apply(operator, docs(jobDoc(job.Batch, "wide", control.TasksInOneTurn*5, "cpus:100")))
	c.ok(cmp.Or(err, c.Step()))
	small := jobDoc(job.Batch, "small", 1, "cpus:1")
	small.Job.Key.Role = "other"
	_, err = c.Apply(operator, docs(small))
	c.ok(cmp.Or(err, c.Step()))
	if got := c.state.JobByKey(small.Job.Key).Tasks; got[job.Assigned] != 1 || len(c.Behind()) != 1 {
		t.Errorf("its tasks are %v, with jobs %v behind", got, c.Behind())
	}
}

func TestTheStateIsValidInTheMiddleOfALargeScaleDown(t *testing.T) {
	c := newCluster(t)
	c.apply(jobDoc(job.Batch, "wide", control.TasksInOneTurn*3, "cpus:1"))
	c.ok(c.finishTurns())
	_, err := c.Apply(operator, docs(jobDoc(job.Batch, "wide", 1, "cpus:1")))
	if c.ok(err); c.job("wide").ActiveTasks() == 1 {
		t.Fatal("no surplus task waits for its turn")
	}
	c.ok(c.state.Check())
}

func TestALargeEditInPlaceGoesInTurns(t *testing.T) {
	const perNode, instances = 500, control.TasksInOneTurn*2 + 500
	c := newCluster(t)
	for i := range instances / perNode {
		c.connect(fmt.Sprint("n", i), fmt.Sprintf("cpus:%d;mem:1000000", perNode))
	}
	c.apply(quotaDoc(fmt.Sprintf("cpus:%d;mem:1000000000", instances)), jobDoc(job.Batch, "wide", instances, "cpus:1"))
	for c.job("wide").PlacedTasks() < instances {
		c.ok(c.Step())
	}
	if outcome := c.apply(jobDoc(job.Batch, "wide", instances, "cpus:1", production))[0]; len(outcome.Warnings) > 0 {
		t.Errorf("it warns %q", outcome.Warnings)
	}
	c.expectApplyRefused(docs(jobDoc(job.Batch, "other", 1, "cpus:1", production)), "quota")
	c.catchUpAnew()
	j, current := c.job("wide"), 0
	for task := range c.state.ActiveTasks(j.ID) {
		current += lists.Count(task.Config == j.Config() && task.State.Placed())
	}
	if tasks := c.state.Counters().LastTask; current != instances || tasks != instances {
		t.Errorf("%d of %d tasks took the edit where they are", current, tasks)
	}
}

func TestACapOnALargeJobGoesInTurnsAndHoldsMeanwhile(t *testing.T) {
	const instances = control.TasksInOneTurn*2 + 10
	c := newCluster(t)
	c.apply(jobDoc(job.Batch, "wide", instances, "cpus:1"))
	c.ok(c.finishTurns())
	c.connect("n", "cpus:8;mem:8192")
	c.apply(jobDoc(job.Batch, "wide", instances, "cpus:1", func(spec *job.Spec) { spec.Policy.MaxRunning = 2 }))
	if throttled := c.job("wide").Tasks[job.Throttled]; throttled != control.TasksInOneTurn {
		t.Fatalf("the request itself throttled %d tasks", throttled)
	}
	if c.catchUpAnew(); c.job("wide").Tasks[job.Throttled] != instances-2 || !c.task("wide", 0).State.Placed() || !c.task("wide", 1).State.Placed() {
		t.Fatalf("the job has %v", c.job("wide").Tasks)
	}
}

// fillNodes connects nodes of 500 cpus until they have so many.
func (c *cluster) fillNodes(cpus int) (names []string) {
	for i := range cpus / 500 {
		names = append(names, fmt.Sprint("n", i))
		c.connect(names[i], "cpus:500;mem:1000000")
	}
	return names
}

func (c *cluster) placeAll(name string) {
	for c.job(name).PlacedTasks() < c.job(name).OpenInstances() {
		c.ok(c.Step())
	}
}

func TestADrainPassesOverTasksThatALargeScaleDownHasYetToKill(t *testing.T) {
	const instances = control.TasksInOneTurn*2 + 500
	c := newCluster(t)
	nodes := c.fillNodes(instances)
	c.apply(jobDoc(job.Batch, "wide", instances, "cpus:1"))
	c.placeAll("wide")
	// Those that run wait for availability, and the others go at once.
	last, _ := c.state.ActiveTask(state.KeyOf(c.job("wide").ID, instances-1))
	c.ok(c.Do(state.Move{Transitions: []state.Transition{{Task: last.ID, To: job.Starting}, {Task: last.ID, To: job.Running}}}))
	c.apply(jobDoc(job.Batch, "wide", 1, "cpus:1"))
	c.ok(c.SetMaintenance(operator, nodes, state.Draining, 0, job.Availability{MaxDown: 1}))
	if c.ok(c.finishTurns()); c.job("wide").Tasks.Sum(job.State.Stopping) != instances {
		t.Fatalf("the job has %v", c.job("wide").Tasks)
	}
}

func TestTasksThatAwaitAnEditInPlaceStayChargedThroughTheNextChange(t *testing.T) {
	const instances = control.TasksInOneTurn*2 + 500
	wide := func(instances int, resources string, priority int) document.Document {
		return jobDoc(job.Batch, "wide", instances, resources, production, func(spec *job.Spec) {
			spec.Config.Priority, spec.UseQueuePriority, spec.IfStarted = priority, false, job.KeepStarted
		})
	}
	c := newCluster(t)
	c.fillNodes(instances)
	c.apply(quotaDoc(fmt.Sprintf("cpus:%d;mem:1000000000", instances)), wide(instances, "cpus:1", 0))
	c.placeAll("wide")
	c.apply(wide(instances, "cpus:1", -1))
	view := c.state.Freeze()
	for name, next := range map[string]document.Document{"smaller": wide(instances, "cpus:0.5", -1), "fewer": wide(1, "cpus:1", -1)} {
		c.Engine = New(view, c.Now(), c.options)
		c.apply(next)
		if got := c.state.RoleAccount("shop").Charged[quota.ProdShared].At(resource.CPUsAt); got != instances*resource.One {
			t.Errorf("%s: the role is charged %s cpus, and its tasks have %d", name, got, instances)
		}
	}
}
