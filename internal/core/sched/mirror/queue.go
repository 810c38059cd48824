package mirror

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
)

// Queue is one queue in one pool.
type Queue struct {
	Account
	// What ranks it among its siblings lies together, next to the account's version.
	// load is as served returned it when the account had that version.
	load        float64
	loadVersion uint64
	Index       int
	// capped is set if it has a maximum, and guaranteed if it has any guarantee.
	capped, guaranteed bool

	Pool   *Pool
	Spec   *queue.Queue
	Parent *Queue
	Share  queue.Share

	// Only a leaf has the rest.
	Classes    lists.Bag[*Class]
	classByKey map[classKey]*Class
	// turnover rises when a class gets its first occupant or loses its last.
	turnover uint64
	users    map[string]*User
	// waitingUsers counts the users with work in line, and sweepAt is how many users call for a sweep.
	waitingUsers, sweepAt int
	// ProductionWaiting is the demand of its pending production tasks.
	ProductionWaiting resource.Vector
	credit            credit
}

// Queue returns a queue's part in the pool, which it adds if need be.
func (p *Pool) Queue(spec *queue.Queue) *Queue {
	if q := p.queues[spec.Index]; q != nil {
		return q
	}
	q := &Queue{Pool: p, Spec: spec, Index: spec.Index}
	if spec.Parent != nil {
		q.Parent = p.Queue(spec.Parent)
	}
	if spec.IsLeaf() {
		q.classByKey, q.users = map[classKey]*Class{}, map[string]*User{}
		at, _ := searchLeaves(p.Leaves, spec.Index)
		p.Leaves = slices.Insert(p.Leaves, at, q)
	}
	p.queues[spec.Index] = q
	if !p.sharesStale {
		q.readShare()
	}
	return q
}

func (q *Queue) readShare() {
	q.Share = q.Pool.shares[q.Index]
	q.capped = slices.ContainsFunc(q.Share.Max, func(limit resource.Amount) bool { return limit < resource.Unlimited })
	q.guaranteed = !q.Share.Guarantee.IsZero()
	if q.Version++; q.Spec.IsLeaf() {
		q.noteBorrowing()
	}
}

// served returns the dominant share of its guarantee that a queue uses or has
// room kept for; without a guarantee, that of the pool.
func (q *Queue) served() float64 {
	if q.loadVersion != q.Version {
		q.reckonLoad()
	}
	return q.load
}

func (q *Queue) reckonLoad() {
	whole := q.Share.Guarantee
	if !q.guaranteed {
		whole = q.Pool.Capacity
	}
	q.load, q.loadVersion = 0, q.Version
	for i, amount := range whole {
		if taken := q.Taken(i) - q.unshared.At(i); amount > 0 && taken > 0 {
			q.load = max(q.load, float64(taken)/float64(amount))
		}
	}
}

// Before reports whether a queue's turn comes before its sibling's.
func (q *Queue) Before(sibling *Queue) bool {
	if q.guaranteed != sibling.guaranteed {
		return q.guaranteed
	}
	if mine, theirs := q.served(), sibling.served(); mine != theirs {
		return mine < theirs
	}
	return q.Index < sibling.Index
}

// Sides returns the children of two different leaves' lowest common ancestor that
// lead to each. The leaves' guarantees are compared there.
func Sides(a, b *Queue) (*Queue, *Queue) {
	for a.Parent != b.Parent {
		if a.Spec.Depth > b.Spec.Depth {
			a = a.Parent
		} else {
			b = b.Parent
		}
	}
	return a, b
}

// Resources is a set of resources, with a bit for each position.
type Resources uint64

// Has reports whether the resource at a position is in the set.
func (r Resources) Has(i int) bool { return r&(1<<i) != 0 }

// ResourcesOf returns the resources that a vector has some of.
func ResourcesOf(v resource.Vector) (set Resources) {
	for i, amount := range v {
		set |= Resources(lists.Count(amount > 0)) << i
	}
	return set
}

// Spare returns how much of its guarantee of a resource the queue will leave
// unused. It is negative if the queue borrows.
func (q *Queue) Spare(i int) resource.Amount {
	return q.Share.Guarantee.At(i) - q.Future.At(i) + q.unshared.At(i)
}

// Inside returns the resources of need in which the queue would stay inside its guarantee.
func (q *Queue) Inside(need resource.Vector) (set Resources) {
	for i, amount := range need {
		set |= Resources(lists.Count(amount > 0 && amount <= q.Spare(i))) << i
	}
	return set
}

// Guarantees reports whether the queue would stay inside its guarantee in all of need.
func (q *Queue) Guarantees(need resource.Vector) bool { return q.Inside(need) == ResourcesOf(need) }

// HasSpare reports whether the queue leaves some of its guarantee unused in all of need.
func (q *Queue) HasSpare(need resource.Vector) bool {
	for i, amount := range need {
		if amount > 0 && q.Spare(i) <= 0 {
			return false
		}
	}
	return true
}

// Above returns the resources in which the queue is above its guarantee, if
// asked with only the tasks that really run.
func (q *Queue) Above(onlyRunning bool) (set Resources) {
	for i := range q.Future {
		set |= Resources(lists.Count(q.Spare(i)+q.provisional.At(i)*resource.Amount(lists.Count(onlyRunning)) < 0)) << i
	}
	return set
}

// ProductionAbove is Above for the queue's production work alone.
func (q *Queue) ProductionAbove(onlyRunning bool) (set Resources) {
	for i, amount := range q.Production {
		amount -= q.provisionalProduction.At(i) * resource.Amount(lists.Count(onlyRunning))
		set |= Resources(lists.Count(amount > q.Share.Guarantee.At(i))) << i
	}
	return set
}
