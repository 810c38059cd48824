package sched

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// reprieve spares the draft's victims that later ones have made needless. They
// are chosen for one pending task at a time, and a large one may leave room for
// the claims that smaller ones were to make way for.
type reprieve struct {
	s *Scheduler
	// vacated are the victims' nodes, and roomy those that may have room left for a shape.
	vacated []*node
	roomy   map[*shape][]*node
	moved   []movedClaim
	room    state.Room
}

type movedClaim struct {
	claim *claim
	from  claim
}

// spareNeedless takes victims out of the draft, those that lose most first.
func (s *Scheduler) spareNeedless() {
	victims := s.draft.victims
	if len(victims) == 0 {
		return
	}
	r := reprieve{s: s, roomy: map[*shape][]*node{}}
	slices.SortFunc(victims, func(a, b victim) int {
		return cmp.Or(cmp.Compare(b.variant.cohort.tier, a.variant.cohort.tier), losesLess(b.occupant, a.occupant))
	})
	units := make([][]*occupant, 0, len(victims))
	gangs := map[*jobEntry]int{}
	for _, v := range victims {
		r.vacated = append(r.vacated, v.node)
		if at, known := gangs[v.job]; known {
			units[at] = append(units[at], v.occupant)
			continue
		}
		if v.job.gang {
			gangs[v.job] = len(units)
		}
		units = append(units, []*occupant{v.occupant})
	}
	slices.SortFunc(r.vacated, func(a, b *node) int { return cmp.Compare(a.id, b.id) })
	r.vacated = slices.Compact(r.vacated)
	for _, unit := range units {
		r.try(unit)
	}
	s.draft.victims = slices.DeleteFunc(victims, func(v victim) bool { return !v.leaving })
}

// try lets tasks that go together stay, if all claims still have room then.
func (r *reprieve) try(unit []*occupant) {
	if slices.ContainsFunc(unit, r.repaysHold) {
		return
	}
	unmarkLeaving(unit)
	r.moved = r.moved[:0]
	if !slices.ContainsFunc(unit, func(o *occupant) bool { return r.passesCeiling(o) || !r.makeWay(o.node) }) {
		for _, o := range unit {
			o.node.changed()
			o.node.pool.wake()
		}
		return
	}
	for _, m := range slices.Backward(r.moved) {
		r.move(m.claim, m.from)
	}
	for _, o := range unit {
		if o.setLeaving(true); len(r.moved) > 0 {
			o.node.changed()
		}
	}
}

// repaysHold reports whether a victim may be going so that a claim takes nothing
// from a hold. That is in vain if its own replacement could pass the hold.
func (r *reprieve) repaysHold(o *occupant) bool {
	if len(o.node.claims) == 0 || len(o.node.bookings) == 0 {
		return false
	}
	c, demand := o.variant.cohort, o.variant.config.Vector
	post := func(sign int64) {
		for _, a := range c.accounts {
			a.used.AddTimes(demand, sign)
			a.version++
		}
	}
	post(-1)
	defer post(1)
	replacement := r.s.attempt(&request{job: o.job, variant: o.variant, need: demand}, len(c.leaf.holds) == 0)
	return slices.ContainsFunc(o.node.bookings, func(b *booking) bool { return replacement.delays(b.hold) })
}

// passesCeiling reports whether an occupant may have been evicted for headroom.
func (r *reprieve) passesCeiling(o *occupant) bool {
	demand := o.variant.config.Vector
	r.s.ceilings = o.variant.cohort.appendCeilings(r.s.ceilings[:0], demand)
	for _, c := range r.s.ceilings {
		for i, amount := range demand {
			if amount > 0 && i < len(c.max) && c.account.future.At(i) > c.max[i] || c.kind == UserLimit {
				return true
			}
		}
	}
	return false
}

// makeWay moves to other nodes the claims for which a node has no room.
func (r *reprieve) makeWay(n *node) bool {
	copyRoom(&r.room, &n.future)
	for _, c := range n.claims {
		r.room.Give(c.request.variant.config, c.gpus, nil)
	}
	for _, c := range slices.Clone(n.claims) {
		config := c.request.variant.config
		if _, each := config.Devices(); r.room.Short(config) < 0 && c.gpus&^r.room.DevicesWith(each) == 0 {
			r.room.Take(config, c.gpus, nil)
			continue
		}
		to := r.otherRoom(c)
		if to == nil {
			return false
		}
		r.moved = append(r.moved, movedClaim{c, *c})
		r.move(c, claim{c.request, to, to.laterDevices(&to.future, config)})
	}
	return true
}

func (r *reprieve) otherRoom(c *claim) *node {
	v := c.request.variant
	lacks := func(n *node) bool {
		return n.future.Short(v.config) >= 0 || n.pool != v.shape.pool || len(n.bookings) > 0 || !v.shape.allows(n)
	}
	nodes, known := r.roomy[v.shape]
	if !known {
		nodes = slices.DeleteFunc(slices.Clone(r.vacated), lacks)
		r.roomy[v.shape] = nodes
	}
	for _, n := range nodes {
		if n != c.node && !lacks(n) && c.request.job.belowLimit(n, v) {
			return n
		}
	}
	return nil
}

func (r *reprieve) move(c *claim, to claim) {
	r.s.unstake(c)
	*c = to
	r.s.stake(c)
}
