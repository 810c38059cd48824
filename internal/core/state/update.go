package state

import (
	"iter"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
)

// UpdateState is where an update stands.
type UpdateState uint8

// The states of an update, the active ones first. Their numbers are stored.
const (
	RollingForward UpdateState = iota
	RollForwardPaused
	RollForwardAwaitingPulse
	RollingBack
	RollBackPaused
	RollBackAwaitingPulse
	RolledForward
	RolledBack
	UpdateAborted
	UpdateFailed
	UpdateError
)

func (s UpdateState) String() string {
	return nameOf(s, "ROLLING_FORWARD", "ROLL_FORWARD_PAUSED", "ROLL_FORWARD_AWAITING_PULSE",
		"ROLLING_BACK", "ROLL_BACK_PAUSED", "ROLL_BACK_AWAITING_PULSE",
		"ROLLED_FORWARD", "ROLLED_BACK", "ABORTED", "FAILED", "ERROR")
}

// Active reports whether the update has not ended.
func (s UpdateState) Active() bool { return s < RolledForward }

// Backward reports whether an active update is being rolled back.
func (s UpdateState) Backward() bool { return RollingBack <= s && s <= RollBackAwaitingPulse }

// Rolling returns the unhindered state in the direction of an active update.
func (s UpdateState) Rolling() UpdateState {
	if s.Backward() {
		return RollingBack
	}
	return RollingForward
}

// Paused returns the paused state in the direction of an active update.
func (s UpdateState) Paused() UpdateState { return s.Rolling() + RollForwardPaused }

// AwaitingPulse returns the state, in the direction of an active update, of
// waiting for a pulse.
func (s UpdateState) AwaitingPulse() UpdateState { return s.Rolling() + RollForwardAwaitingPulse }

// Update is the move of a job's instances from one version to another.
type Update struct {
	// Number counts a job's updates from 1.
	Number int              `cbor:"1,keyasint"`
	From   int              `cbor:"2,keyasint"`
	To     int              `cbor:"3,keyasint"`
	User   string           `cbor:"4,keyasint,omitempty"`
	Policy job.UpdatePolicy `cbor:"5,keyasint"`
	// Partial is set if it leaves some instances out, as a canary does.
	Partial bool        `cbor:"6,keyasint,omitempty"`
	State   UpdateState `cbor:"7,keyasint,omitempty"`
	Message string      `cbor:"8,keyasint,omitempty"`
	Started Time        `cbor:"9,keyasint,omitempty"`
	// Changed is when it entered its state, and Progressed when a step last
	// began or ended.
	Changed    Time `cbor:"10,keyasint,omitempty"`
	Progressed Time `cbor:"11,keyasint,omitempty"`
	// PulsedUntil is when the last pulse runs out.
	PulsedUntil Time `cbor:"12,keyasint,omitempty"`
	// Steps counts its steps by status, in its present direction.
	Steps [numStepStatuses]int `cbor:"13,keyasint"`
	// Taken is how many steps it has begun going forward.
	Taken uint32 `cbor:"14,keyasint,omitempty"`
	// FailedTask is the task that last made a step fail, for its logs.
	FailedTask TaskID `cbor:"15,keyasint,omitempty"`
	// History is the states that it has entered, oldest first.
	History []UpdateChange `cbor:"16,keyasint,omitempty"`
	// Annotations are kept for whoever started it, and mean nothing to Stint.
	Annotations map[string]string `cbor:"17,keyasint,omitempty"`
	// Surge is how many new tasks it may run beside old ones, for which it is charged.
	Surge int `cbor:"18,keyasint,omitempty"`
}

// StepStatus is where one instance stands in an update.
type StepStatus uint8

// The statuses of a step. Their numbers are stored.
const (
	StepWaiting StepStatus = iota
	StepInFlight
	StepDone
	StepFailed
	StepUntouched // the update turned back before reaching it

	numStepStatuses = iota
)

func (s StepStatus) String() string {
	return nameOf(s, "WAITING", "IN_FLIGHT", "DONE", "FAILED", "UNTOUCHED")
}

