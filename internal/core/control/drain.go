package control

import (
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// finishes reports whether a job's tasks are left to finish on a node that is to
// be emptied. Moving batch work loses it, so only a job that states how much may
// be down is moved.
func finishes(j *state.Job) bool { return j.Kind != job.Service && !j.Policy.Availability.Bounded() }

// tiedToNode reports whether a task's instance has volumes, so that no other node can take it.
func tiedToNode(s *state.State, task state.Task) bool {
	next := s.Config(s.Instance(task.Key()).Config) // nil for a surplus task
	return next != nil && len(next.Volumes) > 0
}

// stopsForDrain reports whether a drain stops a task although it is tied to its
// node, since its job says how many may be down.
func stopsForDrain(s *state.State, j *state.Job, task state.Task) bool {
	return j.Policy.Availability.Bounded() && !j.Policy.Availability.StartsFirst() && tiedToNode(s, task)
}

// settleDrain evicts from a draining node what serves nobody yet and could run
// elsewhere, and puts the rest of what moves in line with its job. At a timeout it
// evicts them all.
func (c *Controller) settleDrain(n *state.Node, l *link) {
	begun := l.draining
	if l.draining = n.Mode == state.Draining; !l.draining {
		if begun {
			c.withdrawSuccessors(n.ID)
		}
		return
	}
	begun, l.keeps = begun && l.keeps == n.DrainKeeps, n.DrainKeeps
	if n.ActiveTasks == 0 {
		if n.LingeringTasks == 0 || n.Status >= state.NodeLost {
			c.do(state.SetMaintenance{Node: n.ID, Mode: state.Drained})
		}
		return
	}
	forced := n.DrainBy != 0 && c.reached(nodeTimer, uint64(n.ID), n.DrainBy)
	c.moveOnNode(n.ID, func(task state.Task) state.Transition {
		j := drainedFrom(n, c.state.Job(task.Job))
		switch {
		case task.State.Stopping(), c.state.Config(task.Config).EveryNode: // see gone
		case forced:
			return state.Transition{To: job.Draining, Reason: job.ReasonDrained, Message: "the drain's timeout passed"}
		case n.DrainBy != 0 && c.reached(nodeTimer, uint64(n.ID), n.DrainBy.Add(-c.state.Config(task.Config).Checkpoint.Notice())):
			return state.Transition{To: job.Draining, Reason: job.ReasonDrained, Message: "the drain's timeout is about to pass"}
		case finishes(j):
			c.leaveToFinish(task)
		case !hasServed(task) && !tiedToNode(c.state, task):
			return state.Transition{To: job.Draining, Reason: job.ReasonDrained}
		case !begun:
			d := c.disrupt(j)
			d.drains = append(d.drains, task.ID)
			mark(&c.jobs, j.ID)
		}
		return state.Transition{}
	})
}

// leaveToFinish has a task's drain look at it again if its job becomes movable.
func (c *Controller) leaveToFinish(task state.Task) {
	if c.drainsHeld[task.Job] == nil {
		c.drainsHeld[task.Job] = map[state.NodeID]bool{}
	}
	c.drainsHeld[task.Job][task.Node] = true
}

// staysInLine reports whether a task that waits its turn to leave a node is still to go.
// The drain may have been called off since, or its job may have ceased to be movable.
func (c *Controller) staysInLine(task state.Task) bool {
	n := c.state.Node(task.Node)
	draining := n.Mode == state.Draining
	if draining && finishes(drainedFrom(n, c.state.Job(task.Job))) {
		c.leaveToFinish(task)
		draining = false
	}
	return draining || slices.Contains(c.link(n.ID).moving, task.ID)
}

// drainAgain makes a node's drain, if it has one, look at all its tasks anew.
func (c *Controller) drainAgain(id state.NodeID) {
	if n := c.state.Node(id); n != nil && n.Mode == state.Draining {
		c.link(id).draining = false
		mark(&c.nodes, id)
	}
}

// drainedFrom returns a job as a node's drain sees it: with the drain's
// availability if it states none. The result is only for reading.
func drainedFrom(n *state.Node, j *state.Job) *state.Job {
	if n.DrainKeeps == nil || j.Policy.Availability != (job.Availability{}) {
		return j
	}
	seen, definition := *j, *j.Definition
	definition.Policy.Availability, seen.Definition = *n.DrainKeeps, &definition
	return &seen
}

// Blocker is a job that keeps tasks on a draining node.
type Blocker struct {
	Job    job.Key
	Reason string
	// Until is when they will have gone at the latest, or 0 if nothing bounds it.
	Until state.Time
}

// DrainBlockers returns what a node's drain waits for.
func DrainBlockers(s *state.State, node state.NodeID, now state.Time) []Blocker {
	n := s.Node(node)
	if n == nil || n.Mode != state.Draining {
		return nil
	}
	var order []state.JobID
	tasks := map[state.JobID][]state.Task{}
	for task := range s.NodeTasks(node) {
		if task.State.Placed() && !task.State.Stopping() && !s.Config(task.Config).EveryNode {
			if tasks[task.Job] == nil {
				order = append(order, task.Job)
			}
			tasks[task.Job] = append(tasks[task.Job], task)
		}
	}
	blockers := make([]Blocker, len(order))
	for i, id := range order {
		b := blockerOf(s, drainedFrom(n, s.Job(id)), tasks[id], now)
		if n.DrainBy != 0 && (b.Until == 0 || n.DrainBy < b.Until) {
			b.Until = n.DrainBy
		}
		blockers[i] = b
	}
	return blockers
}

func blockerOf(s *state.State, j *state.Job, tasks []state.Task, now state.Time) Blocker {
	b := Blocker{Job: j.Key}
	instance := s.Instance(tasks[0].Key())
	next, _ := s.Task(instance.Task)
	switch down := j.Down() + len(youngTasks(s, j, now)); {
	case finishes(j):
		b.Reason = fmt.Sprintf("it is batch work, and its %d running here may finish", len(tasks))
		for _, task := range tasks {
			limit := s.Config(task.Config).TimeLimit
			if limit == 0 {
				return Blocker{Job: j.Key, Reason: b.Reason + "; it has no time limit"}
			}
			b.Until = max(b.Until, max(task.StartedAt, task.PlacedAt).Add(limit))
		}
	case len(s.Config(tasks[0].Config).Volumes) > 0 && !stopsForDrain(s, j, tasks[0]):
		b.Reason = fmt.Sprintf("volume %s is on this node, so instance %d can run on no other; to stop it until the node is back, drain with --timeout or give the job an availability",
			state.VolumeName(j.Key, tasks[0].Instance, s.Config(tasks[0].Config).Volumes[0]), tasks[0].Instance)
	case instance.Outgoing == tasks[0].ID:
		b.Reason = fmt.Sprintf("instance %d stops here once its new task is up, which is %s", next.Instance, next.State)
	case j.Policy.Availability.StartsFirst():
		b.Reason = "it waits for its turn, or for quota, to start a new task beside the old"
	case down >= j.AllowedDown():
		b.Reason = fmt.Sprintf("%d of its instances are down, and its availability allows %d", down, j.AllowedDown())
	default:
		b.Reason = "no other node has room for it"
	}
	return b
}
