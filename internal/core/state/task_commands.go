package state

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// Launch makes a new current task for each of the instances, which must be open
// and have no active one. The tasks are PENDING unless a reason throttles them.
type Launch struct {
	Job       JobID         `cbor:"1,keyasint"`
	Instances job.Instances `cbor:"2,keyasint"`
	Throttle  job.Reason    `cbor:"3,keyasint,omitempty"`
	NotBefore Time          `cbor:"4,keyasint,omitempty"`
	// KeepPlace gives each task the place in line of the one it replaces.
	KeepPlace bool `cbor:"5,keyasint,omitempty"`
	// Beside is for instances that have one active task, which becomes their outgoing one.
	Beside bool `cbor:"6,keyasint,omitempty"`
	// Again says that the tasks follow others of the same run, and so count as restarts.
	Again bool `cbor:"7,keyasint,omitempty"`
}

func (Launch) Kind() Kind { return kindLaunch }

func (c Launch) apply(s *State) error {
	j, err := s.findInstances(c.Job, c.Instances)
	if err != nil {
		return err
	}
	if s.counters.LastTask+TaskID(c.Instances.Len()) > MaxTaskID || !c.Throttle.Valid() {
		return fmt.Errorf("job %s: no task ids are left, or reason %d is unknown", j.Key, c.Throttle)
	}
	for number := range c.Instances.All() {
		instance := s.Instance(KeyOf(c.Job, number))
		_, hasOutgoing := s.OutgoingTask(instance)
		if hasTask := instance.Task != 0 && s.tasks.at(instance.Task).State.Active(); !instance.Open() || hasTask != c.Beside || c.Beside && hasOutgoing {
			return fmt.Errorf("instance %d of job %s is not open, or has no place for a task", number, j.Key)
		}
	}
	j = edit(&s.jobs, c.Job)
	s.expectChanges(c.Instances.Len())
	for number := range c.Instances.All() {
		key := KeyOf(c.Job, number)
		instance := s.Instance(key)
		s.counters.LastTask++
		task := Task{
			ID: s.counters.LastTask, Job: c.Job, Instance: number, Config: instance.Config, Previous: instance.Newest(),
			Since: s.Now(), Created: s.Now(), State: job.Pending, Reason: c.Throttle,
		}
		if c.Throttle != job.NoReason {
			task.State = job.Throttled
		}
		if c.KeepPlace {
			if previous, ok := s.Task(instance.Task); ok {
				task.Since = previous.Since
			}
		}
		if !c.Again {
			instance.Restarts = 0
		} else if s.tasks.at(instance.Task).Node != 0 && instance.Restarts < math.MaxUint16 {
			instance.Restarts++
		}
		s.postDue(instance, -1)
		if c.Beside {
			instance.Outgoing = instance.Task
			j.Outgoing++
		}
		instance.Task, instance.NotBefore, instance.Restart, instance.Due = task.ID, c.NotBefore, false, false
		s.instances.set(key, instance)
		s.retain(task.Config, 1)
		s.putTask(j, s.Config(task.Config), task, "")
	}
	return nil
}

// Reinstate makes an instance's outgoing task its current one again, and the
// current one outgoing. It stops neither.
type Reinstate struct {
	Instance InstanceKey `cbor:"1,keyasint"`
}

func (Reinstate) Kind() Kind { return kindReinstate }

func (c Reinstate) apply(s *State) error {
	if _, active := s.OutgoingTask(s.Instance(c.Instance)); !active {
		return fmt.Errorf("instance %d of job %d has no outgoing task", c.Instance.Number(), c.Instance.Job())
	}
	if _, active := s.ActiveTask(c.Instance); !active {
		edit(&s.jobs, c.Instance.Job()).Outgoing--
	}
	s.changeInstances(c.Instance.Job(), job.OneInstance(c.Instance.Number()), func(instance *Instance) {
		instance.Task, instance.Outgoing = instance.Outgoing, instance.Task
	})
	return nil
}

