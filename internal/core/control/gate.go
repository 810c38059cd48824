package control

// A task that may not start yet is THROTTLED, so the scheduler never sees it. Its
// reason is the first of these that holds: it is held, it waits for another job,
// its job's time to begin has not come, it backs off, its job's leader has not
// started, or its job is at its cap.
//
// A sweep of a million instances with maxRunning 4 thus has four tasks in line,
// and when one ends only the next is looked at.

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// gate is kept for a job whose policy can hold tasks back.
type gate struct {
	// version, early and leaderless are the job's as its instances last saw them.
	version           int
	early, leaderless bool
	// capped has the instances that wait only for the cap, and some that no longer do.
	capped job.Instances
}

func (c *Controller) gate(j *state.Job) *gate {
	g := c.gates[j.ID]
	if g == nil {
		g = &gate{version: j.Version, early: c.isEarly(j)}
		_, g.leaderless = c.missingLeader(j)
		c.gates[j.ID] = g
	}
	return g
}

// BeginsAt returns the time before which a job starts no task, or 0.
func BeginsAt(s *state.State, j *state.Job) state.Time {
	if j.Policy.Begin == 0 {
		return 0
	}
	return state.Time(j.Policy.Begin*1000) - s.Clock().Offset()
}

func (c *Controller) isEarly(j *state.Job) bool { return BeginsAt(c.state, j) > c.now() }

// FirstLaunch returns the command that starts instances afresh. It throttles
// their tasks for whatever might hold them, and the controller then looks closer.
func FirstLaunch(j *state.Job, instances job.Instances) state.Launch {
	launch := state.Launch{Job: j.ID, Instances: instances}
	switch {
	case j.Held:
		launch.Throttle = job.ReasonHeld
	case j.AwaitsJobs:
		launch.Throttle = job.ReasonDependency
	case j.Policy.Begin != 0:
		launch.Throttle = job.ReasonBegin
	case slices.ContainsFunc(j.Policy.After, job.Dependency.ByInstance):
		launch.Throttle = job.ReasonDependency
	case j.Policy.MaxRunning > 0:
		launch.Throttle = job.ReasonMaxRunning
	}
	return launch
}

// passage is what becomes of a waiting task. Unless it is cancelled, it is
// throttled for the reason, or with none goes in line.
type passage struct {
	reason job.Reason
	// cancelled says why it will never start.
	cancelled string
}

// passageOf is for an open instance. byInstance has those of the job's dependencies that go so.
func (c *Controller) passageOf(j *state.Job, byInstance []job.Dependency, number uint32, instance state.Instance) passage {
	awaits := j.AwaitsJobs
	for _, d := range byInstance {
		v := judgeInstance(c.state, d, number)
		if v.Never != "" {
			return passage{job.ReasonDependency, v.Never}
		}
		if v.Waits != "" {
			awaits = true
			c.await(v.on, j.ID)
		}
	}
	switch leader, leaderless := c.missingLeader(j); {
	case instance.Held:
		return passage{reason: job.ReasonHeld}
	case awaits:
		return passage{reason: job.ReasonDependency}
	case c.isEarly(j):
		return passage{reason: job.ReasonBegin}
	case !c.reached(instanceTimer, uint64(state.KeyOf(j.ID, number)), instance.NotBefore):
		return passage{reason: job.ReasonBackOff}
	case leaderless && number != leader:
		return passage{reason: job.ReasonLeader}
	case j.Policy.MaxRunning > 0:
		return passage{reason: job.ReasonMaxRunning}
	}
	return passage{}
}

// moves reports whether a passage changes a waiting task, and notes one that waits for the cap.
func (c *Controller) moves(j *state.Job, task state.Task, p passage) bool {
	if p.reason == job.ReasonMaxRunning {
		if task.State == job.Pending {
			return false // it has had its turn
		}
		c.gate(j).capped.Insert(task.Instance)
		mark(&c.jobs, j.ID)
	}
	return p.cancelled != "" || p.reason != task.Reason
}

// pass moves the waiting tasks of some instances.
func (c *Controller) pass(id state.JobID, instances job.Instances, p passage) {
	switch {
	case len(instances) == 0:
	case p.cancelled != "":
		c.do(state.CloseInstances{Job: id, Instances: instances, Outcome: state.Cancelled}, Kill(id, instances, p.reason, p.cancelled))
	case p.reason == job.NoReason:
		c.do(state.MoveInstances{Job: id, Instances: instances, Waiting: job.Pending})
	default:
		c.do(state.Throttle{Job: id, Instances: instances, Reason: p.reason})
	}
}

// settleGate keeps a job's time to begin, its leader's precedence and its cap.
func (c *Controller) settleGate(j *state.Job) {
	leader, leaderless := c.missingLeader(j)
	if c.gates[j.ID] == nil && !leaderless && j.Policy.Begin == 0 && j.Policy.MaxRunning == 0 && !slices.ContainsFunc(j.Policy.After, job.Dependency.ByInstance) {
		return
	}
	g, early := c.gate(j), !c.reached(jobTimer, uint64(j.ID), BeginsAt(c.state, j))
	if g.version != j.Version || g.early != early || g.leaderless != leaderless {
		g.version, g.early, g.leaderless = j.Version, early, leaderless
		c.markInstances(j.ID, state.Instance.Open)
	}
	if leaderless {
		c.awaitLeader(j, leader)
		j = c.state.Job(j.ID)
	}
	pending := int(j.Tasks[job.Pending])
	switch free := j.Policy.MaxRunning - pending - j.PlacedTasks(); {
	case early:
		c.takeOutOfLine(j, pending, job.ReasonBegin)
	case j.Policy.MaxRunning == 0:
		g.capped = nil
	case free < 0:
		c.takeOutOfLine(j, min(-free, pending), job.ReasonMaxRunning)
	default:
		var next job.Instances
		for free > 0 && len(g.capped) > 0 {
			number := g.capped.TakeLowest()
			if task, _ := c.state.ActiveTask(state.KeyOf(j.ID, number)); task.State == job.Throttled && task.Reason == job.ReasonMaxRunning {
				next.Append(number)
				free--
			}
		}
		c.pass(j.ID, next, passage{})
	}
}

// takeOutOfLine throttles the n highest of a job's pending tasks, in turns if they are very many.
func (c *Controller) takeOutOfLine(j *state.Job, n int, reason job.Reason) {
	if n = c.tasksInTurn(j.ID, n); n == 0 {
		return
	}
	pending := c.state.InstancesWhere(j.ID, func(_ uint32, instance state.Instance) bool {
		task, _ := c.state.Task(instance.Task)
		return task.State == job.Pending
	})
	c.pass(j.ID, pending.Highest(n), passage{reason: reason})
}
