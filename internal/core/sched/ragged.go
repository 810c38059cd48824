package sched

// A request's tasks are a sorted slice, in which it is slow to add or remove
// anywhere but at the ends. One kill or edit may do that a million times. So while
// the journal is read, a task that leaves only leaves a gap, one that is out of
// order waits beside the slice, and each request is put right once at the end.

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
)

// ragged is what is still to be put right in a request. Its first task is never a gap.
type ragged struct {
	// gaps counts the tasks without a Config.
	gaps int
	late []mirror.Pending
}

// mayBeRagged reports whether a request's slice can be left untidy, and notes that it is.
func (s *Scheduler) mayBeRagged(r *request) bool {
	if !s.syncing || r.isGang() {
		return false
	}
	if r.gaps+len(r.late) == 0 {
		s.ragged = append(s.ragged, r)
	}
	return true
}

func (s *Scheduler) insertTask(r *request, task mirror.Pending) {
	switch at, gap := r.find(task.ID); {
	case gap:
		r.tasks[at] = task
		r.gaps--
	case at < len(r.tasks) && s.mayBeRagged(r):
		r.late = append(r.late, task)
	default:
		r.tasks = slices.Insert(r.tasks, at, task)
	}
}

func (s *Scheduler) cutTask(r *request, at int) {
	if at > 0 && s.mayBeRagged(r) {
		r.tasks[at].Config = nil
		r.gaps++
		return
	}
	for r.tasks = lists.Cut(r.tasks, at); r.gaps > 0 && r.tasks[0].Config == nil; r.gaps-- {
		r.tasks = lists.Cut(r.tasks, 0)
	}
}

func (r *request) tidy() {
	if r.gaps > 0 {
		r.tasks = slices.DeleteFunc(r.tasks, func(task mirror.Pending) bool { return task.Config == nil })
	}
	if len(r.late) > 0 {
		r.tasks = append(r.tasks, r.late...)
		slices.SortFunc(r.tasks, func(a, b mirror.Pending) int { return cmp.Compare(a.ID, b.ID) })
	}
	r.ragged = ragged{}
}

func (s *Scheduler) endSync() {
	for _, r := range s.ragged {
		r.tidy()
	}
	s.syncing, s.ragged = false, nil
}
