package sched

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// hold keeps room and headroom for a request that is first in line and cannot
// start. Where it lies is worked out only when other work might get in its way.
type hold struct {
	number  uint64
	request *request
	leaf    *branch
	// account is set if it only waits for a user's or role's limit. The line then
	// goes on behind it, since that limit is nothing to other users and roles.
	account *account
	// confirmed is set once the present walk of its leaf has come to it.
	confirmed bool

	forecast
	bookings []*booking
	headroom []headroom
	// The forecast is good while it is planned, its nodes are not disturbed, and
	// gains is the pool's total.
	planned, disturbed bool
	gains              uint64
}

// booking is a hold's part of one node.
type booking struct {
	hold  *hold
	node  *node
	tasks int
	// spare is the room left at the hold's start, for the node's version given.
	spare   state.Room
	version uint64
}

// headroom is a hold's part of a ceiling.
type headroom struct {
	ceiling
	// use is the account's at the hold's start, held work included, for the version given.
	use     resource.Vector
	version uint64
}

// holdFor gives a lane that cannot start a hold, if waiting can help it, and
// reports whether that is the hold behind which the leaf backfills.
func (s *Scheduler) holdFor(l *lane) bool {
	r, leaf := l.first(), l.cohort.leaf
	if _, stopped := s.running.stops(r); stopped || !l.couldFit() {
		return false
	}
	s.ceilings = l.cohort.appendCeilings(s.ceilings[:0], r.need)
	if slices.ContainsFunc(s.ceilings, func(c ceiling) bool { return !c.fitsBeside(r.need, c.account.lasting) }) {
		return false
	}
	var narrow *account
	for i, c := range s.ceilings {
		if c.kind == QueueMaximum || narrow != nil {
			break
		}
		if slices.ContainsFunc(leaf.holds, func(h *hold) bool { return h.confirmed && h.account == c.account }) {
			return false
		}
		if !s.ceilings[i].admits(r.need) {
			narrow = c.account
		}
	}
	if r.hold == nil {
		leaf.pool.lastHold++
		r.hold = &hold{number: leaf.pool.lastHold, request: r, leaf: leaf}
		leaf.holds, leaf.pool.holds = append(leaf.holds, r.hold), append(leaf.pool.holds, r.hold)
	}
	h := r.hold
	h.planned = h.planned && h.account == narrow
	h.account, h.confirmed = narrow, true
	return narrow == nil
}

func (b *branch) dropUnconfirmedHolds() {
	for i := len(b.holds) - 1; i >= 0; i-- {
		if !b.holds[i].confirmed {
			b.holds[i].drop()
		}
	}
}

func (h *hold) drop() {
	p := h.leaf.pool
	for _, b := range h.bookings {
		p.gains.add(b.node)
	}
	// A search for victims may have failed only for what was held.
	if len(h.bookings)+len(h.headroom) > 0 {
		p.unsettle()
	}
	h.unbook()
	h.request.hold, h.leaf.holds, p.holds = nil, without(h.leaf.holds, h), without(p.holds, h)
	p.allWoken = p.allWoken || p.heldBack
	p.inOrder = p.inOrder && h.leaf.active
}

func (h *hold) unbook() {
	for _, b := range h.bookings {
		b.node.bookings = without(b.node.bookings, b)
		b.node.version++
	}
	h.bookings, h.headroom = nil, nil
}

func (h *hold) stale() bool { return !h.planned || h.disturbed || h.gains != h.leaf.pool.gains.total }

// foresee works out where and when the held work can start, and under which
// ceilings it keeps headroom.
func (h *hold) foresee() (forecast, []ceiling) {
	r := h.request
	ceilings := r.variant.cohort.appendCeilings(nil, r.need)
	// Work that waits for a ceiling could not use a node, so it holds none, and
	// no headroom under wider ceilings.
	if passed := firstPassed(ceilings, r.need); passed >= 0 {
		return forecast{start: h.leaf.pool.s.clears(&ceilings[passed], r.need)}, ceilings[:passed+1]
	}
	return h.reforecast(), ceilings
}

// refresh books what foresee finds.
func (h *hold) refresh() {
	var ceilings []ceiling
	h.forecast, ceilings = h.foresee()
	h.unbook()
	for _, slot := range h.slots {
		b := &booking{hold: h, node: slot.node, tasks: slot.tasks}
		h.bookings, b.node.bookings = append(h.bookings, b), append(b.node.bookings, b)
		b.node.version++
	}
	for _, c := range ceilings {
		if h.start != never {
			h.headroom = append(h.headroom, headroom{ceiling: c})
		}
	}
	h.planned, h.disturbed, h.gains = true, false, h.leaf.pool.gains.total
}

// reforecast looks only at the node that is held and those that gained, if that
// is enough: no other has become any better.
func (h *hold) reforecast() forecast {
	p := h.leaf.pool
	a := p.s.attempt(h.request, true)
	if h.planned && len(h.slots) == 1 && h.request.size() == 1 && !h.second {
		if nodes, known := p.gains.since(h.gains, []*node{h.slots[0].node}); known {
			var set nodeset.Set
			for _, n := range nodes {
				set.Put(n.index, n.open)
			}
			if f := a.forecastOn(set, true); len(f.slots) > 0 && f.start <= max(h.start, p.s.soon()) {
				return f
			}
		}
	}
	return a.forecast()
}

