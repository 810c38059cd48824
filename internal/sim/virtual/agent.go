package virtual

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// link is how far an agent is with connecting.
type link uint8

const (
	unlinked link = iota
	dialling      // its hello is on the way
	greeted       // the leader has its hello, which has yet to commit
	linked
)

// agent is one node's end of the stream to the leader.
type agent struct {
	cluster   *Cluster
	machine   state.Machine
	revocable resource.Quantities
	// down is set while it cannot reach any server.
	down bool
	// broken is set while every task that starts on it fails.
	broken bool
	link   link
	// stream counts its connections; what was sent on an earlier one never arrives.
	stream int
	node   state.NodeID
	epoch  uint64
	// heardAt is when it last had word from a leader, once it has lost the link.
	heardAt time.Duration
	// busyUntil is when the last message to it arrives, which no later one overtakes.
	busyUntil time.Duration

	processes map[state.TaskID]*process
	outbox    []engine.Report
}

// onStream returns a function that calls do unless the present stream has ended.
func (a *agent) onStream(do func()) func() {
	stream := a.stream
	return func() {
		if a.stream == stream {
			do()
		}
	}
}

func (a *agent) dialAfter(delay time.Duration) { a.cluster.clock.after(delay, a.onStream(a.dial)) }

func (a *agent) dial() {
	c := a.cluster
	if a.down || a.link != unlinked || c.leader == nil {
		return
	}
	hello := engine.Hello{Machine: a.machine}
	for _, p := range a.sorted() {
		hello.Tasks = append(hello.Tasks, p.last)
	}
	a.link, a.outbox = dialling, nil
	c.transmit(a.onStream(func() { a.greet(hello) }), a.onStream(a.redial))
}

func (a *agent) greet(hello engine.Hello) {
	if a.link != dialling {
		return
	}
	c := a.cluster
	node, err := c.leader.Connect(hello)
	if err != nil {
		c.fail(fmt.Errorf("node %s cannot join: %w", a.machine.Name, err))
		return
	}
	a.link, a.node, a.epoch = greeted, node.ID, node.Epoch
	c.byNode[a.node] = a
	c.greeted = append(c.greeted, a)
	if a.revocable != nil {
		a.sendRevocable()
	}
}

// welcome sends the whole set of its tasks to an agent whose hello has committed.
func (a *agent) welcome(view *state.State) {
	if a.link != greeted {
		return
	}
	a.link = linked
	var whole []order
	for task := range view.NodeTasks(a.node) {
		whole = append(whole, a.cluster.orderFor(view, task.ID))
	}
	a.tell(func() { a.reconcile(whole) })
	if len(a.outbox) > 0 {
		a.cluster.speaking = append(a.cluster.speaking, a)
	}
}

// tellOne spares the common order, on a perfect network, the cost of a message.
func (a *agent) tellOne(o order) {
	if a.cluster.config.Faults == nil {
		a.obey(o)
		return
	}
	sent := o
	a.tell(func() { a.obey(sent) })
}

// tell sends a message down the stream, which keeps their order or breaks.
func (a *agent) tell(arrive func()) {
	c := a.cluster
	if c.config.Faults == nil {
		arrive()
		return
	}
	delays := c.config.Faults.Message()
	if len(delays) == 0 {
		a.redial()
		return
	}
	a.busyUntil = max(a.busyUntil, c.clock.now+delays[0])
	c.clock.after(a.busyUntil-c.clock.now, a.onStream(arrive))
}

func (a *agent) report(r engine.Report) {
	if a.link == unlinked {
		return // its next hello says it
	}
	c := a.cluster
	if last := len(c.spareOutboxes) - 1; a.outbox == nil && last >= 0 {
		a.outbox, c.spareOutboxes = c.spareOutboxes[last], c.spareOutboxes[:last]
	}
	if a.outbox = append(a.outbox, r); len(a.outbox) == 1 {
		c.speaking = append(c.speaking, a)
	}
}

// send sends its reports. Copies may arrive in any order, even after it has
// connected again, but only at the leader that they were meant for.
func (a *agent) send() {
	if a.link != linked || len(a.outbox) == 0 {
		return
	}
	c, reports, node, epoch, term := a.cluster, a.outbox, a.node, a.epoch, a.cluster.term
	if a.outbox = nil; c.config.Faults == nil {
		c.failUnlessStale(c.leader.Report(node, epoch, a.current(reports)))
		c.spareOutboxes = append(c.spareOutboxes, reports[:0])
		return
	}
	c.transmit(func() {
		if c.term == term {
			c.failUnlessStale(c.leader.Report(node, epoch, a.current(reports)))
		}
	}, a.onStream(func() {
		for _, r := range reports {
			a.report(r)
		}
	}))
}

// current leaves out what a later change of health has outdated. A real stream
// keeps its order, and an agent sends only a task's newest state.
func (a *agent) current(reports []engine.Report) []engine.Report {
	outdated := func(r engine.Report) bool {
		p := a.processes[r.Task]
		return p != nil && p.healthyAt != 0 && r != p.last
	}
	if !slices.ContainsFunc(reports, outdated) {
		return reports
	}
	return slices.DeleteFunc(slices.Clone(reports), outdated)
}

func (a *agent) sendRevocable() {
	if a.link >= greeted {
		a.cluster.failUnlessStale(a.cluster.leader.SetRevocable(a.node, a.epoch, a.revocable))
	}
}

func (c *Cluster) failUnlessStale(err error) {
	if !errors.Is(err, engine.ErrStaleEpoch) {
		c.fail(err)
	}
}

// hangUp ends the stream, and lets the leases of at-most-once tasks run.
func (a *agent) hangUp() {
	c := a.cluster
	if a.link >= greeted && c.leader != nil {
		c.leader.Disconnect(a.node, a.epoch, c.Time())
	}
	wasLinked := a.link == linked
	a.link, a.outbox, a.busyUntil = unlinked, nil, 0
	a.stream++
	if !wasLinked {
		return
	}
	heardAt := c.clock.now
	a.heardAt = heardAt
	for _, p := range a.sorted() {
		if p.lease > 0 && p.alive() {
			c.clock.after(p.lease, func() {
				if a.link != linked && a.heardAt == heardAt {
					p.end(job.Killed, job.ReasonLeaseExpired, noExitCode)
				}
			})
		}
	}
}

func (a *agent) redial() {
	a.hangUp()
	a.dialAfter(retryAfter)
}

func (a *agent) cutOff() {
	a.hangUp()
	a.down = true
}

// crash ends every process and forgets it, as a reboot does.
func (a *agent) crash() {
	for _, p := range a.processes {
		p.last.State = job.Lost
	}
	a.processes = nil
}
