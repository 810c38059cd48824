package control

import (
	"math"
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

// history has what has ended and is still remembered.
type history struct {
	tasks  shelf[state.TaskID]
	jobs   shelf[state.JobID]
	pruned shelf[job.Key]
	// jobEnds holds each ended job's end; a listed one with another has run again.
	jobEnds map[state.JobID]state.Time
	// awaited is how many records were last found to be needed, which the bound leaves out.
	awaited int
	// crowded are the roles whose ended jobs may have to go early; see pruneCrowded.
	crowded []string
}

func (h *history) endJob(j *state.Job, at state.Time) {
	if known, ok := h.jobEnds[j.ID]; !ok || known != at {
		h.reopenJob(j)
		h.jobEnds[j.ID] = at
		h.jobs.push(j.Key.Role, j.ID, at)
	}
}

func (h *history) reopenJob(j *state.Job) {
	if _, ended := h.jobEnds[j.ID]; ended {
		delete(h.jobEnds, j.ID)
		h.jobs.noteGone(j.Key.Role, 1)
	}
}

func (c *Controller) loadHistory() {
	h := &c.history
	*h = history{
		jobEnds: map[state.JobID]state.Time{},
		tasks: newShelf(func(e ending[state.TaskID]) bool {
			task, _ := c.state.Task(e.id)
			return !forgettable(task)
		}),
		jobs: newShelf(func(e ending[state.JobID]) bool {
			at, ended := h.jobEnds[e.id]
			return !ended || at != e.at
		}),
		pruned: newShelf(func(e ending[job.Key]) bool {
			pruned := c.state.Pruned(e.id)
			return pruned == nil || pruned.EndedAt > e.at
		}),
	}
	for j := range c.state.Jobs() {
		if j.Ended {
			h.endJob(j, j.EndedAt)
			c.noteIfCrowded(j.Key.Role)
		}
	}
	if c.endedTasks() > 0 {
		for task := range c.state.Tasks(0) {
			if forgettable(task) {
				c.listTask(task, task.Changed)
			}
		}
	}
	for pruned := range c.state.PrunedJobs() {
		h.pruned.push(pruned.Key.Role, pruned.Key, pruned.EndedAt)
	}
	h.jobs.sort()
	h.tasks.sort()
	h.pruned.sort()
	c.timers.set(historyTimer, 0, c.now())
}

func (c *Controller) endedTasks() int { return c.state.TaskCounts().Sum(job.State.Ended) }

func forgettable(task state.Task) bool { return task.State.Ended() && !task.Lingering }

func (c *Controller) listTask(task state.Task, at state.Time) {
	if j := c.state.Job(task.Job); j != nil {
		c.history.tasks.push(j.Key.Role, task.ID, at)
	}
}

// rememberEnded lists a task, and drops what its instance has too many of. The
// first failure stays, since it most often shows the cause of the rest.
func (c *Controller) rememberEnded(task state.Task) {
	if !task.Lingering {
		c.listTask(task, task.Changed)
	}
	if task.Previous == 0 {
		return
	}
	instance, kept := c.state.Instance(task.Key()), c.options.EndedTasksPerInstance
	var ids []state.TaskID
	for earlier := range c.state.History(instance) {
		if forgettable(earlier) {
			if kept--; kept < 0 && earlier.ID != instance.FirstFailure {
				ids = append(ids, earlier.ID)
			}
		}
	}
	c.forgetTasksOf(c.state.Job(task.Job), ids)
}

func (c *Controller) forgetTasksOf(j *state.Job, ids []state.TaskID) {
	if len(ids) > 0 {
		c.history.tasks.noteGone(j.Key.Role, len(ids))
		c.do(state.ForgetTasks{Tasks: takeSorted(&ids)})
	}
}

func (c *Controller) pruneHistory() {
	c.pruneTasks()
	c.pruneJobs()
	c.pruneCrowded()
	c.pruneRecords()
}

// overdue returns what is to go from a shelf, once enough has gathered. While it
// returns anything, it is asked again each second.
func overdue[ID any](c *Controller, s *shelf[ID], count, limit int, age time.Duration) []ending[ID] {
	s.compact(count)
	expiry := state.Time(math.MinInt64)
	if age > 0 {
		expiry = c.now().Add(-age)
	}
	if s.listed == 0 || count <= limit+limit/pruneSlack && (age == 0 || !c.reached(historyTimer, 0, s.oldest.Add(age+age/pruneSlack))) {
		return nil
	}
	c.timers.set(historyTimer, 0, c.now().Add(time.Second))
	return s.take(expiry, count-limit)
}

func (c *Controller) pruneTasks() {
	count := c.endedTasks()
	var ids []state.TaskID
	for _, e := range overdue(c, &c.history.tasks, count, c.options.EndedTasks, c.options.HistoryAge) {
		task, _ := c.state.Task(e.id)
		if instance := c.state.Instance(task.Key()); instance.Open() && instance.FirstFailure == task.ID && count <= c.options.EndedTasks {
			c.listTask(task, c.now())
		} else {
			ids = append(ids, e.id)
		}
	}
	if len(ids) > 0 {
		c.do(state.ForgetTasks{Tasks: takeSorted(&ids)})
	}
}

func (c *Controller) pruneJobs() {
	h := &c.history
	for _, e := range overdue(c, &h.jobs, len(h.jobEnds), c.options.EndedJobs, c.options.HistoryAge) {
		// A job that ended twice at one instant is listed twice.
		if !h.jobs.gone(e) {
			c.forgetJob(e.id)
		}
	}
}

// forgetJob is for one that has been taken off its shelf.
func (c *Controller) forgetJob(id state.JobID) {
	h := &c.history
	var ids []state.TaskID
	for _, instance := range c.state.Instances(id, 0) {
		for task := range c.state.History(instance) {
			if forgettable(task) {
				ids = append(ids, task.ID)
			}
		}
	}
	c.forgetTasksOf(c.state.Job(id), ids)
	delete(h.jobEnds, id)
	j := c.state.Job(id)
	if j.Tasks != (state.TaskCounts{}) {
		// A task lingers on a node: the job goes to the back of the line.
		h.endJob(j, c.now())
		return
	}
	forget := state.ForgetJob{Job: j.ID}
	if j.Kind == job.Batch {
		forget.Leaves = c.state.RecordOf(j)
		h.pruned.push(j.Key.Role, j.Key, j.EndedAt)
	}
	c.do(forget)
}

// pruneRecords never drops the record of a job that an unfinished one comes after.
func (c *Controller) pruneRecords() {
	h := &c.history
	due := overdue(c, &h.pruned, c.state.PrunedCount()-h.awaited, c.options.PrunedJobs, 0)
	if len(due) == 0 {
		return
	}
	awaited := map[job.Key]bool{}
	for j := range c.state.Jobs() {
		for _, d := range j.Policy.After {
			if !j.Ended && c.state.Pruned(d.Key) != nil {
				awaited[d.Key] = true
			}
		}
	}
	var forget state.ForgetPruned
	for _, e := range due {
		if awaited[e.id] {
			h.pruned.push(e.id.Role, e.id, c.now())
		} else {
			forget.Keys = append(forget.Keys, e.id)
		}
	}
	if h.awaited = len(awaited); len(forget.Keys) > 0 {
		c.do(forget)
	}
}