// Transition takes one task to another state.
type Transition struct {
	Task TaskID    `cbor:"1,keyasint"`
	To   job.State `cbor:"2,keyasint"`
	// Reason and Message replace the task's, except that a task which ends
	// without a new reason keeps the ones that it was stopped for.
	Reason   job.Reason `cbor:"3,keyasint,omitempty"`
	Message  string     `cbor:"4,keyasint,omitempty"`
	Exited   bool       `cbor:"5,keyasint,omitempty"`
	ExitCode int16      `cbor:"6,keyasint,omitempty"`
	// Linger keeps an ending task's room on its node until Release.
	Linger bool `cbor:"7,keyasint,omitempty"`
	// EndedAt is the time of an end that is learnt late. It is for those who
	// follow the log; the state does not keep it.
	EndedAt Time `cbor:"8,keyasint,omitempty"`
	Used    Used `cbor:"9,keyasint,omitzero"`
}

// Move makes transitions in order, all or none. Place, not Move, gives a task
// its node.
type Move struct {
	Transitions []Transition `cbor:"1,keyasint"`
}

func (Move) Kind() Kind { return kindMove }

func (c Move) apply(s *State) error {
	if err := c.check(s); err != nil {
		return err
	}
	for _, t := range c.Transitions {
		s.move(t)
	}
	return nil
}

func (c Move) check(s *State) error {
	transitions := c.Transitions
	if byTask := func(a, b Transition) int { return cmp.Compare(a.Task, b.Task) }; !slices.IsSortedFunc(transitions, byTask) {
		transitions = slices.SortedStableFunc(slices.Values(transitions), byTask)
	}
	var from job.State
	for i, t := range transitions {
		if i == 0 || t.Task != transitions[i-1].Task {
			from = s.tasks.at(t.Task).State
		}
		if !from.CanBecome(t.To) || from == job.Pending && t.To == job.Assigned || !t.Reason.Valid() ||
			t.Linger && (!from.Placed() || !t.To.Ended()) {
			return fmt.Errorf("task %s cannot go from %s to %s (%s)", t.Task, from, t.To, t.Reason)
		}
		from = t.To
	}
	return nil
}

func (s *State) move(t Transition) {
	task := s.tasks.at(t.Task)
	detail := s.Detail(t.Task)
	said := detail.Message
	task.Before, task.State = task.State, t.To
	task.Exited, task.ExitCode, task.Lingering = t.Exited, t.ExitCode, t.Linger
	if t.Reason != job.NoReason || !t.To.Ended() || !task.Before.Stopping() {
		task.Reason, detail.Message = t.Reason, t.Message
	}
	if detail.Used = t.Used; detail.Message != said || t.Used != (Used{}) {
		s.putDetail(task.ID, detail)
	}
	if !task.Started && (t.To == job.Starting || t.To == job.Running) {
		task.Started, task.StartedAt = true, s.Now()
	}
	j, c := edit(&s.jobs, task.Job), s.Config(task.Config)
	if j.Outgoing > 0 && t.To.Ended() && s.Instance(task.Key()).Outgoing == task.ID {
		j.Outgoing--
	}
	if task.Before.Placed() && t.To.Ended() {
		n := edit(&s.nodes, task.Node)
		n.ActiveTasks--
		if task.Lingering {
			n.LingeringTasks++
		} else {
			s.vacate(n, c, task)
		}
	}
	due := t.To.Ended() && s.liftDue(task.Key())
	if s.putTask(j, c, task, detail.Message); due {
		s.settleDue(task.Key())
	}
	s.endIfStopped(j)
}

