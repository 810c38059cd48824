package sched

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
)

// A task of a service on every node has only one node to go to, so it is served
// before any line, and no hold keeps it out. If its node is full of work that will
// end, it gets an allocation there, and nothing else starts until enough has.
//
// It also ranks above every priority, which binds only its own role. Its limits and
// maxima hold, and it yields to work that could evict it. Where services leave it no
// room it is kept none, which would stop the node for ever.

// serveEveryNode starts the tasks that are for one on every node, or keeps room for them.
func (p *pool) serveEveryNode() {
	s := p.s
	for i, listed := 0, len(p.everyNode); i < listed && s.budget > 0; i++ {
		r := p.everyNode[i]
		if r.bucket == nil {
			continue
		}
		if _, stopped := s.cluster.Running.Stops(r.job); !stopped && (!r.config.Shape.HasRoom() || !s.start(r, true)) {
			s.keepRoomOnItsNode(r)
		}
	}
	p.everyNode = slices.DeleteFunc(p.everyNode, func(r *request) bool { return r.bucket == nil })
}

func (s *Scheduler) keepRoomOnItsNode(r *request) {
	n, _ := r.config.Shape.Only()
	if n == nil || r.config.Shape.HasRoom() || !fit.Test(&r.config.Shape.Task, &n.Node, fit.Room{Room: &n.Base, Lack: fit.Short}).Fits() {
		return
	}
	// Whoever has evicted here must start first.
	awaited := slices.ContainsFunc(n.Occupants, func(o *mirror.Occupant) bool { return o.IsAllocation() && !o.Allocation.Kept })
	if a := s.attempt(r, true); !awaited && a.underCeilings() && r.config.WouldBorrow(n, r.need) < 0 {
		s.draftAllocations(r, []mirror.Placement{{Pending: r.tasks[0], Node: n, GPUs: n.LaterDevices(&n.Base, r.config.Config)}}, allocationTerms{kept: true})
	}
}
