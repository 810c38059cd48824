package sched

import (
	"slices"
)

// claim keeps the room that evictions are freeing for one task of a request.
// It binds all other work, and counts as use of its queue.
type claim struct {
	request *request
	node    *node
	gpus    uint64
}

func (s *Scheduler) stake(c *claim) {
	r, n := c.request, c.node
	if len(r.claims) == 0 {
		n.pool.claimants.add(r)
	}
	r.claims, n.claims = append(r.claims, c), append(n.claims, c)
	n.future.Take(r.variant.config, c.gpus, nil)
	s.postClaim(c, 1)
}

// unstake undoes stake, and wakes nothing.
func (s *Scheduler) unstake(c *claim) {
	r, n := c.request, c.node
	at := len(r.claims) - 1
	for r.claims[at] != c {
		at--
	}
	r.claims, n.claims = swapOut(r.claims, at), without(n.claims, c)
	if len(r.claims) == 0 {
		n.pool.claimants.remove(r)
	}
	n.future.Give(r.variant.config, c.gpus, nil)
	s.postClaim(c, -1)
	n.pool.gains.add(n)
}

func (s *Scheduler) postClaim(c *claim, sign int) {
	r := c.request
	for _, a := range r.variant.cohort.accounts {
		a.future.AddTimes(r.variant.config.Vector, int64(sign))
		a.version++
	}
	r.job.claims += sign
	r.job.noteLimits(c.node, sign)
	s.countRunning(r.job)
	if c.node.pool.nodes[c.node.index] == c.node {
		c.node.changed()
	}
}

// abandon gives up a claim for good.
func (s *Scheduler) abandon(c *claim) {
	s.unstake(c)
	s.wakeAll()
}

// settleClaims starts the tasks whose room has come, there or elsewhere, and
// sends back into line those whose room will not.
func (p *pool) settleClaims() {
	s := p.s
	for _, r := range slices.Clone(p.claimants) {
		if r.job.gang {
			s.settle(r, slices.Clone(r.claims), true)
			continue
		}
		elsewhere := true
		for i := len(r.claims) - 1; i >= 0 && s.budget > 0; i-- {
			elsewhere = s.settle(r, []*claim{r.claims[i]}, elsewhere) && elsewhere
		}
	}
}

// settle deals with claims that start together, and reports whether they did.
func (s *Scheduler) settle(r *request, claims []*claim, elsewhere bool) bool {
	config := r.variant.config
	ripe := !slices.ContainsFunc(claims, func(c *claim) bool { return c.node.free.Short(config) >= 0 })
	if !ripe && (!elsewhere || !r.variant.shape.hasRoom()) && r.awaits(claims) {
		return false
	}
	for _, c := range slices.Backward(claims) {
		s.unstake(c)
	}
	if a := s.attempt(r, true); r.keptHeadroom() {
		if !ripe {
			a.refreshHolds()
		}
		if a.assign(claims) {
			if len(claims) > 1 || s.draft.entries[len(s.draft.entries)-1].occupant.node != claims[0].node {
				r.variant.shape.pool.wake()
			}
			s.place(r.size())
			return true
		}
	}
	if r.awaits(claims) {
		for _, c := range claims {
			s.stake(c)
		}
		return false
	}
	if r.lane == nil {
		s.lineUp(r)
	}
	s.wakeAll()
	return false
}

// keptHeadroom reports whether work that has claimed room may start under its
// ceilings. A user's limit was judged when it evicted, and falls with that very
// eviction, so it now only makes the work wait for the user's stopping tasks.
func (r *request) keptHeadroom() bool {
	return !slices.ContainsFunc(r.variant.cohort.appendCeilings(nil, r.need), func(c ceiling) bool {
		return c.kind == UserLimit && c.awaitsExits(r.need) || c.kind != UserLimit && !c.admits(r.need)
	})
}

// awaits reports whether claims that cannot start yet have a stopping task to wait for.
func (r *request) awaits(claims []*claim) bool {
	if slices.ContainsFunc(claims, func(c *claim) bool { return !r.variant.shape.allows(c.node) }) {
		return false
	}
	if slices.ContainsFunc(claims, func(c *claim) bool { return c.node.leaving > 0 }) {
		return true
	}
	return slices.ContainsFunc(r.variant.cohort.appendCeilings(nil, r.need), func(c ceiling) bool { return c.awaitsExits(r.need) })
}
