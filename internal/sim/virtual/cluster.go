// Package virtual is a cluster in one goroutine: the production engine with a
// virtual clock, log, network and agents. As in a real cluster, agents and
// observers see only what has committed, and a new leader knows only what the
// snapshot and the log tell it. The same calls always give the same run.
package virtual

import (
	"fmt"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// Config is what a cluster is made of.
type Config struct {
	Start   time.Time
	Options engine.Options
	// Durable keeps a log, which Failover needs, and makes every view a frozen one.
	Durable bool
	// Conduct says what a task does once its agent starts it.
	Conduct func(view *state.State, task state.Task) workload.Conduct
	// Observe sees each batch as it commits. Unless Durable is set, it must not
	// keep any of it. An error ends the run.
	Observe func(engine.Batch) error
	// Faults, if set, makes messages and commits unreliable. It needs Durable.
	Faults Faults
}

// maxRounds bounds the steps at one instant, so that an engine which never
// comes to rest is an error and not a hang.
const maxRounds = 20_000_000

// Cluster is a leader and its agents. Move its clock with Advance, make
// requests, and let it react with Settle.
type Cluster struct {
	config Config
	clock  clock
	// ahead is how far the leader's wall clock is from the true time.
	ahead time.Duration
	// leader is nil during a failover.
	leader *engine.Engine
	term   int
	// vacantUntil is when the failover under way ends.
	vacantUntil time.Duration
	requests    []func(*engine.Engine)
	log         log

	agents []*agent
	byName map[string]*agent
	byNode map[state.NodeID]*agent
	// speaking have reports to send, and greeted wait for their set of tasks.
	speaking, greeted []*agent
	// spareOutboxes is memory that agents take turns with, since few speak at once.
	spareOutboxes [][]engine.Report
	err           error
}

// New returns a cluster at time 0, with a leader and no node.
func New(config Config) *Cluster {
	c := &Cluster{config: config, byName: map[string]*agent{}, byNode: map[state.NodeID]*agent{}}
	empty := state.New().Freeze()
	c.log = log{snapshot: empty, view: empty}
	c.leader = engine.New(empty, c.Time(), config.Options)
	return c
}

// Now returns the time since the start.
func (c *Cluster) Now() time.Duration { return c.clock.now }

// Time returns the time as the engine counts it.
func (c *Cluster) Time() state.Time { return state.TimeOf(c.config.Start).Add(c.clock.now) }

// SetClock puts the wall clock of this leader and later ones so far ahead of the true time.
func (c *Cluster) SetClock(ahead time.Duration) {
	if c.ahead = ahead; c.leader != nil {
		c.followClock()
	}
}

func (c *Cluster) followClock() {
	if offset := state.Time(c.ahead.Milliseconds()); offset != c.leader.State().Clock().Offset() {
		c.fail(c.leader.Do(state.SetClock{Offset: offset}))
	}
}

// View returns the committed state, once the cluster has settled.
func (c *Cluster) View() *state.State { return c.log.view }

// Leader returns the engine, or nil during a failover.
func (c *Cluster) Leader() *engine.Engine { return c.leader }

// Request runs do on the leader: now, or like a client that retries, as soon as there is one.
func (c *Cluster) Request(do func(*engine.Engine)) {
	if c.leader == nil {
		c.requests = append(c.requests, do)
		return
	}
	do(c.leader)
	c.commitIfFull()
}

// commitIfFull keeps batches small, as a server does, where much comes in at one instant.
func (c *Cluster) commitIfFull() {
	const mostChanges = 2048
	if c.leader == nil {
		return
	}
	if _, changes := c.leader.Buffered(); changes > mostChanges {
		c.commit()
	}
}

// Busy reports whether anything but the leader's own timers is still to happen.
func (c *Cluster) Busy() bool { return len(c.clock.timers) > 0 }

// Next returns when the cluster next does something unasked.
func (c *Cluster) Next() (time.Duration, bool) {
	next := c.clock.next()
	if c.leader != nil {
		if at, ok := c.leader.NextStep(); ok {
			next = min(next, c.clock.now+max(at.Sub(c.Time()), 0))
		}
	}
	return next, next != workload.Never
}

// Advance runs all that is due before a time and moves the clock there. The
// leader then hears what the agents have to say, but takes no step until
// Settle, so that it decides on all the inputs of that instant together.
func (c *Cluster) Advance(to time.Duration) error {
	for c.clock.now < to && c.Settle() == nil {
		next, _ := c.Next()
		c.clock.now = min(next, to)
		if c.leader != nil {
			c.leader.SetTime(c.Time())
		}
		c.listen()
	}
	return c.err
}

// Settle runs until nothing is left to happen at the present time.
func (c *Cluster) Settle() error {
	for round := 0; c.err == nil; round++ {
		c.listen()
		if c.leader != nil {
			if at, ok := c.leader.NextStep(); ok && at <= c.Time() {
				c.fail(c.leader.Step())
			}
			c.commit()
		}
		if next, _ := c.Next(); next > c.clock.now && len(c.speaking) == 0 {
			break
		}
		if round == maxRounds {
			c.fail(fmt.Errorf("the scheduler has not come to rest after %d steps", maxRounds))
		}
	}
	return c.err
}

// listen fires the timers that are due, and sends the reports that result.
func (c *Cluster) listen() {
	for c.clock.fireDue(); len(c.speaking) > 0; c.clock.fireDue() {
		for i := 0; i < len(c.speaking); i++ { //nolint:intrange // an answer can add speakers
			c.speaking[i].send()
			c.commitIfFull()
		}
		c.speaking = c.speaking[:0]
	}
}

func (c *Cluster) fail(err error) {
	if err != nil && c.err == nil {
		c.err = fmt.Errorf("at %v: %w", c.clock.now, err)
	}
}

// commit logs what the leader has decided, and tells the agents.
func (c *Cluster) commit() {
	if c.fail(c.leader.Err()); c.err != nil {
		return
	}
	var batch engine.Batch
	var decided bool
	if c.config.Durable {
		batch, decided = c.leader.Flush()
	} else {
		batch, decided = c.leader.Drain()
		batch.View = c.leader.State()
	}
	if !decided {
		return
	}
	var fate Fate
	if c.config.Faults != nil {
		fate = c.config.Faults.Commit()
	}
	if !fate.Lost {
		c.log.view = batch.View
		if c.config.Durable {
			c.log.append(batch.Entry)
		}
		c.fail(c.config.Observe(batch))
	}
	if fate.Lost || fate.Unheard {
		c.depose(fate.Failover)
		return
	}
	c.publish(batch.Changes)
}

// publish tells each agent of the changes to its tasks.
func (c *Cluster) publish(changes []state.Change) {
	view := c.log.view
	for i := range changes {
		change := &changes[i]
		// An agent need not be told what it reported itself.
		if s := change.Task.State; change.Node == 0 || change.Kind == state.AllocationChanged ||
			change.Kind == state.TaskChanged && (s == job.Starting || s == job.Running) {
			continue
		}
		switch a := c.byNode[change.Node]; {
		case a == nil || a.link < greeted:
		case change.Kind == state.NodeChanged:
			if node := view.Node(change.Node); node == nil || node.Status == state.NodeRemoved {
				a.cutOff()
			}
		case a.link == linked:
			a.tellOne(c.orderFor(view, change.Task.ID))
		}
	}
	greeted := c.greeted
	c.greeted = nil
	for _, a := range greeted {
		a.welcome(view)
	}
}
