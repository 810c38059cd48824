package apiserver_test

import (
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/replica/replicatest"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestUsageOutlivesItsTasksAndItsServer(t *testing.T) {
	t.Parallel()
	dir, options := t.TempDir(), engine.DefaultOptions()
	options.Control.EndedTasks = 1
	c := servertest.StartOn(t, replicatest.StartIn(t, dir, options))
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	c.Submit(`{"job": {"kind": "batch", "job": "ml/dev/short", "instances": 3, "command": {"shell": "work"}, "resources": {"cpus": 1}}}`)
	c.Advance("ml/dev/short", 3, job.Assigned, engine.Report{State: job.Running})
	recent := servertest.Must(c.GetRecentUse(t.Context(), &stintv1.GetRecentUseRequest{Role: "ml"})).Samples
	if used := recent[len(recent)-1].Used["cpus"]; used != 3 {
		t.Errorf("the role uses %v cpus now, want 3", used)
	}
	c.Do(func(e *engine.Engine) error {
		e.SetTime(e.Now() + 1) // so that the tasks run for some time
		return e.Do(state.PutRecord{RecordKind: "other"})
	})
	c.Advance("ml/dev/short", 3, job.Running, engine.Report{State: job.Finished})
	c.Await(func(view *state.State) bool {
		_, booked := view.Record("usage-booked", "")
		return booked && view.TaskCounts()[job.Finished] == 1
	})
	before := servertest.Must(c.GetUsage(t.Context(), &stintv1.GetUsageRequest{})).Total.Used.CpuHours
	servertest.Must(0, c.Replica.Close())

	c = servertest.StartOn(t, replicatest.StartIn(t, dir, options))
	if after := servertest.Must(c.GetUsage(t.Context(), &stintv1.GetUsageRequest{})).Total.Used.CpuHours; after != before || after == 0 {
		t.Errorf("%v cpu hours became %v", before, after)
	}
}