// Step is one instance's part in a job's newest update.
type Step struct {
	// From is 0 for an addition, and To for a removal.
	From ConfigID `cbor:"1,keyasint,omitempty"`
	To   ConfigID `cbor:"2,keyasint,omitempty"`
	// Since is when it entered its status.
	Since Time `cbor:"3,keyasint,omitempty"`
	// Rank is its place in the plan, and Taken, from 1, its place among the
	// steps that were begun, which a rollback retraces.
	Rank     uint32     `cbor:"4,keyasint,omitempty"`
	Taken    uint32     `cbor:"5,keyasint,omitempty"`
	Failures uint32     `cbor:"6,keyasint,omitempty"`
	Status   StepStatus `cbor:"7,keyasint,omitempty"`
	// Began is when it was last put in flight.
	Began Time `cbor:"8,keyasint,omitempty"`
	// Forward is how far a step that was begun had come when the update turned back.
	Forward *Pass `cbor:"9,keyasint,omitempty"`
}

// Target returns what the instance is to run in an active update's direction.
func (s Step) Target(state UpdateState) ConfigID {
	if state.Backward() {
		return s.From
	}
	return s.To
}

// LastUpdate returns the job's newest update, or nil.
func (j *Job) LastUpdate() *Update {
	if len(j.Updates) == 0 {
		return nil
	}
	return &j.Updates[len(j.Updates)-1]
}

// ActiveUpdate returns the job's update that has not ended, or nil.
func (j *Job) ActiveUpdate() *Update {
	if u := j.LastUpdate(); u != nil && u.State.Active() {
		return u
	}
	return nil
}

// Step returns an instance's part in its job's newest update.
func (s *State) Step(key InstanceKey) (Step, bool) { return s.steps.get(key) }

// Steps yields the steps of a job's newest update from the given instance upwards.
func (s *State) Steps(id JobID, first uint32) iter.Seq2[uint32, Step] {
	return ofJob(&s.steps, id, first)
}

// Covered reports whether an active update is charged in place of an instance's task.
func (s *State) Covered(j *Job, instance uint32) bool {
	if j.ActiveUpdate() == nil {
		return false
	}
	_, covered := s.Step(KeyOf(j.ID, instance))
	return covered
}

// sidesOf returns what a job's newest update is charged.
func (s *State) sidesOf(j *Job) quota.Use {
	var from, to, largest quota.Use
	replacements := 0
	for _, step := range s.Steps(j.ID, 0) {
		old, next := s.Config(step.From), s.Config(step.To)
		if old != nil {
			from[old.Class].Add(old.Charge)
		}
		if next != nil {
			to[next.Class].Add(next.Charge)
		}
		if old != nil && next != nil {
			replacements++
			largest[old.Class].Raise(old.Charge)
			largest[next.Class].Raise(next.Charge)
		}
	}
	return quota.OfUpdate(from, to, largest, min(j.LastUpdate().Surge, replacements))
}

// chargeStepTasks charges the active tasks of a job's steps, or takes that back.
func (s *State) chargeStepTasks(j *Job, sign int) {
	for number := range s.Steps(j.ID, 0) {
		for task := range s.TasksOf(s.Instance(KeyOf(j.ID, number))) {
			s.countTasks(j, number, s.Config(task.Config), sign)
		}
	}
}

// stepNumbers returns the instances that have a step, for a loop that changes them.
func (s *State) stepNumbers(id JobID) job.Instances {
	var numbers job.Instances
	for number := range s.Steps(id, 0) {
		numbers.Append(number)
	}
	return numbers
}

func (s *State) dropSteps(id JobID) {
	for number := range s.stepNumbers(id).All() {
		step, _ := s.steps.remove(KeyOf(id, number))
		s.retain(step.From, -1)
		s.retain(step.To, -1)
	}
}

// Batch returns the number, from 0, of the batch that the nth step begun
// belongs to, counting from 1, and how many steps that batch and those before
// it hold.
func (u *Update) Batch(nth int) (number, upTo int) {
	last := len(u.Policy.Batch) - 1
	for number, size := range u.Policy.Batch[:last] {
		if upTo += size; nth <= upTo {
			return number, upTo
		}
	}
	size := u.Policy.Batch[last]
	further := (nth - upTo + size - 1) / size
	return last + further - 1, upTo + further*size
}

// BatchSize returns the size of the window, or of the batch that is under way
// or next.
func (u *Update) BatchSize() int {
	nth := u.Steps[StepDone] + u.Steps[StepFailed] + 1
	if u.State.Backward() {
		nth = max(u.Steps[StepWaiting]+u.Steps[StepInFlight], 1)
	}
	number, _ := u.Batch(nth)
	return u.Policy.BatchSize(number)
}
