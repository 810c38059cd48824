package control

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// isRetiring reports whether an instance only stands in for one that is not up.
func isRetiring(j *state.Job, number uint32, instance state.Instance) bool {
	return instance.Retiring && instance.Open() && j.ConfigOf(number) == 0 && j.ActiveUpdate() == nil
}

// Shrink returns a service's retiring instances that are to be removed: all but
// one that is up for each wanted instance that is not; and whether any stays.
// Scaling down so keeps the numbering, and never takes away the last that serves.
func Shrink(s *state.State, j *state.Job, now state.Time) (removed job.Instances, waits bool) {
	if j.Kind != job.Service {
		return nil, false
	}
	var up, unproven job.Instances
	for number, instance := range s.Instances(j.ID, uint32(j.Size())) {
		switch task, _ := s.Task(instance.Task); {
		case !isRetiring(j, number, instance):
		case serves(s, j, instance, now):
			up.Append(number)
		case hasServed(task):
			unproven.Append(number)
		default:
			removed.Append(number)
		}
	}
	if len(up)+len(unproven) > 0 {
		// One that may be up in a moment stands in only for one that does not run at all.
		notUp, notRunning := lacking(s, j, now)
		spareUp, spareUnproven := up.Without(up.Lowest(notUp)), unproven.Without(unproven.Lowest(notRunning-up.Len()))
		waits = spareUp.Len()+spareUnproven.Len() < up.Len()+unproven.Len()
		removed = removed.With(spareUp).With(spareUnproven)
	}
	return removed, waits
}

// lacking counts the wanted instances that are not up, and those of them that are not RUNNING.
func lacking(s *state.State, j *state.Job, now state.Time) (notUp, notRunning int) {
	for number := range j.Instances().All() {
		if instance := s.Instance(state.KeyOf(j.ID, number)); instance.Open() && !serves(s, j, instance, now) {
			notUp++
			if task, _ := s.Task(instance.Task); task.State != job.Running {
				notRunning++
			}
		}
	}
	return notUp, notRunning
}

func serves(s *state.State, j *state.Job, instance state.Instance, now state.Time) bool {
	for task := range s.TasksOf(instance) {
		if isUp(j, task, now) {
			return true
		}
	}
	return false
}
