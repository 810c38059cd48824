package engine

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func (c *cluster) cutOff(id state.NodeID) { c.Disconnect(id, c.state.Node(id).Epoch, c.Now()) }

func TestSilentNodeIsPartitionedThenLost(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Batch, "x", 1, ""))
	c.run(time.Minute)
	first := c.task("x", 0)
	c.cutOff(1)
	c.run(30 * time.Second)
	c.expectStates("x", "PARTITIONED")
	c.reconnect("n1")
	c.run(time.Hour)
	if task := c.task("x", 0); task.ID != first.ID || task.State != job.Running {
		t.Fatalf("a short silence left %+v", task)
	}
	if err := c.Report(1, 1, nil); !errors.Is(err, ErrStaleEpoch) {
		t.Fatalf("the old stream's report got %v", err)
	}

	c.cutOff(1)
	c.run(74 * time.Second)
	c.expectStates("x", "PARTITIONED")
	c.run(time.Second)
	c.expectStates("x", "PENDING")
	c.manual = true
	c.reconnect("n1")
	if held := slices.Collect(c.state.NodeTasks(1)); len(held) != 1 || !held[0].Lingering || held[0].State != job.Lost {
		t.Fatalf("the returning node holds %+v, want the lost task, to be stopped", held)
	}
}

func TestManySilentNodesAreGivenUpSlowly(t *testing.T) {
	c := newCluster(t, slices.Repeat([]string{"cpus:1;mem:1024"}, 20)...)
	c.apply(jobDoc(job.Service, "web", 20, "cpus:1"))
	c.run(time.Minute)
	for id := range state.NodeID(20) {
		c.cutOff(id + 1)
	}
	for _, step := range []struct {
		wait time.Duration
		lost int32
	}{{75 * time.Second, 5}, {25 * time.Second, 10}, {time.Minute, 20}} {
		if c.run(step.wait); c.job("web").Tasks[job.Lost] != step.lost {
			t.Fatalf("%d tasks are lost, want %d", c.job("web").Tasks[job.Lost], step.lost)
		}
	}
}

func TestGuaranteesReturnWithTheirNodes(t *testing.T) {
	for _, away := range []time.Duration{30 * time.Second, time.Hour} {
		c := newCluster(t, "cpus:10;mem:4096")
		c.apply(queuesDoc(percent("a", 60), percent("b", 40)))
		c.restartFromSnapshot()
		c.apply(jobDoc(job.Batch, "x", 1, "", inQueue("a")))
		c.run(away)
		c.expectStates("x", "PENDING")
		c.reconnectAll()
		c.run(0)
		c.expectStates("x", "RUNNING")
		if got := c.state.Shares("")[c.state.Queues().Get("root.a").Index].Guarantee[resource.CPUsAt]; got != 6*resource.One {
			t.Fatalf("after %s root.a is guaranteed %s cpus", away, got)
		}
	}
}

func TestVanishedDevicesBlockNoOtherWork(t *testing.T) {
	c := newCluster(t, "cpus:8;mem:8192;gpus:4")
	c.apply(jobDoc(job.Batch, "gpu", 4, "cpus:1;gpus:1"))
	c.run(0)
	c.connect("n1", "cpus:8;mem:8192")
	c.apply(jobDoc(job.Batch, "cpu", 1, "cpus:1"))
	c.run(0)
	c.expectStates("cpu", "RUNNING")
	c.ok(c.Kill(operator, keyOf("gpu"), nil))
	c.run(0)
	if n := c.state.Node(1); n.Used.At(resource.GPUsAt) != 0 || n.Free.At(resource.GPUsAt) != 0 {
		t.Fatalf("the node has %v used and %v free", n.Used, n.Free)
	}
}

func TestUnkillableTaskKeepsItsDevicesUntilItIsGone(t *testing.T) {
	c := newCluster(t, "cpus:8;mem:8192;gpus:2")
	c.apply(jobDoc(job.Batch, "stuck", 1, "gpus:2"))
	c.run(0)
	c.manual = true
	c.ok(c.Kill(operator, keyOf("stuck"), nil))
	c.apply(jobDoc(job.Batch, "next", 1, "gpus:1"))
	c.run(10 * time.Minute)
	c.expectOutcome("stuck", state.Killed)
	c.expectStates("next", "PENDING")
	if c.state.Node(1).LingeringTasks != 1 {
		t.Fatal("the node is not flagged")
	}
	c.exit("stuck", 0, 137)
	c.run(0)
	c.expectStates("next", "ASSIGNED")
	if c.state.Node(1).LingeringTasks != 0 {
		t.Fatal("the node is still flagged")
	}
}

func TestTaskThatNeverStartsFails(t *testing.T) {
	c := newCluster(t, bigNode)
	c.manual = true
	c.apply(jobDoc(job.Batch, "x", 1, ""))
	c.run(5 * time.Minute)
	c.expectStates("x", "RESTARTING")
	c.say(c.task("x", 0), job.Killed, -1)
	if j := c.job("x"); j.Tasks[job.Failed] != 1 || j.Outcome != state.Failed {
		t.Fatalf("its tasks by state are %v", j.Tasks)
	}
}

func TestNodeThatFailsEveryLaunchIsSetAsideForAWhile(t *testing.T) {
	c := newCluster(t, bigNode)
	c.manual = true
	c.apply(jobDoc(job.Batch, "x", 1, ""))
	for range 3 {
		c.run(0)
		c.ok(c.Report(1, 1, []Report{{Task: c.task("x", 0).ID, State: job.Lost, Reason: job.ReasonNodeFault}}))
	}
	c.run(4 * time.Minute)
	c.expectStates("x", "PENDING")
	c.run(time.Minute)
	c.expectStates("x", "ASSIGNED")
}

func TestDrainWaitsForRoomUntilItsTimeout(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Service, "web", 3, ""))
	c.run(0)
	c.ok(c.SetMaintenance(operator, []string{"n1"}, state.Draining, 20*time.Minute, job.Availability{}))
	c.restartFromSnapshot()
	c.reconnectAll()
	c.run(19 * time.Minute)
	c.expectStates("web", "RUNNING RUNNING RUNNING")
	if why, _ := c.Why(keyOf("web")); !strings.Contains(why.Summary, "draining") {
		t.Fatalf("why says: %s", why.Summary)
	}
	if blockers := DrainBlockers(c.state, 1, c.Now()); !slices.Equal(blockers, []Blocker{
		{Job: keyOf("web"), Reason: "no other node has room for it", Until: c.Now().Add(time.Minute)},
	}) {
		t.Fatalf("the drain is blocked by %+v", blockers)
	}
	c.expectRefusal(func() error { return c.RemoveNode(operator, "n1") }, "drain it first")
	c.run(time.Minute)
	if mode := c.state.Node(1).Mode; mode != state.Drained {
		t.Fatalf("the node is %s", mode)
	}
	c.ok(c.SetMaintenance(operator, []string{"n1"}, state.InService, 0, job.Availability{}))
	c.run(0)
	c.expectStates("web", "RUNNING RUNNING RUNNING")
}
