package sched

import (
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/preempt"
)

// This file serves the line of one leaf. Its requests are tried in order until
// one cannot start. That one gets a hold, and the rest may then backfill.

// visit is how far a pass has got through a leaf's line.
type visit struct {
	number uint64
	open   bool
	// stale is set when an eviction has changed the line, so that it must begin again.
	stale bool
	// backfill is set once the leaf's hold is made, and work may only go ahead of it.
	backfill bool
	// progress is set once anything has started.
	progress bool
	// turns has the backlogs with a bucket that is still to be tried.
	turns lists.Heap[*backlog]
}

// step starts, or evicts for, the next task or gang of a leaf, and reports whether there was one.
func (leaf *branch) step() bool {
	s, v := leaf.pool.s, &leaf.visit
	if !v.open && leaf.isStuck() {
		return false
	}
	if !v.open || v.stale {
		leaf.beginVisit()
	}
	for !v.turns.Empty() {
		l := v.turns.Top()
		b := l.next
		if len(b.requests) > 0 && s.serve(b, !v.backfill) {
			leaf.noteUserLimits()
			if v.progress = true; !v.stale {
				leaf.moveOn(l)
			}
			return true
		}
		if b.search, b.tried = nil, v.number; !v.backfill && len(b.requests) > 0 && s.holdFor(b) {
			leaf.beginBackfill()
		} else {
			leaf.moveOn(l)
		}
	}
	leaf.dropUnconfirmedHolds()
	v.open = false
	// A user's limit grows with what others start and as they cease to wait.
	return v.progress && leaf.Spec.HasUserLimit()
}

// isStuck reports whether a visit would find all as the last one left it. That is
// so for most leaves of a full cluster, which then cost a pass next to nothing.
func (leaf *branch) isStuck() bool {
	if leaf.changed || len(leaf.buckets) != 1 || len(leaf.holds) != 1 || leaf.holds[0].account != nil || leaf.holds[0].oversized ||
		leaf.Spec.HasUserLimit() || leaf.pool.s.cluster.Running.Limited {
		return false
	}
	b, p := leaf.buckets[0], leaf.pool
	return b.baseVersion == p.BaseVersion && b.job == 0 && !b.mayHaveRoom() && !b.mayEvict() && !b.first().mayMoveOthers()
}

// serve starts a bucket's first task or gang, or else evicts for it.
func (s *Scheduler) serve(b *bucket, inTurn bool) bool {
	r := b.first()
	if number := r.leaf.visit.number; b.searchedIn != number {
		b.search, b.searchedIn = nil, number
	}
	if _, stopped := s.cluster.Running.Stops(r.job); stopped {
		return false
	}
	return b.mayHaveRoom() && s.start(r, inTurn) || b.mayEvict() && s.evictFor(b, inTurn) || inTurn && s.moveFor(b)
}

func (leaf *branch) beginVisit() {
	v := &leaf.visit
	leaf.changed = false
	v.number, v.open, v.stale, v.backfill, v.progress = v.number+1, true, false, false, false
	for _, h := range leaf.holds {
		h.confirmed = false
	}
	for _, l := range leaf.backlogs {
		l.reappraise(leaf.pool)
	}
	leaf.takeTurns()
}

func (leaf *branch) beginBackfill() {
	leaf.visit.backfill = true
	leaf.dropUnconfirmedHolds()
	leaf.takeTurns()
}

func (leaf *branch) takeTurns() {
	turns := &leaf.visit.turns
	clear(turns.Items)
	turns.Items, turns.Less = turns.Items[:0], (*backlog).before
	for _, l := range leaf.backlogs {
		if leaf.advance(l, nil) {
			turns.Items = append(turns.Items, l)
		}
	}
	turns.Order()
}

// moveOn finds the next bucket of the backlog whose turn it was.
func (leaf *branch) moveOn(l *backlog) {
	turns := &leaf.visit.turns
	// In a fair leaf, the user's other backlogs have moved back too.
	if turns.SettleTop(leaf.advance(l, &l.nextAt)); leaf.Fair() && l.class.User.Waiting() > l.buckets {
		turns.Order()
	}
}

// advance finds a backlog's first bucket from a place on that is worth a try, and reports whether there is one.
func (leaf *branch) advance(l *backlog, from *place) bool {
	s, v, o := leaf.pool.s, &leaf.visit, inLine
	if v.backfill {
		o = backfillOrder(leaf.Queue)
	}
	found := l.trees[o].find(from, v.number, func(d *demand) bool {
		s.effort++
		return !v.backfill || leaf.mayBackfill(l.class, d)
	})
	if found != nil {
		l.next, l.nextAt = found.bucket, found.place
	}
	return found != nil
}

// mayBackfill is false only if no work of a class that asks for at least so much
// could start or evict behind the leaf's hold.
func (leaf *branch) mayBackfill(class *mirror.Class, d *demand) bool {
	p, s := leaf.pool, leaf.pool.s
	if d.room[resource.CPUsAt]|d.room[resource.MemAt] == 0 || p.mayEvict() && preempt.Conceivable(class, d.room[:]) {
		return true
	}
	end := mirror.Ends{Latest: d.limit, Learned: d.learned}.From(s.now())
	return p.AnyRoom(d.room[:], func(n *mirror.Node) bool {
		for _, held := range s.held[n] {
			h := held.hold
			if h.leaf == leaf && h.confirmed && h.isBest() && !h.request.config.Shape.Task.Booked && !h.outlasts(class, end) && !h.request.class().Outranks(class) &&
				!mirror.MayTake(held.spareBeside(nil), d.room[:]) {
				return false
			}
		}
		return true
	})
}
