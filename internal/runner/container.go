package runner

import (
	"context"
	"errors"

	"github.com/stint-scheduler/stint/internal/runner/protocol"
)

func (r *Runner) stageContainer(context.Context, Task, *protocol.User) (*protocol.Container, error) {
	return nil, errors.New("this node does not run container images")
}
