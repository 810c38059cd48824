// Package sched decides which pending task starts where, and which running task
// makes way for it. Its files follow the manual (docs/scheduling.md and preemption.md):
//
//	whose turn it is   turn.go among queues; visit.go and order.go in a leaf
//	what waits         request.go, in the buckets of line.go and the trees of backlog.go
//	how long it runs   package estimate, which mirror/end.go asks
//	which node         package fit has the rules; place.go applies them, and prefer.go picks among the nodes that pass
//	what is held       hold.go; forecast.go finds the room, precedence.go says who must leave it alone, and lend.go who need not
//	who is evicted     evict.go, which asks package preempt; move.go evicts what has room elsewhere
//	what room is kept  allocation.go; keep.go for instances that restart, replace.go and surplus.go for those about to
//	racks, bookings    topology.go keeps a gang together, and booking.go keeps work out of a reservation's way
//	what binds a task  volume.go, and every_node.go
//	why it waits       why.go and why_nodes.go; `plan` and the expected start run a copy of all this, in package engine
//
// To add a placement rule, start from the comment of package fit.
//
// The scheduler works on a mirror of the state (package mirror), which follow.go
// keeps current from the state's journal. It changes the state only through
// commands (draft.go), which check room, bindings and maxima again. All that it must know is
// rebuilt from the state, the same calls always give the same commands, and
// nothing is tried again until something has changed that could help.
package sched

import (
	"cmp"
	"time"

	"github.com/stint-scheduler/stint/internal/core/sched/estimate"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const unknown, never = mirror.Unknown, mirror.Never

// Options tune a Scheduler. A zero field is its default.
type Options struct {
	// NoPreemption turns off all evictions but those of revocable tasks whose
	// node's estimate has shrunk.
	NoPreemption bool
	// PassSize is about how many tasks one pass starts or evicts for; 1,024.
	PassSize int
	// MaxDeferral is the longest that the default ordering lets later work
	// overtake a job for being shorter or smaller; a day.
	MaxDeferral time.Duration
	// UsageHalfLife is how fast the fair ordering forgets a user's use; an hour.
	UsageHalfLife time.Duration
}

// Scheduler places and evicts tasks. It is not safe for concurrent use.
type Scheduler struct {
	writer    *state.Writer
	state     *state.State
	journal   *state.Follower
	options   Options
	reachable map[state.NodeID]bool
	chains    chains
	runs      *estimate.Book
	terms     *mirror.TermsBook
	// replacing has the next configuration of each instance whose task is to be replaced.
	replacing map[state.InstanceKey]state.ConfigID
	// deferred has the jobs of which no task may start for now.
	deferred map[state.JobID]bool
	// toKeep is room for Settle to log.
	toKeep []state.Allocation

	derived
	draft draft

	// budget and searchBudget are the work left to the present pass.
	budget, searchBudget int
	effort               int
	// These are scratch memory.
	ceilings   []mirror.Ceiling
	placements []mirror.Placement
	candidates nodeset.Set
	room       state.Room
	starting   attempt
}

// derived is all that a rebuild makes anew.
type derived struct {
	// syncing is set while the journal is read, which may leave requests ragged.
	syncing bool
	ragged  []*request

	cluster *mirror.Cluster
	pools   map[*mirror.Pool]*pool
	jobs    lists.Table[state.JobID, waitingJob]
	// apart has the request of each task whose key takes more than the task to work out.
	apart        map[state.TaskID]*request
	replacements map[state.InstanceKey]*request
	// held has the holds' parts of each node.
	held map[*mirror.Node][]*heldRoom

	// What is to be looked at once the journal is read: gangs that may have become
	// whole or ceased to be, and instances whose binding or allocation may have changed.
	gangs     []*waitingJob
	instances []state.InstanceKey
	// volumesOn are nodes whose volumes have changed. With footingsStale, that can bear on any waiting task.
	volumesOn     []state.NodeID
	footingsStale bool
	// shrunk may have lost revocable resources, and doubted instances their use for an allocation.
	shrunk  []*mirror.Node
	doubted []state.InstanceKey
	// parked has the requests that wait for tasks to leave each node, and awaited the replacements.
	parked  map[*mirror.Node][]*request
	awaited map[*mirror.Node][]state.InstanceKey
}

// New returns a scheduler for the writer's state, in which no node is reachable yet.
func New(w *state.Writer, options Options) *Scheduler {
	options.PassSize = cmp.Or(options.PassSize, 1024)
	options.MaxDeferral = cmp.Or(options.MaxDeferral, 24*time.Hour)
	options.UsageHalfLife = cmp.Or(options.UsageHalfLife, time.Hour)
	s := &Scheduler{
		writer: w, state: w.State(), journal: w.Follow(), options: options, runs: estimate.NewBook(w.State()), terms: mirror.NewTermsBook(w.State()),
		reachable: map[state.NodeID]bool{}, replacing: map[state.InstanceKey]state.ConfigID{},
	}
	s.rebuild()
	return s
}

// SetReachable says whether a node is connected to this leader. Only such nodes take tasks.
func (s *Scheduler) SetReachable(id state.NodeID, reachable bool) {
	if reachable {
		s.reachable[id] = true
	} else {
		delete(s.reachable, id)
	}
	if n := s.cluster.Node(id); n != nil {
		n.SetConnected(reachable)
	}
}

// Defer starts no task of some jobs until the next call, since they may not be what was last asked for.
func (s *Scheduler) Defer(jobs []state.JobID) {
	if len(s.deferred)+len(jobs) == 0 {
		return
	}
	s.deferred = map[state.JobID]bool{}
	for _, id := range jobs {
		s.deferred[id] = true
	}
	s.cluster.WakeAll()
}

// Pass takes in the journal, and starts and evicts a bounded number of tasks.
// An error means that the state refused a decision, which is a bug.
func (s *Scheduler) Pass() error {
	s.Sync()
	if err := cmp.Or(s.logAllocations(state.Allocate{}, s.cluster.Expire()), s.Settle(), s.revoke()); err != nil {
		return err
	}
	for _, mirrored := range s.cluster.Pools {
		if p := s.pool(mirrored); p.nextPass() <= s.now() {
			p.pass()
			if err := s.publish(); err != nil {
				return err
			}
		}
	}
	return nil
}

// NextPass returns when a pass is next needed, or false if none is until something changes.
func (s *Scheduler) NextPass() (state.Time, bool) {
	s.Sync()
	next := s.cluster.NextDeadline()
	if len(s.shrunk)+len(s.doubted)+len(s.toKeep) > 0 {
		next = 0
	}
	for _, p := range s.cluster.Pools {
		next = min(next, s.pool(p).nextPass())
	}
	return max(next, s.now()), next != never
}

// Effort counts the buckets, nodes and victims that the scheduler has looked at in
// passes. It measures work, in a way that is the same on every machine.
func (s *Scheduler) Effort() int { return s.effort }

func (s *Scheduler) now() state.Time { return s.writer.Now() }

func (s *Scheduler) trial() *mirror.Trial { return &s.cluster.Trial }
