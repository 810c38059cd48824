package state

import (
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Placement puts one PENDING task on a node.
type Placement struct {
	Task TaskID `cbor:"1,keyasint"`
	Node NodeID `cbor:"2,keyasint"`
	// Epoch is the node's, so that a decision about a node that has since
	// registered again is refused.
	Epoch uint64   `cbor:"3,keyasint,omitempty"`
	GPUs  uint64   `cbor:"4,keyasint,omitempty"`
	Ports []uint16 `cbor:"5,keyasint,omitempty"`
}

// Place assigns tasks, all or none. It refuses to go past a node's room, ports
// or devices, a queue's maximum or a role's limit.
type Place struct {
	Placements []Placement `cbor:"1,keyasint"`
}

func (Place) Kind() Kind { return kindPlace }

func (c Place) apply(s *State) error {
	if err := c.check(s); err != nil {
		return err
	}
	for i, p := range c.Placements {
		task := s.tasks.at(p.Task)
		config := s.Config(task.Config)
		task.Before, task.State, task.Reason = task.State, job.Assigned, job.NoReason
		task.Node, task.GPUs, task.PlacedAt = p.Node, p.GPUs, s.Now()
		if len(p.Ports) > 0 {
			s.details.set(task.ID, Detail{Ports: p.Ports})
		}
		s.deallocate(task.Key())
		s.giveVolumes(task, config, i)
		edit(&s.nodes, p.Node).occupy(config, task, p.Ports)
		s.putTask(edit(&s.jobs, task.Job), config, task, "")
	}
	return nil
}

func (n *Node) occupy(c *Config, task Task, ports []uint16) {
	n.Take(c, task.GPUs, ports)
	n.ActiveTasks += count(!task.Lingering)
	n.LingeringTasks += count(task.Lingering)
	// Tasks are mostly placed in order, so the search starts from the end.
	i := len(n.tasks)
	for i > 0 && n.tasks[i-1] > task.ID {
		i--
	}
	n.tasks = slices.Insert(n.tasks, i, task.ID)
}

// trial is what the earlier placements of one command have taken.
type trial struct {
	tasks map[TaskID]bool
	rooms map[NodeID]*Room
	used  map[accountID]resource.Vector
}

func (c Place) check(s *State) error {
	var taken trial
	for i, p := range c.Placements {
		task, n := s.tasks.at(p.Task), s.Node(p.Node)
		if task.State != job.Pending || taken.tasks[p.Task] {
			return fmt.Errorf("task %s is not pending", p.Task)
		}
		config := s.Config(task.Config)
		if n == nil || n.Epoch != p.Epoch || !n.Open() && (!config.EveryNode || !n.OpenToEveryNode()) || n.Pool != config.Pool {
			return fmt.Errorf("node %d at epoch %d takes no task of pool %q", p.Node, p.Epoch, config.Pool)
		}
		footing := s.Footing(task.Key(), task.Config)
		if footing.Node != 0 && footing.Node != p.Node {
			return fmt.Errorf("task %s is bound to node %d, not %d", p.Task, footing.Node, p.Node)
		}
		if footing.Obstacle != 0 {
			return fmt.Errorf("task %s cannot have its volumes", p.Task)
		}
		room := taken.rooms[p.Node]
		if room == nil {
			room = &n.Room
		}
		if short := room.Short(config.WithDisk(footing.Disk)); short >= 0 {
			return fmt.Errorf("node %s has too few %s for task %s", n.Name, s.names[short], p.Task)
		}
		if !room.hasDevices(config, p.GPUs) || !room.hasPorts(config, p.Ports) {
			return fmt.Errorf("node %s cannot give task %s devices %b and ports %v", n.Name, p.Task, p.GPUs, p.Ports)
		}
		if passed := s.passedCeiling(config, taken.used); passed != "" {
			return fmt.Errorf("task %s would pass a ceiling: %s", p.Task, passed)
		}
		if i < len(c.Placements)-1 {
			taken.add(p, config.WithDisk(footing.Disk), room)
		}
	}
	return nil
}

func (t *trial) add(p Placement, c *Config, room *Room) {
	if t.tasks == nil {
		*t = trial{map[TaskID]bool{}, map[NodeID]*Room{}, map[accountID]resource.Vector{}}
	}
	t.tasks[p.Task] = true
	if t.rooms[p.Node] == nil {
		t.rooms[p.Node] = room.Clone()
	}
	t.rooms[p.Node].Take(c, p.GPUs, p.Ports)
	for _, id := range c.useAccounts {
		used := t.used[id]
		used.Add(c.Vector)
		t.used[id] = used
	}
}

// passedCeiling names the first maximum, from the leaf upwards, or else the role's
// limit, that one more task would pass; or returns "".
func (s *State) passedCeiling(c *Config, taken map[accountID]resource.Vector) string {
	passes := func(account accountID, i int, allowed resource.Amount) bool {
		return c.Vector[i] != 0 && allowed < resource.Unlimited && s.accounts.at(account).Used.At(i)+taken[account].At(i)+c.Vector[i] > allowed
	}
	shares := s.Shares(c.Pool)
	for q, level := s.queues.Get(c.Queue), 0; q != nil; q, level = q.Parent, level+1 {
		for i := range c.Vector {
			if passes(c.useAccounts[level], i, shares[q.Index].Max[i]) {
				return fmt.Sprintf("the maximum of queue %s in %s", q.Path, s.names[i])
			}
		}
	}
	if role := s.roles.at(c.Role); role != nil && len(role.Limit) > 0 {
		for i := range c.Vector {
			if allowed, limited := role.Limit[s.names[i]]; limited && passes(c.roleAccount(), i, allowed) {
				return fmt.Sprintf("the limit of role %s in %s", c.Role, s.names[i])
			}
		}
	}
	return ""
}
