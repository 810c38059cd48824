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
		l.strikes, l.forgiven = nil, nil
		if nodes := c.succeededOn[task.Job]; nodes[0] != task.Node {
			c.succeededOn[task.Job] = [2]state.NodeID{task.Node, nodes[0]}
		}
	case task.State != job.Failed || task.Reason != job.ReasonExited && task.Reason != job.ReasonStartFailed:
	case task.Changed.Sub(task.PlacedAt) >= quickFailure:
		l.strikes, l.forgiven = nil, nil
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
		l.forgiven = nil
		mark(&c.nodes, previous.Node)
	}
}

func (c *Controller) settleFaults(n *state.Node, l *link) {
	if n.Fault == "" {
		delete(c.accused, n.ID)
	}
	setAside := func(fault string) {
		c.do(state.SetAside{Node: n.ID, Fault: fault, Until: c.now().Add(asideFor)})
	}
	switch {
	case n.Fault != "":
		if c.accused[n.ID] && len(l.strikes) == 0 || c.reached(nodeTimer, uint64(n.ID), n.AsideUntil) {
			l.faults, l.strikes = 0, nil
			c.do(state.SetAside{Node: n.ID})
		}
	case l.faults >= faultLimit:
		setAside(fmt.Sprintf("it failed to launch %d tasks in a row", l.faults))
	case l.suspect() && len(c.accused) < max(c.state.NodeCount()/accusedShare, 1) && c.failsEverything(n, l):
		c.accused[n.ID] = true
		setAside("tasks fail here at once, while others like them run well elsewhere")
		c.forgiveStrikes(n.ID, l)
	}
}

// suspect reports whether a node has enough strikes. One is, if it is back from
// being set aside and fails the same job again.
func (l *link) suspect() bool {
	return slices.ContainsFunc(l.strikes, func(s strike) bool {
		return len(l.strikes) >= faultLimit && s.instance != l.strikes[0].instance || slices.Contains(l.forgiven, s.instance.Job())
	})
}

// failsEverything weighs a node's strikes against the tasks that live on.
func (c *Controller) failsEverything(n *state.Node, l *link) bool {
	first, margin := l.strikes[0], l.margin()
	for task := range c.state.NodeTasks(n.ID) {
		if alike := task.Job == first.instance.Job() || task.PlacedAt >= first.placed; alike && task.State.Active() && task.PlacedAt.Add(margin) <= c.now() {
			l.strikes, l.forgiven = nil, nil
			return false
		}
	}
	return slices.ContainsFunc(l.strikes, func(s strike) bool { return c.runsWellElsewhere(s.instance.Job(), n.ID, margin) })
}

// margin is how long a task must live not to have failed like a node's strikes.
func (l *link) margin() time.Duration {
	return 2*slices.MinFunc(l.strikes, func(a, b strike) int { return int(a.took - b.took) }).took + witnessMargin
}

func (c *Controller) runsWellElsewhere(id state.JobID, node state.NodeID, margin time.Duration) bool {
	j := c.state.Job(id)
	if j == nil {
		return false
	}
	for _, other := range c.succeededOn[id] {
		if n := c.state.Node(other); n != nil && other != node && n.Status == state.NodeUp && n.Mode == state.InService {
			return true
		}
	}
	task, found := c.witnessOf(j)
	return found && task.Node != node && c.reached(nodeTimer, uint64(node), task.PlacedAt.Add(margin))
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
