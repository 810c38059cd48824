package faultsim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// evictedFor begins a victim's message, and the evictor's job follows.
const evictedFor = "preempted for "

func isEviction(task state.Task) bool {
	return task.State == job.Preempting && task.Reason == job.ReasonPreempted
}

// checkEvictions holds that each victim's message names a job that had the right to evict it.
func (s *step) checkEvictions() error {
	victims := s.tasks(func(change state.Change) bool { return isEviction(change.Task) })
	evictors := make([]*state.Job, len(victims))
	for i, victim := range victims {
		name, _, _ := strings.Cut(strings.TrimPrefix(s.now.Detail(victim.ID).Message, evictedFor), ":")
		name, _, _ = strings.Cut(name, ",")
		key, _ := job.ParseKey(name)
		if evictors[i] = s.now.JobByKey(key); evictors[i] == nil || evictors[i].ID == victim.Job {
			return fmt.Errorf("eviction: the message of %s names no other job", s.before().name(victim))
		}
		s.evictions = append(s.evictions, &eviction{victim: victim, evictor: evictors[i].ID, instances: s.allocated(evictors[i].ID)})
	}
	for i, victim := range victims {
		if err := s.checkEviction(victim, evictors[i].ID); err != nil {
			return fmt.Errorf("eviction: %s, for %s: %w", s.before().name(victim), evictors[i].Key, err)
		}
	}
	return nil
}

func (s *step) checkEviction(victim work, evictor state.JobID) error {
	count := s.before()
	if leaf := count.queue(victim.config.Queue); leaf.NoPreemption || victim.Changed.Sub(victim.PlacedAt) < leaf.MinRunTime {
		return fmt.Errorf("%s shields it", leaf.Path)
	}
	// A gang goes as one, for any of its members; and any of the evictor's tasks will do.
	members := []work{victim}
	if count.policy(victim.Job).Gang {
		members = those(count.placed, func(w work) bool { return w.Job == victim.Job })
	}
	err := errors.New("its evictor has no task")
	for _, w := range those(count.active, func(w work) bool { return w.Job == evictor }) {
		for _, member := range members {
			if err = s.checkRight(w, member.config); err == nil {
				return nil
			}
		}
	}
	return err
}

// outranks reports whether work may evict other work of its own leaf.
func outranks(a, b *config) bool {
	return a.Tier == job.Production && b.Tier != job.Production || a.Tier == b.Tier && a.Role == b.Role && a.Priority > b.Priority
}

// sideOf returns the child, towards a task's leaf, of its lowest common ancestor with another's.
func (c *census) sideOf(own, other *config) *queue.Queue {
	side := c.queue(own.Queue)
	for !under(side.Parent, other) {
		side = side.Parent
	}
	return side
}

func (s *step) checkRight(evictor work, victim *config) error {
	own := evictor.config
	if own.Queue == victim.Queue {
		if outranks(own, victim) {
			return nil
		}
		return errors.New("its evictor does not outrank it")
	}
	s.seen["took back a guarantee"]++
	// The lender is judged by the least that it can be said to use, and the borrower by the most.
	least := s.after().without(func(w work) bool { return stopping(w) || w.ID == evictor.ID })
	most := s.before().with(s.before().kept...).with(those(s.before().pending, func(w work) bool { return s.hasEvicted(w.Job) })...)
	leaf, pool := most.queue(victim.Queue), victim.Pool
	err := fmt.Errorf("it borrows nothing that its evictor in %s asks for", own.Queue)
	for _, name := range victim.demand.Names() {
		if own.demand[name] == 0 && !most.policy(evictor.Job).Gang || most.borrowed(leaf, pool, name) <= 0 || most.borrowed(most.sideOf(victim, own), pool, name) <= 0 ||
			victim.Tier == job.Production && most.productionBorrowed(leaf, pool, name) <= 0 {
			continue
		}
		lender := least.sideOf(own, victim)
		if least.borrowed(lender, pool, name)+own.demand[name] <= 0 {
			return nil
		}
		err = fmt.Errorf("its evictor would take %s above its guarantee of %s", lender.Path, name)
	}
	return err
}

// mayBeTakenBack reports whether a waiting task may have counted as placed for a part
// of this pass. One that the same pass would evict goes back in line, and leaves no trace.
func (s *step) mayBeTakenBack(w work) bool {
	return slices.ContainsFunc(s.commit.Changes, func(change state.Change) bool {
		if change.Kind != state.TaskChanged || change.Task.Job == w.Job || s.now.Config(change.Task.Config) == nil {
			return false
		}
		other := s.after().config(change.Task.Config)
		return isEviction(change.Task) || change.Task.State == job.Assigned && (other.Queue != w.config.Queue || outranks(other, w.config))
	})
}
