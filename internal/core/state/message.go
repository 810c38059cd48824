package state

import (
	"fmt"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// SetMessage replaces what is said of a RUNNING task, and changes nothing else.
type SetMessage struct {
	Task    TaskID `cbor:"1,keyasint"`
	Message string `cbor:"2,keyasint,omitempty"`
}

func (SetMessage) Kind() Kind { return kindSetMessage }

func (c SetMessage) apply(s *State) error {
	if s.tasks.at(c.Task).State != job.Running {
		return fmt.Errorf("task %s is not running", c.Task)
	}
	detail := s.Detail(c.Task)
	detail.Message = c.Message
	s.putDetail(c.Task, detail)
	return nil
}
