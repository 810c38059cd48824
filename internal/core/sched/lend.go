package sched

import (
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Held room may stand idle for hours. It is lent to batch work that the held work
// will have the right to evict, and that stops quickly. Such work takes it only if
// it finds no other, and the hold goes on counting that room as its own.

// longestRecall is the most that a task may take to stop if it is to be lent held room.
const longestRecall = 2 * time.Minute

// mayBorrow reports whether the request is one that little is lost by evicting.
func (a *attempt) mayBorrow() bool {
	r, c := a.request, a.config
	return r.leaf.pool.mayEvict() && !r.job.Service && !r.mixed && r.replaces == 0 && c.Tier != job.Production &&
		!r.leaf.Spec.NoPreemption && c.StopTime() <= longestRecall && !a.s.state.Job(r.job.ID).Policy.NoRerun
}

// lends reports whether the held work could evict the attempt's when it needs its room.
func (h *hold) lends(a *attempt) bool {
	r, shield := a.request, a.request.leaf.Spec.MinRunTime
	if h.start <= a.s.now().Add(shield+longestRecall) || shield > 0 && h.start >= unknown || h.request.job == r.job {
		return false
	}
	if h.leaf == r.leaf {
		return h.request.class().Outranks(r.class())
	}
	// The task must borrow all that the held work may need back, which must be inside its own guarantee by then.
	mine, theirs := mirror.Sides(r.leaf.Queue, h.leaf.Queue)
	for i, amount := range r.need {
		if amount > 0 && h.request.need.At(i) > 0 && max(mine.Spare(i), r.leaf.Spare(i)) >= amount && !h.leavesEnough(i, amount) {
			return false
		}
	}
	for i, amount := range h.request.need {
		if amount > 0 && amount > theirs.Spare(i)+h.awaitedOfItsOwn(i) {
			return false
		}
	}
	return !mine.Guarantees(r.need) && !r.leaf.Guarantees(r.need)
}

// leavesEnough reports whether a resource is none that the held work would have to take back.
func (h *hold) leavesEnough(i int, amount resource.Amount) bool {
	for _, held := range h.rooms {
		if held.spareBeside(nil).Free.At(i) < amount {
			return false
		}
	}
	return true
}

// awaitedOfItsOwn returns how much of a resource its own leaf's tasks will have freed in the held room.
func (h *hold) awaitedOfItsOwn(i int) (freed resource.Amount) {
	for _, held := range h.rooms {
		for _, o := range held.node.Occupants {
			if o.Config.Class.Leaf == h.leaf.Queue && held.awaits(o) {
				freed += o.Config.Vector.At(i)
			}
		}
	}
	return freed
}

// hasLent reports whether a task is in room that was lent for a request, which can still evict it.
func (r *request) hasLent(o *mirror.Occupant) bool {
	if o.Leaving || !o.LentBy(r.job) {
		return false
	}
	if class := o.Config.Class; class.Leaf == r.leaf.Queue {
		return r.class().Outranks(class)
	}
	return o.Config.Class.Leaf.Above(false)&o.Shared() != 0
}

// lenders returns the jobs whose held room the attempt borrows on a node.
func (a *attempt) lenders(n *mirror.Node) (jobs []state.JobID) {
	for i := 0; a.borrowing && i < len(a.s.held[n]); i++ {
		if h := a.s.held[n][i].hold; h.lends(a) {
			jobs = append(jobs, h.request.job.ID)
		}
	}
	return jobs
}
