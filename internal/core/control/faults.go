package control

// A broken node is worse than a missing one: each task that it fails frees its
// room for the next, so it can use up a whole backlog in seconds. Such a node is
// set aside. Where its agent does not own up, the evidence is that every task
// fails there at once while the same job runs well on another node.

import (
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// A node that is at fault in faultLimit launches in a row takes no task for asideFor.
	faultLimit = 3
	asideFor   = 5 * time.Minute
	// A task that fails within quickFailure of being placed is a strike against its node.
	quickFailure = 30 * time.Second
	// witnessMargin is below the shortest back-off, so that the node is set
	// aside before an instance can fail there a third time.
	witnessMargin = 500 * time.Millisecond
	// Strikes come from users' programs, which must not be able to close the
	// cluster: at most one node in accusedShare is set aside for them.
	accusedShare = 5
	// keptStrikes and witnessSearch bound what is looked at.
	keptStrikes   = 16
	witnessSearch = 10_000
)

// strike is a task that failed quickly.
type strike struct {
	instance state.InstanceKey
	placed   state.Time
	took     time.Duration
}

// witness is the task of a job that has had its node longest, as of some time.
type witness struct {
	task state.TaskID
	at   state.Time
}

func (c *Controller) observeFaults(task state.Task) {
	switch l := c.link(task.Node); {
	case task.State == job.Running:
		l.faults = 0
	case task.Reason == job.ReasonNodeFault:
		l.faults++
		mark(&c.nodes, task.Node)
	case task.State == job.Finished:
		l.strikes = nil
	case task.State != job.Failed || task.Reason != job.ReasonExited && task.Reason != job.ReasonStartFailed:
	case task.Changed.Sub(task.PlacedAt) >= quickFailure:
		l.strikes = nil
	default:
		l.strikes = append(l.strikes[max(len(l.strikes)+1-keptStrikes, 0):], strike{task.Key(), task.PlacedAt, task.Changed.Sub(task.PlacedAt)})
		mark(&c.nodes, task.Node)
		c.acquit(task)
	}
}

// acquit clears a node on which an instance failed that has now failed on another too.
func (c *Controller) acquit(task state.Task) {
	previous, _ := c.state.Task(task.Previous)
	if l := c.links[previous.Node]; l != nil && previous.Node != task.Node &&
		slices.ContainsFunc(l.strikes, func(s strike) bool { return s.instance == task.Key() }) {
		l.strikes = slices.DeleteFunc(l.strikes, func(s strike) bool { return s.instance.Job() == task.Job })
		mark(&c.nodes, previous.Node)
	}
}

func (c *Controller) settleFaults(n *state.Node, l *link) {
	if n.Fault == "" {
		delete(c.accused, n.ID)
	}
	setAside := func(format string, tasks int) {
		c.do(state.SetAside{Node: n.ID, Fault: fmt.Sprintf(format, tasks), Until: c.now().Add(asideFor)})
	}
	switch {
	case n.Fault != "":
		if c.accused[n.ID] && len(l.strikes) == 0 || c.reached(nodeTimer, uint64(n.ID), n.AsideUntil) {
			l.faults, l.strikes = 0, nil
			c.do(state.SetAside{Node: n.ID})
		}
	case l.faults >= faultLimit:
		setAside("it failed to launch %d tasks in a row", l.faults)
	case len(l.strikes) >= faultLimit && len(c.accused) < max(c.state.NodeCount()/accusedShare, 1) && c.failsEverything(n, l):
		c.accused[n.ID] = true
		setAside("%d tasks in a row failed here at once, while others like them run well elsewhere", len(l.strikes))
	}
}

// failsEverything weighs a node's strikes against the tasks that live on.
func (c *Controller) failsEverything(n *state.Node, l *link) bool {
	first := l.strikes[0]
	if !slices.ContainsFunc(l.strikes, func(s strike) bool { return s.instance != first.instance }) {
		return false
	}
	// A task that has lived well past these failures has not failed like them.
	margin := 2*slices.MinFunc(l.strikes, func(a, b strike) int { return int(a.took - b.took) }).took + witnessMargin
	for task := range c.state.NodeTasks(n.ID) {
		if alike := task.Job == first.instance.Job() || task.PlacedAt >= first.placed; alike && task.State.Active() && task.PlacedAt.Add(margin) <= c.now() {
			l.strikes = nil
			return false
		}
	}
	return slices.ContainsFunc(l.strikes, func(s strike) bool {
		j := c.state.Job(s.instance.Job())
		if j == nil {
			return false
		}
		if j.Outcomes[state.Succeeded] > 0 {
			return true
		}
		task, found := c.witnessOf(j)
		return found && task.Node != n.ID && c.reached(nodeTimer, uint64(n.ID), task.PlacedAt.Add(margin))
	})
}

func (c *Controller) witnessOf(j *state.Job) (state.Task, bool) {
	if j.PlacedTasks() == 0 || j.Outcome != state.Open {
		return state.Task{}, false
	}
	w := c.witnesses[j.ID]
	oldest, _ := c.state.Task(w.task)
	// A large job that fails everywhere would have its tasks read at every failure.
	if oldest.State.Placed() || j.Size() > keptStrikes*keptStrikes && c.now() < w.at.Add(witnessMargin) {
		return oldest, oldest.State.Placed()
	}
	looked := 0
	for task := range c.state.ActiveTasks(j.ID) {
		if task.State.Placed() && (!oldest.State.Placed() || task.PlacedAt < oldest.PlacedAt) {
			oldest = task
		}
		if looked++; looked == witnessSearch {
			break
		}
	}
	c.witnesses[j.ID] = witness{oldest.ID, c.now()}
	return oldest, oldest.State.Placed()
}
