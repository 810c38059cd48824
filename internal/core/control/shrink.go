package control

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// isRetiring reports whether an instance only stands in for one that is not up.
func isRetiring(j *state.Job, number uint32, instance state.Instance) bool {
	return instance.Retiring && instance.Open() && j.ConfigOf(number) == 0 && j.ActiveUpdate() == nil
}

// Shrink returns the commands that remove a service's retiring instances, but
// for one that is up for each wanted instance that is not; and whether any stays.
// Scaling down so keeps the numbering, and never takes away the last that serves.
func Shrink(s *state.State, j *state.Job, now state.Time) (commands []state.Command, waits bool) {
	if j.Kind != job.Service {
		return nil, false
	}
	lacking := -1
	var removed job.Instances
	for number, instance := range s.Instances(j.ID, uint32(j.Size())) {
		if !isRetiring(j, number, instance) {
			continue
		}
		if lacking < 0 {
			lacking = notUp(s, j, now)
		}
		if lacking > 0 && serves(s, j, instance, now) {
			lacking, waits = lacking-1, true
		} else {
			removed.Append(number)
		}
	}
	if len(removed) == 0 {
		return nil, waits
	}
	return []state.Command{state.SetInstances{Job: j.ID, Instances: removed}, Kill(j.ID, removed, job.ReasonScaledDown, "")}, waits
}

func notUp(s *state.State, j *state.Job, now state.Time) (n int) {
	for number := range j.Instances().All() {
		if instance := s.Instance(state.KeyOf(j.ID, number)); instance.Open() && !serves(s, j, instance, now) {
			n++
		}
	}
	return n
}

func serves(s *state.State, j *state.Job, instance state.Instance, now state.Time) bool {
	for task := range s.TasksOf(instance) {
		if isUp(j, task, now) {
			return true
		}
	}
	return false
}
