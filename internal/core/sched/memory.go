package sched

import (
	"maps"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/preempt"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Memory is what a scheduler knows beyond the state. A new leader does without
// it, but a copy that is to foretell this scheduler's decisions needs it.
type Memory struct {
	reachable map[state.NodeID]bool
	learned   mirror.Learned
	chains    map[state.InstanceKey]*preempt.Chain
	replacing map[state.InstanceKey]state.ConfigID
	holds     []rememberedHold
}

// rememberedHold is a hold without pointers. Of nodes that are equally good it
// keeps those that it has, so it cannot just be worked out again.
type rememberedHold struct {
	request                                         requestKey
	start, promised, paidSince                      state.Time
	nodes                                           map[state.TaskID]state.NodeID
	ceilings                                        int
	planned, stale                                  bool
	behindOtherHolds, confirmed, limited, oversized bool
}

// Memory returns a copy that another scheduler can Recall, once, on any goroutine.
func (s *Scheduler) Memory() Memory {
	m := Memory{reachable: maps.Clone(s.reachable), learned: s.cluster.Learned(), chains: maps.Clone(s.chains.byInstance), replacing: maps.Clone(s.replacing)}
	for _, p := range s.cluster.Pools {
		for _, h := range s.pool(p).holds {
			nodes := map[state.TaskID]state.NodeID{}
			for _, placement := range h.placements {
				nodes[placement.ID] = placement.Node.ID
			}
			m.holds = append(m.holds, rememberedHold{h.request.key, h.start, h.promised, h.paidSince, nodes, len(h.headroom), h.planned, !h.isBest(), h.behindOtherHolds, h.confirmed, h.account != nil, h.oversized})
		}
	}
	return m
}

// Recall makes a new scheduler, on the same state, decide as the one that the memory is from would.
func (s *Scheduler) Recall(m Memory) {
	s.reachable, s.chains.byInstance, s.replacing = m.reachable, m.chains, m.replacing
	for record := range s.state.Nodes() {
		s.SetReachable(record.ID, m.reachable[record.ID])
	}
	s.cluster.Recall(m.learned)
	s.instances = append(s.instances, slices.Sorted(maps.Keys(s.replacing))...)
	s.catchUp()
	for _, remembered := range m.holds {
		if r := s.requestFor(remembered.request); r != nil && r.bucket != nil {
			s.recallHold(r, remembered)
		}
	}
}

func (s *Scheduler) recallHold(r *request, remembered rememberedHold) {
	r.leaf.pool.Reshare()
	h, f := r.holdOrNew(), forecast{start: remembered.start, behindOtherHolds: remembered.behindOtherHolds}
	// A request's first task may have been another when the hold was made.
	for _, id := range slices.Sorted(maps.Keys(remembered.nodes)) {
		at, _ := r.find(id)
		if n := s.cluster.Node(remembered.nodes[id]); n != nil {
			f.placements = append(f.placements, mirror.Placement{Pending: r.tasks[min(at, len(r.tasks)-1)], Node: n})
		}
	}
	slices.SortStableFunc(f.placements, func(a, b mirror.Placement) int { return a.Node.Index - b.Node.Index })
	ceilings := r.class().Ceilings(nil, r.need)
	ceilings = ceilings[:min(remembered.ceilings, len(ceilings))]
	if h.take(f, ceilings); remembered.limited && len(ceilings) > 0 {
		h.account = ceilings[len(ceilings)-1].Account
	}
	h.paidSince = remembered.paidSince
	h.setOversized(remembered.oversized)
	h.promised, h.planned, h.disturbed, h.confirmed = remembered.promised, remembered.planned, remembered.stale, remembered.confirmed
}
