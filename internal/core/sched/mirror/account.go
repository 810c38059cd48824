package mirror

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Account is the use of a queue, of a user in a leaf, or of a role.
type Account struct {
	// Used is what its placed tasks have. Future is that without the tasks that
	// are stopping, and with allocations.
	Used, Future resource.Vector
	// Lasting is the part of Future that services have.
	Lasting resource.Vector
	// unshared is the part of Future that is on dedicated nodes or reserved for a
	// role. Of the rest, Production is production work, and the others are what
	// provisional occupants have.
	unshared, Production, provisional, provisionalProduction resource.Vector
	// Leaving counts its occupants that are.
	Leaving int
	// ends holds its occupants with a known end, from when a hold first needs them.
	ends    *btree.BTreeG[*Occupant]
	Version uint64
}

func (a *Account) postFuture(o *Occupant, sign int) {
	a.Future.AddTimes(o.Config.Vector, int64(sign))
	a.unshared.AddTimes(o.unshared, int64(sign))
	a.Version++
	if o.End == Never {
		a.Lasting.AddTimes(o.Config.Vector, int64(sign))
	}
	if o.Config.Class.Tier == Production {
		o.PostShared(&a.Production, sign)
	}
	if o.Provisional() {
		a.postProvisional(o, sign)
	}
}

func (a *Account) postProvisional(o *Occupant, sign int) {
	if o.PostShared(&a.provisional, sign); o.Config.Class.Tier == Production {
		o.PostShared(&a.provisionalProduction, sign)
	}
}

// PostShared adds to use, sign times, what the occupant takes of what queues share.
func (o *Occupant) PostShared(use *resource.Vector, sign int) {
	use.AddTimes(o.Config.Vector, int64(sign))
	use.AddTimes(o.unshared, int64(-sign))
}

// Taken is what new work must fit beside: both what runs now and what is promised.
func (a *Account) Taken(i int) resource.Amount { return max(a.Used.At(i), a.Future.At(i)) }

// EndingSoonest calls visit with an account's occupants that have a known end and
// are not stopping, until it returns false.
func (c *Cluster) EndingSoonest(a *Account, visit func(*Occupant) bool) {
	if a.ends == nil {
		a.ends = btree.NewBTreeGOptions(func(a, b *Occupant) bool { return byEnd(a, b) < 0 }, btree.Options{NoLocks: true})
		for _, p := range c.Pools {
			for _, leaf := range p.Leaves {
				for _, class := range leaf.Classes {
					for o := class.Youngest; o != nil && class.ChargedTo(a); o = o.Older {
						if o.End < Unknown {
							a.ends.Set(o)
						}
					}
				}
			}
		}
	}
	a.ends.Scan(func(o *Occupant) bool { return o.Leaving || visit(o) })
}

type role struct {
	Account
	name    string
	limit   resource.Vector // nil if it has none
	classes int
}

func (c *Cluster) role(name string) *role {
	r := c.roles[name]
	if r == nil {
		r = &role{name: name}
		r.readLimit(c.State)
		c.roles[name] = r
	}
	return r
}

// FollowRole takes in a role's limit.
func (c *Cluster) FollowRole(name string) {
	if r := c.roles[name]; r != nil {
		r.readLimit(c.State)
		c.WakeAll()
	}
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
