package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const watch = 45 * time.Second

func updating(t *testing.T, instances int, edits ...func(*job.Spec)) *cluster {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Service, "web", instances, "", command("a")))
	c.run(time.Minute)
	c.apply(jobDoc(job.Service, "web", instances, "", append(edits, command("b"))...))
	c.run(0)
	return c
}

// expectUpdate compares the update's state, and each instance's command.
func (c *cluster) expectUpdate(want state.UpdateState, commands string) {
	c.t.Helper()
	var got strings.Builder
	for task := range c.state.ActiveTasks(c.job("web").ID) {
		got.WriteString(c.state.Config(task.Config).Command.Shell)
	}
	if u := c.job("web").LastUpdate(); u.State != want || got.String() != commands {
		c.t.Fatalf("the update is %s (%s) with %s, want %s with %s", u.State, u.Message, got.String(), want, commands)
	}
}

func TestBatchesGrowAndTheLastSizeRepeats(t *testing.T) {
	c := updating(t, 20, func(spec *job.Spec) { spec.Policy.Update.Batch = []int{2, 3, 5} })
	for _, done := range []int{2, 5, 10, 15, 20} {
		c.expectUpdate(state.RollingForward, strings.Repeat("b", done)+strings.Repeat("a", 20-done))
		c.run(watch)
	}
	c.expectUpdate(state.RolledForward, strings.Repeat("b", 20))
}

func TestFailureRetracesTheStepsAndRestoresTheDefinition(t *testing.T) {
	c := updating(t, 4)
	untouched := c.task("web", 3)
	c.run(2 * watch)
	c.exit("web", 2, 3)
	for _, commands := range []string{"bbaa", "baaa", "aaaa"} {
		c.run(0)
		c.expectUpdate(state.RollingBack, commands)
		c.restartFromSnapshot()
		c.reconnectAll()
		c.run(watch)
	}
	c.expectUpdate(state.RolledBack, "aaaa")
	if j := c.job("web"); j.Version != 1 || j.LastUpdate().Message != "instance 2 failed: exit code 3" || c.task("web", 3) != untouched {
		t.Fatalf("version %d, %q", j.Version, j.LastUpdate().Message)
	}
}

func TestAllowancesLetAnUpdateGoOn(t *testing.T) {
	c := updating(t, 3, func(spec *job.Spec) { spec.Policy.Update.MaxInstanceFailures = 1 })
	c.exit("web", 0, 1)
	c.run(3 * watch)
	c.expectUpdate(state.RolledForward, "bbb")

	c = updating(t, 3, func(spec *job.Spec) { spec.Policy.Update.MaxFailedInstances, spec.Policy.Update.Rollback = 1, false })
	c.exit("web", 0, 1)
	c.run(time.Second)
	c.exit("web", 1, 1)
	c.run(time.Hour)
	c.expectUpdate(state.UpdateFailed, "bba")
}

func TestInstanceThatIsDownGoesFirst(t *testing.T) {
	c := newCluster(t, "cpus:2;mem:4096")
	c.apply(jobDoc(job.Service, "web", 3, "cpus:1", command("a")))
	c.run(0)
	c.connect("n2", "cpus:0.5;mem:4096")
	c.apply(jobDoc(job.Service, "web", 3, "cpus:0.5", command("b")))
	c.run(0)
	c.expectUpdate(state.RollingForward, "aab")
	c.run(3 * watch)
	c.expectUpdate(state.RolledForward, "bbb")
}

func TestUpdateThatAvailabilityNeverAllowsEndsAtItsDeadline(t *testing.T) {
	c := newCluster(t, "cpus:2;mem:4096")
	c.apply(jobDoc(job.Service, "web", 3, "cpus:1", command("a")))
	c.run(0)
	c.apply(jobDoc(job.Service, "web", 3, "cpus:1", command("b"), func(spec *job.Spec) { spec.UpdateOnly = job.OneInstance(0) }))
	c.run(10 * time.Minute)
	c.expectUpdate(state.RolledBack, "aaa")
}

