package control

import (
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// fetchAllowance is the further time that an image or download may go without progress.
const fetchAllowance = 25 * time.Minute

// link is what this leader knows of a node beyond the state.
type link struct {
	connected bool
	// lastHeard is the start of this leader's term for a node that it has never heard.
	lastHeard, silentAt state.Time
	// admittedLost is set once a silence has had its turn to be given up.
	admittedLost bool
	draining     bool
	// forgiven are the jobs for whose failures it was last set aside, unless a task has done well here since.
	forgiven []state.JobID
	// keeps is the availability that the drain was last seen with.
	keeps *job.Availability
	// faults and strikes are the launches and the tasks that have failed in a row.
	faults  int
	strikes []strike
	// epoch is the node's, as of when its tasks were last held against its attributes.
	epoch uint64
	// covered is how it stood when jobs with everyNode were last held against it.
	covered nodeStanding
	// open and bookedEpoch are as reservations last saw the node. For them its moving
	// tasks are in line to leave, and for the cleared ones its allocations were dropped.
	open        bool
	bookedEpoch uint64
	moving      []state.TaskID
	cleared     []*state.Reservation
}

func (c *Controller) link(id state.NodeID) *link {
	l := c.links[id]
	if l == nil {
		l = &link{lastHeard: c.graceUntil.Add(-c.options.LeaderGrace), silentAt: c.graceUntil}
		c.links[id] = l
	}
	return l
}

// Connected records that a node's agent has connected to this leader.
func (c *Controller) Connected(id state.NodeID) {
	l := c.link(id)
	l.connected, l.admittedLost = true, false
}

// Disconnected records that a node's agent has gone.
func (c *Controller) Disconnected(id state.NodeID, lastHeard state.Time) {
	l := c.link(id)
	l.connected, l.lastHeard, l.silentAt = false, lastHeard, lastHeard.Add(c.options.SilentAfter)
	c.nodes = append(c.nodes, id)
}

// IsConnected reports whether a node's agent is connected to this leader.
func (c *Controller) IsConnected(id state.NodeID) bool {
	l := c.links[id]
	return l != nil && l.connected
}

func (c *Controller) observeVacancy(id state.NodeID) {
	if n := c.state.Node(id); n != nil && (n.Mode == state.Draining && len(c.covered) > 0 || n.ActiveTasks == 0 && (n.Mode == state.Draining || n.Status == state.NodeSilent)) {
		mark(&c.nodes, id)
	}
}

func (c *Controller) observeOnNode(task state.Task) {
	if task.Node == 0 {
		return
	}
	c.observeFaults(task)
	c.observeBooked(task.Node)
	if len(c.progress) > 0 && task.State >= job.Running {
		delete(c.progress, task.ID)
	}
	if task.State.Placed() && task.State != job.Running {
		// No timeout is shorter; settleNode works out the real one.
		c.timers.set(nodeTimer, uint64(task.Node), task.Changed.Add(c.options.PassingTimeout))
	}
}

// Progressed records that a task which is starting has fetched more.
func (c *Controller) Progressed(id state.TaskID) { c.progress[id] = c.now() }

func (c *Controller) settleNode(id state.NodeID) {
	n := c.state.Node(id)
	if n == nil {
		return
	}
	l := c.link(id)
	reached := func(at state.Time) bool { return c.reached(nodeTimer, uint64(id), at) }
	if n.Status != state.NodeUp {
		delete(c.accused, id)
	}
	c.coverNode(n, l)
	switch {
	case n.Status == state.NodeUp && l.connected:
		c.timeOutTasks(id)
		c.settleFaults(c.state.Node(id), l)
		if l.epoch != n.Epoch {
			l.epoch = n.Epoch
			c.moveMisplaced(id)
		}
	case n.Status == state.NodeUp && reached(l.silentAt):
		c.do(state.SetNodeStatus{Node: id, Status: state.NodeSilent, LastHeard: l.lastHeard})
		c.moveOnNode(id, func(task state.Task) state.Transition { return state.Transition{To: job.Partitioned} })
	case n.Status == state.NodeSilent:
		c.giveUpTasks(n, l)
	case slices.ContainsFunc(c.state.NodeVolumes(id), func(v *state.Volume) bool { return !v.Deleted }):
		// Its data may yet come back.
	case n.Status == state.NodeLost && reached(n.StatusSince.Add(c.options.HistoryAge)):
		c.do(RemoveNode(c.state, id)...)
	case n.Status == state.NodeRemoved && reached(n.StatusSince.Add(c.options.HistoryAge)):
		for _, v := range c.state.NodeVolumes(id) {
			c.do(state.SetVolumes{Drop: []string{v.Name}})
		}
		c.do(state.ForgetNode{Node: id})
		delete(c.links, id)
		return
	}
	c.settleDrain(c.state.Node(id), l)
	c.settleBookings(c.state.Node(id), l)
}

// moveOnNode makes the transition that choose gives for each of a node's tasks,
// where the state machine has it.
func (c *Controller) moveOnNode(id state.NodeID, choose func(state.Task) state.Transition) {
	if move := movesOnNode(c.state, id, choose); len(move.Transitions) > 0 {
		c.do(move)
	}
}

func movesOnNode(s *state.State, id state.NodeID, choose func(state.Task) state.Transition) state.Move {
	var move state.Move
	for task := range s.NodeTasks(id) {
		if !task.State.Active() {
			continue
		}
		if t := choose(task); task.State.CanBecome(t.To) {
			t.Task = task.ID
			move.Transitions = append(move.Transitions, t)
		}
	}
	return move
}

// abandon ends a task without word from its node, where it keeps its room.
func abandon(task state.Task, reason job.Reason, message string) state.Transition {
	t := state.Transition{To: job.Lost, Reason: reason, Message: message, Linger: true}
	if task.State == job.Killing {
		t.To = job.Killed
	}
	return t
}

func (c *Controller) timeOutTasks(id state.NodeID) {
	var stuck []state.Task
	c.moveOnNode(id, func(task state.Task) state.Transition {
		if task.State == job.Running || task.Unhealthy() {
			return state.Transition{}
		}
		if !task.State.Stopping() {
			if c.reached(nodeTimer, uint64(id), c.startBy(task)) {
				stuck = append(stuck, task)
			}
			return state.Transition{}
		}
		limit := c.options.PassingTimeout + c.state.Config(task.Config).StopTime()
		if !c.reached(nodeTimer, uint64(id), task.Changed.Add(limit)) {
			return state.Transition{}
		}
		return abandon(task, job.ReasonTimedOut, fmt.Sprintf("its processes were not gone %s after it was told to stop", limit))
	})
	for _, task := range stuck {
		c.fail(task, job.ReasonTimedOut, fmt.Sprintf("it was still %s after %s", task.State, c.now().Sub(task.Changed).Round(time.Second)))
	}
}

// startBy returns when a task must be RUNNING.
func (c *Controller) startBy(task state.Task) state.Time {
	config, since, limit := c.state.Config(task.Config), task.Changed, c.options.PassingTimeout
	if h := config.Health; h != nil {
		limit += h.Grace + min(h.Interval, 24*time.Hour)*time.Duration(max(h.Failures, h.Successes))
	}
	if config.Image == "" && len(config.Downloads)+len(config.Init) == 0 {
		return since.Add(limit)
	}
	// Progress is not in the log, so a new leader waits to hear of some.
	return max(max(since, c.progress[task.ID]).Add(limit+fetchAllowance), c.graceUntil.Add(c.options.PassingTimeout))
}

// giveUpTasks ends the tasks of a silent node as their delays pass. The node
// was last heard SilentAfter before its silence began, so by then an
// at-most-once task's lease has run out with that much to spare.
func (c *Controller) giveUpTasks(n *state.Node, l *link) {
	id, since, message := n.ID, n.StatusSince, "node "+n.Name+" is silent"
	c.moveOnNode(id, func(task state.Task) state.Transition {
		due := max(since.Add(c.state.Config(task.Config).LostAfter), c.graceUntil)
		if !c.reached(nodeTimer, uint64(id), due) || !c.admitLost(id, l) {
			return state.Transition{}
		}
		return abandon(task, job.ReasonNodeLost, message)
	})
	if c.state.Node(id).ActiveTasks > 0 {
		return
	}
	c.do(state.SetNodeStatus{Node: id, Status: state.NodeLost})
	for task := range c.state.NodeTasks(id) {
		c.instances = append(c.instances, task.Key())
	}
}

// admitLost gives each silent node a turn, no sooner than the rate allows.
func (c *Controller) admitLost(id state.NodeID, l *link) bool {
	burst := time.Duration(c.options.LostBurst-1) * c.options.LostEvery
	if !l.admittedLost && c.reached(nodeTimer, uint64(id), c.lostBusyUntil.Add(-burst)) {
		l.admittedLost, c.lostBusyUntil = true, max(c.lostBusyUntil, c.now()).Add(c.options.LostEvery)
	}
	return l.admittedLost
}

// RemoveNode returns the commands that drop a node with all that it held.
func RemoveNode(s *state.State, id state.NodeID) []state.Command {
	var release state.Release
	for task := range s.NodeTasks(id) {
		release.Tasks = append(release.Tasks, task.ID)
	}
	lose := movesOnNode(s, id, func(task state.Task) state.Transition {
		return abandon(task, job.ReasonNodeLost, "node "+s.NodeName(id)+" was removed")
	})
	return []state.Command{lose, release, state.SetNodeStatus{Node: id, Status: state.NodeRemoved}}
}
