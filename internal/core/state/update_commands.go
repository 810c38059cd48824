package state

import (
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// StepGroup is consecutive steps of an update that make the same change.
type StepGroup struct {
	Instances job.Instances `cbor:"1,keyasint"`
	From      ConfigID      `cbor:"2,keyasint,omitempty"`
	To        ConfigID      `cbor:"3,keyasint,omitempty"`
}

// StartUpdate begins the update of a service to the version in force.
type StartUpdate struct {
	Job     JobID       `cbor:"1,keyasint"`
	From    int         `cbor:"2,keyasint"`
	User    string      `cbor:"3,keyasint,omitempty"`
	Partial bool        `cbor:"4,keyasint,omitempty"`
	State   UpdateState `cbor:"5,keyasint,omitempty"`
	// Plan is in the order in which the steps are to be taken.
	Plan  []StepGroup `cbor:"6,keyasint"`
	Surge int         `cbor:"7,keyasint,omitempty"`
}

func (StartUpdate) Kind() Kind { return kindStartUpdate }

func (c StartUpdate) check(s *State) error {
	j, err := s.findJob(c.Job)
	if err != nil {
		return err
	}
	if j.Kind != job.Service || j.Outcome != Open || j.ActiveUpdate() != nil || c.State >= RollingBack || j.VersionNumbered(c.From) == nil {
		return fmt.Errorf("job %s cannot start an update from version %d", j.Key, c.From)
	}
	var spans []job.Span
	for _, group := range c.Plan {
		spans = append(spans, group.Instances...)
		for _, id := range []ConfigID{group.From, group.To} {
			if _, err := s.configOfRole(id, j.Key.Role); id != 0 && err != nil {
				return err
			}
		}
	}
	if all, err := job.NewInstances(spans); err != nil || all.Len() != job.Instances(spans).Len() {
		return fmt.Errorf("the update of job %s has an instance twice or out of range", j.Key)
	}
	return nil
}

func (c StartUpdate) apply(s *State) error {
	if err := c.check(s); err != nil {
		return err
	}
	for _, group := range c.Plan {
		s.retain(group.From, group.Instances.Len())
		s.retain(group.To, group.Instances.Len())
	}
	s.dropSteps(c.Job)
	rank := uint32(0)
	for _, group := range c.Plan {
		for number := range group.Instances.All() {
			s.steps.set(KeyOf(c.Job, number), Step{From: group.From, To: group.To, Rank: rank, Since: s.Now()})
			rank++
		}
	}
	s.changeJob(c.Job, func(j *Job) {
		u := Update{
			Number: 1, From: c.From, To: j.Version, User: c.User, Policy: j.Policy.Update, Partial: c.Partial, Surge: c.Surge,
			State: c.State, Started: s.Now(), Changed: s.Now(), Progressed: s.Now(),
		}
		u.Steps[StepWaiting] = int(rank)
		u.record("")
		if last := j.LastUpdate(); last != nil {
			u.Number = last.Number + 1
		}
		s.chargeStepTasks(j, -1)
		j.Updates = appendKept(j.Updates, u)
		j.editClaim().update = s.sidesOf(j)
		s.chargeStepTasks(j, 1)
	})
	s.emit(Event{Kind: UpdateEvent, Job: c.Job, Status: c.State.String()})
	return nil
}

func appendKept[T any](history []T, newest T) []T {
	return append(slices.Clone(history[max(len(history)+1-keptVersions, 0):]), newest)
}

func (s *State) findUpdate(id JobID) (*Update, error) {
	if j := s.Job(id); j != nil && j.ActiveUpdate() != nil {
		return j.ActiveUpdate(), nil
	}
	return nil, fmt.Errorf("job %d has no active update", id)
}

// SetUpdateState moves an active update to another state. When it turns back,
// the steps that were begun wait again, for their old configuration.
type SetUpdateState struct {
	Job   JobID       `cbor:"1,keyasint"`
	State UpdateState `cbor:"2,keyasint,omitempty"`
	// Message, unless empty, replaces the update's.
	Message string `cbor:"3,keyasint,omitempty"`
}

func (SetUpdateState) Kind() Kind { return kindSetUpdateState }

func (c SetUpdateState) apply(s *State) error {
	u, err := s.findUpdate(c.Job)
	if err != nil {
		return err
	}
	if c.State > UpdateError || u.State.Backward() && c.State < RollingBack {
		return fmt.Errorf("an update cannot go from %s to %s", u.State, c.State)
	}
	s.changeJob(c.Job, func(j *Job) {
		u := j.ActiveUpdate()
		if c.State.Backward() && !u.State.Backward() {
			s.turnBack(j.ID, u)
		}
		if c.State.Active() {
			u.State = c.State
		} else {
			s.chargeStepTasks(j, -1)
			u.State = c.State
			s.chargeStepTasks(j, 1)
		}
		if u.Changed = s.Now(); c.Message != "" {
			u.Message = c.Message
		}
		u.record(c.Message)
	})
	s.emit(Event{Kind: UpdateEvent, Job: c.Job, Status: c.State.String(), Message: c.Message})
	return nil
}

func (s *State) turnBack(id JobID, u *Update) {
	u.Steps = [numStepStatuses]int{}
	for number := range s.stepNumbers(id).All() {
		step := s.steps.at(KeyOf(id, number))
		if step.Taken != 0 {
			step.Forward = new(step.Pass())
		}
		step.Status, step.Since, step.Failures = StepWaiting, s.Now(), 0
		if step.Taken == 0 {
			step.Status = StepUntouched
		}
		u.Steps[step.Status]++
		s.steps.set(KeyOf(id, number), step)
	}
}

// Pulse lets an active update go on until the given time.
type Pulse struct {
	Job   JobID `cbor:"1,keyasint"`
	Until Time  `cbor:"2,keyasint"`
}

func (Pulse) Kind() Kind { return kindPulse }

func (c Pulse) apply(s *State) error {
	if _, err := s.findUpdate(c.Job); err != nil {
		return err
	}
	s.changeJob(c.Job, func(j *Job) { j.ActiveUpdate().PulsedUntil = c.Until })
	return nil
}

// SetSteps begins waiting steps of an active update, or ends those in flight.
type SetSteps struct {
	Job       JobID         `cbor:"1,keyasint"`
	Instances job.Instances `cbor:"2,keyasint"`
	Status    StepStatus    `cbor:"3,keyasint"`
	// FailedTask, if set, is the task that made them fail.
	FailedTask TaskID `cbor:"4,keyasint,omitempty"`
}

func (SetSteps) Kind() Kind { return kindSetSteps }

func (c SetSteps) apply(s *State) error {
	if _, err := s.findUpdate(c.Job); err != nil {
		return err
	}
	if _, err := s.findInstances(c.Job, c.Instances); err != nil {
		return err
	}
	from := StepInFlight
	if c.Status == StepInFlight {
		from = StepWaiting
	}
	for number := range c.Instances.All() {
		if step, ok := s.Step(KeyOf(c.Job, number)); !ok || step.Status != from || c.Status < StepInFlight || c.Status > StepFailed {
			return fmt.Errorf("the step of instance %d cannot become %s", number, c.Status)
		}
	}
	u := edit(&s.jobs, c.Job).ActiveUpdate()
	for number := range c.Instances.All() {
		step := s.steps.at(KeyOf(c.Job, number))
		if step.Status, step.Since = c.Status, s.Now(); c.Status == StepInFlight {
			step.Began = s.Now()
		}
		if step.Taken == 0 {
			u.Taken++
			step.Taken = u.Taken
		}
		u.Steps[from]--
		u.Steps[c.Status]++
		s.steps.set(KeyOf(c.Job, number), step)
	}
	if u.Progressed = s.Now(); c.FailedTask != 0 && !u.State.Backward() {
		u.FailedTask = c.FailedTask
	}
	s.note(Change{Kind: JobChanged, Job: c.Job})
	return nil
}
