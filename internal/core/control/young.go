package control

import (
	"cmp"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// young follows a job's tasks that are RUNNING, and have not been so for upFor yet.
type young struct {
	upFor time.Duration
	tasks map[state.TaskID]youngTask
	// order has them oldest first, and some that have left tasks since.
	order []youngTask
	// replacements counts those of tasks that took another's place.
	replacements int
}

type youngTask struct {
	id       state.TaskID
	since    state.Time
	replaces bool
}

// youngTasks returns a job's tasks that are RUNNING and do not count as up yet, oldest first.
func youngTasks(s *state.State, j *state.Job, now state.Time) []state.Task {
	if j.UpFor() == 0 {
		return nil
	}
	var tasks []state.Task
	for task := range s.ActiveTasks(j.ID) {
		if task.State == job.Running && !isUp(j, task, now) {
			tasks = append(tasks, task)
		}
	}
	slices.SortStableFunc(tasks, func(a, b state.Task) int { return cmp.Compare(a.Changed, b.Changed) })
	return tasks
}

func (y *young) observe(s *state.State, task state.Task) {
	if y.remove(task.ID); task.State != job.Running || y.upFor == 0 {
		return
	}
	before, known := s.Task(task.Previous)
	entry := youngTask{task.ID, task.Changed, known && before.Before != job.Killing}
	if y.tasks[task.ID], y.order = entry, append(y.order, entry); entry.replaces {
		y.replacements++
	}
}

func (y *young) remove(id state.TaskID) {
	if y.tasks[id].replaces {
		y.replacements--
	}
	delete(y.tasks, id)
}

// down returns how many of a job's instances are not up, and sets a timer for the
// next that will be. It reads all tasks once, and then goes by the journal.
func (c *Controller) down(j *state.Job, d *disruption) int {
	y := &d.young
	if upFor := j.UpFor(); upFor != y.upFor {
		*y = young{upFor: upFor, tasks: map[state.TaskID]youngTask{}}
		for _, task := range youngTasks(c.state, j, c.now()) {
			y.observe(c.state, task)
		}
	}
	for ; len(y.order) > 0; y.order = y.order[1:] {
		if first := y.order[0]; y.tasks[first.id] == first {
			if !c.reached(jobTimer, uint64(j.ID), first.since.Add(y.upFor)) {
				break
			}
			y.remove(first.id)
		}
	}
	return j.Down() + len(y.tasks)
}
