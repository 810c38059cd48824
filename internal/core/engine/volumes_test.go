package engine

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	diskNode = "cpus:8;mem:8192;disk:100;ports:[20000-20009]"
	dbVolume = "shop/prod/db/0/data"
)

func volume(size resource.Amount) func(*job.Spec) {
	return func(spec *job.Spec) { spec.Config.Volumes = []job.Volume{{Name: "data", Size: size * resource.One}} }
}

func db(size resource.Amount, edits ...func(*job.Spec)) document.Document {
	return jobDoc(job.Service, "db", 1, "cpus:1", append(edits, volume(size))...)
}

func (c *cluster) expectWhy(name string, words ...string) {
	c.t.Helper()
	why, err := c.Why(keyOf(name))
	c.ok(err)
	for _, word := range words {
		if len(why.Causes) == 0 || !strings.Contains(why.Summary+"; "+why.Causes[0].Remedy, word) {
			c.t.Fatalf("why says %+v, want %q", why, word)
		}
	}
}

// listVolumes has a node say that it has some volumes, and no others.
func (c *cluster) listVolumes(node string, volumes ...*state.Volume) {
	c.t.Helper()
	var reports []VolumeReport
	for _, v := range volumes {
		reports = append(reports, VolumeReport{v.ID, v.Name, v.Size})
	}
	n := c.state.NodeByName(node)
	c.ok(c.ReportVolumes(n.ID, n.Epoch, reports))
}

func (c *cluster) deleteVolume(name string) func() error {
	return func() error {
		_, err := c.DeleteVolumes(operator, name)
		return err
	}
}

func TestAVolumeOutlastsItsJobAndTakesDiskMeanwhile(t *testing.T) {
	c := newCluster(t, diskNode)
	c.apply(db(60))
	c.run(time.Minute)
	made := c.state.Volume(dbVolume)
	c.expectRefusal(c.deleteVolume(dbVolume), "in use by task")
	// Its own volume is not in the way of the next version, which enlarges it.
	c.apply(db(70, command("v2")))
	c.run(5 * time.Minute)
	c.ok(c.Kill(operator, keyOf("db"), nil))
	c.apply(jobDoc(job.Batch, "big", 1, "disk:40"))
	c.run(8 * 24 * time.Hour)
	if c.expectWhy("big", "volumes leave too little disk"); c.job("db") != nil {
		t.Fatal("history still has the job")
	}
	c.restartFromSnapshot()
	c.reconnectAll()
	c.ok(c.Kill(operator, keyOf("big"), nil))
	c.connect("n2", "cpus:1;mem:8192;disk:100") // the tighter fit
	c.apply(db(70))
	c.run(time.Minute)
	if v := c.state.Volume(dbVolume); v.ID != made.ID || v.Size != 70*resource.One || c.task("db", 0).Node != made.Node {
		t.Fatalf("%+v became %+v, with its task on node %d", made, v, c.task("db", 0).Node)
	}
	c.ok(c.Kill(operator, keyOf("db"), nil))
	c.run(time.Minute)
	c.expectRefusal(func() error {
		_, err := c.DeleteVolumes(access.Caller{User: "eve"}, dbVolume)
		return err
	}, "not a member of role shop")
	c.ok(c.deleteVolume("shop/prod/db")())
	if c.state.Node(made.Node).Used.At(resource.DiskAt) == 0 {
		t.Fatal("the disk is free before its node has deleted the data")
	}
	if c.listVolumes("n1"); c.state.Node(made.Node).Used.At(resource.DiskAt) != 0 || c.state.HasVolumes() {
		t.Fatal("the volume is still there")
	}
	c.commit()
}

func TestNewVolumesOfOnePassShareANodesDisk(t *testing.T) {
	for _, gang := range []bool{false, true} {
		c := newCluster(t, diskNode, diskNode)
		c.apply(jobDoc(job.Batch, "x", 4, "cpus:1", volume(40), func(spec *job.Spec) { spec.Policy.Gang = gang }), db(30))
		c.run(time.Minute)
		var states []string
		for task := range c.state.Tasks(0) {
			states = append(states, task.State.String())
		}
		if !slices.Contains(states, "PENDING") || !slices.Contains(states, "RUNNING") {
			t.Errorf("190 of disk in pieces of 40 and 30 on two nodes of 100 gave %v", states)
		}
	}
}

