// Package sched decides which pending task starts where, and which running task
// makes way for it.
//
// It keeps indexes that mirror a state.Writer's journal, and changes the state
// only through Place and Move commands, which check every decision again. All
// that it must know is rebuilt from the state; the same calls always give the
// same commands. Nothing is retried until something that could help has changed.
//
// Pending tasks form requests, requests that are alike share a lane, and lanes
// wait in a leaf of their pool's copy of the queue tree. A pass visits leaves
// most under-served first. Work that cannot start evicts and claims the room that
// it frees, or else holds room; the rest of its leaf may then backfill.
// Placements stay a draft until the pass ends, and a chain of evictions is always finite.
package sched

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// unknown is when a task without a time limit ends.
	unknown state.Time = math.MaxInt64 - 1
	// never is when a service ends.
	never state.Time = math.MaxInt64
)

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

	mirror
	draft  draft
	chains chains

	// budget and huntBudget are the work left to the present pass.
	budget, huntBudget int
	// visits counts the steps of searches for victims.
	visits int
	// The rest is scratch memory.
	candidates nodeset.Set
	selected   nodeset.Selection
	ceilings   []ceiling
}

// mirror is all that follows from the state.
type mirror struct {
	pools    []*pool // by name
	nodes    map[state.NodeID]*node
	jobs     map[state.JobID]*jobEntry
	variants map[variantKey]*variant
	roles    map[string]*role
	running  runningJobs
	// requests has all but each job's first, which is most often its only one.
	requests map[requestKey]*request
	// loading is set while a rebuild enters the tasks, and nodes are not yet indexed.
	loading bool
	// names is how many resource names the state had at the last Sync.
	names int
	// gangs may have become whole or ceased to be, and idle may have no task left.
	gangs, idle []*jobEntry
	// shrunk may have lost revocable resources.
	shrunk []*node
}

// New returns a scheduler for the writer's state, in which no node is reachable yet.
func New(w *state.Writer, options Options) *Scheduler {
	options.PassSize = cmp.Or(options.PassSize, 1024)
	options.MaxDeferral = cmp.Or(options.MaxDeferral, 24*time.Hour)
	options.UsageHalfLife = cmp.Or(options.UsageHalfLife, time.Hour)
	s := &Scheduler{writer: w, state: w.State(), journal: w.Follow(), options: options, reachable: map[state.NodeID]bool{}}
	s.draft.ports, s.chains.byInstance = map[*node]*state.Room{}, map[state.InstanceKey]*link{}
	s.selected = make(nodeset.Selection, 0, 32)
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
	if n := s.nodes[id]; n != nil {
		n.setOpen(n.willing && reachable)
	}
}

// NextPass returns when a pass is next needed, or false if none is until something changes.
func (s *Scheduler) NextPass() (state.Time, bool) {
	s.Sync()
	next := never
	if len(s.shrunk) > 0 {
		next = 0
	}
	for _, p := range s.pools {
		next = min(next, p.nextPass())
	}
	return max(next, s.now()), next != never
}

func (s *Scheduler) now() state.Time { return s.writer.Now() }

func (s *Scheduler) pool(name string) *pool {
	i, found := slices.BinarySearchFunc(s.pools, name, func(p *pool, name string) int { return cmp.Compare(p.name, name) })
	if !found {
		s.pools = slices.Insert(s.pools, i, newPool(s, name))
	}
	return s.pools[i]
}

func (s *Scheduler) wakeAll() {
	for _, p := range s.pools {
		p.wake()
	}
}
