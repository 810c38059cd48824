//go:build !linux

package runner

import (
	"context"
	"errors"
	"time"

	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// buildID makes Open fail, so that nothing else here is ever called.
func buildID(Options) (string, error) {
	return "", errors.New("tasks run only on Linux; on this system, use the client and the simulator")
}

type images struct{}

func (*Runner) stageContainer(context.Context, Task, *protocol.User) (*protocol.Container, error) {
	return nil, errors.ErrUnsupported
}

func uptime() time.Duration { return 0 }

func controlsDevices(cgroup.Tree) bool { return false }

// Usage measures every running task, by id.
func (r *Runner) Usage() map[string]Usage { return nil }

func (r *Runner) deletedButOpen(string) int64 { return 0 }
