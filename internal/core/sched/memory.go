package sched

import (
	"maps"

	"github.com/stint-scheduler/stint/internal/core/sched/gpupack"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Memory is what a scheduler knows beyond the state: which nodes it reaches, and
// what it has learned, of which a new scheduler only finds what history keeps.
type Memory struct {
	reachable map[state.NodeID]bool
	gpuKinds  map[string]map[gpupack.Kind]int // by pool
	recent    map[memberName]recentUse
	chains    map[state.InstanceKey]*link
}

type memberName struct{ pool, leaf, user string }

// Memory returns a copy that another scheduler can Recall, once, on any goroutine.
func (s *Scheduler) Memory() Memory {
	m := Memory{maps.Clone(s.reachable), map[string]map[gpupack.Kind]int{}, map[memberName]recentUse{}, maps.Clone(s.chains.byInstance)}
	for _, p := range s.pools {
		m.gpuKinds[p.name] = p.packer.Seen()
		for _, leaf := range p.leaves {
			for user, member := range leaf.members {
				if leaf.fair() {
					m.recent[memberName{p.name, leaf.queue.Path, user}] = member.recent
				}
			}
		}
	}
	return m
}

// Recall makes a new scheduler decide as the one that the memory is from would.
func (s *Scheduler) Recall(m Memory) {
	s.reachable, s.chains.byInstance = m.reachable, m.chains
	for record := range s.state.Nodes() {
		s.SetReachable(record.ID, m.reachable[record.ID])
	}
	for name, counts := range m.gpuKinds {
		if len(counts) > 0 {
			s.pool(name).packer.Recall(counts)
		}
	}
	for name, recent := range m.recent {
		if q := s.state.Queues().Get(name.leaf); q != nil && q.IsLeaf() {
			s.pool(name.pool).branch(q).member(name.user).recent = recent
		}
	}
}
