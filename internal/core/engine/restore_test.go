package engine

import (
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func once(spec *job.Spec) { spec.Config.AtMostOnce = true }

// restore gives the cluster a leader that starts from a backup taken some time ago.
func (c *cluster) restore(after time.Duration) {
	c.commit()
	now := c.Now().Add(after)
	commands, _ := control.AfterRestore(c.follower.Freeze(), now)
	c.ok(c.follower.ApplyEntry(state.Entry{After: c.follower.Version(), Commands: commands}))
	c.Engine = New(c.follower.Freeze(), now, c.options)
}

func (c *cluster) comeBackWith(node string, tasks ...Report) {
	_, err := c.Connect(Hello{Machine: c.machines[node], Tasks: tasks})
	c.ok(err)
	c.run(time.Second)
}

func (c *cluster) expectLaunches(want state.TaskID) {
	c.t.Helper()
	if got := c.state.Counters().LastTask; got != want {
		c.t.Errorf("%d tasks have been made, not %d", got, want)
	}
}

func TestAfterARestoreAtMostOnceWorkRunsOnlyWhereItStillDoes(t *testing.T) {
	c := newCluster(t, "cpus:5;mem:4096")
	c.apply(jobDoc(job.Batch, "sum", 3, "cpus:1", once), jobDoc(job.Service, "lock", 1, "cpus:1", once), jobDoc(job.Batch, "plain", 1, "cpus:1"))
	c.run(time.Second)
	c.apply(jobDoc(job.Batch, "waits", 1, "cpus:1", once))
	c.restore(time.Hour)
	c.comeBackWith("n1", Report{Task: c.task("sum", 0).ID, State: job.Running}, Report{Task: c.task("sum", 1).ID, State: job.Finished})
	c.expectStates("sum", "RUNNING FINISHED LOST")
	c.expectStates("lock", "LOST")
	c.expectStates("waits", "KILLED")
	c.expectStates("plain", "RUNNING")
	c.expectLaunches(7)
	if j := c.job("waits"); j.Outcome != state.Failed || j.Message != control.DoubtMessage {
		t.Errorf("the job ended as %s: %s", j.Outcome, j.Message)
	}

	c.ok(c.Restart(operator, keyOf("lock"), nil))
	c.run(time.Second)
	c.expectStates("lock", "RUNNING")
	// A task that was vouched for is replaced as ever.
	c.comeBackWith("n1")
	c.expectStates("sum", "RUNNING FINISHED LOST")
	c.expectLaunches(11)
}

func TestAfterARestoreAtMostOnceWorkIsNotSentAgainNorMovedFromALostNode(t *testing.T) {
	for _, nodeReturns := range []bool{true, false} {
		c := newCluster(t, "cpus:1;mem:4096")
		c.manual = true
		c.apply(jobDoc(job.Batch, "sum", 1, "cpus:1", once))
		c.run(time.Second)
		c.expectStates("sum", "ASSIGNED")
		c.restore(time.Minute)
		if nodeReturns {
			c.comeBackWith("n1")
		}
		c.connect("n2", "cpus:1;mem:4096")
		c.run(time.Hour)
		c.expectStates("sum", "LOST")
		c.expectLaunches(1)
	}
}

func TestAfterARestoreAnAtMostOnceCronJobWaitsForItsNextTime(t *testing.T) {
	c := newCluster(t, "cpus:1;mem:4096")
	c.apply(jobDoc(job.Cron, "bill", 1, "cpus:1", once, func(spec *job.Spec) { spec.Policy.Cron.Schedule = "0 * * * *" }))
	c.restore(90 * time.Minute)
	c.comeBackWith("n1")
	c.expectLaunches(0)
	c.run(31 * time.Minute)
	c.expectLaunches(1)
}
