package state

import (
	"fmt"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// SetMessage replaces what is said of a RUNNING task.
type SetMessage struct {
	Task    TaskID `cbor:"1,keyasint"`
	Message string `cbor:"2,keyasint,omitempty"`
	// Leaving, if set, is why its node is ending it; see Task.Leaving.
	Leaving job.Reason `cbor:"3,keyasint,omitempty"`
}

func (SetMessage) Kind() Kind { return kindSetMessage }

func (c SetMessage) apply(s *State) error {
	task := s.tasks.at(c.Task)
	if task.State != job.Running || !c.Leaving.Valid() {
		return fmt.Errorf("task %s is not running, or its reason is unknown", c.Task)
	}
	detail := s.Detail(c.Task)
	detail.Message = c.Message
	s.putDetail(c.Task, detail)
	if c.Leaving != job.NoReason {
		task.Reason = c.Leaving
		s.tasks.set(task.ID, task)
		s.note(Change{Kind: TaskLeaving, Task: task, Node: task.Node, Job: task.Job, Instance: task.Key()})
		s.emit(Event{Kind: TaskEvent, Job: task.Job, Task: task.ID, Instance: task.Instance, Node: task.Node, State: task.State, Reason: task.Reason, Message: c.Message})
	}
	return nil
}
