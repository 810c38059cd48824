package control

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// disruption is all that waits to take tasks of one job down. They spend one
// budget, in the order update, unhealthy tasks, drains, misplaced tasks, restarts.
type disruption struct {
	rollout                     *rollout
	drains, misplaced, restarts []state.TaskID
	unhealthy                   map[state.TaskID]bool
	// asked has the configurations that instances seek room for.
	asked map[state.InstanceKey]state.ConfigID
	// blockedSince is when unhealthy tasks began to wait for their turn, or 0.
	blockedSince state.Time
	young        young
}

// disrupt returns a job's disruption, and begins to follow its tasks if it had none.
func (c *Controller) disrupt(j *state.Job) *disruption {
	d := c.disruptions[j.ID]
	if d == nil {
		d = &disruption{unhealthy: map[state.TaskID]bool{}, asked: map[state.InstanceKey]state.ConfigID{}}
		c.disruptions[j.ID] = d
	}
	return d
}

func (d *disruption) observe(s *state.State, task state.Task) {
	delete(d.unhealthy, task.ID) // its instance enters it again if it still is
	if d.young.observe(s, task); task.State != job.Running && d.rollout != nil {
		d.rollout.down = append(d.rollout.down, task.Instance)
	}
}

func upFrom(j *state.Job, task state.Task) state.Time {
	return task.Changed.Add(j.UpFor())
}

func isUp(j *state.Job, task state.Task, now state.Time) bool {
	return task.State == job.Running && upFrom(j, task) <= now
}

// hasServed reports whether stopping a task may lose something: it is RUNNING, or
// may be again in a moment, when its check passes or its node is heard from.
func hasServed(task state.Task) bool {
	return task.State == job.Running || task.State == job.Partitioned || task.Unhealthy()
}

// mayStop reports whether a job's availability allows a task to be stopped now.
// Where none may be down, what is removed for good still goes, once all others are up.
func (c *Controller) mayStop(j *state.Job, d *disruption, task state.Task) bool {
	if !hasServed(task) {
		return true
	}
	down := c.down(j, d)
	if task.Unhealthy() {
		down = c.downButHealthy(j, d)
	} else if task.State == job.Partitioned {
		down -= int(j.Tasks[job.Partitioned])
	} else if self, young := d.young.tasks[task.ID]; young {
		// A task that is not up yet is down already, but it may well be serving. It waits
		// for the others that are being replaced, or a new service would go all at once.
		if down -= len(d.young.tasks) - d.young.replacements; self.replaces {
			down--
		}
	}
	return down < max(j.AllowedDown(), 1)
}

func (c *Controller) settleDisruptions(id state.JobID) {
	j := c.state.Job(id)
	if d := c.disruptions[id]; d != nil {
		d.forgetAsking()
	}
	if j.ActiveUpdate() != nil {
		// The others spend only what the update leaves once it is at rest. It may be
		// about to turn back or to end, and its batch's size then counts no more.
		version, marked := c.state.Version(), len(c.instances)
		if c.settleUpdate(j, c.disrupt(j)); c.state.Version() != version || len(c.instances) != marked {
			mark(&c.jobs, id)
			return
		}
	}
	shrinking := false
	if j.OpenInstances() > j.Size()-int(j.Outcomes[state.Killed]+j.Outcomes[state.Failed]) {
		var removed job.Instances
		if removed, shrinking = Shrink(c.state, j, c.now()); len(removed) > 0 {
			c.do(state.SetInstances{Job: id, Instances: removed})
		}
		if shrinking {
			c.down(c.state.Job(id), c.disrupt(j)) // for its timers
		}
	}
	d := c.disruptions[id]
	if d == nil {
		return
	}
	c.replaceUnhealthy(id, d)
	d.drains = c.evictInTurn(id, d, d.drains, job.Draining, job.ReasonDrained, c.staysInLine)
	d.misplaced = c.evictInTurn(id, d, d.misplaced, job.Restarting, job.ReasonMisplaced, func(task state.Task) bool {
		return !finishes(c.state.Job(id)) && Misplaced(c.state, task)
	})
	d.restarts = c.evictInTurn(id, d, d.restarts, job.Restarting, job.ReasonRestarted, func(task state.Task) bool {
		return c.state.Instance(task.Key()).Restart
	})
	c.giveBackRoom(d)
	if c.state.Job(id).ActiveUpdate() == nil {
		if d.rollout != nil && j.Outgoing > 0 {
			c.markInstances(id, func(instance state.Instance) bool { return instance.Outgoing != 0 })
		}
		if d.rollout = nil; len(d.drains)+len(d.misplaced)+len(d.restarts)+len(d.unhealthy) == 0 && !shrinking {
			delete(c.disruptions, id)
		}
	}
}

// evictInTurn stops the first of the tasks while availability holds and their
// replacements have room, and returns those that must wait.
func (c *Controller) evictInTurn(id state.JobID, d *disruption, tasks []state.TaskID, to job.State, reason job.Reason, wanted func(state.Task) bool) []state.TaskID {
	// One that is unhealthy or cut off is either back soon, or replaced for that. A surplus one is killed in its turn.
	var inDoubt []state.TaskID
	for ; len(tasks) > 0; tasks = tasks[1:] {
		task, _ := c.state.Task(tasks[0])
		instance := c.state.Instance(task.Key())
		if !task.State.Placed() || task.State.Stopping() || instance.Task != task.ID || !wanted(task) {
			continue
		}
		if hasServed(task) && task.State != job.Running || isSurplus(instance, task) {
			inDoubt = append(inDoubt, task.ID)
			continue
		}
		j := c.state.Job(id)
		if reason == job.ReasonDrained {
			j = drainedFrom(c.state.Node(task.Node), j)
		}
		if to == job.Draining && tiedToNode(c.state, task) && !stopsForDrain(c.state, j, task) {
			break
		}
		if c.startsFirst(j, task) {
			if !c.maySurge(j, task.Key(), c.state.Config(instance.Config)) {
				break
			}
			c.do(launchBeside(task))
			continue
		}
		// Batch work serves nobody, so unless it states an availability its restart need not wait.
		if !finishes(j) && (!c.mayStop(j, d, task) || (to != job.Draining || !stopsForDrain(c.state, j, task)) && !c.hasRoom(d, task, instance.Config)) {
			break
		}
		c.do(state.Move{Transitions: []state.Transition{{Task: task.ID, To: to, Reason: reason}}})
	}
	return append(tasks, inDoubt...)
}
