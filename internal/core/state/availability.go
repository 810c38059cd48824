package state

import (
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// UpFor returns how long a task must have been RUNNING to count as up. By
// default that is never longer than an update watches it.
func (j *Job) UpFor() time.Duration {
	if a := j.Policy.Availability; a.UpFor > 0 || a.UpAtOnce || j.Kind != job.Service {
		return a.UpFor
	}
	if u := j.ActiveUpdate(); u != nil {
		return min(job.DefaultUpFor, u.Policy.Watch)
	}
	return job.DefaultUpFor
}

// Down returns how many of the instances that are still to run are not RUNNING.
// One that still has an outgoing task counts as down, to err on the safe side.
func (j *Job) Down() int { return j.OpenInstances() - int(j.Tasks[job.Running]-j.Outgoing) }

// AllowedDown returns how many instances may be down once updates, restarts and
// drains have all taken their turn.
func (j *Job) AllowedDown() int {
	if j.Policy.Gang {
		return j.OpenInstances()
	}
	if j.Policy.Availability.StartsFirst() {
		return 0
	}
	unset := 1
	if u := j.ActiveUpdate(); u != nil {
		// Failed instances that the update tolerates must not bring it to a halt.
		unset = u.BatchSize() + u.Steps[StepFailed]
	}
	// A job that has shrunk below its minUp can still lose one at a time.
	return max(j.Policy.Availability.AllowedDown(j.OpenInstances(), unset), 1)
}
