package state

import (
	"cmp"
	"slices"
)

// Stretch is due times of a cron job, by the wall clock, with none missed in between.
type Stretch struct {
	First Time `cbor:"1,keyasint"`
	Last  Time `cbor:"2,keyasint"`
}

// Stretches are in order, and do not overlap.
type Stretches []Stretch

// Around returns the stretch that a due time lies in, if any.
func (all Stretches) Around(due Time) (Stretch, bool) {
	for _, s := range all {
		if s.First <= due && due <= s.Last {
			return s, true
		}
	}
	return Stretch{}, false
}

// HasFired returns the due times that must not fire again, whatever the clock is set to.
func (j *Job) HasFired() Stretches {
	if len(j.Fired) > 0 {
		return j.Fired
	}
	// Under a schedule that has not fired yet, they are those of the firings kept.
	var fired Stretches
	for _, f := range j.Firings {
		if !f.Manual {
			fired = append(fired, Stretch{f.Due, f.Due})
		}
	}
	slices.SortFunc(fired, func(a, b Stretch) int { return cmp.Compare(a.First, b.First) })
	return slices.Compact(fired)
}

// SetFired records that a job's schedule has been dealt with up to now, and
// which due times have fired.
type SetFired struct {
	Job   JobID     `cbor:"1,keyasint"`
	Fired Stretches `cbor:"2,keyasint"`
}

func (SetFired) Kind() Kind { return kindSetFired }

func (c SetFired) apply(s *State) error {
	if _, err := s.findJob(c.Job); err != nil {
		return err
	}
	s.changeJob(c.Job, func(j *Job) { j.Fired, j.FiredUpTo = c.Fired, s.Now() })
	return nil
}
