package control

import (
	"cmp"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// pruneSlack is the part of a bound by which history may pass it, so that
	// it is pruned in batches.
	pruneSlack = 100
	// pruneBatch bounds the tasks or jobs that are forgotten in one go.
	pruneBatch = 10_000
)

// history lists ended tasks and jobs in the order in which they are forgotten.
type history struct {
	tasks endings[state.TaskID]
	jobs  endings[state.JobID]
	// jobEnds holds each ended job's end; a listed one with another has run again.
	jobEnds map[state.JobID]state.Time
}

type ending[ID any] struct {
	id ID
	at state.Time
}

// endings may list what has been forgotten since.
type endings[ID any] []ending[ID]

func (e *endings[ID]) push(id ID, at state.Time) { *e = append(*e, ending[ID]{id, at}) }

// compact drops stale entries once they outnumber the live ones.
func (e *endings[ID]) compact(live int, stale func(ending[ID]) bool) {
	if len(*e) > 2*live+1000 {
		*e = slices.Clone(slices.DeleteFunc(*e, stale))
	}
}

func (e endings[ID]) sort() {
	slices.SortStableFunc(e, func(a, b ending[ID]) int { return cmp.Compare(a.at, b.at) })
}

func (h *history) endJob(id state.JobID, at state.Time) {
	if known, ok := h.jobEnds[id]; !ok || known != at {
		h.jobEnds[id] = at
		h.jobs.push(id, at)
	}
}

func (h *history) reopenJob(id state.JobID) { delete(h.jobEnds, id) }

func (c *Controller) loadHistory() {
	h := &c.history
	h.jobEnds = map[state.JobID]state.Time{}
	for j := range c.state.Jobs() {
		if j.Ended {
			h.endJob(j.ID, j.EndedAt)
		}
	}
	if c.endedTasks() > 0 {
		for task := range c.state.Tasks(0) {
			if forgettable(task) {
				h.tasks.push(task.ID, task.Changed)
			}
		}
	}
	h.jobs.sort()
	h.tasks.sort()
	c.timers.set(historyTimer, 0, c.now())
}

func (c *Controller) endedTasks() int { return c.state.TaskCounts().Sum(job.State.Ended) }

func forgettable(task state.Task) bool { return task.State.Ended() && !task.Lingering }

// rememberEnded lists a task, and drops what its instance has too many of.
func (c *Controller) rememberEnded(task state.Task) {
	if !task.Lingering {
		c.history.tasks.push(task.ID, task.Changed)
	}
	if task.Previous != 0 {
		c.forgetTasks(c.tasksBeyond(c.state.Instance(task.Key()), c.options.EndedTasksPerInstance, nil))
	}
}

// tasksBeyond appends an instance's ended tasks but for the newest kept.
func (c *Controller) tasksBeyond(instance state.Instance, kept int, ids []state.TaskID) []state.TaskID {
	for task := range c.state.History(instance) {
		if forgettable(task) {
			if kept--; kept < 0 {
				ids = append(ids, task.ID)
			}
		}
	}
	return ids
}

func (c *Controller) forgetTasks(ids []state.TaskID) {
	if len(ids) > 0 {
		c.do(state.ForgetTasks{Tasks: takeSorted(&ids)})
	}
}

func (c *Controller) pruneHistory() {
	c.pruneTasks()
	c.pruneJobs()
}

// due reports whether pruning should begin for a list with the given oldest
// entry.
func (c *Controller) due(oldest state.Time, count, limit int) bool {
	age := c.options.HistoryAge
	return count > limit+limit/pruneSlack || c.reached(historyTimer, 0, oldest.Add(age+age/pruneSlack))
}

func (c *Controller) expired(at state.Time) bool { return at.Add(c.options.HistoryAge) <= c.now() }

func (c *Controller) pruneTasks() {
	list, count := &c.history.tasks, c.endedTasks()
	gone := func(e ending[state.TaskID]) bool {
		task, _ := c.state.Task(e.id)
		return !forgettable(task)
	}
	list.compact(count, gone)
	if len(*list) == 0 || !c.due((*list)[0].at, count, c.options.EndedTasks) {
		return
	}
	var ids []state.TaskID
	for len(*list) > 0 && len(ids) < pruneBatch && (count-len(ids) > c.options.EndedTasks || c.expired((*list)[0].at)) {
		if !gone((*list)[0]) {
			ids = append(ids, (*list)[0].id)
		}
		*list = (*list)[1:]
	}
	c.forgetTasks(ids)
	c.timers.set(historyTimer, 0, c.now().Add(time.Second))
}

func (c *Controller) pruneJobs() {
	h := &c.history
	stale := func(e ending[state.JobID]) bool {
		at, ended := h.jobEnds[e.id]
		return !ended || at != e.at
	}
	h.jobs.compact(len(h.jobEnds), stale)
	if len(h.jobs) == 0 || !c.due(h.jobs[0].at, len(h.jobEnds), c.options.EndedJobs) {
		return
	}
	for n := min(len(h.jobs), pruneBatch); n > 0 && (len(h.jobEnds) > c.options.EndedJobs || c.expired(h.jobs[0].at)); n-- {
		oldest := h.jobs[0]
		h.jobs = h.jobs[1:]
		if stale(oldest) {
			continue
		}
		var ids []state.TaskID
		for _, instance := range c.state.Instances(oldest.id, 0) {
			ids = c.tasksBeyond(instance, 0, ids)
		}
		c.forgetTasks(ids)
		delete(h.jobEnds, oldest.id)
		if c.state.Job(oldest.id).Tasks == (state.TaskCounts{}) {
			c.do(state.ForgetJob{Job: oldest.id})
		} else {
			// A task lingers on a node: the job goes to the back of the line.
			h.endJob(oldest.id, c.now())
		}
	}
	c.timers.set(historyTimer, 0, c.now().Add(time.Second))
}
