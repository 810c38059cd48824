package control

// A service with maxDown 0 starts an instance's new task beside the old one,
// which becomes its outgoing task and serves until the new one has proved
// itself. In an update that means until the instance's step has succeeded, so
// that a rollback finds the old task still running and only has to reinstate it.

import (
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// yieldsAfter is how long an unhealthy task may hold the only room that its successor could have.
const yieldsAfter = time.Minute

// startsFirst reports whether a task is to be replaced by starting the new one beside it.
func (c *Controller) startsFirst(j *state.Job, task state.Task) bool {
	if !j.Policy.Availability.StartsFirst() || task.State != job.Running {
		return false
	}
	// The policy may be newer than a task that can have no other beside it.
	had := c.state.Config(task.Config)
	return !had.AtMostOnce && len(had.Volumes) == 0 && (!had.EveryNode || len(had.FixedPorts) == 0)
}

// maySurge reports whether an instance can now get a task beside the one that it has.
func (c *Controller) maySurge(j *state.Job, key state.InstanceKey, next *state.Config) bool {
	most := j.Policy.Availability.Surge
	if u := j.ActiveUpdate(); u != nil {
		// Failed instances that the update tolerates keep their old tasks.
		most += u.Steps[state.StepFailed]
	}
	if _, has := c.state.OutgoingTask(c.state.Instance(key)); has || int(j.Outgoing) >= most {
		return false
	}
	if next.Class == quota.ProdShared && !c.affordable(j, key, next) {
		c.unaffordable = append(c.unaffordable, key)
		return false
	}
	return true
}

func launchBeside(task state.Task) state.Command {
	return state.Launch{Job: task.Job, Instances: job.OneInstance(task.Instance), Beside: true, KeepPlace: true, Again: true}
}

// settleOutgoing stops an instance's outgoing task once the current one is up.
func (c *Controller) settleOutgoing(j *state.Job, instance state.Instance, task state.Task) {
	old, active := c.state.OutgoingTask(instance)
	if active && old.Unhealthy() && task.State == job.Pending && c.reached(instanceTimer, uint64(old.Key()), old.Changed.Add(yieldsAfter)) {
		c.fail(old, job.ReasonUnhealthy, c.state.Detail(old.ID).Message)
	}
	if !active || old.State.Stopping() || task.State != job.Running {
		return
	}
	updated := old.Config != instance.Config
	if step, _ := c.state.Step(old.Key()); updated && j.ActiveUpdate() != nil && step.Taken != 0 && step.Status != state.StepDone {
		return
	}
	if !c.reached(instanceTimer, uint64(old.Key()), upFrom(j, task)) {
		return
	}
	stop := state.Transition{Task: old.ID, To: job.Restarting, Reason: job.ReasonRestarted}
	if updated {
		stop.Reason = job.ReasonUpdated
	} else if c.state.Node(old.Node).Mode == state.Draining && task.Node != old.Node {
		stop.To, stop.Reason = job.Draining, job.ReasonDrained
	}
	c.do(state.Move{Transitions: []state.Transition{stop}})
}

// reinstate gives an instance back its outgoing task, and stops the one that was to follow it.
func (c *Controller) reinstate(old state.Task, reason job.Reason) {
	c.do(Replace(old.Job, job.OneInstance(old.Instance), reason), state.Reinstate{Instance: old.Key()})
	// Outgoing tasks are neither drained nor misplaced, so its node is looked at again.
	if c.drainAgain(old.Node); Misplaced(c.state, old) {
		c.moveMisplaced(old.Node)
	}
}

// withdrawSuccessors is for a node whose drain was called off: its tasks stay,
// unless those that were to follow them have a node already.
func (c *Controller) withdrawSuccessors(id state.NodeID) {
	var staying []state.Task
	for task := range c.state.NodeTasks(id) {
		instance := c.state.Instance(task.Key())
		// Room that was sought for the drain is given back, before anything is evicted for it.
		if d := c.disruptions[task.Job]; d != nil && d.asked[task.Key()] != 0 {
			mark(&c.jobs, task.Job)
		}
		next, _ := c.state.Task(instance.Task)
		if task.State == job.Running && instance.Outgoing == task.ID && task.Config == instance.Config && next.State.Waiting() {
			staying = append(staying, task)
		}
	}
	for _, task := range staying {
		c.reinstate(task, job.ReasonDrained)
	}
}
