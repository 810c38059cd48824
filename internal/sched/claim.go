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
	s.countRunning(r.job, r.variant.cohort)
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
func (p *pool) settleClaims() error {
	s := p.s
	for _, r := range slices.Clone(p.claimants) {
		if r.job.gang {
			if _, err := s.settle(r, slices.Clone(r.claims), true); err != nil {
				return err
			}
			continue
		}
		elsewhere := true
		for i := len(r.claims) - 1; i >= 0 && s.budget > 0; i-- {
			started, err := s.settle(r, []*claim{r.claims[i]}, elsewhere)
			if err != nil {
				return err
			}
			elsewhere = elsewhere && started
		}
	}
	return nil
}

// settle deals with claims that start together, and reports whether they did.
func (s *Scheduler) settle(r *request, claims []*claim, elsewhere bool) (bool, error) {
	config := r.variant.config
	ripe := !slices.ContainsFunc(claims, func(c *claim) bool { return c.node.free.Short(config) >= 0 })
	if !ripe && (!elsewhere || !r.variant.shape.hasRoom()) && r.awaits(claims) {
		return false, nil
	}
	for _, c := range slices.Backward(claims) {
		s.unstake(c)
	}
	a := s.attempt(r, true)
	if a.underCeilings() {
		if !ripe {
			a.refreshHolds()
		}
		if placements := a.assign(claims); placements != nil {
			if placements[0].Node != claims[0].node.id || len(claims) > 1 {
				r.variant.shape.pool.wake()
			}
			return true, s.place(placements)
		}
	}
	if r.awaits(claims) {
		for _, c := range claims {
			s.stake(c)
		}
		return false, nil
	}
	if r.lane == nil {
		s.lineUp(r)
	}
	s.wakeAll()
	return false, nil
}

// awaits reports whether claims that cannot start yet have a stopping task to wait for.
func (r *request) awaits(claims []*claim) bool {
	if slices.ContainsFunc(claims, func(c *claim) bool { return !r.variant.shape.allows(c.node) }) {
		return false
	}
	if slices.ContainsFunc(claims, func(c *claim) bool { return c.node.leaving > 0 }) {
		return true
	}
	return slices.ContainsFunc(r.variant.cohort.appendCeilings(nil, r.need), func(c ceiling) bool {
		return c.account.leaving > 0 && !c.fitsBeside(r.need, c.account.used)
	})
}
