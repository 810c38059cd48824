package sched

import (
	"time"

	"github.com/stint-scheduler/stint/internal/job"
	"github.com/stint-scheduler/stint/internal/state"
)

// aftermath is for how long after an eviction what starts is taken to follow from it.
const aftermath = 30 * time.Second

// evictedAt returns when a request's first task replaced one that was preempted, or never.
func (s *Scheduler) evictedAt(r *request) state.Time {
	task, _ := s.state.Task(r.tasks[0].id)
	if previous, ok := s.state.Task(task.Previous); ok && previous.Reason == job.ReasonPreempted {
		return task.Created
	}
	return never
}

// spares reports whether the task is a victim that would borrow again, and the
// occupant started in the aftermath of its eviction. Evicting that would undo
// the eviction, and give the same cause for another.
func (h *hunt) spares(o *occupant) bool {
	if o.placed < h.evicted || o.placed > h.evicted.Add(aftermath) {
		return false
	}
	own, theirs := h.variant.cohort, o.variant.cohort.leaf
	side, use := own.leaf, own.leaf.future
	if theirs != side && theirs.pool == side.pool {
		side, _ = sides(side, theirs)
		use = side.future
	} else if own.tier == production {
		use = side.production
	}
	for i, amount := range h.need {
		if guarantee := side.share.Guarantee.At(i); amount > 0 && use.At(i)+amount > guarantee && guarantee < h.pool.capacity.At(i) {
			return true
		}
	}
	return false
}
