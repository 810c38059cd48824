package mirror

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Ceiling is a limit on an account. What is left under it is called headroom.
type Ceiling struct {
	Kind    CeilingKind
	Account *Account
	Max     resource.Vector
	// Queue is the one whose maximum it is, or else the tasks' leaf.
	Queue *Queue
}

// CeilingKind says whose limit a Ceiling is.
type CeilingKind uint8

// The kinds of ceiling, narrowest first.
const (
	UserLimit CeilingKind = iota
	RoleLimit
	QueueMaximum
)

// Ceilings appends those that work of the class which needs so much must fit under, narrowest first.
func (c *Class) Ceilings(ceilings []Ceiling, need resource.Vector) []Ceiling {
	leaf := c.Leaf
	if leaf.Spec.HasUserLimit() && !c.dedicated && !c.booked {
		shared := leaf.Future.Clone()
		shared.Sub(leaf.unshared)
		limit := leaf.Spec.UserCap(leaf.Share, shared, need, leaf.waitingUsers)
		limit.Add(c.User.unshared)
		ceilings = append(ceilings, Ceiling{UserLimit, &c.User.Account, limit, leaf})
	}
	if c.role.limit != nil {
		ceilings = append(ceilings, Ceiling{RoleLimit, &c.role.Account, c.role.limit, c.Leaf})
	}
	for q := leaf; q != nil; q = q.Parent {
		if q.capped {
			ceilings = append(ceilings, Ceiling{QueueMaximum, &q.Account, c.maximumOf(q), q})
		}
	}
	return ceilings
}

// maximumOf lowers the maximum of a leaf that cannot be evicted, so that it
// borrows nothing with work that is sure to run on what queues share. For other work, see WouldBorrow.
func (c *Class) maximumOf(q *Queue) resource.Vector {
	if q != c.Leaf || !q.Spec.NoPreemption || c.dedicated || c.booked || q.Share.Max.Equal(q.Share.Guarantee) || !q.Pool.Reserved[c.Role].Empty() {
		return q.Share.Max
	}
	most := q.Share.Max.Clone()
	for i := range most {
		most[i] = min(most[i], q.Share.Guarantee.At(i)+q.unshared.At(i))
	}
	return most
}

// WouldBorrow returns the position of a resource that a task on a node would make
// its leaf borrow although it may not, or -1. Need is that of all that starts with it.
func (config *Config) WouldBorrow(n *Node, need resource.Vector) int {
	return config.borrowsOn(n, &n.Future, need, (*Queue).Spare)
}

// WouldAlwaysBorrow reports whether that stays so once every task but those of services has ended.
func (config *Config) WouldAlwaysBorrow(n *Node, need resource.Vector) bool {
	return config.borrowsOn(n, &n.Base, need, (*Queue).mostSpare) >= 0
}

// mostSpare is the most that Spare can become while the queue's services run.
func (q *Queue) mostSpare(i int) resource.Amount {
	return q.Share.Guarantee.At(i) - max(q.Lasting.At(i)-q.unshared.At(i), 0)
}

func (config *Config) borrowsOn(n *Node, room *state.Room, need resource.Vector, spare func(*Queue, int) resource.Amount) int {
	leaf := config.Class.Leaf
	if !leaf.Spec.NoPreemption || config.Class.dedicated || config.Class.booked || n.Pool.Reserved[config.Role].Empty() {
		return -1
	}
	for i, amount := range config.Vector {
		reserved := room.Available(config.Config, i) - max(room.Free.At(i), 0)
		if amount > max(reserved, 0) && need[i] > spare(leaf, i) {
			return i
		}
	}
	return -1
}

// Over returns how far need would pass the ceiling in one resource, beside so much use.
func (c *Ceiling) Over(i int, need resource.Vector, use resource.Amount) resource.Amount {
	if need.At(i) <= 0 || i >= len(c.Max) {
		return 0
	}
	return max(use+need[i]-c.Max[i], 0)
}

// FitsBeside reports whether need stays under the ceiling beside so much use.
func (c *Ceiling) FitsBeside(need, use resource.Vector) bool {
	for i := range need {
		if c.Over(i, need, use.At(i)) > 0 {
			return false
		}
	}
	return true
}

// Admits reports whether need may start now.
func (c *Ceiling) Admits(need resource.Vector) bool {
	return c.FitsBeside(need, c.Account.Used) && c.FitsBeside(need, c.Account.Future)
}

// AwaitsExits reports whether need does not fit yet, and tasks there are stopping.
func (c *Ceiling) AwaitsExits(need resource.Vector) bool {
	return c.Account.Leaving > 0 && !c.FitsBeside(need, c.Account.Used)
}

// FirstPassed returns the position of the first ceiling that need would pass now, or -1.
func FirstPassed(ceilings []Ceiling, need resource.Vector) int {
	for i := range ceilings {
		if !ceilings[i].Admits(need) {
			return i
		}
	}
	return -1
}

// WillAdmit reports whether need fits under all the ceilings once stopping tasks have gone.
func WillAdmit(ceilings []Ceiling, need resource.Vector) bool {
	return !slices.ContainsFunc(ceilings, func(c Ceiling) bool { return !c.FitsBeside(need, c.Account.Future) })
}

// Clears returns when need will fit under the ceiling, by the expected ends of
// the tasks there: 0 if it does now.
func (c *Ceiling) Clears(need resource.Vector) state.Time {
	cluster := c.Queue.Pool.Cluster
	switch {
	case c.Admits(need):
		return 0
	case c.FitsBeside(need, c.Account.Future):
		return cluster.Soon()
	case !c.FitsBeside(need, c.Account.Lasting):
		return Never
	}
	use, at := c.Account.Future.Clone(), Unknown
	cluster.EndingSoonest(c.Account, func(o *Occupant) bool {
		if use.Sub(o.Config.Vector); c.FitsBeside(need, use) {
			at = max(o.End, cluster.Soon())
		}
		return at == Unknown
	})
	return at
}
