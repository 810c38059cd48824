package engine

import (
	"strconv"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// NumberedKey returns a key that no job has had within history, and whose name is the
// number that the next job gets. If someone has taken that name, a suffix is added.
func (e *Engine) NumberedKey(key job.Key) job.Key {
	number := strconv.FormatUint(uint64(e.state.Counters().LastJob+1), 10)
	key.Name = number
	for suffix := 2; e.knows(key); suffix++ {
		key.Name = number + "-" + strconv.Itoa(suffix)
	}
	return key
}

// Namesakes returns the caller's unfinished batch jobs that have a spec's role, environment and title.
func (e *Engine) Namesakes(caller access.Caller, spec *job.Spec) (keys []job.Key) {
	for j := range e.state.JobsNamed(spec.Key.Role+"/"+spec.Key.Env+"/", "") {
		if !j.Ended && j.Kind == job.Batch && j.Policy.Title == spec.Policy.Title && j.Key != spec.Key && e.state.Config(j.Config()).User == caller.User {
			keys = append(keys, j.Key)
		}
	}
	return keys
}
