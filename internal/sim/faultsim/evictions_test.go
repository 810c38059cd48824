package faultsim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// evictedFor begins a victim's message, and the evictor's job follows.
const evictedFor = "preempted for "

// checkEvictions holds that each victim's message names a job that had the right to evict it.
func (c *checker) checkEvictions(batch engine.Batch, count *census) error {
	// The state at the commit's end is the judge, so a victim is passed over if
	// shares or use may have changed after it, or its message has been replaced.
	for i, change := range batch.Changes {
		victim := change.Task
		if change.Kind != state.TaskChanged || victim.State != job.Preempting || victim.Reason != job.ReasonPreempted ||
			slices.ContainsFunc(batch.Changes[i+1:], func(later state.Change) bool {
				return later.Kind == state.QueuesChanged || later.Kind == state.NodeChanged ||
					later.Kind == state.TaskChanged && (later.Task.State.Ended() || later.Task.ID == victim.ID)
			}) {
			continue
		}
		if err := checkEviction(count, victim); err != nil {
			return fmt.Errorf("eviction: %s of %s: %w", victim.ID, count.view.Job(victim.Job).Key, err)
		}
	}
	return nil
}

func checkEviction(count *census, victim state.Task) error {
	view := count.view
	config := view.Config(victim.Config)
	leaf := view.Queues().Get(config.Queue)
	if leaf.NoPreemption || victim.Changed.Sub(victim.PlacedAt) < leaf.MinRunTime {
		return fmt.Errorf("%s shields it", leaf.Path)
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(view.Detail(victim.ID).Message, evictedFor), ":")
	key, err := job.ParseKey(name)
	if err != nil {
		return fmt.Errorf("its message names no evictor: %w", err)
	}
	evictor := view.JobByKey(key)
	if evictor == nil || evictor.ID == victim.Job {
		return fmt.Errorf("%s is not another job", key)
	}
	// Room that is kept for a pending task counts as its queue's use, and is kept only while something stops.
	using := count.placed
	if slices.ContainsFunc(count.placed, func(t state.Task) bool { return t.State.Stopping() && t.ID != victim.ID }) {
		using = count.active
	}
	// The evictor's tasks may differ, and any of them will do.
	err = errors.New("its evictor has no task")
	for task := range view.ActiveTasks(evictor.ID) {
		if err = checkRight(count, using, view.Config(task.Config), config); err == nil {
			break
		}
	}
	return err
}

func checkRight(count *census, using []state.Task, evictor, victim *state.Config) error {
	if evictor.Queue == victim.Queue {
		if evictor.Tier == job.Production && victim.Tier != job.Production ||
			evictor.Tier == victim.Tier && evictor.Role == victim.Role && evictor.Priority > victim.Priority {
			return nil
		}
		return errors.New("its evictor does not outrank it")
	}
	leaf := count.view.Queues().Get(victim.Queue)
	side := leaf
	for !under(side.Parent, evictor) {
		side = side.Parent
	}
	above := func(q *queue.Queue, name string, tasks []state.Task, productionOnly bool) bool {
		guarantee, _ := count.share(q, victim.Pool, name)
		return guarantee < count.sum(tasks, name, func(other *state.Config) bool {
			return under(q, other) && other.Pool == victim.Pool && (!productionOnly || other.Tier == job.Production)
		})
	}
	for name := range count.demand(victim) {
		if count.demand(evictor)[name] > 0 && above(leaf, name, using, false) && above(side, name, using, false) &&
			(victim.Tier != job.Production || above(leaf, name, count.placed, true)) {
			return nil
		}
	}
	return fmt.Errorf("it borrows nothing that its evictor in %s asks for", evictor.Queue)
}