func TestCanaryThenTheRestThenRestore(t *testing.T) {
	c := updating(t, 3, func(spec *job.Spec) { spec.UpdateOnly = job.OneInstance(1) })
	c.run(watch)
	canary := c.task("web", 1)
	c.ok(c.Scale(operator, keyOf("web"), 4))
	c.expectUpdate(state.RolledForward, "abaa")
	c.apply(jobDoc(job.Service, "web", 4, "", command("b")))
	c.run(3 * watch)
	if c.expectUpdate(state.RolledForward, "bbbb"); c.task("web", 1) != canary {
		t.Fatal("the canary was replaced again")
	}
	_, err := c.RestoreVersion(operator, keyOf("web"), 0)
	c.ok(err)
	c.run(4 * watch)
	c.expectUpdate(state.RolledForward, "aaaa")
}

func TestPauseAndPulseHoldAnUpdate(t *testing.T) {
	c := updating(t, 3, func(spec *job.Spec) { spec.Policy.Update.Pulse = time.Minute })
	key := keyOf("web")
	c.expectUpdate(state.RollForwardAwaitingPulse, "aaa")
	c.ok(c.PulseUpdate(operator, key))
	c.run(time.Hour)
	c.expectUpdate(state.RollForwardAwaitingPulse, "bba")
	c.ok(c.PauseUpdate(operator, key))
	c.ok(c.PulseUpdate(operator, key))
	c.run(time.Second)
	c.expectUpdate(state.RollForwardPaused, "bba")
	c.expectRefusal(func() error { return c.Scale(operator, key, 4) }, "active update")
	c.expectApplyRefused(docs(jobDoc(job.Service, "web", 3, "", command("c"))), "active update")
	c.ok(c.ResumeUpdate(operator, key))
	c.run(0)
	c.ok(c.AbortUpdate(operator, key))
	c.expectUpdate(state.UpdateAborted, "bbb")
}

func TestUpdateNeverUsesMoreThanItIsCharged(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(quotaDoc("cpus:8;mem:4096"), jobDoc(job.Service, "web", 2, "cpus:4", production, command("a")))
	c.run(0)
	c.apply(jobDoc(job.Service, "web", 4, "cpus:2", production, command("b"), func(spec *job.Spec) { spec.Policy.Update.Batch = []int{4} }))
	for range 10 {
		if live := c.job("web").ClaimedTasks()[quota.ProdShared].At(resource.CPUsAt); live > 8*resource.One {
			t.Fatalf("the job has tasks for %s cpus", live)
		}
		c.ok(c.Step())
		c.answer()
	}
	c.run(watch)
	c.expectUpdate(state.RolledForward, "bbbb")
}

func TestCronFiresOnceForEachDueTime(t *testing.T) {
	for overlap, want := range map[job.Overlap]string{
		job.OverlapKill: "01:00 SUCCEEDED, 02:00 KILLED, 03:00 KILLED, 06:00 RUNNING, ",
		job.OverlapSkip: "01:00 SUCCEEDED, 02:00 RUNNING, 03:00 SKIPPED, 06:00 SKIPPED, ",
	} {
		c := newCluster(t, bigNode)
		c.apply(jobDoc(job.Cron, "hourly", 1, "", func(spec *job.Spec) { spec.Policy.Cron.OnOverlap = overlap }))
		c.run(time.Hour)
		c.exit("hourly", 0, 0)
		c.restartFromSnapshot()
		c.reconnectAll()
		c.run(2 * time.Hour)
		c.SetTime(c.Now().Add(200 * time.Minute))
		c.restartFromLog()
		c.reconnectAll()
		c.run(time.Minute)
		var got strings.Builder
		for _, firing := range c.job("hourly").Firings {
			fmt.Fprintf(&got, "%s %s, ", firing.Due.UTC().Format("15:04"), firing.Status)
		}
		if got.String() != want {
			t.Errorf("with %s it fired %s", overlap, got.String())
		}
		c.expectStates("hourly", "RUNNING")
	}
}
