package sched

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Holding is what is held for a task or gang that is first in line and cannot start.
type Holding struct {
	Job         job.Key
	Queue, Pool string
	// ExpectedStart is by the expected ends of the tasks that it waits for; 0 if they do not tell.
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
	for _, p := range s.cluster.Pools {
		p.Reshare()
		for _, leaf := range s.pool(p).branches {
			for i := 0; leaf != nil && i < len(leaf.holds); i++ {
				if holding, holds := s.describeHold(leaf.holds[i]); holds {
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
	if h.isBest() && len(h.placements) > 0 && len(f.placements) > 0 {
		f = h.forecast // Of equal choices, the one that is held.
	}
	holding := Holding{Job: s.state.Job(r.job.ID).Key, Queue: h.leaf.Spec.Path, Pool: h.leaf.pool.Name, Need: names.Quantities(r.need)}
	start := f.start
	if len(f.placements) == 0 && start != never {
		// It may go on to wait for a node, or for a wider ceiling.
		a := s.attempt(r, true)
		holding.Ceiling, start = r.describeCeiling(&ceilings[len(ceilings)-1]), a.earliestStart()
	}
	if start < unknown {
		holding.ExpectedStart = max(start, s.now())
	}
	for tasks := range byNode(f.placements) {
		holding.Nodes = append(holding.Nodes, HeldRoom{tasks[0].Node.Name, len(tasks), names.Quantities(demandOf(tasks))})
	}
	return holding, f.start != never
}

func demandOf(placements []mirror.Placement) (demand resource.Vector) {
	for _, p := range placements {
		demand.Add(p.Config.Vector)
	}
	return demand
}
