package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func (c *cluster) create(spec *job.Spec) error {
	_, err := c.Create(operator, *spec)
	return err
}

func (c *cluster) startUpdate(spec *job.Spec) bool {
	c.t.Helper()
	started, err := c.StartUpdate(operator, *spec, "release 7", map[string]string{"ticket": "12"})
	c.ok(err)
	return started
}

func TestCreateRefusesAJobThatGoesOnAndRunsAnEndedOneAgain(t *testing.T) {
	c, spec := newCluster(t, bigNode), jobDoc(job.Batch, "sum", 1, "cpus:1").Job
	c.ok(c.create(spec))
	c.run(time.Second)
	c.expectRefusal(func() error { return c.create(spec) }, "already exists")
	c.exit("sum", 0, 0)
	c.ok(c.create(spec))
	c.run(time.Second)
	c.expectStates("sum", "RUNNING")
}

func TestAnUpdateCreatesAServiceStepByStepAndRemembersWhoSteeredIt(t *testing.T) {
	c, spec := newCluster(t, bigNode), jobDoc(job.Service, "web", 3, "cpus:1").Job
	c.startUpdate(spec)
	c.run(50 * time.Second)
	c.expectStates("web", "RUNNING RUNNING")
	c.expectRefusal(func() error { return c.SteerUpdate(operator, spec.Key, 2, "", (*Engine).AbortUpdate) }, "update 2", "not active")
	c.ok(c.SteerUpdate(operator, spec.Key, 1, "too slow", (*Engine).RollBackUpdate))
	c.run(time.Minute)
	c.expectStates("web", "KILLED KILLED")
	c.restartFromSnapshot()

	u, history := c.job("web").LastUpdate(), ""
	for _, change := range u.History {
		history += fmt.Sprintf("%s %s %s;", change.State, change.User, change.Message)
	}
	if history != "ROLLING_FORWARD operator release 7;ROLLING_BACK operator too slow;ROLLED_BACK  ;" || u.Annotations["ticket"] != "12" {
		t.Errorf("the update has history %q and annotations %v", history, u.Annotations)
	}
	if step, _ := c.state.Step(state.KeyOf(c.job("web").ID, 0)); step.Forward.Ended.Sub(step.Forward.Began) != 45*time.Second || step.Pass().Status != state.StepDone {
		t.Errorf("the first step is %+v", step)
	}
	c.reconnectAll()
	c.ok(c.create(spec))
	if c.startUpdate(spec) {
		t.Error("an update without steps was started")
	}
}

func TestARefusedUpdateCreatesNoService(t *testing.T) {
	c := newCluster(t, bigNode)
	c.expectRefusal(func() error {
		_, err := c.StartUpdate(operator, *jobDoc(job.Service, "web", 3, "cpus:1", production).Job, "", nil)
		return err
	}, "quota")
}

func TestLatePulsesDoNotGrowAnUpdatesHistoryWithoutBound(t *testing.T) {
	c := newCluster(t, bigNode)
	c.startUpdate(jobDoc(job.Service, "web", 9, "cpus:1", func(spec *job.Spec) { spec.Policy.Update.Pulse = 30 * time.Millisecond }).Job)
	for range 40 {
		c.ok(c.SteerUpdate(operator, keyOf("web"), 1, "", (*Engine).PulseUpdate))
		c.run(3 * time.Second)
	}
	if u := c.job("web").LastUpdate(); len(u.History) != 32 || u.History[0].Message != "release 7" || u.Steps[state.StepDone] != 2 {
		t.Errorf("the update is %+v", u)
	}
}

func TestAddedInstancesCopyTheChosenOneAndNeedQuota(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(quotaDoc("cpus:5;mem:4096"), jobDoc(job.Service, "web", 3, "cpus:1", production))
	c.startUpdate(jobDoc(job.Service, "web", 3, "cpus:1", production, command("new"), func(spec *job.Spec) { spec.UpdateOnly = job.OneInstance(1) }).Job)
	c.run(time.Minute)
	c.ok(c.Kill(operator, keyOf("web"), job.Instances{{First: 0, Last: 0}, {First: 2, Last: 2}}))
	c.run(time.Second)
	c.expectRefusal(func() error { return c.AddInstances(operator, keyOf("web"), 0, 1) }, "no active instance 0")
	c.expectRefusal(func() error { return c.AddInstances(operator, keyOf("web"), 1, 5) }, "quota")
	c.ok(c.AddInstances(operator, keyOf("web"), 1, 2))
	c.run(time.Second)
	c.expectStates("web", "KILLED RUNNING RUNNING RUNNING")
	if line := c.state.Config(c.task("web", 3).Config).Command.Shell; line != "new" || c.job("web").Size() != 4 {
		t.Errorf("the last of %d instances runs %q", c.job("web").Size(), line)
	}
}

func TestAnUnscheduledCronJobEndsWithItsRun(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Cron, "report", 1, "cpus:1"))
	c.ok(c.RunCron(operator, keyOf("report")))
	c.ok(c.Unschedule(operator, keyOf("report")))
	c.run(3 * time.Hour)
	c.expectRefusal(func() error { return c.RunCron(operator, keyOf("report")) }, "not a scheduled")
	c.exit("report", 0, 0)
	c.run(time.Hour)
	if j := c.job("report"); !j.Ended || len(j.Firings) != 1 || j.Firings[0].Status != state.FiringSucceeded {
		t.Errorf("the job is %+v", j)
	}
	if n, err := c.Forget(operator, []state.TaskID{1, 1, 99}); n != 1 || err != nil {
		t.Errorf("forgot %d tasks: %v", n, err)
	}
	c.commit()
}

func TestADrainsAvailabilityHoldsForJobsThatStateNone(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Service, "plain", 4, "cpus:1"), jobDoc(job.Service, "own", 4, "cpus:1", func(spec *job.Spec) { spec.Policy.Availability.MinUp = 3 }))
	c.run(time.Second)
	c.connect("n2", bigNode)
	c.run(time.Minute)
	c.manual = true
	c.ok(c.SetMaintenance(operator, []string{"n1"}, state.Draining, time.Hour, job.Availability{MinUpPercent: 50_00}))
	c.run(time.Minute)
	c.expectStates("plain", "DRAINING DRAINING RUNNING RUNNING")
	c.expectStates("own", "DRAINING"+strings.Repeat(" RUNNING", 3))
}
