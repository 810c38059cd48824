package apiserver

import (
	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// taskSpecs holds the position of each specification in a page of tasks.
type taskSpecs map[specKey]uint32

type specKey struct {
	job    state.JobID
	config state.ConfigID
}

// add returns the position of a task's specification, which it appends if it is new.
func (t taskSpecs) add(r reader, task state.Task, page *stintv1.ListTasksResponse) uint32 {
	key := specKey{task.Job, task.Config}
	position, known := t[key]
	if !known {
		j := r.view.Job(task.Job)
		own := job.Spec{Key: j.Key, Kind: j.Kind, Instances: j.Size(), Config: r.view.Config(task.Config).Config, Policy: j.Policy}
		spec, _ := r.redact(j, own)
		position = uint32(len(page.Specs))
		t[key], page.Specs = position, append(page.Specs, spec)
	}
	return position
}

// failuresBy returns how often a task's instance had failed by the task's end, as far as history tells.
func failuresBy(view *state.State, task state.Task) uint32 {
	instance := view.Instance(task.Key())
	failures := instance.Failures
	for later := range view.History(instance) {
		if failures == 0 || later.ID == task.ID {
			break
		}
		if later.State == job.Failed || later.State == job.Finished && view.Job(task.Job).Kind == job.Service {
			failures--
		}
	}
	return failures
}
