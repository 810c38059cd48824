package mirror

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/estimate"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Class is the tasks of a leaf that have the same user, role, tier and priority.
// They are charged to the same accounts, and have the same rights to evict and be evicted.
type Class struct {
	lists.InBag // of its leaf
	classKey
	Leaf *Queue
	User *User
	// Youngest begins the list of its occupants that have not been told to stop.
	Youngest *Occupant
	// Largest is the most of each resource that one of its tasks has asked for.
	Largest resource.Vector

	// history is its user's, or nil in a leaf that goes by time limits alone. It had runs when its count was learned.
	history *estimate.History
	runs    estimate.Runs
	learned int

	role *role
	// accounts are the user's, the role's, the leaf's and then its ancestors'.
	accounts []*Account
	users    int
	unsorted bool
	// outranksAny is the answer of OutranksAny, as of the leaf's turnover given.
	outranksAny bool
	turnover    uint64
}

type classKey struct {
	user, Role string
	Tier       Tier
	Priority   int
	// dedicated tasks run on nodes that queues do not share.
	dedicated bool
	// booked tasks run in the room of a reservation.
	booked bool
	// checkpoints is set if its tasks save their work when warned.
	checkpoints bool
}

// rank is all that gives one class rights over another.
type rank struct {
	leaf     *Queue
	tier     Tier
	priority int
	// user is set where users may evict each other.
	user *User
}

func (c *Class) rank() rank {
	if c.Leaf.Spec.PreemptUsers {
		return rank{c.Leaf, c.Tier, c.Priority, c.User}
	}
	return rank{c.Leaf, c.Tier, c.Priority, nil}
}

// RanksWith reports whether two classes have the same leaf, tier and priority.
func (c *Class) RanksWith(other *Class) bool { return c.rank() == other.rank() }

// Tier is a job.Tier, numbered in the order of eviction.
type Tier int

// The tiers.
const (
	Revocable Tier = iota
	Preemptible
	Production
)

func tierOf(t job.Tier) Tier {
	switch t {
	case job.Production:
		return Production
	case job.Revocable:
		return Revocable
	}
	return Preemptible
}

func (q *Queue) class(config *state.Config) *Class {
	key := classKey{config.User, config.Role, tierOf(config.Tier), config.Precedence(), config.Dedicated(), q.Pool.Cluster.State.ReservationOf(config) != nil, config.Checkpoint != nil}
	if c := q.classByKey[key]; c != nil {
		return c
	}
	c := &Class{classKey: key, Leaf: q, User: q.user(key.user), role: q.Pool.Cluster.role(key.Role)}
	if q.Spec.Ordering != queue.OrderFIFO {
		c.history = q.Pool.Cluster.options.Runs.Of(key.user)
		c.runs, c.learned = c.history.Runs(), c.history.Count
	}
	c.User.classes++
	c.role.classes++
	c.accounts = []*Account{&c.User.Account, &c.role.Account}
	for up := q; up != nil; up = up.Parent {
		c.accounts = append(c.accounts, &up.Account)
	}
	q.classByKey[key] = c
	q.Classes.Add(c)
	q.Pool.leavesInUse += lists.Count(len(q.Classes) == 1)
	q.Pool.ranks[c.rank()]++
	return c
}

func (c *Class) disband() {
	q, ranks := c.Leaf, c.Leaf.Pool.ranks
	delete(q.classByKey, c.classKey)
	q.Classes.Remove(c)
	q.Pool.leavesInUse -= lists.Count(len(q.Classes) == 0)
	if ranks[c.rank()]--; ranks[c.rank()] == 0 {
		delete(ranks, c.rank())
	}
	if c.role.classes--; c.role.classes == 0 {
		delete(q.Pool.Cluster.roles, c.Role)
	}
	if c.User.classes--; c.User.classes == 0 {
		q.retire(c.user)
	}
}

// ChargedTo reports whether the class's tasks count in an account.
func (c *Class) ChargedTo(a *Account) bool { return slices.Contains(c.accounts, a) }

// Outranks reports whether a class comes so far before another of its leaf that it may evict it.
func (c *Class) Outranks(other *Class) bool {
	return !c.Leaf.Spec.NoPreemption && (c.Tier == Production && other.Tier != Production ||
		c.Tier == other.Tier && c.Role == other.Role && c.Priority > other.Priority)
}

// OutranksAny reports whether the class outranks any occupant of its leaf.
func (c *Class) OutranksAny() bool {
	if c.turnover != c.Leaf.turnover {
		c.turnover = c.Leaf.turnover
		c.outranksAny = slices.ContainsFunc(c.Leaf.Classes, func(other *Class) bool { return other.Youngest != nil && c.Outranks(other) })
	}
	return c.outranksAny
}

func (c *Class) link(o *Occupant) {
	o.Older, o.younger = c.Youngest, nil
	c.Youngest = o
	if o.Older == nil {
		c.Leaf.turnover++
		return
	}
	o.Older.younger = o
	if cluster := c.Leaf.Pool.Cluster; o.Placed < o.Older.Placed && !c.unsorted {
		c.unsorted, cluster.unsorted = true, append(cluster.unsorted, c)
	}
}

// unlink leaves o.Older as it is, so that a search that stands at o can go on.
func (c *Class) unlink(o *Occupant) {
	if o.stopped {
		return
	}
	if o.stopped = true; o.Older != nil {
		o.Older.younger = o.younger
	}
	if o.younger != nil {
		o.younger.Older = o.Older
	} else if c.Youngest = o.Older; c.Youngest == nil {
		c.Leaf.turnover++
	}
}

// sortByAge restores the order that placing tasks one after another gives.
func (c *Class) sortByAge() {
	var all []*Occupant
	for o := c.Youngest; o != nil; o = o.Older {
		all = append(all, o)
	}
	slices.SortFunc(all, byAge)
	c.Youngest, c.unsorted = nil, false
	for _, o := range all {
		c.link(o)
	}
}

func byAge(a, b *Occupant) int {
	return cmp.Or(cmp.Compare(a.Placed, b.Placed), cmp.Compare(a.Task, b.Task), cmp.Compare(a.Key(), b.Key()))
}
