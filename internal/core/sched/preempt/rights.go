package preempt

import (
	"fmt"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
)

// A task has two rights to evict. In its own leaf, it may evict what it outranks.
// From another leaf, it may take back a resource that it is short of, if its own
// side stays inside its guarantee in all that it is short of and the other side
// is above its own. With preemptUsers, the users of a leaf have that right among themselves.

// Worthwhile is a quick test of whether work of a class that needs so much could
// have the right to evict anything.
func Worthwhile(class *mirror.Class, need resource.Vector) bool {
	if class.OutranksAny() || sharesWithOthers(class) {
		return true
	}
	for q := class.Leaf; q.Parent != nil && q.Pool.AnyBorrower(); q = q.Parent {
		// Only if others below the parent use something can they be above their guarantees.
		if q.Inside(need) != 0 && !q.Future.Equal(q.Parent.Future) {
			return true
		}
	}
	return false
}

func sharesWithOthers(class *mirror.Class) bool {
	leaf := class.Leaf
	return leaf.Spec.PreemptUsers && leaf.Spec.MinUserLimitPercent > 0 && !class.User.Future.Equal(leaf.Future)
}

// Conceivable is false only if Worthwhile is for all that needs at least so much.
func Conceivable(class *mirror.Class, least resource.Vector) bool {
	if class.OutranksAny() || sharesWithOthers(class) {
		return true
	}
	for q := class.Leaf; q.Parent != nil && q.Pool.AnyBorrower(); q = q.Parent {
		for i := range q.Share.Guarantee {
			if q.Spare(i) >= max(least.At(i), 1) && !q.Future.Equal(q.Parent.Future) {
				return true
			}
		}
	}
	return false
}

// couldEvict reports whether some shortage would give the right to evict from a class.
func (s *Search) couldEvict(class *mirror.Class) bool {
	if own := s.evictor.Config.Class; class.Leaf == own.Leaf && own.Outranks(class) {
		return true
	}
	borrowed, inside := s.reclaimable(class, false)
	return borrowed&inside != 0
}

// mayEvict reports whether the task, which is short of some resources, may evict an occupant for them.
func (s *Search) mayEvict(o *mirror.Occupant, short mirror.Resources) bool {
	class := o.Config.Class
	if short&mirror.ResourcesOf(o.Config.Vector) == 0 || !s.exposed(o) {
		return false
	}
	if own := s.evictor.Config.Class; class.Leaf == own.Leaf && own.Outranks(class) {
		return true
	}
	// A running task is not evicted for use that its queue may never come to have.
	borrowed, inside := s.reclaimable(class, !o.Provisional())
	return borrowed&short&o.Shared() != 0 && short&^inside == 0 && (class.Leaf != s.evictor.Config.Class.Leaf || s.evensOut(o, short))
}

// evensOut reports whether the evictor's user stays inside their part, or else has no more
// than the victim's is left with. A last task may so cross the line, as it may that of
// the user limit, and the victim gains no right to evict in return.
func (s *Search) evensOut(o *mirror.Occupant, short mirror.Resources) bool {
	for i, amount := range s.evictor.Need {
		over := amount - s.evictor.Config.Class.User.Spare(i)
		if !short.Has(i) || over <= 0 {
			continue
		}
		theirs := -o.Config.Class.User.Spare(i)
		for _, member := range o.Unit() {
			theirs -= member.Config.Vector.At(i)
		}
		if theirs < over {
			return false
		}
	}
	return true
}

// reclaimable returns the resources that a class borrows, and
// those in which the evictor's side is inside its guarantee.
func (s *Search) reclaimable(class *mirror.Class, onlyRunning bool) (borrowed, inside mirror.Resources) {
	leaf := class.Leaf
	if leaf.Pool != s.pool || leaf.Spec.NoPreemption {
		return 0, 0
	}
	if leaf == s.evictor.Config.Class.Leaf {
		return s.reclaimableFromUser(class)
	}
	mine, theirs := mirror.Sides(s.evictor.Config.Class.Leaf, leaf)
	if borrowed = theirs.Above(onlyRunning) & leaf.Above(onlyRunning); class.Tier == mirror.Production {
		borrowed &= leaf.ProductionAbove(onlyRunning)
	}
	return borrowed, mine.Inside(s.evictor.Need)
}

// reclaimableFromUser never gives production work, which quota answers for.
func (s *Search) reclaimableFromUser(class *mirror.Class) (borrowed, inside mirror.Resources) {
	own := s.evictor.Config.Class
	if !sharesWithOthers(own) || class.User == own.User || class.Tier == mirror.Production || class.Tier > own.Tier {
		return 0, 0
	}
	for i, amount := range s.evictor.Need {
		borrowed |= mirror.Resources(lists.Count(class.User.Spare(i) < 0)) << i
		inside |= mirror.Resources(lists.Count(amount > 0 && own.User.Spare(i) > 0)) << i
	}
	return borrowed, inside
}

// rights returns resources, among them all that the task has the right to evict for.
func (s *Search) rights() (inside mirror.Resources) {
	own := s.evictor.Config.Class
	if own.OutranksAny() || sharesWithOthers(own) {
		return ^mirror.Resources(0)
	}
	for q := own.Leaf; q.Parent != nil; q = q.Parent {
		inside |= q.Inside(s.evictor.Need)
	}
	return inside
}

// neverShort returns the part of the task's demand that it has no right to evict for.
func (s *Search) neverShort() (demand resource.Vector) {
	rights := s.rights()
	for i, amount := range s.evictor.Config.Shape.Ordinary() {
		if amount > 0 && !rights.Has(i) {
			demand.Set(i, amount)
		}
	}
	return demand
}

// exposed reports whether an occupant is there to be evicted at all.
func (s *Search) exposed(o *mirror.Occupant) bool {
	if o.Leaving || o.Firm || o.Job == s.evictor.Job || s.spares(o) {
		return false
	}
	leaf := o.Config.Class.Leaf
	ends := o.Placed.Add(leaf.Spec.MinRunTime)
	if leaf != s.evictor.Config.Class.Leaf {
		ends = max(ends, o.PaidUntil())
	}
	if ends > s.cluster.Now() {
		if s.ShieldEnds == 0 || ends < s.ShieldEnds {
			s.ShieldEnds = ends
		}
		return false
	}
	return true
}

// Cause words the right by which one class evicts another, to follow the evictor's name.
func Cause(evictor, victim *mirror.Class) string {
	switch {
	case evictor.Leaf.Pool != victim.Leaf.Pool:
		return ", with the rest of its gang"
	case evictor.Leaf != victim.Leaf:
		inside, above := mirror.Sides(evictor.Leaf, victim.Leaf)
		return ": queue " + inside.Spec.Path + " takes back its guarantee, which " + above.Spec.Path + " had borrowed"
	case !evictor.Outranks(victim):
		return ": user " + evictor.User.Name + " takes back their part of queue " + evictor.Leaf.Spec.Path
	case evictor.Tier != victim.Tier:
		return ": production work comes first in queue " + evictor.Leaf.Spec.Path
	case evictor.Priority > job.MaxPriority:
		return ": it runs on every node"
	}
	return fmt.Sprintf(": its priority is %d, and this task's %d", evictor.Priority, victim.Priority)
}
