package state

import (
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// FiringStatus is what became of one due time of a cron job.
type FiringStatus uint8

// The statuses of a firing. Their numbers are stored.
const (
	FiringWaiting FiringStatus = iota // for the last run's tasks to end
	FiringRunning
	FiringSkipped
	FiringSucceeded
	FiringFailed
	FiringKilled
	FiringCancelled
)

func (s FiringStatus) String() string {
	return nameOf(s, "WAITING", "RUNNING", "SKIPPED", "SUCCEEDED", "FAILED", "KILLED", "CANCELLED")
}

// Firing is one due time of a cron job, or one run by hand.
type Firing struct {
	// Due is by the wall clock, unless the run is Manual.
	Due     Time         `cbor:"1,keyasint,omitempty"`
	Manual  bool         `cbor:"2,keyasint,omitempty"`
	Status  FiringStatus `cbor:"3,keyasint,omitempty"`
	Changed Time         `cbor:"4,keyasint,omitempty"`
	Message string       `cbor:"5,keyasint,omitempty"`
}

func (f Firing) open() bool { return f.Status <= FiringRunning }

// OpenFiring returns the job's one firing that waits or runs, or nil.
func (j *Job) OpenFiring() *Firing {
	if i := slices.IndexFunc(j.Firings, Firing.open); i >= 0 {
		return &j.Firings[i]
	}
	return nil
}

// Fire records a due time, which is what makes it fire only once.
type Fire struct {
	Job     JobID  `cbor:"1,keyasint"`
	Due     Time   `cbor:"2,keyasint,omitempty"`
	Manual  bool   `cbor:"3,keyasint,omitempty"`
	Skip    bool   `cbor:"4,keyasint,omitempty"`
	Message string `cbor:"5,keyasint,omitempty"`
}

func (Fire) Kind() Kind { return kindFire }

func (c Fire) apply(s *State) error {
	j, err := s.findJob(c.Job)
	if err != nil {
		return err
	}
	_, fired := j.HasFired().Around(c.Due)
	if j.Kind != job.Cron || j.Outcome != Open || !c.Manual && fired || !c.Skip && j.OpenFiring() != nil {
		return fmt.Errorf("job %s cannot fire for time %d", j.Key, c.Due)
	}
	firing := Firing{Due: c.Due, Manual: c.Manual, Changed: s.Now(), Message: c.Message}
	if c.Skip {
		firing.Status = FiringSkipped
		s.emit(Event{Kind: CronEvent, Job: c.Job, Status: firing.Status.String(), Message: c.Message})
	}
	s.changeJob(c.Job, func(j *Job) {
		if j.Firings = append(j.Firings, firing); len(j.Firings) > keptVersions {
			oldest := count(j.Firings[0].open())
			j.Firings = slices.Delete(j.Firings, oldest, oldest+1)
		}
		if !c.Manual {
			j.FiredUpTo = c.Due
		}
	})
	return nil
}

// SetFiring moves a job's open firing on.
type SetFiring struct {
	Job     JobID        `cbor:"1,keyasint"`
	Status  FiringStatus `cbor:"2,keyasint"`
	Message string       `cbor:"3,keyasint,omitempty"`
}

func (SetFiring) Kind() Kind { return kindSetFiring }

func (c SetFiring) apply(s *State) error {
	j, err := s.findJob(c.Job)
	if err != nil {
		return err
	}
	if f := j.OpenFiring(); f == nil || c.Status <= f.Status || c.Status > FiringCancelled {
		return fmt.Errorf("job %s has no firing that can become %s", j.Key, c.Status)
	}
	s.changeJob(c.Job, func(j *Job) {
		f := j.OpenFiring()
		f.Status, f.Changed, f.Message = c.Status, s.Now(), c.Message
	})
	s.emit(Event{Kind: CronEvent, Job: c.Job, Status: c.Status.String(), Message: c.Message})
	return nil
}