func TestAnInstanceWaitsForTheNodeOfItsVolume(t *testing.T) {
	c := newCluster(t, diskNode, diskNode)
	c.apply(db(10))
	c.run(time.Minute)
	first := c.task("db", 0)
	home := c.state.NodeName(first.Node)
	c.cutOff(first.Node)
	c.run(30 * 24 * time.Hour)
	c.expectStates("db", "PENDING")
	c.expectWhy("db", dbVolume, home, "stint volume delete")

	// It comes back with the old task still running.
	c.manual = true
	c.reconnect(home)
	c.run(time.Minute)
	c.expectStates("db", "PENDING")
	c.expectWhy("db", "in use by an earlier task")
	c.manual = false
	c.run(time.Minute)
	c.expectStates("db", "RUNNING")

	old := c.state.Volume(dbVolume)
	c.cutOff(first.Node)
	c.run(5 * time.Minute)
	c.ok(c.RemoveNode(operator, home))
	c.run(30 * 24 * time.Hour)
	c.expectWhy("db", "which was removed")
	c.ok(c.deleteVolume(dbVolume)())
	c.run(time.Minute)
	if c.expectStates("db", "RUNNING"); c.state.Volume(dbVolume).ID == old.ID || c.state.Node(first.Node) != nil {
		t.Errorf("it runs with %+v, and the old node is %+v", c.state.Volume(dbVolume), c.state.Node(first.Node))
	}
}

func TestAVolumeThatItsNodeHasLostIsNotMadeAgain(t *testing.T) {
	c := newCluster(t, diskNode)
	c.apply(db(10))
	c.run(time.Minute)
	v := c.state.Volume(dbVolume)
	c.listVolumes("n1", v)
	_, err := c.Connect(Hello{Machine: c.machines["n1"]})
	c.ok(err)
	c.run(time.Minute)
	c.expectStates("db", "PENDING")
	c.expectWhy("db", "is missing", v.ID)
	c.listVolumes("n1", v)
	c.run(time.Minute)
	c.expectStates("db", "RUNNING")
}

func TestADrainWaitsForAVolumeWhichCanThenBeMoved(t *testing.T) {
	c := newCluster(t, diskNode)
	c.apply(db(10))
	c.run(time.Minute)
	v := c.state.Volume(dbVolume)
	c.listVolumes("n1", v)
	c.connect("n2", diskNode)
	c.ok(c.SetMaintenance(operator, []string{"n1"}, state.Draining, 0, job.Availability{}))
	c.run(time.Hour)
	if blockers := DrainBlockers(c.state, v.Node, c.Now()); len(blockers) != 1 || !strings.Contains(blockers[0].Reason, dbVolume) {
		t.Fatalf("the drain waits for %+v", blockers)
	}
	c.apply(db(10, func(spec *job.Spec) { spec.Policy.Availability.MaxDown = 1 }))
	c.run(time.Minute)
	c.expectWhy("db", "draining or drained")
	move := func() error {
		_, err := c.MoveVolumes(operator, dbVolume, "n2")
		return err
	}
	c.expectRefusal(move, "has no copy")
	c.listVolumes("n2", v)
	c.run(time.Minute)
	c.expectStates("db", "PENDING")
	c.ok(move())
	c.run(time.Minute)
	if task, left := c.task("db", 0), c.state.NodeVolumes(v.Node); c.state.NodeName(task.Node) != "n2" || len(left) != 1 || left[0].Usable() || len(c.state.NodeVolumes(task.Node)) != 1 {
		t.Errorf("the task is on node %d, and n1 has %+v", task.Node, left)
	}
}

