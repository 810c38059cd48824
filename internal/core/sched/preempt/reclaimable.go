package preempt

import (
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
)

// EvictBorrowers evicts, on the mirror's trial, all on a node that the evictor
// could take a guarantee back from. It raises spare to how much the evictor's side
// may start by that right. The caller undoes the trial.
func EvictBorrowers(e Evictor, n *mirror.Node, spare *resource.Vector) {
	own := e.Config.Class.Leaf
	s := Search{evictor: e, pool: own.Pool, cluster: own.Pool.Cluster}
	for _, o := range n.Occupants {
		if o.Config.Class.Leaf == own || !s.exposed(o) {
			continue
		}
		if borrowed, inside := s.reclaimable(o.Config.Class, !o.Provisional()); borrowed&inside&o.Shared() != 0 {
			side, _ := mirror.Sides(own, o.Config.Class.Leaf)
			for i := range e.Need {
				spare.Set(i, max(spare.At(i), side.Spare(i)))
			}
			s.cluster.Trial.Evict(o)
		}
	}
}
