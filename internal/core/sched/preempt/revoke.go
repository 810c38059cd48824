package preempt

import (
	"cmp"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
)

// Revoked returns the task to evict while a node's revocable tasks have more of
// the resource at position i than its estimate: the one that makes up most of that.
func Revoked(n *mirror.Node, i int) (victim *mirror.Occupant) {
	takes := func(o *mirror.Occupant) resource.Amount {
		if o.Leaving || o.IsAllocation() || !n.Free.TakesRevocable(o.Config.Config, i) {
			return 0
		}
		return o.Config.Vector.At(i)
	}
	excess := -n.Revocable.At(i)
	for _, o := range n.Occupants {
		excess += takes(o)
	}
	for _, o := range n.Occupants {
		if excess > 0 && takes(o) > 0 && (victim == nil ||
			cmp.Or(cmp.Compare(min(takes(victim), excess), min(takes(o), excess)), losesLess(o, victim)) < 0) {
			victim = o
		}
	}
	return victim
}
