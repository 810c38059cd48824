package agent

// Tasks share the node's network, so any can bind any port. One that binds
// another role's before its owner does would pass that task's health check and
// get its traffic. So the agent looks at who listens: no check passes while a
// stranger does, a task that is caught at it is stopped, and a task whose port
// has been taken from outside the cluster is replaced by one with other ports.

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/agent/machine"
)

// intruderInterval is the time between looks that no health check asks for.
const intruderInterval = time.Second

// portGuard remembers whose each socket on a task's port is.
type portGuard struct {
	mu sync.Mutex
	// looked is when the last look began, and strangers what it found.
	looked    time.Time
	strangers map[*task]uint32
	sockets   map[uint32]*listener
}

type listener struct {
	machine.Listener
	since time.Time
	// friendly is set if it is of the role that has the port. If not, holder is
	// the task that has it open, if any does.
	friendly bool
	holder   *task
}

func (t *task) role() string {
	role, _, _ := strings.Cut(t.Job, "/")
	return role
}

// guardPorts looks for intruders for as long as tasks have ports.
func (a *Agent) guardPorts(ctx context.Context) {
	for !a.policy.ownUser && sleep(ctx, intruderInterval) {
		a.lookAtPorts(time.Now().Add(-intruderInterval / 2))
	}
}

// checkPorts returns an error if a stranger listens on one of a task's ports.
func (a *Agent) checkPorts(t *task, since time.Time) error {
	if a.policy.ownUser || len(t.Ports) == 0 {
		return nil
	}
	if port, taken := a.lookAtPorts(since)[t]; taken {
		return fmt.Errorf("port %d is %w", port, errPortInUse)
	}
	return nil
}

// lookAtPorts returns the tasks on whose ports strangers listen, by a look that
// began after the given time. Health checks that pass together share one.
func (a *Agent) lookAtPorts(since time.Time) map[*task]uint32 {
	g := &a.guard
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.looked.After(since) {
		return g.strangers
	}
	g.looked, g.strangers = time.Now(), map[*task]uint32{}
	running, owners := a.portOwners()
	if len(owners) == 0 {
		return nil
	}
	found, err := machine.Listeners()
	if err != nil {
		return nil // the node's notes say so
	}
	sockets, served := map[uint32]*listener{}, map[uint32]bool{}
	for _, socket := range found {
		if owner := owners[socket.Port]; owner != nil {
			l := g.sockets[socket.Inode]
			if l == nil || !l.friendly && l.holder == nil {
				since := g.looked
				if l != nil {
					since = l.since
				}
				l = a.identify(socket, owner, running)
				l.since = since
			}
			sockets[socket.Inode], served[socket.Port] = l, served[socket.Port] || l.friendly && !l.UDP
		}
	}
	g.sockets = sockets
	for _, l := range sockets {
		owner := owners[l.Port]
		// A client may have a UDP port for a moment, and a socket may close unseen.
		lasting := g.looked.Sub(l.since) >= intruderInterval/2
		switch {
		case l.friendly || l.UDP && !lasting:
			continue
		case l.holder != nil:
			a.runner.Stop(l.holder.ID, 0, job.ReasonUnhealthy, fmt.Sprintf(
				"it listens on port %d, which belongs to another role's task; ask for ports in the job, and listen on $STINT_PORT_<NAME>", l.Port))
		case served[l.Port]:
			continue // on another address, or else the owner could not have bound it
		case lasting:
			a.runner.Stop(owner.ID, owner.Config.KillGrace, job.ReasonStartFailed, portTaken(l.Port).Error())
		}
		g.strangers[owner] = l.Port
	}
	return g.strangers
}

func (a *Agent) portOwners() (running []*task, owners map[uint32]*task) {
	a.mu.Lock()
	defer a.mu.Unlock()
	owners = map[uint32]*task{}
	for _, t := range a.tasks {
		if t.phase == started {
			running = append(running, t)
			for _, port := range t.Ports {
				owners[port] = t
			}
		}
	}
	return running, owners
}

// identify finds out whose a socket on a task's port is.
func (a *Agent) identify(socket machine.Listener, owner *task, running []*task) *listener {
	l := &listener{Listener: socket}
	madeBy := func(t *task) bool {
		uid, ok := a.runner.Owner(t.ID)
		return ok && uid == socket.UID
	}
	// A container's processes may have other numbers than its account.
	holds := func(t *task) bool {
		return (t.Config.Image != "" || madeBy(t)) && a.runner.HoldsSocket(t.ID, socket.Inode)
	}
	if l.friendly = madeBy(owner) || holds(owner); l.friendly {
		return l
	}
	if i := slices.IndexFunc(running, holds); i >= 0 {
		l.holder, l.friendly = running[i], running[i].role() == owner.role()
	}
	return l
}
