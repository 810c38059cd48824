package sched

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Holding is what is held for a task or gang that is first in line and cannot start.
type Holding struct {
	Job         job.Key
	Queue, Pool string
	// ExpectedStart is by the time limits of the tasks that it waits for; 0 if they do not tell.
	ExpectedStart state.Time
	// Need is the demand of the task, or of the whole gang.
	Need resource.Quantities
	// Nodes is empty while it waits for a maximum or limit, which Ceiling then
	// names. It keeps only headroom there.
	Nodes   []HeldRoom
	Ceiling string
}

// HeldRoom is a Holding's part of one node.
type HeldRoom struct {
	Node      string
	Tasks     int
	Resources resource.Quantities
}

// Holds lists the holds by pool and queue. It changes no decision.
func (s *Scheduler) Holds() (all []Holding) {
	s.Sync()
	for _, p := range s.pools {
		p.reshare()
		for _, leaf := range p.leaves {
			for _, h := range leaf.holds {
				if holding, holds := s.describeHold(h); holds {
					all = append(all, holding)
				}
			}
		}
	}
	return all
}

func (s *Scheduler) describeHold(h *hold) (Holding, bool) {
	r, names := h.request, s.state.Names()
	f, ceilings := h.foresee()
	if !h.stale() && len(h.slots) > 0 && len(f.slots) > 0 {
		f = h.forecast // Of equal choices, the one that is booked.
	}
	holding := Holding{Job: s.state.Job(r.job.id).Key, Queue: h.leaf.queue.Path, Pool: h.leaf.pool.name, Need: names.Quantities(r.need)}
	start := f.start
	if passed := firstPassed(ceilings, r.need); passed >= 0 {
		// It may go on to wait for a node, or for a wider ceiling.
		a := s.attempt(r, true)
		holding.Ceiling, start = r.describe(&ceilings[passed]), a.expectedStart(nil, r.variant.cohort.appendCeilings(nil, r.need))
	}
	if start < unknown {
		holding.ExpectedStart = max(start, s.now())
	}
	for _, slot := range f.slots {
		var held resource.Vector
		held.AddTimes(r.variant.config.Vector, int64(slot.tasks))
		holding.Nodes = append(holding.Nodes, HeldRoom{slot.node.name, slot.tasks, names.Quantities(held)})
	}
	return holding, f.start != never
}