// refreshHolds brings up to date the holds that the attempt must honour.
func (a *attempt) refreshHolds() {
	p, leaf := a.request.variant.shape.pool, a.request.variant.cohort.leaf
	candidates := [...][]*hold{p.holds, nil}
	if a.leadsTheSweep() {
		candidates = [...][]*hold{leaf.holds, p.resting}
	}
	var due []*hold
	for _, holds := range candidates {
		for _, h := range holds {
			if h.stale() && a.ranksBehind(h) {
				due = append(due, h)
			}
		}
	}
	// Each takes what the older ones leave.
	slices.SortFunc(due, func(a, b *hold) int { return cmp.Compare(a.number, b.number) })
	for _, h := range due {
		h.refresh()
	}
}

// leadsTheSweep reports whether the attempt surely comes before the holds of all
// other leaves that still have turns, which may be many.
func (a *attempt) leadsTheSweep() bool {
	b := a.request.variant.cohort.leaf
	if !a.inTurn || !b.pool.inOrder || a.s.draft.contested {
		return false
	}
	for b.parent != nil && b.guarantees(a.request.need) {
		b = b.parent
	}
	return b.parent == nil
}

// ranksBehind reports whether a hold comes before the attempt. Between leaves,
// work inside its guarantee comes before work outside; between equals, only the
// first in line of a queue that is earlier in turn may pass a hold.
func (a *attempt) ranksBehind(h *hold) bool {
	r := a.request
	leaf := r.variant.cohort.leaf
	if a.claimed || h.request == r {
		return false
	}
	if h.leaf == leaf {
		return h.confirmed
	}
	if h.leaf.pool != leaf.pool {
		return true
	}
	mine, theirs := sides(leaf, h.leaf)
	if a.inTurn && !theirs.before(mine) {
		return !mine.guarantees(r.need) && theirs.guarantees(h.request.need)
	}
	return !mine.guarantees(r.need) || theirs.guarantees(h.request.need)
}

// honours reports whether the attempt must leave a hold its room.
func (a *attempt) honours(h *hold) bool {
	// Work that itself waits behind another leaf's hold keeps out only its own
	// leaf. Otherwise holds could wait on each other for ever.
	if h.leaf != a.request.variant.cohort.leaf && (h.second || h.start == 0 && !h.leaf.active) {
		return false
	}
	return a.ranksBehind(h)
}

// delays reports whether the attempt may take only what a hold leaves spare.
func (a *attempt) delays(h *hold) bool {
	return (h.start >= unknown || a.end > h.start) && a.honours(h)
}

func (a *attempt) refusedBy(h *hold) {
	if h.leaf != a.request.variant.cohort.leaf {
		h.leaf.pool.heldBack = true
	}
}

// keptOut returns the position of the first ceiling under which a hold keeps
// the headroom that the attempt needs, or -1.
func (a *attempt) keptOut(ceilings []ceiling) int {
	for i := range ceilings {
		if h := a.keeper(&ceilings[i]); h != nil {
			a.refusedBy(h)
			return i
		}
	}
	return -1
}

func (a *attempt) keeper(c *ceiling) *hold {
	for _, h := range a.request.variant.shape.pool.holds {
		for i := range h.headroom {
			if kept := &h.headroom[i]; kept.account == c.account && a.delays(h) && !c.fitsBeside(a.request.need, kept.useAtStart(h)) {
				return h
			}
		}
	}
	return nil
}

func (k *headroom) useAtStart(h *hold) resource.Vector {
	if k.use == nil || k.version != k.account.version {
		k.use, k.version = append(k.use[:0], k.account.future...), k.account.version
		k.use.Add(h.request.need)
		if h.start < unknown {
			h.leaf.pool.s.endingSoonest(k.account, func(o *occupant) bool {
				if o.end <= h.start {
					k.use.Sub(o.variant.config.Vector)
				}
				return o.end <= h.start
			})
		}
	}
	return k.use
}

// spareFor returns what the node will have left for a request when the held work
// has started. The request's own hold is not in its way.
func (b *booking) spareFor(r *request) *state.Room {
	n := b.node
	if r.hold != nil && slices.ContainsFunc(n.bookings, func(own *booking) bool { return own.hold == r.hold }) {
		b.reckonSpare(r.hold)
		b.version = n.version - 1 // It is good for no other request.
	} else if b.version != n.version {
		b.reckonSpare(nil)
		b.version = n.version
	}
	return &b.spare
}

func (b *booking) reckonSpare(ignored *hold) {
	n, start := b.node, b.hold.start
	copyRoom(&b.spare, &n.future)
	for _, o := range n.occupants {
		if o.end == never || o.end > start {
			break
		}
		// With no start known, only tasks that the held work cannot start beside are sure to have gone.
		if !o.leaving && (start < unknown || b.excludes(o)) {
			b.spare.Give(o.variant.config, o.gpus, nil)
		}
	}
	for _, other := range n.bookings {
		if other == b || other.hold != ignored && other.hold.start <= start && !other.hold.second && !other.hold.stale() {
			other.take(&b.spare)
		}
	}
}

func (b *booking) take(room *state.Room) {
	c := b.hold.request.variant.config
	for range b.tasks {
		room.Take(c, b.node.laterDevices(room, c), nil)
	}
}

// excludes reports whether the held work does not fit beside an occupant even on an otherwise idle node.
func (b *booking) excludes(o *occupant) bool {
	base := &b.node.base
	base.Take(o.variant.config, o.gpus, nil)
	defer base.Give(o.variant.config, o.gpus, nil)
	return copies(base, b.hold.request.variant.config) < b.tasks
}
