package sched

import (
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// This file says whose turn it is. From the root down, the queue that is furthest
// below its guarantee is served one task or gang, and is then ranked again. Two
// queues with guarantees of 75% and 25% and long lines thus start tasks three to one.
//
// Only leaves that were woken take turns: one by new work of its own, and all of a
// pool by room that came free. A pass that runs out of budget leaves them woken.

// pool is what waits in one pool, and how far its scheduling has got.
type pool struct {
	*mirror.Pool
	s        *Scheduler
	branches []*branch // by queue index; nil until used
	leaves   []*branch

	// buckets counts those of all leaves, and waitingLeaves the leaves that have any.
	buckets, waitingLeaves int
	// least is the least that any bucket has asked for since there were none, and mayStrand is set if any was large.
	least     demand
	mayStrand bool
	// sweptBase is the BaseVersion when all leaves last had their turn.
	sweptBase uint64
	// woken are the leaves that the next pass is to visit, unless the whole pool is woken.
	woken []*branch
	// owners has the requests that have room of their own, and some that no longer do.
	owners []*request
	// everyNode has the requests in line that are for one on every node, and some that have left it.
	everyNode []*request
	// parked has more of them, by shape, in the order of the shapes given.
	parked       map[*mirror.Shape][]*request
	parkedShapes []*mirror.Shape

	// scale is the capacity that jobs' sizes are measured against.
	scale        resource.Vector
	scaleVersion uint64

	holds     []*hold // by number
	lastHold  uint64
	heldNodes nodeset.Set
	// inOrder is set during a sweep while only the leaf being served has changed, so
	// that it is the most under-served of those with turns. The holds of the rest are resting.
	inOrder bool
	resting []*hold
	// heldBack is set when work was refused for another leaf's hold.
	heldBack bool
	// The lines rest until restEnds, or until the pool's gains have reached restGains.
	restEnds  state.Time
	restGains uint64
	// unswept is set if the pool was woken while they rested.
	unswept bool
	// oversized counts the holds that are, and reforecasts how many more a pass may move to better room.
	oversized, reforecasts int
	passes                 uint64
	// reviewDue is set by reviewFrom, and reviewing in that pass.
	reviewDue state.Time
	reviewing bool
	rounds    rounds
}

// branch is a queue as it takes turns.
type branch struct {
	*mirror.Queue
	pool   *pool
	parent *branch
	// active is set while a pass has work left in it, and turns then holds the children that do.
	active bool
	// isLeaf is here so that a pass over all leaves reads little else of each.
	isLeaf bool

	line  // only a leaf has one
	turns lists.Heap[*branch]
}

func (s *Scheduler) pool(mirrored *mirror.Pool) *pool {
	p := s.pools[mirrored]
	if p == nil {
		p = &pool{Pool: mirrored, s: s, reviewDue: never, parked: map[*mirror.Shape][]*request{}, branches: make([]*branch, len(s.state.Queues().Queues())), rounds: rounds{number: 1, shieldEnds: never}}
		s.pools[mirrored] = p
		p.rescale()
	}
	return p
}

func (s *Scheduler) branch(q *mirror.Queue) *branch {
	p := s.pool(q.Pool)
	if b := p.branches[q.Index]; b != nil {
		return b
	}
	b := &branch{Queue: q, pool: p, isLeaf: q.Spec.IsLeaf(), turns: lists.Heap[*branch]{Less: func(a, b *branch) bool { return a.Before(b.Queue) }}}
	if q.Parent != nil {
		b.parent = s.branch(q.Parent)
	}
	if b.isLeaf {
		b.bucketByKey, b.backlogOf, p.leaves = map[bucketKey]*bucket{}, map[backlogKey]*backlog{}, append(p.leaves, b)
	}
	p.branches[q.Index] = b
	return b
}

// wake makes the next pass visit a leaf.
func (leaf *branch) wake() {
	leaf.noteUserLimits()
	if leaf.changed = true; !leaf.woken {
		leaf.woken, leaf.pool.woken = true, append(leaf.pool.woken, leaf)
	}
}

// noteUserLimits is called when a leaf's line or use has changed. Its users' limits
// follow both, and work with room of its own may be waiting for one.
func (leaf *branch) noteUserLimits() {
	p := leaf.pool
	p.Woken = p.Woken || len(p.owners) > 0 && leaf.Spec.HasUserLimit()
}

func (p *pool) nextPass() state.Time {
	switch {
	case p.Woken && len(p.owners)+len(p.parked) > 0:
		return 0
	case p.buckets == 0:
		return never
	case p.Woken || len(p.woken) > 0 || p.unswept:
		return p.linesDue()
	}
	return max(min(p.nextRound(), p.reviewDue), p.linesDue())
}

// A pass looks at every leaf that waits. So with more than restlessLeaves of them, the lines
// rest after it for restPerLeaf ms each, and the next serves all that has come free meanwhile, in
// the usual order. New work that has room ends the rest, and so does room on a quarter of the nodes.
// There is none while a leaf has yet to have its search for victims, since that may be for its guarantee.
const restlessLeaves, restPerLeaf, longestRest = 64, 3, 1000

// reviewFrom asks for a pass in which credit that has been earned counts and moves are looked
// for. It comes at a round time, so that one does for all, and a copy of the scheduler picks the same.
func (p *pool) reviewFrom(at state.Time, round time.Duration) {
	step := state.Time(round.Milliseconds())
	p.reviewDue = min(p.reviewDue, (at+step-1)/step*step)
}

// linesDue returns when the lines have rested.
func (p *pool) linesDue() state.Time {
	if p.Gains.Total >= p.restGains {
		return 0
	}
	return p.restEnds
}

func (p *pool) pass() {
	s := p.s
	// Every pass has the state copy the ledgers and a job of each leaf
	// that it serves, so it must do enough to be worth that.
	size := s.options.PassSize
	s.budget, s.searchBudget = max(size, size*min(p.waitingLeaves, 1024)/128), searchBudget
	s.draft.contested, p.reforecasts, p.passes = false, reforecastsPerPass, p.passes+1
	p.Reshare()
	p.rescale()
	if s.now() < p.linesDue() {
		p.unswept, p.Woken = true, false
		p.serveOwners()
		p.Woken = p.Woken || s.budget <= 0
		return
	}
	if p.restEnds, p.reviewing = 0, p.reviewDue <= s.now(); p.reviewing {
		p.Woken, p.reviewDue = true, never
	}
	// One eviction often leads to the next, which is best decided in the same draft.
	for again := true; again; {
		before := s.budget
		p.sweep()
		again = s.draft.contested && s.budget < before && s.budget > 0 && s.searchBudget > 0 && p.nextPass() <= s.now()
	}
	if s.budget > 0 && !p.rounds.unfinished && p.waitingLeaves > restlessLeaves {
		p.restEnds, p.restGains = s.now()+state.Time(min((p.waitingLeaves-restlessLeaves)*restPerLeaf, longestRest)), p.Gains.Total+uint64(len(p.Nodes)/4)
	}
}

// sweep serves the requests with room of their own, and then the leaves that were woken.
func (p *pool) sweep() {
	s, budget := p.s, p.s.budget
	everything := p.beginRound() || p.Woken || p.unswept
	p.unswept = false
	if p.Woken = false; everything {
		p.heldBack = false
		p.serveOwners()
	}
	p.serveEveryNode()
	root := p.activate(everything)
	p.inOrder, p.resting = true, p.resting[:0]
	for _, h := range p.holds {
		if !h.leaf.active {
			p.resting = append(p.resting, h)
		}
	}
	for pruned := false; root.active && s.budget > 0; {
		before := s.budget
		if root.serve(); !pruned && s.budget == before && p.isFull() {
			pruned = true
			root.prune()
		}
	}
	if everything && s.budget > 0 {
		p.sweptBase = p.BaseVersion
	}
	p.inOrder = false
	clear(p.resting)
	// What was started may have changed whose hold yields to whom.
	p.Woken = p.Woken || s.budget <= 0 && len(p.owners)+len(p.parked) > 0 || p.heldBack && s.budget < budget
	root.deactivate()
}

// isFull reports whether nothing that waits can start, evict or move anything, or has become able to hold.
func (p *pool) isFull() bool {
	return !p.AnyBorrower() && !p.AnyLeafUnequal() && !p.mayStrand && p.oversized == 0 && p.sweptBase == p.BaseVersion &&
		!p.AnyRoom(p.least.room[:], func(*mirror.Node) bool { return true })
}

// prune takes their turns from the leaves whose lines are as their last visit left them.
func (b *branch) prune() {
	if b.isLeaf {
		if b.active = b.changed || b.visit.open; !b.active {
			b.pool.resting = append(b.pool.resting, b.holds...)
		}
		return
	}
	b.turns.Items = slices.DeleteFunc(b.turns.Items, func(child *branch) bool {
		child.prune()
		return !child.active
	})
	b.turns.Order()
	b.active = !b.turns.Empty()
}

// activate gives turns to the leaves that were woken, and returns the root.
func (p *pool) activate(everything bool) *branch {
	leaves := p.woken
	if everything {
		leaves = p.leaves
	}
	for _, leaf := range leaves {
		leaf.woken = false
		for b := leaf; len(leaf.buckets) > 0 && b != nil && !b.active; b = b.parent {
			if b.active = true; b.parent != nil {
				b.parent.turns.Push(b)
			}
		}
	}
	p.woken = p.woken[:0]
	return p.s.branch(p.Root())
}

// deactivate leaves what a pass did not get to for the next.
func (b *branch) deactivate() {
	if b.active && b.isLeaf {
		b.visit.open = false
		b.wake()
	}
	b.active = false
	for _, child := range b.turns.Items {
		child.deactivate()
	}
	b.turns.Items = b.turns.Items[:0]
}

// serve gives one turn to the most under-served leaf below a queue.
func (b *branch) serve() {
	if b.isLeaf {
		if b.active = b.step(); !b.active {
			b.pool.resting = append(b.pool.resting, b.holds...)
		}
		return
	}
	child := b.turns.Top()
	child.serve()
	b.turns.SettleTop(child.active)
	b.active = !b.turns.Empty()
}
