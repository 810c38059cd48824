package agent

// Tasks share the node's network. The keeper keeps them from binding each other's
// ports, but not a process outside the cluster, and not on every kernel. One
// that has a task's port would pass its health check and get its traffic. So the
// agent looks at who listens: no check passes while a stranger does, and a task
// whose port has been taken is replaced. The stranger is left alone.

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/port"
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
	port.Listener
	since time.Time
	// friendly is set if it is of the role that has the port.
	friendly bool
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
	if number, taken := a.lookAtPorts(since)[t]; taken {
		return fmt.Errorf("port %d is %w", number, port.ErrInUse)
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
	found, err := port.Listeners()
	if err != nil {
		return nil // the node's notes say so
	}
	// A node whose address is a name may be reached at any.
	advertised, _ := netip.ParseAddr(a.node.Load().address)
	reached := func(l *listener) bool {
		return !advertised.IsValid() || l.Address.IsUnspecified() || l.Address == advertised
	}
	sockets, served := map[uint32]*listener{}, map[port.Listener]bool{}
	for _, socket := range found {
		if owner := owners[socket.Port]; owner != nil {
			l := cmp.Or(g.sockets[socket.Inode], &listener{Listener: socket, since: g.looked})
			if l.friendly = l.friendly || a.isFriendly(socket, owner, running); l.friendly {
				served[port.Listener{Port: l.Port, UDP: l.UDP}] = true
			}
			sockets[socket.Inode] = l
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
		case served[port.Listener{Port: l.Port}] && l.UDP, served[port.Listener{Port: l.Port, UDP: l.UDP}] && !reached(l):
			continue // the owner has what it needs, and its callers do not come here
		case lasting:
			a.runner.Stop(owner.ID, owner.Config.KillGrace, job.ReasonStartFailed, port.Taken(l.Port).Error())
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
			for _, number := range t.Ports {
				owners[number] = t
			}
		}
	}
	return running, owners
}

// isFriendly reports whether a socket on a task's port is of that task's role.
func (a *Agent) isFriendly(socket port.Listener, owner *task, running []*task) bool {
	if uid, ok := a.runner.Owner(owner.ID); ok && uid == socket.UID {
		return true
	}
	// A container's processes may have other numbers than its account.
	holds := func(t *task) bool {
		return t.Config.Image != "" && t.Role() == owner.Role() && a.runner.HoldsSocket(t.ID, socket.Inode)
	}
	return holds(owner) || slices.ContainsFunc(running, holds)
}
