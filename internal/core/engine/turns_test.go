package engine

import (
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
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
