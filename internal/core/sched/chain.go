package sched

import (
	"maps"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// link is an eviction, and through cause those that led to it. A victim's
// replacement carries this chain and passes it on to its own victims, and the
// evictor carries it until it starts.
//
// That is why evictions end, whatever the queues and limits. Every eviction adds
// its evictor's job to a chain that began with a task from outside, and a task
// whose job is in its chain more than maxTurns times evicts nothing. So chains
// are finite, and each branches only into the victims of one eviction.
type link struct {
	evictor state.JobID
	cause   *link
	// contested is the resources that this eviction, or any of its causes, was for.
	contested kinds
}

// then returns the chain with one more eviction.
func (l *link) then(evictor state.JobID, short kinds) *link {
	if l != nil {
		short |= l.contested
	}
	return &link{evictor, l, short}
}

const (
	// maxLaps is how often a job may be in a chain and still lose a task to it from another leaf.
	maxLaps = 2
	// maxTurns also allows for claims that are lost, as when their node fails.
	maxTurns = 3
)

// laps returns how often a job is in a chain.
func (l *link) laps(id state.JobID) (laps int) {
	for ; l != nil; l = l.cause {
		laps += count(l.evictor == id)
	}
	return laps
}

// chains holds the chain of each instance that has not started since its eviction.
type chains struct {
	byInstance map[state.InstanceKey]*link
	// sweepAt is how many call for dropping those that will never start.
	sweepAt int
}

// chainOf returns the chain of a request's first task that has no claim.
func (s *Scheduler) chainOf(r *request) *link {
	if len(s.chains.byInstance) == 0 {
		return nil
	}
	task, _ := s.state.Task(r.tasks[len(r.claims)].id)
	return s.chains.byInstance[task.Key()]
}

func (s *Scheduler) setChain(id state.TaskID, chain *link) {
	c := &s.chains
	if len(c.byInstance) > c.sweepAt {
		maps.DeleteFunc(c.byInstance, func(key state.InstanceKey, _ *link) bool { return !s.state.Instance(key).Open() })
		c.sweepAt = 2 * len(c.byInstance)
	}
	task, _ := s.state.Task(id)
	c.byInstance[task.Key()] = chain
}

// spares reports whether evicting an occupant would only hand its room round
// again: it is of another leaf, and its job led to the task's own eviction. A task
// that would borrow nothing contested has the better right, and gets maxLaps tries.
func (h *hunt) spares(o *occupant) bool {
	own, theirs := h.variant.cohort.leaf, o.variant.cohort.leaf
	if h.chain == nil || theirs == own || theirs.pool != own.pool {
		return false
	}
	laps := h.chain.laps(o.job.id)
	if laps == 0 {
		return false
	}
	side, _ := sides(own, theirs)
	spared := laps > maxLaps || kindsOf(h.need)&h.chain.contested&^side.inside(h.need) != 0
	h.spared = h.spared || spared
	return spared
}
