package sched

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// This file says which holds an attempt must leave alone. In its own leaf, that is
// those before it in line. Between leaves, work inside its guarantee comes before
// work outside; between equals, only the first in line of a queue that is earlier
// in turn may pass a hold. Work that its leaf's credit pays for comes before all that.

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
	if h.oversized || r.hold != nil && r.hold.oversized {
		// A service inside its guarantee does not wait for another's credit.
		paid, theyPaid := r.hasCredit() && mine.HasSpare(r.need), h.request.hasCredit() && theirs.HasSpare(h.request.need)
		if paid != theyPaid && (!r.job.Service || !mine.Guarantees(r.need)) {
			return theyPaid
		}
	}
	if a.inTurn && !theirs.Before(mine) {
		return !mine.Guarantees(r.need) && theirs.Guarantees(h.request.need)
	}
	return !mine.Guarantees(r.need) || theirs.Guarantees(h.request.need)
}

// hasCredit reports whether a request is first in line, too large for its leaf's guarantee, and paid for by its credit.
func (r *request) hasCredit() bool {
	return r.hold != nil && r.hold.oversized && r.creditFrom() <= r.leaf.pool.s.now()
}

func (r *request) creditFrom() state.Time {
	s := r.leaf.pool.s
	return r.leaf.CanPayFrom(r.need, s.cluster.PaidFor(r.job, r.tasks[0], r.config.Ends(r.job, s.now())))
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
	if a.refused = true; h.leaf != a.request.leaf {
		h.leaf.pool.heldBack = true
	}
}

const reforecastsPerPass = 32

// refreshHolds brings up to date the holds that the attempt must honour. No trial may be under way.
func (a *attempt) refreshHolds() {
	leaf, p := a.request.leaf, a.request.leaf.pool
	var due []*hold
	consider := func(holds []*hold) {
		for _, h := range holds {
			// Where there are very many, a pass looks for better room for only a few.
			if (h.stale() || h.gains != p.Gains.Total && (h.leaf == leaf || p.reforecasts > 0)) && h.request.hold == h && a.ranksBehind(h) {
				h.staysPut = p.reforecasts <= 0 && h.leaf != leaf
				due, p.reforecasts = append(due, h), p.reforecasts-1
			}
		}
	}
	if a.leadsTheSweep() {
		consider(leaf.holds)
		consider(p.resting)
	} else {
		from := int(p.passes * reforecastsPerPass % uint64(max(len(p.holds), 1)))
		consider(p.holds[from:])
		consider(p.holds[:from])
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
	if !a.inTurn || !b.pool.inOrder || a.s.draft.contested || b.pool.oversized > 0 {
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
