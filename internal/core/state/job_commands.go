package state

import (
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// PutJob creates a job, or gives it a new version. It touches no instance.
type PutJob struct {
	Key     job.Key    `cbor:"1,keyasint"`
	JobKind job.Kind   `cbor:"2,keyasint"`
	Groups  []Group    `cbor:"6,keyasint"`
	Policy  job.Policy `cbor:"5,keyasint,omitzero"`
	Asked   Asked      `cbor:"7,keyasint,omitzero"`
	// Numbers is for a new job; see Job.
	Numbers uint32 `cbor:"9,keyasint,omitempty"`
	// By is as in Definition.
	By string `cbor:"8,keyasint,omitempty"`
}

func (PutJob) Kind() Kind { return kindPutJob }

func (c PutJob) apply(s *State) error {
	if err := s.checkGroups(c.Key, c.Groups); err != nil {
		return err
	}
	j := s.JobByKey(c.Key)
	switch {
	case j != nil && j.ActiveUpdate() != nil:
		return fmt.Errorf("job %s is being updated", c.Key)
	case j != nil && j.Kind != c.JobKind && !j.Ended:
		return fmt.Errorf("job %s is a %s that has not ended", c.Key, j.Kind)
	}
	s.retainGroups(c.Groups, 1)
	d := &Definition{Version: 1, Groups: c.Groups, Policy: c.Policy, At: s.Now(), Asked: c.Asked, By: c.By}
	if j == nil {
		s.counters.LastJob++
		j = insert(&s.jobs, s.counters.LastJob, &Job{
			ID: s.counters.LastJob, Key: c.Key, Kind: c.JobKind, Definition: d, Versions: []*Definition{d}, Current: 1,
			Submitted: s.Now(), FiredUpTo: s.Now(), Numbers: c.Numbers,
		})
		s.counters.LastJob += JobID(max(c.Numbers, 1) - 1)
		s.jobByKey.Set(c.Key.String(), j.ID)
		s.dropPruned(c.Key)
		s.postJob(j, 1)
		s.note(Change{Kind: JobChanged, Job: j.ID})
		s.emit(Event{Kind: JobEvent, Job: j.ID, Status: "SUBMITTED"})
		return nil
	}
	d.Version = j.Versions[len(j.Versions)-1].Version + 1
	var dropped []Group
	s.changeJob(j.ID, func(j *Job) {
		j.Versions = append(slices.Clone(j.Versions), d)
		if len(j.Versions) > keptVersions {
			// The version in force stays, however old, for an update to return to.
			oldest := count(j.Versions[0] == j.Definition)
			dropped = j.Versions[oldest].Groups
			j.Versions = slices.Delete(j.Versions, oldest, oldest+1)
		}
		if j.Outcome != Open || j.Policy.Cron.Schedule != c.Policy.Cron.Schedule || j.Policy.Cron.TimeZone != c.Policy.Cron.TimeZone {
			j.FiredUpTo, j.Fired = s.Now(), nil
		}
		j.Kind, j.Definition, j.Current = c.JobKind, d, d.Version
	})
	s.retainGroups(dropped, -1)
	s.emit(Event{Kind: JobEvent, Job: j.ID, Status: "CHANGED"})
	return nil
}

// UseVersion puts one of a job's earlier definitions back in force. It touches
// no instance.
type UseVersion struct {
	Job     JobID `cbor:"1,keyasint"`
	Version int   `cbor:"2,keyasint"`
}

func (UseVersion) Kind() Kind { return kindUseVersion }

func (c UseVersion) apply(s *State) error {
	j, err := s.findJob(c.Job)
	if err != nil {
		return err
	}
	d := j.VersionNumbered(c.Version)
	if d == nil {
		return fmt.Errorf("job %s has no version %d", j.Key, c.Version)
	}
	s.changeJob(c.Job, func(j *Job) { j.Definition, j.Current = d, d.Version })
	return nil
}

// StartRun begins a new run of a job, which reopens it if it had ended.
type StartRun struct {
	Job        JobID `cbor:"1,keyasint"`
	AwaitsJobs bool  `cbor:"2,keyasint,omitempty"`
}

func (StartRun) Kind() Kind { return kindStartRun }

func (c StartRun) apply(s *State) error {
	if _, err := s.findJob(c.Job); err != nil {
		return err
	}
	s.changeJob(c.Job, func(j *Job) {
		if j.Outcome != Open {
			j.FiredUpTo = s.Now()
			s.emit(Event{Kind: JobEvent, Job: j.ID, Status: "SUBMITTED"})
		}
		j.Submitted, j.AwaitsJobs, j.Told = s.Now(), c.AwaitsJobs, ""
		j.Outcome, j.Ended, j.EndedAt, j.Message = Open, false, 0, ""
	})
	return nil
}

// ReleaseJob records that a job no longer waits for others.
type ReleaseJob struct {
	Job JobID `cbor:"1,keyasint"`
}

func (ReleaseJob) Kind() Kind { return kindReleaseJob }

func (c ReleaseJob) apply(s *State) error {
	if _, err := s.findJob(c.Job); err != nil {
		return err
	}
	s.changeJob(c.Job, func(j *Job) { j.AwaitsJobs = false })
	return nil
}

// EndJob gives a job with no open instance its outcome. It has ended once its
// last task has.
type EndJob struct {
	Job     JobID   `cbor:"1,keyasint"`
	Outcome Outcome `cbor:"2,keyasint"`
	Message string  `cbor:"3,keyasint,omitempty"`
}

func (EndJob) Kind() Kind { return kindEndJob }

func (c EndJob) apply(s *State) error {
	j, err := s.findJob(c.Job)
	if err != nil {
		return err
	}
	if j.Outcome != Open || c.Outcome == Open || c.Outcome >= numOutcomes || j.OpenInstances() > 0 || j.ActiveUpdate() != nil {
		return fmt.Errorf("job %s cannot end as %s: it is %s with %d open instances", j.Key, c.Outcome, j.Outcome, j.OpenInstances())
	}
	s.changeJob(c.Job, func(j *Job) { j.Outcome, j.Message, j.AwaitsJobs, j.Held = c.Outcome, c.Message, false, false })
	s.endIfStopped(s.Job(c.Job))
	return nil
}

// ForgetJob drops an ended job whose tasks are all forgotten.
type ForgetJob struct {
	Job JobID `cbor:"1,keyasint"`
	// Leaves, if set, is kept in its place.
	Leaves *PrunedJob `cbor:"2,keyasint,omitempty"`
}

func (ForgetJob) Kind() Kind { return kindForgetJob }

func (c ForgetJob) apply(s *State) error {
	j, err := s.findJob(c.Job)
	if err != nil {
		return err
	}
	if !j.Ended || j.Tasks != (TaskCounts{}) {
		return fmt.Errorf("job %s has not ended or still has tasks", j.Key)
	}
	s.postFootprint(j, -1)
	for number := range s.AllInstances(j.ID).All() {
		instance, _ := s.instances.remove(KeyOf(j.ID, number))
		s.retain(instance.Config, -1)
	}
	s.dropSteps(j.ID)
	for _, d := range j.Versions {
		s.retainGroups(d.Groups, -1)
	}
	s.jobs.remove(j.ID)
	s.jobByKey.Delete(j.Key.String())
	if c.Leaves != nil {
		s.putPruned(c.Leaves)
	}
	s.note(Change{Kind: JobChanged, Job: j.ID})
	return nil
}
