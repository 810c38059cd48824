//go:build !linux

package runner

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/stint-scheduler/stint/internal/node/runner/backlog"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// buildID makes Open fail, so that nothing else here is ever called.
func buildID(Options) (string, error) {
	return "", errors.New("tasks run only on Linux; on this system, use the client and the simulator")
}

const containerSandbox = ""

type images struct{}

func (*Runner) stageContainer(context.Context, Launch, *protocol.User) (*protocol.Container, error) {
	return nil, errors.ErrUnsupported
}

func uptime() time.Duration { return 0 }

func (*Runner) storeRenewal(time.Duration) {}

func controlsDevices(cgroup.Tree) bool { return false }

// Usage measures every running task, by id.
func (r *Runner) Usage() map[string]Usage { return nil }

func (r *Runner) deletedButOpen(string) int64 { return 0 }

type predecessor struct {
	requests *backlog.Backlog[protocol.Request]
}

func (*Runner) meetPredecessor() error { return nil }
func (*Runner) takeOverSoon()          {}
func (*Runner) dismissPredecessor()    {}

func (*Runner) dialFor(*protocol.Command, []*os.File) (*protocol.Conn, func(), error) {
	return nil, nil, errors.ErrUnsupported
}

// HoldsSocket reports whether a running task has a socket open.
func (r *Runner) HoldsSocket(string, uint32) bool { return false }

// PulledBytes grows for as long as any image is being pulled.
func (*Runner) PulledBytes() int64 { return 0 }
