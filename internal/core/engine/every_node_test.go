package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func shipper(edits ...func(*job.Spec)) document.Document {
	return jobDoc(job.Service, "ship", 0, "cpus:1", append(edits, func(spec *job.Spec) { spec.Config.EveryNode = true })...)
}

func notOn(node string) func(*job.Spec) {
	return func(spec *job.Spec) {
		spec.Config.Constraints = []job.Constraint{{Attribute: "node", NotIn: []string{node}}}
	}
}

// expectRunning compares what a job runs, as node:command in order of node.
func (c *cluster) expectRunning(name, want string) {
	c.t.Helper()
	var got []string
	for task := range c.state.ActiveTasks(c.job(name).ID) {
		if task.State == job.Running {
			got = append(got, c.state.NodeName(task.Node)+":"+c.state.Config(task.Config).Command.Shell)
		}
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		c.t.Fatalf("job %s runs %v, want %s", name, got, want)
	}
}

func TestEveryNodeFollowsNodesAndConstraintsWithoutNewVersions(t *testing.T) {
	c := newCluster(t)
	c.apply(shipper(notOn("n2")))
	for i := 1; i <= 3; i++ {
		c.connect(fmt.Sprint("n", i), diskNode)
	}
	c.run(time.Minute)
	c.expectRunning("ship", "n1:work n3:work")
	if outcome := c.apply(shipper(notOn("n2")))[0]; outcome.Action != Unchanged || c.job("ship").Version != 1 {
		t.Fatalf("applied again, it is %s at version %d", outcome.Action, c.job("ship").Version)
	}
	c.apply(shipper(notOn("n1")))
	c.run(time.Minute)
	c.expectRunning("ship", "n2:work n3:work")
	c.cutOff(c.state.NodeByName("n3").ID)
	if c.run(5 * time.Minute); c.job("ship").ActiveTasks() != 1 {
		t.Fatalf("with a node lost it has %d tasks", c.job("ship").ActiveTasks())
	}
	c.expectRefusal(func() error { return c.Scale(operator, keyOf("ship"), 5) }, "follows the nodes")
	c.expectApplyRefused(docs(jobDoc(job.Service, "ship", 2, "")), "kill it first")
	c.ok(c.Kill(operator, keyOf("ship"), nil))
	c.reconnect("n3")
	c.run(time.Minute)
	c.ok(c.Restart(operator, keyOf("ship"), nil))
	c.run(time.Minute)
	c.expectRunning("ship", "n2:work n3:work")
	// Another job of that name is bound to none of its nodes.
	c.ok(c.Kill(operator, keyOf("ship"), nil))
	c.run(time.Minute)
	c.apply(jobDoc(job.Service, "ship", 2, "", func(spec *job.Spec) {
		spec.Config.Constraints = []job.Constraint{{Attribute: "node", In: []string{"n1"}}}
	}))
	c.run(time.Minute)
	c.expectRunning("ship", "n1:work n1:work")
}

func TestANodeThatJoinsInAnUpdateGetsItLast(t *testing.T) {
	for _, rollBack := range []bool{false, true} {
		c := newCluster(t, diskNode, diskNode, diskNode)
		c.apply(shipper())
		c.run(time.Minute)
		c.apply(shipper(command("v2"), func(spec *job.Spec) { spec.Policy.Update.Batch, spec.Policy.Update.PauseAfterBatch = []int{1, 9}, true }))
		c.run(5 * time.Minute)
		c.connect("n4", diskNode)
		c.cutOff(c.state.NodeByName("n2").ID)
		c.run(5 * time.Minute)
		c.expectRunning("ship", "n1:v2 n3:work n4:work")
		want, steer := "n1:v2 n3:v2 n4:v2", c.ResumeUpdate
		if rollBack {
			want, steer = "n1:work n3:work n4:work", c.RollBackUpdate
		}
		c.ok(steer(operator, keyOf("ship")))
		c.run(5 * time.Minute)
		if c.expectRunning("ship", want); c.job("ship").ActiveUpdate() != nil {
			t.Errorf("the update is %+v", c.job("ship").ActiveUpdate())
		}
	}
}

func TestEveryNodeIsChargedForEachNode(t *testing.T) {
	c := newCluster(t, diskNode, diskNode)
	c.apply(quotaDoc("cpus:1;mem:8192"))
	c.expectApplyRefused(docs(shipper(production)), "needs 1 more cpus")
	c.expectApplyRefused(docs(quotaDoc("cpus:2;mem:8192"), shipper(production), jobDoc(job.Batch, "x", 1, "cpus:1", production)), "needs 1 more cpus")
	c.apply(quotaDoc("cpus:2;mem:8192"), shipper(production))
	c.connect("n3", diskNode)
	c.run(time.Minute)
	c.expectWhy("ship", "lacks the quota")
	c.apply(quotaDoc("cpus:3;mem:8192"))
	c.run(time.Minute)
	c.expectRunning("ship", "n1:work n2:work n3:work")
}

func TestANodeThatReturnsGetsItsOwnVolumeBack(t *testing.T) {
	c := newCluster(t, diskNode, diskNode)
	c.apply(shipper(volume(1)))
	c.run(time.Minute)
	c.ok(c.SetMaintenance(operator, []string{"n1"}, state.Draining, 0, job.Availability{}))
	c.run(time.Minute)
	c.connect("n3", diskNode)
	c.ok(c.SetMaintenance(operator, []string{"n1"}, state.InService, 0, job.Availability{}))
	c.run(time.Minute)
	if c.expectRunning("ship", "n1:work n2:work n3:work"); len(slices.Collect(c.state.Volumes("", ""))) != 3 || c.state.NodeName(c.task("ship", 0).Node) != "n1" {
		t.Errorf("the volumes are %v", slices.Collect(c.state.Volumes("", "")))
	}
}

func TestANodeThatJoinsInAnUpdateNeedsQuotaToo(t *testing.T) {
	c := newCluster(t, diskNode, diskNode)
	c.apply(quotaDoc("cpus:2;mem:8192"), shipper(production))
	c.run(time.Minute)
	c.apply(shipper(production, command("v2")))
	c.connect("n3", diskNode)
	c.run(5 * time.Minute)
	c.expectRunning("ship", "n1:v2 n2:v2")
	c.expectWhy("ship", "lacks the quota")
}
