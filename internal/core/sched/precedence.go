package sched

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
)

// This file says which holds an attempt must leave alone. In its own leaf, that is
// those before it in line. Between leaves, work inside its guarantee comes before
// work outside; between equals, only the first in line of a queue that is earlier
// in turn may pass a hold.

// ranksBehind reports whether a hold comes before the attempt.
func (a *attempt) ranksBehind(h *hold) bool {
	r := a.request
	switch {
	case h.request == r:
		return false
	case h.leaf == r.leaf:
		return h.confirmed
	case h.leaf.pool != r.leaf.pool:
		return true
	}
	mine, theirs := mirror.Sides(r.leaf.Queue, h.leaf.Queue)
	if a.inTurn && !theirs.Before(mine) {
		return !mine.Guarantees(r.need) && theirs.Guarantees(h.request.need)
	}
	return !mine.Guarantees(r.need) || theirs.Guarantees(h.request.need)
}

// honours reports whether the attempt must leave a hold its room.
func (a *attempt) honours(h *hold) bool {
	// Booked room and the rest are kept apart, and so are their holds.
	if theirs := &h.request.config.Shape.Task; theirs.Booked != a.task.Booked || theirs.Booked && theirs.Config.Reservation != a.config.Reservation {
		return false
	}
	// Work that itself waits behind another leaf's hold keeps out only its own
	// leaf. Otherwise holds could wait on each other for ever.
	if h.leaf != a.request.leaf && (h.behindOtherHolds || h.start == 0 && !h.leaf.active) {
		return false
	}
	return a.ranksBehind(h)
}

// delays reports whether work of the attempt that runs until end may take only what a hold leaves spare.
func (a *attempt) delays(h *hold, end mirror.Ends) bool {
	return !h.outlasts(a.request.class(), end) && a.honours(h)
}

func (a *attempt) refusedBy(h *hold) {
	if h.leaf != a.request.leaf {
		h.leaf.pool.heldBack = true
	}
}

// refreshHolds brings up to date the holds that the attempt must honour. No trial may be under way.
func (a *attempt) refreshHolds() {
	leaf := a.request.leaf
	candidates := [...][]*hold{leaf.pool.holds, nil}
	if a.leadsTheSweep() {
		candidates = [...][]*hold{leaf.holds, leaf.pool.resting}
	}
	var due []*hold
	for _, holds := range candidates {
		for _, h := range holds {
			if h.stale() && h.request.hold == h && a.ranksBehind(h) {
				due = append(due, h)
			}
		}
	}
	// Each takes what the older ones leave.
	slices.SortFunc(due, func(a, b *hold) int { return cmp.Compare(a.number, b.number) })
	for _, h := range due {
		h.take(h.foresee())
	}
}

// leadsTheSweep reports whether the attempt surely comes before the holds of all
// other leaves that still have turns, which may be many.
func (a *attempt) leadsTheSweep() bool {
	b := a.request.leaf
	if !a.inTurn || !b.pool.inOrder || a.s.draft.contested {
		return false
	}
	for b.parent != nil && b.Guarantees(a.request.need) {
		b = b.parent
	}
	return b.parent == nil
}

// keptOut reports whether a hold keeps headroom that the attempt needs.
func (a *attempt) keptOut() bool {
	s, r := a.s, a.request
	if len(r.leaf.pool.holds) == 0 || s.ownsRoomForAll(r) {
		return false
	}
	defer s.trial().Undo(s.liftOwnRoom(r))
	s.ceilings = r.class().Ceilings(s.ceilings[:0], r.need)
	for i := range s.ceilings {
		if h := a.keeper(&s.ceilings[i]); h != nil {
			a.refusedBy(h)
			return true
		}
	}
	return false
}

// keeper returns a hold that keeps the headroom which the attempt needs under a ceiling, or nil.
func (a *attempt) keeper(c *mirror.Ceiling) *hold {
	end := a.lastEnd()
	for _, h := range a.request.leaf.pool.holds {
		for i := range h.headroom {
			if kept := &h.headroom[i]; kept.Account == c.Account && a.delays(h, end) && !c.FitsBeside(a.request.need, kept.useAtStart(h)) {
				return h
			}
		}
	}
	return nil
}
