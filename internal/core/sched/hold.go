package sched

import (
	"cmp"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// A large task would wait for ever if small ones took each bit of room as it came
// free. So the first in a leaf's line that cannot start gets a hold on the room
// that will free soonest, and other work may use that room only if the held work
// still starts on time.
//
// Say that a node has 10 cpus, a task of 5 runs there until 13:00, and one of 8 is
// first in line. Its hold starts at 13:00, and leaves 2 cpus spare then. A task that
// ends before 13:00 may take all 5 that are free now, and any other only those 2.
//
// A hold is a plan, in the leader's memory only. It moves when other room becomes
// better, and it is worked out only when other work might get in its way.

// hold keeps room and headroom for a request that is first in line and cannot start.
type hold struct {
	number  uint64
	request *request
	leaf    *branch
	// account is set if it only waits for a user's or role's limit. The line then
	// goes on behind it, since that limit is nothing to other users and roles.
	account *mirror.Account
	// confirmed is set once the present visit of its leaf has come to it.
	confirmed bool
	// oversized is set if only credit can put it inside its guarantee. Credit has done so since paidSince, if that is not 0.
	oversized bool
	paidSince state.Time

	forecast
	// promised is the earliest start that it has had for its present task, or unknown.
	promised state.Time
	rooms    []*heldRoom
	headroom []headroom
	// The forecast is good while it is planned, and its nodes are not disturbed. It is
	// also the best while gains is the pool's total.
	planned, disturbed bool
	gains              uint64
	// staysPut has the next forecast look for no better room while its own is no worse.
	staysPut bool
}

// heldRoom is a hold's part of one node.
type heldRoom struct {
	hold  *hold
	node  *mirror.Node
	tasks []mirror.Placement
	// spare is the room left at the hold's start. It can be used again if it was
	// worked out for any request, and the node still has the version given.
	spare   state.Room
	forAny  bool
	version uint64
}

// headroom is a hold's part of a ceiling.
type headroom struct {
	mirror.Ceiling
	// use is the account's at the hold's start, held work included, for the version given.
	use     resource.Vector
	version uint64
}

// holdFor gives a bucket that cannot start a hold, if waiting can help it, and
// reports whether that is the hold behind which the leaf backfills.
func (s *Scheduler) holdFor(b *bucket) bool {
	r := b.first()
	leaf := r.leaf
	if _, stopped := s.cluster.Running.Stops(r.job); stopped || r.split() || !b.couldFit() {
		return false
	}
	defer s.trial().Undo(s.liftOwnRoom(r))
	s.ceilings = b.class.Ceilings(s.ceilings[:0], r.need)
	if slices.ContainsFunc(s.ceilings, func(c mirror.Ceiling) bool { return !c.FitsBeside(r.need, c.Account.Lasting) }) {
		return false
	}
	// limited is the account of the user's or role's limit that it waits for, if any.
	var limited *mirror.Account
	for _, c := range s.ceilings {
		if c.Kind == mirror.QueueMaximum || limited != nil {
			break
		}
		if slices.ContainsFunc(leaf.holds, func(h *hold) bool { return h.confirmed && h.account == c.Account }) {
			return false
		}
		if !c.Admits(r.need) {
			limited = c.Account
		}
	}
	h := r.holdOrNew()
	h.planned = h.planned && h.account == limited
	h.account, h.confirmed = limited, true
	was, paidSince := h.oversized, cmp.Or(h.paidSince, s.now())
	h.paidSince = 0
	if h.setOversized(limited == nil && !r.job.Service && leaf.TooSmallFor(r.need)); h.oversized {
		if from := r.creditFrom(); from <= s.now() {
			if h.paidSince = paidSince; !was {
				leaf.pool.Wake() // It was tried without the credit that it turns out to have.
			}
		} else if from != never {
			leaf.pool.reviewFrom(from, movePatience)
		}
	}
	return limited == nil
}

func (h *hold) setOversized(oversized bool) {
	h.leaf.pool.oversized += lists.Count(oversized) - lists.Count(h.oversized)
	h.oversized = oversized
}

func (r *request) holdOrNew() *hold {
	if p := r.leaf.pool; r.hold == nil {
		p.lastHold++
		r.hold = &hold{number: p.lastHold, request: r, leaf: r.leaf, promised: unknown}
		r.leaf.holds, p.holds = append(r.leaf.holds, r.hold), append(p.holds, r.hold)
	}
	return r.hold
}

func (leaf *branch) dropUnconfirmedHolds() {
	for i := len(leaf.holds) - 1; i >= 0; i-- {
		if !leaf.holds[i].confirmed {
			leaf.holds[i].drop()
		}
	}
}

func (h *hold) drop() {
	p := h.leaf.pool
	for _, held := range h.rooms {
		p.Gains.Add(held.node)
	}
	// A search for victims may have failed only for what was held.
	p.Unsettled = p.Unsettled || len(h.rooms)+len(h.headroom) > 0
	h.release()
	h.setOversized(false)
	h.request.hold, h.leaf.holds, p.holds = nil, lists.Without(h.leaf.holds, h), lists.Without(p.holds, h)
	p.Woken = p.Woken || p.heldBack
	p.inOrder = p.inOrder && h.leaf.active
}

func (h *hold) release() {
	held := h.leaf.pool.s.held
	for _, room := range h.rooms {
		if held[room.node] = lists.Without(held[room.node], room); len(held[room.node]) == 0 {
			delete(held, room.node)
			h.leaf.pool.heldNodes.Put(room.node.Index, false)
		}
		room.node.Version++
	}
	h.rooms, h.headroom = nil, nil
}

func (s *Scheduler) disturbHolds(n *mirror.Node) {
	if len(s.held) > 0 {
		for _, held := range s.held[n] {
			held.hold.disturbed = true
		}
	}
}

func (h *hold) stale() bool { return !h.planned || h.disturbed }

func (h *hold) isBest() bool { return !h.stale() && h.gains == h.leaf.pool.Gains.Total }

// foresee works out where and when the held work can start, and under which
// ceilings it keeps headroom.
func (h *hold) foresee() (forecast, []mirror.Ceiling) {
	r, s := h.request, h.leaf.pool.s
	defer s.trial().Undo(s.liftOwnRoom(r))
	ceilings := r.class().Ceilings(nil, r.need)
	// Work that waits for a ceiling could not use a node, so it holds none, and
	// no headroom under wider ceilings.
	if passed := mirror.FirstPassed(ceilings, r.need); passed >= 0 {
		return forecast{start: ceilings[passed].Clears(r.need)}, ceilings[:passed+1]
	}
	return h.reforecast(), ceilings
}

// take makes the hold keep what a forecast found, in place of what it had.
func (h *hold) take(f forecast, ceilings []mirror.Ceiling) {
	h.release()
	h.forecast, h.promised = f, min(h.promised, max(f.start, h.leaf.pool.s.now()))
	for tasks := range byNode(f.placements) {
		n, held := tasks[0].Node, h.leaf.pool.s.held
		room := &heldRoom{hold: h, node: n, tasks: tasks}
		h.rooms, held[n] = append(h.rooms, room), append(held[n], room)
		h.leaf.pool.heldNodes.Put(n.Index, true)
		n.Version++
	}
	for _, c := range ceilings {
		if h.start != never {
			h.headroom = append(h.headroom, headroom{Ceiling: c})
		}
	}
	h.planned, h.disturbed, h.staysPut, h.gains = true, false, false, h.leaf.pool.Gains.Total
}

// maxSlack bounds how far backfill may be expected to put off a hold, in all.
const maxSlack = 2 * time.Hour

// outlasts reports whether a task of a class will have ended when the held work needs its room.
//
// An estimate is good enough for that, even one that ends a little late. But estimates
// can be wrong, or taught to be. So they do not count for a user who has a task that is
// overdue, nor against a hold that is as late as MaxDeferral. It then waits only for what runs already.
func (h *hold) outlasts(class *mirror.Class, end mirror.Ends) bool {
	if h.start >= unknown || end.Latest <= h.start {
		return h.start < unknown
	}
	s := h.leaf.pool.s
	if end.Learned >= unknown || class.User.Overdue > 0 || h.leaf.Spec.Ordering == queue.OrderFIFO || s.now() > h.promised.Add(s.options.MaxDeferral) {
		return false
	}
	return end.Learned <= max(h.start, h.promised.Add(min(s.now().Sub(h.request.since), maxSlack)))
}

func (k *headroom) useAtStart(h *hold) resource.Vector {
	if k.use == nil || k.version != k.Account.Version {
		k.use, k.version = append(k.use[:0], k.Account.Future...), k.Account.Version
		k.use.Add(h.request.need)
		if h.start < unknown {
			h.leaf.pool.Cluster.EndingSoonest(k.Account, func(o *mirror.Occupant) bool {
				if o.End <= h.start {
					k.use.Sub(o.Config.Vector)
				}
				return o.End <= h.start
			})
		}
	}
	return k.use
}

// spareFor returns what the node will have left for a request when the held work
// has started. The request's own hold is not in its way.
func (held *heldRoom) spareFor(r *request) *state.Room {
	if r.hold != nil && slices.ContainsFunc(r.leaf.pool.s.held[held.node], func(other *heldRoom) bool { return other.hold == r.hold }) {
		return held.spareBeside(r.hold)
	}
	return held.spareBeside(nil)
}

func (held *heldRoom) spareBeside(own *hold) *state.Room {
	n := held.node
	all := held.hold.leaf.pool.s.held[n]
	if own != nil || !held.forAny || held.version != n.Version {
		held.reckonSpare(all, own)
		held.forAny, held.version = own == nil, n.Version
	}
	return &held.spare
}

func (held *heldRoom) reckonSpare(all []*heldRoom, ignored *hold) {
	n, start := held.node, held.hold.start
	held.spare.CopyFrom(&n.Future)
	for _, o := range n.Occupants {
		// What is lent and still there at the start could not be taken back.
		if held.awaits(o) || held.hold.request.hasLent(o) && start > n.Pool.Cluster.Soon() {
			held.spare.Give(o.Config.Config, o.GPUs, o.Ports)
		}
	}
	for _, other := range all {
		if other == held || other.hold != ignored && other.hold.startsBy(start) {
			other.takeFrom(&held.spare)
		}
	}
}

// awaits reports whether an occupant will have gone by the hold's start. With no start
// known, only tasks that the held work cannot start beside are sure to have.
func (held *heldRoom) awaits(o *mirror.Occupant) bool {
	start := held.hold.start
	return !o.Leaving && o.End != never && o.End <= start && (start < unknown || held.excludes(o))
}

// startsBy reports whether the held work is sure to have taken its room by a time.
func (h *hold) startsBy(at state.Time) bool {
	return h.start <= at && !h.behindOtherHolds && h.isBest()
}

// takeFrom enters the held tasks into a room, and reports whether they all fit there.
func (held *heldRoom) takeFrom(room *state.Room) (fitted bool) {
	fitted = true
	for _, task := range held.tasks {
		config := task.Config.Config
		fitted = fitted && room.Short(config) < 0
		room.Take(config, held.node.LaterDevices(room, config), nil)
	}
	return fitted
}

// excludes reports whether the held work does not fit beside an occupant even on an otherwise idle node.
func (held *heldRoom) excludes(o *mirror.Occupant) bool {
	room := &held.hold.leaf.pool.s.room
	room.CopyFrom(&held.node.Base)
	room.Take(o.Config.Config, o.GPUs, o.Ports)
	return !held.takeFrom(room)
}
