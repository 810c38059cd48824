package preempt

import (
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Chain is an eviction, and through cause those that led to it.
//
// Queues that are short of different resources could take turns evicting each
// other for ever: A takes back a GPU from B and borrows cpus with it, B takes back
// those cpus and borrows the GPU again. So a victim's replacement carries the chain
// of its eviction until it starts, and passes it on to its own victims. B then sees
// that it would borrow what it was evicted for, and leaves A alone.
//
// That rule ends the loops that are common. A plain bound ends all others: each
// eviction adds its evictor's job to a chain, and a job that is in its chain
// maxTurns times evicts nothing. So every chain is finite, with no timer.
type Chain struct {
	evictor state.JobID
	cause   *Chain
	// contested is the resources that this eviction, or any of its causes, was for.
	contested mirror.Resources
}

// maxTurns also allows for an evictor that loses its room, as when the node fails.
const maxTurns = 3

// Then returns the chain, which may be nil, with one more eviction.
func (c *Chain) Then(evictor state.JobID, short mirror.Resources) *Chain {
	if c != nil {
		short |= c.contested
	}
	return &Chain{evictor, c, short}
}

// turns returns how often a job is in a chain.
func (c *Chain) turns(id state.JobID) (turns int) {
	for ; c != nil; c = c.cause {
		if c.evictor == id {
			turns++
		}
	}
	return turns
}

func (c *Chain) exhausts(id state.JobID) bool { return c.turns(id) >= maxTurns }

// spares reports whether evicting an occupant would only hand its room round again.
func (s *Search) spares(o *mirror.Occupant) bool {
	e := &s.evictor
	own, theirs := e.Config.Class.Leaf, o.Config.Class.Leaf
	if e.Chain == nil || theirs == own || theirs.Pool != own.Pool || e.Chain.turns(o.Job.ID) == 0 {
		return false
	}
	side, _ := mirror.Sides(own, theirs)
	spared := mirror.ResourcesOf(e.Need)&e.Chain.contested&^side.Inside(e.Need) != 0
	s.spared = s.spared || spared
	return spared
}
