package keeper

import (
	"log/slog"
	"slices"

	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/port"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// ports keeps each task's ports for its account.
type ports struct {
	guard cgroup.PortGuard
	// owners has the task that claimed each port last.
	owners map[uint32]*task
}

func (p *ports) claim(t *task) {
	var uid, block uint32
	switch launch := &t.Launch; {
	case t.Group.Network == "" || p.guard.Tree.Root.Network == "":
		return
	case launch.Container != nil && launch.Container.Owner.Block != 0:
		uid, block = launch.Container.Owner.UID, launch.Container.Owner.Block
	case launch.User != nil:
		uid = launch.User.UID
	default:
		return // its users are the node's own, and may be any
	}
	for _, number := range t.Launch.AllPorts() {
		if p.owners[number] != nil && !slices.Contains(t.Launch.Ports, number) {
			continue // the scheduler's word comes first
		}
		if err := p.guard.Claim(number, uid, block); err != nil {
			slog.Error("cannot keep other roles from a task's ports", "task", t.Launch.ID, "error", err)
			return
		}
		p.owners[number] = t
	}
}

func (p *ports) release(t *task) {
	for _, number := range t.Launch.AllPorts() {
		if p.owners[number] == t {
			delete(p.owners, number)
			_ = p.guard.Release(number) // it has been put there before
		}
	}
}

// preparePorts comes after the claim, so no task can take a port that it finds free.
func preparePorts(r *protocol.Record, output *output) error {
	var binds cgroup.Binds
	if launch := &r.Launch; launch.Container != nil {
		binds = launch.Container.Binds
	} else if launch.View != nil {
		binds = launch.View.Binds
	}
	if err := r.Group.Redirect(binds); err != nil && (len(binds.Granted) > 0 || binds.Loopback) {
		output.say("this node cannot let the task bind a port below 1024, which needs Linux 5.12: %v", err)
	}
	for _, number := range r.Launch.AllPorts() {
		if r.Group.Network != "" && port.InUse(number) {
			return jobFault{port.Taken(number)}
		}
	}
	return nil
}
