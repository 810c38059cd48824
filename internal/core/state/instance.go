package state

import (
	"fmt"
	"iter"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// Instance is one numbered slot of a job, which outlives its tasks.
type Instance struct {
	// Config is what its next task runs. It is 0 once the job no longer wants
	// the instance, which is then kept only as long as its history.
	Config ConfigID
	// Task is its current task. Outgoing is one that Task is to take over from,
	// which goes on meanwhile. Either may have ended, and history may have dropped it.
	Task, Outgoing TaskID
	// FirstFailure is its first task that failed, which history keeps out of turn.
	FirstFailure TaskID
	// NotBefore is when a THROTTLED task's back-off ends.
	NotBefore Time
	// Node, if set, binds it: its tasks run there or nowhere.
	Node     NodeID
	Failures uint32
	// Restarts is how many of its tasks in this run had a node before the current one.
	Restarts uint16
	// ShortRuns is how many of its tasks in a row ended soon after starting.
	ShortRuns uint8
	// Losses is how many nodes have gone from under its tasks.
	Losses  uint8
	Outcome Outcome
	// Restart asks for its task to be replaced when availability allows.
	Restart bool
	// Held keeps its tasks from starting. One that has a node goes on.
	Held bool
	// Retiring is set on a service's surplus instance that serves until the rest are up.
	Retiring bool
	// Due is set while a request that was admitted has yet to make, change or end its task; see due.go.
	Due bool
}

// Open reports whether the instance is still to run.
func (i Instance) Open() bool { return i.Config != 0 && i.Outcome == Open }

// Newest returns its newest task, from which each names the one before. That is
// the outgoing one only after a Reinstate.
func (i Instance) Newest() TaskID { return max(i.Task, i.Outgoing) }

// Instance returns an instance, which is zero if there is none.
func (s *State) Instance(key InstanceKey) Instance { return s.instances.at(key) }

// Instances yields a job's instances from the given number upwards.
func (s *State) Instances(id JobID, first uint32) iter.Seq2[uint32, Instance] {
	return ofJob(&s.instances, id, first)
}

// InstancesWhere returns the numbers of a job's instances that match.
func (s *State) InstancesWhere(id JobID, match func(number uint32, instance Instance) bool) job.Instances {
	var numbers job.Instances
	for number, instance := range s.Instances(id, 0) {
		if match(number, instance) {
			numbers.Append(number)
		}
	}
	return numbers
}

// AllInstances returns the numbers of all of a job's instances, wanted or not.
func (s *State) AllInstances(id JobID) job.Instances {
	return s.InstancesWhere(id, func(uint32, Instance) bool { return true })
}

func ofJob[V any](t *trie[InstanceKey, V], id JobID, first uint32) iter.Seq2[uint32, V] {
	return func(yield func(uint32, V) bool) {
		for key, value := range t.from(KeyOf(id, min(first, job.MaxInstances))) {
			if key.Job() != id || !yield(key.Number(), value) {
				return
			}
		}
	}
}

func (j *Job) postInstance(instance Instance, sign int32) {
	if instance.Config != 0 {
		j.Outcomes[instance.Outcome] += sign
	}
}

// changeInstances edits instances of a job, creating those that are missing.
func (s *State) changeInstances(id JobID, numbers job.Instances, change func(*Instance)) {
	j := edit(&s.jobs, id)
	s.postInstances(j, -1)
	changed := make(job.Instances, 0, 1)
	var after Instance // on the heap, so one serves all
	for number := range numbers.All() {
		key := KeyOf(id, number)
		before := s.Instance(key)
		after = before
		change(&after)
		if after == before {
			continue
		}
		if s.postDue(before, -1) && (after.Config != before.Config || !after.Open()) && s.tasks.at(after.Task).State.Placed() {
			after.Due = false // the edit that it awaited is off, and a task that has a node is charged as it is
		}
		after.Due = s.postDue(after, 1)
		j.postInstance(before, -1)
		j.postInstance(after, 1)
		if after.Config != before.Config {
			s.retain(after.Config, 1)
			s.retain(before.Config, -1)
		}
		if !after.Open() {
			s.deallocate(key)
		}
		s.putInstance(key, after)
		changed.Append(number)
	}
	s.postInstances(j, 1)
	s.noteInstances(id, changed)
}

func (s *State) putInstance(key InstanceKey, instance Instance) {
	if instance.Config == 0 {
		_, hasTask := s.Task(instance.Task)
		if _, hasOutgoing := s.Task(instance.Outgoing); !hasTask && !hasOutgoing {
			s.instances.remove(key)
			return
		}
	}
	s.instances.set(key, instance)
}

func (s *State) findInstances(id JobID, numbers job.Instances) (*Job, error) {
	if !numbers.Valid() {
		return nil, fmt.Errorf("instances %s are out of order or range", numbers)
	}
	return s.findJob(id)
}

// SetInstances sets what instances are to run from their next task on; Config 0
// removes them. It stops no task.
type SetInstances struct {
	Job       JobID         `cbor:"1,keyasint"`
	Instances job.Instances `cbor:"2,keyasint"`
	Config    ConfigID      `cbor:"3,keyasint,omitempty"`
	// KeepFailures carries their counts of failures over; they are open either way.
	KeepFailures bool `cbor:"4,keyasint,omitempty"`
}

func (SetInstances) Kind() Kind { return kindSetInstances }

func (c SetInstances) apply(s *State) error {
	j, err := s.findInstances(c.Job, c.Instances)
	if err != nil {
		return err
	}
	if c.Config != 0 {
		if _, err := s.configOfRole(c.Config, j.Key.Role); err != nil {
			return err
		}
		if j.Outcome != Open {
			return fmt.Errorf("job %s has ended", j.Key)
		}
	}
	s.changeInstances(c.Job, c.Instances, func(instance *Instance) {
		if !instance.Open() {
			instance.Held = j.Held
		}
		if !c.KeepFailures {
			*instance = Instance{Task: instance.Task, Outgoing: instance.Outgoing, Node: instance.Node, Held: instance.Held, Restarts: instance.Restarts, Due: instance.Due}
		}
		if instance.Config, instance.Outcome = c.Config, Open; c.Config == 0 {
			instance.Node = 0
		}
	})
	return nil
}

// CloseInstances gives those of the instances that are open an outcome, so
// that they run no further task.
type CloseInstances struct {
	Job       JobID         `cbor:"1,keyasint"`
	Instances job.Instances `cbor:"2,keyasint"`
	Outcome   Outcome       `cbor:"3,keyasint"`
}

func (CloseInstances) Kind() Kind { return kindCloseInstances }

func (c CloseInstances) apply(s *State) error {
	if _, err := s.findInstances(c.Job, c.Instances); err != nil {
		return err
	}
	if c.Outcome == Open || c.Outcome >= numOutcomes {
		return fmt.Errorf("instances cannot close as %s", c.Outcome)
	}
	s.changeInstances(c.Job, c.Instances, func(instance *Instance) {
		if instance.Open() {
			instance.Outcome, instance.Restart = c.Outcome, false
		}
	})
	return nil
}

// MarkRestart asks for the tasks of open instances to be replaced.
type MarkRestart struct {
	Job       JobID         `cbor:"1,keyasint"`
	Instances job.Instances `cbor:"2,keyasint"`
}

func (MarkRestart) Kind() Kind { return kindMarkRestart }

func (c MarkRestart) apply(s *State) error {
	if _, err := s.findInstances(c.Job, c.Instances); err != nil {
		return err
	}
	s.changeInstances(c.Job, c.Instances, func(instance *Instance) {
		if instance.Open() {
			instance.Restart, instance.ShortRuns = true, 0
		}
	})
	return nil
}

// Retire marks open instances as Retiring.
type Retire struct {
	Job       JobID         `cbor:"1,keyasint"`
	Instances job.Instances `cbor:"2,keyasint"`
}

func (Retire) Kind() Kind { return kindRetire }

func (c Retire) apply(s *State) error {
	if _, err := s.findInstances(c.Job, c.Instances); err != nil {
		return err
	}
	s.changeInstances(c.Job, c.Instances, func(instance *Instance) { instance.Retiring = instance.Open() })
	return nil
}

// CountLoss sets how many nodes an open instance has lost.
type CountLoss struct {
	Instance InstanceKey `cbor:"1,keyasint"`
	Losses   uint8       `cbor:"2,keyasint,omitempty"`
}

func (CountLoss) Kind() Kind { return kindCountLoss }

func (c CountLoss) apply(s *State) error {
	if !s.Instance(c.Instance).Open() {
		return fmt.Errorf("instance %d of job %d is not open", c.Instance.Number(), c.Instance.Job())
	}
	s.changeInstances(c.Instance.Job(), job.OneInstance(c.Instance.Number()), func(instance *Instance) { instance.Losses = c.Losses })
	return nil
}

// Bind ties an open instance to a node, or with Node 0 frees it. It moves no task.
type Bind struct {
	Instance InstanceKey `cbor:"1,keyasint"`
	Node     NodeID      `cbor:"2,keyasint,omitempty"`
}

func (Bind) Kind() Kind { return kindBind }

func (c Bind) apply(s *State) error {
	if !s.Instance(c.Instance).Open() || c.Node != 0 && s.Node(c.Node) == nil {
		return fmt.Errorf("instance %d of job %d cannot be bound to node %d", c.Instance.Number(), c.Instance.Job(), c.Node)
	}
	s.changeInstances(c.Instance.Job(), job.OneInstance(c.Instance.Number()), func(instance *Instance) { instance.Node = c.Node })
	return nil
}

// CountRun records what an ended task means for its instance. A failure also
// counts against the step of an update that is in flight there.
type CountRun struct {
	Instance  InstanceKey `cbor:"1,keyasint"`
	Failed    bool        `cbor:"2,keyasint,omitempty"`
	ShortRuns uint8       `cbor:"3,keyasint,omitempty"`
}

func (CountRun) Kind() Kind { return kindCountRun }

func (c CountRun) apply(s *State) error {
	if !s.Instance(c.Instance).Open() {
		return fmt.Errorf("instance %d of job %d is not open", c.Instance.Number(), c.Instance.Job())
	}
	s.changeInstances(c.Instance.Job(), job.OneInstance(c.Instance.Number()), func(instance *Instance) {
		instance.Failures += uint32(count(c.Failed))
		if instance.ShortRuns = c.ShortRuns; c.Failed && instance.FirstFailure == 0 {
			instance.FirstFailure = instance.Task
		}
	})
	if step, ok := s.Step(c.Instance); ok && c.Failed && step.Status == StepInFlight {
		step.Failures++
		s.steps.set(c.Instance, step)
	}
	return nil
}
