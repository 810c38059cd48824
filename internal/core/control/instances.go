package control

import (
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func (c *Controller) backOff(shortRuns uint8) time.Duration {
	if shortRuns < 2 {
		return 0
	}
	wait := c.options.LeastBackOff
	for doublings := shortRuns - 2; doublings > 0 && wait < c.options.MostBackOff; doublings-- {
		wait *= 2
	}
	return min(wait, c.options.MostBackOff)
}

// settleInstances gives each open instance a task, and moves on those that
// wait. Keys are in ascending order.
func (c *Controller) settleInstances(keys []state.InstanceKey) {
	// Neighbours that launch alike share one command, and so do those that pass alike.
	var pending state.Launch
	var passing job.Instances
	var passingAs passage
	var j *state.Job
	var after []job.Dependency
	flush := func() {
		if len(pending.Instances) > 0 {
			c.do(pending)
			pending.Instances = nil
		}
		if len(passing) > 0 {
			c.pass(j.ID, passing, passingAs)
			passing = nil
		}
	}
	for _, key := range keys {
		another := j == nil || j.ID != key.Job()
		if another {
			flush()
		}
		if j = c.state.Job(key.Job()); j == nil {
			continue
		}
		if another {
			after = byInstance(j)
		}
		instance := c.state.Instance(key)
		task, _ := c.state.Task(instance.Task)
		c.settleStep(j, key, task)
		c.settleOutgoing(j, instance, task)
		switch {
		case !instance.Open():
			c.announceInstance(key)
		case task.State.Waiting() && !instance.Restart:
			if p := c.passageOf(j, after, key.Number(), instance); c.moves(j, task, p) {
				if len(passing) > 0 && p != passingAs {
					flush()
				}
				passingAs = p
				passing.Append(key.Number())
			}
		case task.State.Active():
			c.settleActive(j, instance, task)
		case MayStillRun(c.state, task):
		case isRetiring(j, key.Number(), instance):
			mark(&c.jobs, j.ID)
		default:
			if c.needsQuota(j, instance, task) {
				flush()
				if !c.affordable(c.state.Job(j.ID), key, c.state.Config(instance.Config)) {
					c.unaffordable = append(c.unaffordable, key)
					continue
				}
			}
			launch := c.launchAfter(j, task, instance.ShortRuns)
			instance.NotBefore = launch.NotBefore
			if launch.Throttle = c.passageOf(j, after, key.Number(), instance).reason; len(pending.Instances) == 0 || launch.Again != pending.Again ||
				launch.Throttle != pending.Throttle || launch.NotBefore != pending.NotBefore || launch.KeepPlace != pending.KeepPlace {
				flush()
				pending = launch
			}
			pending.Instances.Append(key.Number())
		}
	}
	flush()
}

func (c *Controller) settleActive(j *state.Job, instance state.Instance, task state.Task) {
	switch {
	case task.Unhealthy() && j.Kind == job.Service:
		// If it passes again, its instance is looked at anew, and a restart goes on.
		c.disrupt(j).unhealthy[task.ID] = true
		mark(&c.jobs, j.ID)
	case instance.Restart && (task.State == job.Running || task.State == job.Partitioned):
		d := c.disrupt(j)
		d.restarts = append(d.restarts, task.ID)
		mark(&c.jobs, j.ID)
	case instance.Restart && !task.State.Stopping():
		c.do(Replace(j.ID, job.OneInstance(task.Instance), job.ReasonRestarted))
	case task.Unhealthy():
		c.fail(task, job.ReasonUnhealthy, c.state.Detail(task.ID).Message)
	}
}

// MayStillRun reports whether an at-most-once task has ended only by a timeout,
// on a node that is there to say when it is really gone.
func MayStillRun(s *state.State, task state.Task) bool {
	return task.Lingering && task.Reason == job.ReasonTimedOut &&
		s.Config(task.Config).AtMostOnce && s.Node(task.Node).Status < state.NodeLost
}

func (c *Controller) launchAfter(j *state.Job, previous state.Task, shortRuns uint8) state.Launch {
	launch := state.Launch{Job: j.ID, Again: previous.ID != 0 && previous.Created >= j.Submitted}
	switch notBefore := previous.Changed.Add(c.backOff(shortRuns)); {
	case !launch.Again || previous.Before == job.Killing:
	case !endedByItself(previous):
		launch.KeepPlace = true
	case notBefore > c.now():
		launch.NotBefore = notBefore
	}
	return launch
}

// needsQuota reports whether a launch may add to what the role was admitted
// for. A service's like-for-like replacement never waits.
func (c *Controller) needsQuota(j *state.Job, instance state.Instance, previous state.Task) bool {
	return j.Kind != job.Cron && !instance.Due && c.state.Config(instance.Config).Class == quota.ProdShared &&
		(j.Kind != job.Service || previous.Config != instance.Config || !endedByItself(previous) && (c.state.Covered(j, previous.Instance) || instance.Node != 0))
}

func (c *Controller) affordable(j *state.Job, key state.InstanceKey, config *state.Config) bool {
	excess := config.Charge
	if c.state.Covered(j, key.Number()) {
		excess = excess.Clone()
		excess.Add(j.ClaimedTasks()[quota.ProdShared])
		excess.Sub(c.state.Claim(j)[quota.ProdShared])
		excess.Raise(make(resource.Vector, len(excess)))
	}
	used := c.state.QuotaUsed(j.Key.Role, nil)
	return excess.IsZero() || len(quota.Lacking(c.state.Role(j.Key.Role).Quota, c.state.Names(), used, excess)) == 0
}
