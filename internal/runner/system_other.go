//go:build !linux

package runner

import (
	"errors"
	"time"

	"github.com/stint-scheduler/stint/internal/runner/cgroup"
)

// buildID makes Open fail, so that nothing else here is ever called.
func buildID(Options) (string, error) {
	return "", errors.New("tasks run only on Linux; on this system, use the client and the simulator")
}

func uptime() time.Duration { return 0 }

func controlsDevices(cgroup.Tree) bool { return false }

// Usage measures every running task, by id.
func (r *Runner) Usage() map[string]Usage { return nil }
