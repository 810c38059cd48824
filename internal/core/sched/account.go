package sched

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// account is the use of a queue, of a user in a leaf, or of a role.
type account struct {
	used resource.Vector
	// future is used without the tasks that are stopping, and with claims.
	future resource.Vector
	// lasting and production are the parts of future that services and production tasks have.
	lasting, production resource.Vector
	// drafted and draftedProduction are the parts that the present pass may still take back.
	drafted, draftedProduction resource.Vector
	leaving                    int
	// ends holds its tasks that have a time limit, from when a hold first needs them.
	ends    *btree.BTreeG[*occupant]
	version uint64
}

func (a *account) post(o *occupant, sign int) {
	a.used.AddTimes(o.variant.config.Vector, int64(sign))
	a.leaving += sign
	a.version++
	if !o.leaving {
		a.postStaying(o, sign)
	}
	if a.ends != nil && o.end < unknown {
		if sign > 0 {
			a.ends.Set(o)
		} else {
			a.ends.Delete(o)
		}
	}
}

func (a *account) postStaying(o *occupant, sign int) {
	demand := o.variant.config.Vector
	a.future.AddTimes(demand, int64(sign))
	a.leaving -= sign
	a.version++
	if o.end == never {
		a.lasting.AddTimes(demand, int64(sign))
	}
	if o.variant.cohort.tier == production {
		a.production.AddTimes(demand, int64(sign))
	}
	if o.drafted > 0 {
		a.postDrafted(o, sign)
	}
}

func (a *account) postDrafted(o *occupant, sign int) {
	a.drafted.AddTimes(o.variant.config.Vector, int64(sign))
	if o.variant.cohort.tier == production {
		a.draftedProduction.AddTimes(o.variant.config.Vector, int64(sign))
	}
}

// taken is what new work must fit beside: both what runs now and what is promised.
func (a *account) taken(i int) resource.Amount { return max(a.used.At(i), a.future.At(i)) }

// endingSoonest calls visit with an account's tasks that have a time limit and
// are not stopping, until it returns false.
func (s *Scheduler) endingSoonest(a *account, visit func(*occupant) bool) {
	if a.ends == nil {
		a.ends = btree.NewBTreeGOptions(func(a, b *occupant) bool { return a.end < b.end || a.end == b.end && a.id < b.id }, btree.Options{NoLocks: true})
		for _, p := range s.pools {
			for _, leaf := range p.leaves {
				for _, c := range leaf.cohorts {
					for o := c.youngest; o != nil && c.chargedTo(a); o = o.older {
						if o.end < unknown {
							a.ends.Set(o)
						}
					}
				}
			}
		}
	}
	a.ends.Scan(func(o *occupant) bool { return o.leaving || visit(o) })
}

type role struct {
	account
	name    string
	limit   resource.Vector // nil if it has none
	cohorts int
}

func (s *Scheduler) role(name string) *role {
	r := s.roles[name]
	if r == nil {
		r = &role{name: name}
		r.readLimit(s.state)
		s.roles[name] = r
	}
	return r
}

func (r *role) readLimit(st *state.State) {
	r.limit = nil
	if limits := st.Role(r.name).Limit; len(limits) > 0 {
		r.limit = slices.Repeat(resource.Vector{resource.Unlimited}, len(st.Names()))
		for i, name := range st.Names() {
			if allowed, limited := limits[name]; limited {
				r.limit[i] = allowed
			}
		}
	}
}

// ceiling is a limit on an account.
type ceiling struct {
	kind    CauseKind // UserLimit, RoleLimit or QueueMaximum
	account *account
	max     resource.Vector
	branch  *branch // the queue, or the user's leaf
}

// appendCeilings appends those that work which needs so much must fit under, narrowest first.
func (c *cohort) appendCeilings(ceilings []ceiling, need resource.Vector) []ceiling {
	if leaf := c.leaf; leaf.queue.HasUserLimit() {
		limit := leaf.queue.UserCap(leaf.share, leaf.future, need, leaf.waitingUsers)
		ceilings = append(ceilings, ceiling{UserLimit, &c.member.account, limit, leaf})
	}
	if c.role.limit != nil {
		ceilings = append(ceilings, ceiling{RoleLimit, &c.role.account, c.role.limit, c.leaf})
	}
	for b := c.leaf; b != nil; b = b.parent {
		if b.capped {
			ceilings = append(ceilings, ceiling{QueueMaximum, &b.account, b.share.Max, b})
		}
	}
	return ceilings
}

// over returns how far need would pass the ceiling in one resource, beside so much use.
func (c *ceiling) over(i int, need resource.Vector, use resource.Amount) resource.Amount {
	if need[i] <= 0 || i >= len(c.max) {
		return 0
	}
	return max(use+need[i]-c.max[i], 0)
}

func (c *ceiling) fitsBeside(need, use resource.Vector) bool {
	for i := range need {
		if c.over(i, need, use.At(i)) > 0 {
			return false
		}
	}
	return true
}

func (c *ceiling) admits(need resource.Vector) bool {
	return c.fitsBeside(need, c.account.used) && c.fitsBeside(need, c.account.future)
}

// awaitsExits reports whether need does not fit yet, and tasks there are stopping.
func (c *ceiling) awaitsExits(need resource.Vector) bool {
	return c.account.leaving > 0 && !c.fitsBeside(need, c.account.used)
}

// firstPassed returns the position of the first ceiling that need would pass now, or -1.
func firstPassed(ceilings []ceiling, need resource.Vector) int {
	for i := range ceilings {
		if !ceilings[i].admits(need) {
			return i
		}
	}
	return -1
}

// clears returns when need will fit under a ceiling by the time limits of the
// tasks there: 0 if it does now.
func (s *Scheduler) clears(c *ceiling, need resource.Vector) state.Time {
	switch {
	case c.admits(need):
		return 0
	case c.fitsBeside(need, c.account.future):
		return s.soon()
	case !c.fitsBeside(need, c.account.lasting):
		return never
	}
	use, at := c.account.future.Clone(), unknown
	s.endingSoonest(c.account, func(o *occupant) bool {
		if use.Sub(o.variant.config.Vector); c.fitsBeside(need, use) {
			at = max(o.end, s.soon())
		}
		return at == unknown
	})
	return at
}

// soon is when tasks that are stopping or overdue are taken to end.
func (s *Scheduler) soon() state.Time { return s.now() + 1 }
