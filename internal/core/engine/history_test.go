package engine

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const pastHistory = 8 * 24 * time.Hour

// dropSweep ends about half of a sweep's instances as failures, which it returns, and lets history drop the job.
func (c *cluster) dropSweep(name string) (failed []uint32) {
	c.run(time.Minute)
	random := rand.New(rand.NewPCG(1, 2))
	for number := range c.state.AllInstances(c.job(name).ID).All() {
		code := random.IntN(2)
		if c.exit(name, number, code); code != 0 {
			failed = append(failed, number)
		}
	}
	c.run(pastHistory)
	c.restartFromSnapshot()
	if c.reconnectAll(); c.job(name) != nil {
		c.t.Fatalf("history still has %s", name)
	}
	return failed
}

func (c *cluster) expectOpen(name string, want []uint32) {
	c.t.Helper()
	var open []uint32
	for number, instance := range c.state.Instances(c.job(name).ID, 0) {
		if instance.Open() {
			open = append(open, number)
		}
	}
	if !slices.Equal(open, want) {
		c.t.Errorf("%s is to run %d instances, want %d:\n%v\n%v", name, len(open), len(want), open, want)
	}
}

func TestADroppedSweepRepeatsNoneOfItsSuccesses(t *testing.T) {
	for _, list := range []string{"0-199", "5-900000:9000"} {
		indices, _ := job.ParseInstances(list)
		scattered := func(spec *job.Spec) { spec.SetIndices(indices) }
		c := newCluster(t, bigNode)
		c.apply(jobDoc(job.Batch, "sweep", 1, "cpus:0.01", scattered))
		failed := c.dropSweep("sweep")
		c.apply(jobDoc(job.Batch, "sweep", 1, "cpus:0.02", scattered))
		c.expectOpen("sweep", failed)
	}
}

func TestWhatComesAfterADroppedSweepKnowsEachInstance(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Batch, "sweep", 200, "cpus:0.01"))
	failed := c.dropSweep("sweep")
	for number := uint32(190); number < 200; number++ {
		name, want := "next"+job.OneInstance(number).String(), state.Open
		c.apply(jobDoc(job.Batch, name, 1, "cpus:0.01", func(spec *job.Spec) {
			spec.Policy.After = []job.Dependency{{Key: keyOf("sweep"), Instances: job.OneInstance(number).String()}}
		}))
		if slices.Contains(failed, number) {
			want = state.Cancelled
		}
		c.run(time.Second)
		c.expectOutcome(name, want)
	}
}

func TestTheRecordOfAScatteredSweepCountsTowardsItsRole(t *testing.T) {
	indices, _ := job.ParseInstances("0-900000:9000")
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Batch, "sweep", 1, "cpus:0.01", func(spec *job.Spec) { spec.SetIndices(indices) }))
	c.dropSweep("sweep")
	if got, want := c.state.RoleAccount("shop").Bytes, int64(8*len(indices)-256); got != want {
		t.Errorf("the record counts %d bytes, want %d", got, want)
	}
	c.apply(jobDoc(job.Batch, "sweep", 1, "", command("other work")))
	c.ok(c.Kill(operator, keyOf("sweep"), nil))
	if c.run(pastHistory); c.state.RoleAccount("shop").Bytes != 0 {
		t.Errorf("%d bytes are left beside a small record", c.state.RoleAccount("shop").Bytes)
	}
	c.ok(c.state.Check())
}

func TestTheGroupsOfADroppedJobKeepTheirSuccessesWhenTheyMove(t *testing.T) {
	c := newCluster(t, bigNode)
	sized := func(first int) func(*job.Spec) {
		return func(spec *job.Spec) {
			a, b := spec.Config, spec.Config
			a.Group, b.Group = "a", "b"
			spec.SetMembers([]job.Members{{Config: a, Count: first}, {Config: b, Count: 100}})
		}
	}
	c.apply(jobDoc(job.Batch, "sweep", 1, "cpus:0.01", sized(50)))
	var want []uint32
	for _, number := range c.dropSweep("sweep") {
		if number >= 50 {
			number++
		}
		want = append(want, number)
	}
	c.apply(jobDoc(job.Batch, "sweep", 1, "cpus:0.01", sized(51)))
	c.expectOpen("sweep", slices.Sorted(slices.Values(append(want, 50))))
}
