package sched

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Pass takes in the journal, and starts and evicts a bounded number of tasks.
// An error means that the state refused a decision, which is a bug.
func (s *Scheduler) Pass() error {
	s.Sync()
	if err := s.revoke(); err != nil {
		return err
	}
	for _, p := range s.pools {
		if p.nextPass() <= s.now() {
			p.pass()
			if err := s.publish(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pool) nextPass() state.Time {
	switch {
	case p.allWoken && len(p.claimants) > 0:
		return 0
	case p.lanes == 0:
		return never
	case p.allWoken || len(p.woken) > 0:
		return 0
	}
	return p.rounds.next()
}

func (p *pool) pass() {
	s := p.s
	// Every pass sorts through the lanes, and has the state copy the ledgers and a
	// job of each leaf that it serves, so it must do enough to be worth that.
	size := s.options.PassSize
	s.budget, s.huntBudget = max(size, p.lanes/8, size*min(p.waitingLeaves, 1024)/128), huntBudget
	s.draft.contested = false
	p.reshare()
	// One eviction often leads to the next, which is best decided in the same draft.
	for again := true; again; {
		before := s.budget
		p.sweep()
		again = s.draft.contested && s.budget < before && s.budget > 0 && s.huntBudget > 0 && p.nextPass() <= s.now()
	}
}

// sweep serves the claims and leaves that were woken.
func (p *pool) sweep() {
	s, budget := p.s, p.s.budget
	p.beginRound()
	everything := p.allWoken
	p.allWoken = false
	if everything {
		p.heldBack = false
		p.settleClaims()
	}
	root := p.activate(everything)
	p.inOrder, p.resting = true, p.resting[:0]
	for _, h := range p.holds {
		if !h.leaf.active {
			p.resting = append(p.resting, h)
		}
	}
	for root.active && s.budget > 0 {
		root.serve()
	}
	p.inOrder = false
	clear(p.resting)
	// What was started may have changed whose hold yields to whom.
	p.allWoken = p.allWoken || s.budget <= 0 && len(p.claimants) > 0 || p.heldBack && s.budget < budget
	root.deactivate()
}

// activate gives turns to the leaves that were woken, and returns the root.
func (p *pool) activate(everything bool) *branch {
	leaves := p.woken
	if everything {
		leaves = p.leaves
	}
	for _, leaf := range leaves {
		leaf.woken = false
		for b := leaf; len(leaf.lanes) > 0 && b != nil && !b.active; b = b.parent {
			b.active = true
			if b.parent != nil {
				b.parent.turns.push(b)
			}
		}
	}
	p.woken = p.woken[:0]
	return p.branch(p.s.state.Queues().Root())
}

// deactivate leaves what a pass did not get to for the next.
func (b *branch) deactivate() {
	if b.active && b.queue.IsLeaf() {
		b.walk.close()
		b.wake()
	}
	b.active = false
	for _, child := range b.turns.items {
		child.deactivate()
	}
	b.turns.items = b.turns.items[:0]
}

// serve gives one turn to the most under-served leaf below a queue.
func (b *branch) serve() {
	if b.queue.IsLeaf() {
		if b.active = b.step(); !b.active {
			b.pool.resting = append(b.pool.resting, b.holds...)
		}
		return
	}
	child := b.turns.top()
	child.serve()
	b.turns.settleTop(child.active)
	b.active = !b.turns.empty()
}

// walk is how far a pass has got through a leaf's lanes.
type walk struct {
	open bool
	// stale is set when work has come back into line that it may have passed.
	stale bool
	// backfill is set once the leaf's hold is made, and work may only go ahead of it.
	backfill bool
	// progress is set once anything has started.
	progress bool
	// groups has one group of lanes, or in a fair leaf one for each user.
	groups heap[*heap[*lane]]
	all    heap[*lane]
}

// step starts, or evicts for, the next task or gang of a leaf, and reports whether there was one.
func (b *branch) step() bool {
	s, w := b.pool.s, &b.walk
	if !w.open || w.stale {
		b.openWalk()
	}
	for !w.groups.empty() {
		l := w.groups.top().top()
		if s.serveLane(l, !w.backfill) {
			w.progress = true
			w.settleTop(len(l.requests) > 0)
			return true
		}
		l.hunt = nil
		w.settleTop(false)
		if !w.backfill && s.holdFor(l) {
			b.beginBackfill()
		}
	}
	b.dropUnconfirmedHolds()
	w.open = false
	// A user's limit grows with what others start and as they cease to wait.
	return w.progress && b.queue.HasUserLimit()
}

// serveLane starts a lane's first task or gang, or else evicts for it.
func (s *Scheduler) serveLane(l *lane, inTurn bool) bool {
	r := l.first()
	if _, stopped := s.running.stops(r); stopped {
		return false
	}
	return l.shape.hasRoom() && s.start(r, inTurn) || l.mayEvict() && s.evictFor(l, inTurn)
}

func (b *branch) openWalk() {
	w := &b.walk
	w.close()
	w.open, w.stale, w.backfill, w.progress = true, false, false, false
	w.groups = heap[*heap[*lane]]{w.groups.items[:0], func(a, b *heap[*lane]) bool { return fairly(a.top(), b.top()) }}
	for _, h := range b.holds {
		h.confirmed = false
	}
	for _, l := range b.lanes {
		l.hunt = nil
		if !l.shape.hasRoom() && !l.couldFit() && !l.mayEvict() {
			continue
		}
		group := &w.all
		if b.fair() {
			group = &l.cohort.member.group
		}
		if group.empty() {
			w.groups.items = append(w.groups.items, group)
		}
		group.items = append(group.items, l)
	}
	w.order(inLine)
}

func (b *branch) beginBackfill() {
	w := &b.walk
	w.backfill = true
	b.dropUnconfirmedHolds()
	for _, group := range w.groups.items {
		group.items = slices.DeleteFunc(group.items, func(l *lane) bool { return !l.shape.hasRoom() && !l.mayEvict() })
	}
	w.groups.items = slices.DeleteFunc(w.groups.items, (*heap[*lane]).empty)
	if b.queue.Ordering == queue.OrderDefault {
		w.order(shortestFirst)
	} else {
		w.order(inLine)
	}
}

func (w *walk) order(less func(a, b *lane) bool) {
	for _, group := range w.groups.items {
		group.less = less
		group.order()
	}
	w.groups.order()
}

// settleTop moves the first lane to its new place, or drops it.
func (w *walk) settleTop(keep bool) {
	group := w.groups.top()
	group.settleTop(keep)
	w.groups.settleTop(!group.empty())
}

func (w *walk) close() {
	for _, group := range w.groups.items {
		clear(group.items)
		group.items = group.items[:0]
	}
	w.open, w.groups.items = false, w.groups.items[:0]
}