// MoveInstances is a short form of Move for many tasks of one job. The current
// task of each instance goes to Waiting if it has no node and to Placed if it
// has one; where the state machine has no such edge, it stays. KILLING ends an
// instance's work, and so takes its outgoing task too.
type MoveInstances struct {
	Job       JobID         `cbor:"1,keyasint"`
	Instances job.Instances `cbor:"2,keyasint"`
	Waiting   job.State     `cbor:"3,keyasint,omitempty"`
	Placed    job.State     `cbor:"4,keyasint,omitempty"`
	Reason    job.Reason    `cbor:"5,keyasint,omitempty"`
	Message   string        `cbor:"6,keyasint,omitempty"`
}

func (MoveInstances) Kind() Kind { return kindMoveInstances }

func (c MoveInstances) apply(s *State) error {
	j, err := s.findInstances(c.Job, c.Instances)
	if err != nil {
		return err
	}
	if c.Waiting == job.Assigned || c.Placed != 0 && !c.Placed.Stopping() || !c.Reason.Valid() {
		return fmt.Errorf("instances cannot go to %s or %s (%s)", c.Waiting, c.Placed, c.Reason)
	}
	s.expectChanges(min(c.Instances.Len(), j.ActiveTasks()))
	for number := range c.Instances.All() {
		instance := s.Instance(KeyOf(c.Job, number))
		for task := range s.TasksOf(instance) {
			to := c.Placed
			if task.State.Waiting() {
				to = c.Waiting
			}
			if task.State.CanBecome(to) && (task.ID == instance.Task || c.Placed == job.Killing) {
				s.move(Transition{Task: task.ID, To: to, Reason: c.Reason, Message: c.Message})
			}
		}
	}
	return nil
}

func (s *State) putDetail(id TaskID, detail Detail) {
	if detail.Message == "" && len(detail.Ports) == 0 && detail.Used == (Used{}) {
		s.details.remove(id)
	} else {
		s.details.set(id, detail)
	}
}

func (s *State) vacate(n *Node, c *Config, task Task) {
	n.Give(c, task.GPUs, s.Detail(task.ID).Ports)
	i, _ := slices.BinarySearch(n.tasks, task.ID)
	n.tasks = slices.Delete(n.tasks, i, i+1)
}

func (s *State) checkTasks(ids []TaskID, want string, ok func(Task) bool) error {
	for i, id := range ids {
		if task, found := s.Task(id); !found || !ok(task) || i > 0 && id <= ids[i-1] {
			return fmt.Errorf("task %s is out of order or not %s", id, want)
		}
	}
	return nil
}

// Release frees the room of lingering tasks, given in ascending order.
type Release struct {
	Tasks []TaskID `cbor:"1,keyasint"`
}

func (Release) Kind() Kind { return kindRelease }

func (c Release) apply(s *State) error {
	if err := s.checkTasks(c.Tasks, "lingering", func(t Task) bool { return t.Lingering }); err != nil {
		return err
	}
	for _, id := range c.Tasks {
		task := s.tasks.at(id)
		task.Lingering = false
		s.tasks.set(id, task)
		n := edit(&s.nodes, task.Node)
		n.LingeringTasks--
		s.vacate(n, s.Config(task.Config), task)
		s.note(Change{Kind: TaskReleased, From: task.State, Task: task, Node: task.Node, Job: task.Job, Instance: task.Key()})
	}
	return nil
}

// ForgetTasks drops ended tasks, given in ascending order, from history.
type ForgetTasks struct {
	Tasks []TaskID `cbor:"1,keyasint"`
}

func (ForgetTasks) Kind() Kind { return kindForgetTasks }

func (c ForgetTasks) apply(s *State) error {
	if err := s.checkTasks(c.Tasks, "gone", func(t Task) bool { return t.State.Ended() && !t.Lingering }); err != nil {
		return err
	}
	for _, id := range c.Tasks {
		task, _ := s.tasks.remove(id)
		s.details.remove(id)
		edit(&s.jobs, task.Job).Tasks[task.State]--
		s.taskCounts[task.State]--
		s.retain(task.Config, -1)
		if instance := s.Instance(task.Key()); instance.Config == 0 {
			s.putInstance(task.Key(), instance)
		}
	}
	return nil
}
