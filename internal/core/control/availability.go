package control

import (
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// disruption is all that waits to take tasks of one job down. They spend one
// budget, in the order update, drains, restarts.
type disruption struct {
	rollout          *rollout
	drains, restarts []state.TaskID
	// young are RUNNING tasks that may not have been so for upFor yet.
	young []state.TaskID
	upFor time.Duration
}

// disrupt returns a job's disruption, and begins to follow its tasks if it had none.
func (c *Controller) disrupt(j *state.Job) *disruption {
	d := c.disruptions[j.ID]
	if d == nil {
		d = &disruption{}
		c.disruptions[j.ID] = d
	}
	return d
}

func (d *disruption) observe(task state.Task) {
	if task.State == job.Running {
		d.young = append(d.young, task.ID)
	} else if d.rollout != nil {
		d.rollout.down = append(d.rollout.down, task.Instance)
	}
}

func upFrom(j *state.Job, task state.Task) state.Time {
	return task.Changed.Add(j.Policy.Availability.UpFor)
}

func isUp(j *state.Job, task state.Task, now state.Time) bool {
	return task.State == job.Running && upFrom(j, task) <= now
}

// guarded reports whether a task must wait for its turn to be stopped. One that
// is not up costs no availability, unless none may be down.
func (c *Controller) guarded(j *state.Job, task state.Task) bool {
	return isUp(j, task, c.now()) || c.startsFirst(j, task)
}

// youngTasks returns a job's tasks that are RUNNING and do not count as up yet.
func youngTasks(s *state.State, j *state.Job, now state.Time) []state.TaskID {
	if j.Policy.Availability.UpFor == 0 {
		return nil
	}
	var young []state.TaskID
	for task := range s.ActiveTasks(j.ID) {
		if task.State == job.Running && !isUp(j, task, now) {
			young = append(young, task.ID)
		}
	}
	return young
}

// down returns how many of a job's instances are not up. It calls youngTasks
// once for each upFor, and keeps the answer current from the journal.
func (c *Controller) down(j *state.Job, d *disruption) int {
	if upFor := j.Policy.Availability.UpFor; upFor != d.upFor {
		d.upFor, d.young = upFor, youngTasks(c.state, j, c.now())
	}
	d.young = slices.DeleteFunc(d.young, func(id state.TaskID) bool {
		task, _ := c.state.Task(id)
		return task.State != job.Running || c.reached(jobTimer, uint64(j.ID), upFrom(j, task))
	})
	slices.Sort(d.young)
	d.young = slices.Compact(d.young)
	return j.Down() + len(d.young)
}

// budget returns how many more of a job's instances may be taken down. Where none
// may be down, what is removed for good still goes, once all others are up.
func (c *Controller) budget(j *state.Job, d *disruption) int {
	return max(j.AllowedDown(), 1) - c.down(j, d)
}

func (c *Controller) settleDisruptions(id state.JobID) {
	j := c.state.Job(id)
	if j.ActiveUpdate() != nil {
		// The others spend only what the update leaves once it is at rest. It may be
		// about to turn back or to end, and its batch's size then counts no more.
		version, marked := c.state.Version(), len(c.instances)
		if c.settleUpdate(j, c.disrupt(j)); c.state.Version() != version || len(c.instances) != marked {
			mark(&c.jobs, id)
			return
		}
	}
	d := c.disruptions[id]
	if d == nil {
		return
	}
	d.drains = c.evictInTurn(id, d, d.drains, job.Draining, job.ReasonDrained, func(task state.Task) bool {
		return c.state.Node(task.Node).Mode == state.Draining
	})
	d.restarts = c.evictInTurn(id, d, d.restarts, job.Restarting, job.ReasonRestarted, func(task state.Task) bool {
		return c.state.Instance(task.Key()).Restart
	})
	if c.state.Job(id).ActiveUpdate() == nil {
		if d.rollout != nil && j.Outgoing > 0 {
			c.markInstances(id, func(instance state.Instance) bool { return instance.Outgoing != 0 })
		}
		if d.rollout = nil; len(d.drains)+len(d.restarts) == 0 {
			delete(c.disruptions, id)
		}
	}
}

// evictInTurn stops the first of the tasks while availability holds, and
// returns those that must wait.
func (c *Controller) evictInTurn(id state.JobID, d *disruption, tasks []state.TaskID, to job.State, reason job.Reason, wanted func(state.Task) bool) []state.TaskID {
	for ; len(tasks) > 0; tasks = tasks[1:] {
		task, _ := c.state.Task(tasks[0])
		instance := c.state.Instance(task.Key())
		if !task.State.Placed() || task.State.Stopping() || instance.Task != task.ID || !wanted(task) {
			continue
		}
		j := c.state.Job(id)
		if reason == job.ReasonDrained {
			j = drainedFrom(c.state.Node(task.Node), j)
		}
		if c.startsFirst(j, task) {
			if !c.maySurge(j, task.Key(), c.state.Config(instance.Config)) {
				break
			}
			c.do(launchBeside(task))
			continue
		}
		// Batch work serves nobody, so unless it states an availability its restart need not wait.
		unguarded := reason == job.ReasonRestarted && j.Kind != job.Service && j.Policy.Availability == job.Availability{}
		if !unguarded && isUp(j, task, c.now()) && c.budget(j, d) <= 0 {
			break
		}
		c.do(state.Move{Transitions: []state.Transition{{Task: task.ID, To: to, Reason: reason}}})
	}
	return tasks
}

// Blocker is a job whose availability holds up a drain.
type Blocker struct {
	Job           job.Key
	Down, Allowed int
}

// DrainBlockers returns the jobs that keep tasks on a draining node.
func DrainBlockers(s *state.State, node state.NodeID, now state.Time) []Blocker {
	if n := s.Node(node); n == nil || n.Mode != state.Draining {
		return nil
	}
	var blockers []Blocker
	seen := map[state.JobID]bool{}
	for task := range s.NodeTasks(node) {
		if task.State != job.Running || seen[task.Job] {
			continue
		}
		seen[task.Job] = true
		j := drainedFrom(s.Node(node), s.Job(task.Job))
		blockers = append(blockers, Blocker{j.Key, j.Down() + len(youngTasks(s, j, now)), j.AllowedDown()})
	}
	return blockers
}
