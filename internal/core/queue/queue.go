package queue

import (
	"math"
	"slices"
	"strings"
	"time"
)

// NoLimit is the job limit of a queue or user that has none.
const NoLimit = math.MaxInt32

// GroupPrefix marks a group in an ACL.
const GroupPrefix = "group:"

// Queue is one queue of a Tree with its settings as they take effect, after
// inheritance. It is never written to.
type Queue struct {
	// Index is its position in Tree.Queues. It differs from tree to tree.
	Index    int
	Path     string
	Name     string
	Depth    int // 0 at root
	Parent   *Queue
	Children []*Queue
	// Spec is what the operator stated.
	Spec *Spec

	Stopped         bool
	Ordering        Ordering
	MaxPriority     int32
	DefaultPriority int32
	DefaultPool     string
	MinRunTime      time.Duration
	NoPreemption    bool
	PreemptUsers    bool
	// MaxTimeLimit is 0 for none. Defaults is nil if there are none.
	MaxTimeLimit time.Duration
	Defaults     *Defaults
	// MaxJobs and MaxRunningJobs count the jobs in the queue and all below it,
	// so a job must fit those of every ancestor. They are NoLimit if unstated.
	MaxJobs        int
	MaxRunningJobs int
	// MaxTasks counts their unfinished tasks likewise.
	MaxTasks int
	// MinUserLimitPercent and UserLimitFactor are 0 where they set no bound.
	MinUserLimitPercent Decimal
	UserLimitFactor     Decimal

	// access lists the pools that it may use, or holds Any.
	access []string
}

// IsLeaf reports whether the queue takes jobs.
func (q *Queue) IsLeaf() bool { return len(q.Children) == 0 }

// CanUsePool reports whether the queue's jobs may run in a pool. Every queue
// may use "", the nodes that are in no pool.
func (q *Queue) CanUsePool(pool string) bool {
	return pool == "" || slices.Contains(q.access, pool) || slices.Contains(q.access, Any)
}

// CanSubmit reports whether the queue or an ancestor lets a user submit or administer.
func (q *Queue) CanSubmit(user string, groups []string) bool {
	for ; q != nil; q = q.Parent {
		if admits(q.Spec.Submit, user, groups) || admits(q.Spec.Administer, user, groups) {
			return true
		}
	}
	return false
}

// CanAdminister reports whether the queue or an ancestor lets a user administer.
func (q *Queue) CanAdminister(user string, groups []string) bool {
	for ; q != nil; q = q.Parent {
		if admits(q.Spec.Administer, user, groups) {
			return true
		}
	}
	return false
}

func admits(acl []string, user string, groups []string) bool {
	return slices.ContainsFunc(acl, func(entry string) bool {
		if group, isGroup := strings.CutPrefix(entry, GroupPrefix); isGroup {
			return slices.Contains(groups, group)
		}
		return entry == Any || entry == user
	})
}

// Field returns the path in a document of one of the queue's fields, such as
// "queues[1].queues[0].capacity".
func (q *Queue) Field(name string) string {
	if q.Parent == nil {
		return name
	}
	return q.Parent.Field(indexed("queues", slices.Index(q.Parent.Children, q)) + "." + name)
}

// ShareIn returns the capacity and max that hold for the queue in a pool, with
// what is unstated filled in. Root has neither.
func (q *Queue) ShareIn(pool string) PoolShare {
	if q.Parent == nil {
		return PoolShare{}
	}
	stated := q.Parent.childrenState(pool)
	return PoolShare{q.capacityIn(pool, stated), q.maxIn(pool, stated)}
}

// childrenState reports whether any child has a capacity for a pool.
func (q *Queue) childrenState(pool string) bool {
	return slices.ContainsFunc(q.Children, func(child *Queue) bool { return !child.Spec.Pools[pool].Capacity.IsZero() })
}

// capacityIn returns the queue's capacity in a pool. In a pool that none of the
// siblings has a capacity for, their ordinary capacities hold.
func (q *Queue) capacityIn(pool string, siblingsStateIt bool) Capacity {
	switch stated := q.Spec.Pools[pool].Capacity; {
	case !q.CanUsePool(pool), siblingsStateIt && stated.IsZero():
		return Percent(0)
	case siblingsStateIt:
		return stated
	case q.Spec.Capacity.IsZero():
		return Weight(Whole)
	}
	return q.Spec.Capacity
}

// childCapacities returns the capacity of each child in a pool, and whether
// any of them was stated for that pool.
func (q *Queue) childCapacities(pool string) (capacities []Capacity, stated bool) {
	stated = q.childrenState(pool)
	capacities = make([]Capacity, len(q.Children))
	for i, child := range q.Children {
		capacities[i] = child.capacityIn(pool, stated)
	}
	return capacities, stated
}

// maxIn returns the queue's max in a pool. The ordinary max goes with the
// ordinary capacity.
func (q *Queue) maxIn(pool string, siblingsStateIt bool) Capacity {
	switch stated := q.Spec.Pools[pool].Max; {
	case !q.CanUsePool(pool):
		return Percent(0)
	case siblingsStateIt || !stated.IsZero():
		return stated
	}
	return q.Spec.Max
}

// Includes reports whether a path is that of the queue, or of one below it.
func (q *Queue) Includes(path string) bool { return strings.HasPrefix(path+".", q.Path+".") }