func TestAVolumeNewerThanTheBackupIsFoundAgain(t *testing.T) {
	c := newCluster(t, "cpus:1;mem:8192;disk:100", diskNode)
	c.listVolumes("n2", &state.Volume{ID: "a", Name: dbVolume, Size: 10 * resource.One}, &state.Volume{ID: "../b", Name: "shop/b", Size: resource.One})
	c.apply(db(10))
	c.run(time.Minute)
	if all := slices.Collect(c.state.Volumes("", "")); len(all) != 1 || all[0].ID != "a" || all[0].Task != c.task("db", 0).ID {
		t.Errorf("the volumes are %+v", all)
	}
}

func TestVolumesCountAgainstQuotaAndLimit(t *testing.T) {
	c := newCluster(t, diskNode)
	c.apply(quotaDoc("cpus:8;mem:8192;disk:50"))
	c.expectApplyRefused(docs(db(51, production)), "needs 1MiB more disk")
	c.apply(db(40, production))
	c.run(time.Minute)
	c.ok(c.Kill(operator, keyOf("db"), nil))
	c.run(time.Minute)
	c.expectApplyRefused(docs(jobDoc(job.Batch, "x", 1, "disk:11", production)), "needs 1MiB more disk")
	c.apply(db(50, production))
	limited := quotaDoc("cpus:8;mem:8192;disk:50")
	limited.Quota.Limit = resource.Limits{resource.Disk: 60 * resource.One}
	c.apply(limited)
	c.expectApplyRefused(docs(jobDoc(job.Batch, "x", 2, "", volume(6))), "would pass its limit of 60MiB")
	c.expectApplyRefused(docs(jobDoc(job.Batch, "x", MaxRoleVolumes+1, "", volume(1))), "a role may have")
}

func TestARolesVolumeServesOneJobAtATime(t *testing.T) {
	c := newCluster(t, "cpus:1;mem:8192;disk:100", diskNode)
	from := func(spec *job.Spec) { spec.Config.Volumes = []job.Volume{{Name: "in", From: "corpus"}} }
	c.expectApplyRefused(docs(jobDoc(job.Batch, "a", 1, "cpus:1", from)), "no volume shop/corpus")
	c.expectRefusal(func() error { return c.CreateVolume(operator, "shop", "corpus", "n2", 101*resource.One, nil) }, "100MiB of disk free")
	c.ok(c.CreateVolume(operator, "shop", "corpus", "n2", 100*resource.One, nil))
	c.expectApplyRefused(docs(jobDoc(job.Batch, "a", 1, "cpus:1", from), jobDoc(job.Batch, "b", 1, "cpus:1", from)), "one job at a time")
	for _, name := range []string{"a", "b"} {
		c.apply(jobDoc(job.Batch, name, 1, "cpus:1", from))
		c.expectRefusal(c.deleteVolume("shop/corpus"), "in use by job")
		c.expectRefusal(func() error { return c.AddInstances(operator, keyOf(name), 0, 1) }, "one task at a time")
		if c.run(time.Minute); c.state.NodeName(c.task(name, 0).Node) != "n2" {
			t.Fatalf("%s is %+v", name, c.task(name, 0))
		}
		c.exit(name, 0, 0)
	}
	c.expectRefusal(c.deleteVolume("shop"), "no volume")
	c.ok(c.deleteVolume("shop/corpus")())
	c.commit()
}

func TestARolesVolumePassesToAnotherInstanceOnceItIsFree(t *testing.T) {
	c := newCluster(t, diskNode)
	c.ok(c.CreateVolume(operator, "shop", "corpus", "n1", resource.One, nil))
	for index := range uint32(2) {
		c.apply(jobDoc(job.Batch, "a", 1, "cpus:1", func(spec *job.Spec) {
			spec.SetIndices(job.OneInstance(index))
			spec.Config.Volumes = []job.Volume{{Name: "in", From: "corpus"}}
		}))
		if c.run(time.Minute); c.task("a", index).State != job.Running {
			t.Errorf("instance %d is %s", index, c.task("a", index).State)
		}
	}
}
