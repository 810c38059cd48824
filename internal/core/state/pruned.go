package state

import (
	"iter"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// PrunedJob is the little that history keeps of a batch job once it has dropped
// the rest: enough for the jobs that come after it, and for its document to be
// applied again without repeating what succeeded. A new job of its name replaces it.
type PrunedJob struct {
	Key         job.Key         `cbor:"1,keyasint"`
	Outcome     Outcome         `cbor:"2,keyasint"`
	EndedAt     Time            `cbor:"3,keyasint,omitempty"`
	Fingerprint job.Fingerprint `cbor:"4,keyasint"`
	// Succeeded has, for each group by name, how its successes lie among its own
	// instances counted from 0, or by their indices. Where they are too scattered it has only the first.
	Succeeded map[string]job.Instances `cbor:"5,keyasint,omitempty"`
	// ID and Numbers are as in Job.
	ID      JobID  `cbor:"6,keyasint,omitempty"`
	Numbers uint32 `cbor:"7,keyasint,omitempty"`
}

// Pruned returns what is left of a job, or nil.
func (s *State) Pruned(key job.Key) *PrunedJob {
	if s.pruned.Len() == 0 {
		return nil
	}
	return s.pruned.at(key.String())
}

// PrunedJobs yields what is left of jobs, in order of key.
func (s *State) PrunedJobs() iter.Seq[*PrunedJob] { return s.pruned.values("") }

// PrunedCount returns how many there are.
func (s *State) PrunedCount() int { return s.pruned.Len() }

// ForgetPruned drops the last that is known of jobs.
type ForgetPruned struct {
	Keys []job.Key `cbor:"1,keyasint"`
}

func (ForgetPruned) Kind() Kind { return kindForgetPruned }

func (c ForgetPruned) apply(s *State) error {
	for _, key := range c.Keys {
		s.pruned.Delete(key.String())
	}
	return nil
}
