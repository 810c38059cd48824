package state

import (
	"fmt"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

func (s *State) findNode(id NodeID) (*Node, error) {
	if n := s.Node(id); n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("there is no node %d", id)
}

// changeNode edits a node and keeps its pool's capacity in step.
func (s *State) changeNode(id NodeID, change func(*Node)) error {
	if _, err := s.findNode(id); err != nil {
		return err
	}
	n := edit(&s.nodes, id)
	before := *n
	change(n)
	if n.Counts() != before.Counts() || n.Pool != before.Pool || !n.Total.Equal(before.Total) || !n.Shareable().Equal(before.Shareable()) {
		s.postCapacity(&before, -1)
		s.postCapacity(n, 1)
	}
	s.note(Change{Kind: NodeChanged, Node: id})
	if n.Status != before.Status {
		n.StatusSince = s.Now()
		s.emit(Event{Kind: NodeEvent, Node: id, Status: n.Status.String()})
	}
	if n.Mode != before.Mode {
		s.emit(Event{Kind: NodeEvent, Node: id, Status: n.Mode.String()})
	}
	if n.Fault != "" && before.Fault == "" {
		s.emit(Event{Kind: NodeEvent, Node: id, Status: "SET_ASIDE", Message: n.Fault})
	}
	return nil
}

// PutNode registers a node, or takes it back as UP with a new epoch. Its tasks
// stay, even if it has become too small for them.
type PutNode struct {
	Machine Machine `cbor:"1,keyasint"`
}

func (PutNode) Kind() Kind { return kindPutNode }

func (c PutNode) apply(s *State) error {
	names, err := s.namesWithNode(&c.Machine)
	if err != nil {
		return err
	}
	id := s.nodeByName.at(c.Machine.Name)
	if id == 0 && s.counters.LastNode == maxNodeID {
		return fmt.Errorf("no id is left for node %s", c.Machine.Name)
	}
	if err := s.setNames(names); err != nil {
		return err
	}
	if id == 0 {
		s.counters.LastNode++
		id = s.counters.LastNode
		insert(&s.nodes, id, &Node{ID: id, Status: NodeRemoved})
		s.nodeByName.Set(c.Machine.Name, id)
	}
	return s.changeNode(id, func(n *Node) {
		if n.Status == NodeRemoved {
			n.Mode, n.DrainBy, n.Revocable = InService, 0, nil
		}
		n.Machine, n.Status, n.Fault, n.AsideUntil = c.Machine, NodeUp, "", 0
		n.Epoch++
		s.refill(n)
	})
}

// SetNodeStatus marks a node as silent, lost or removed. It moves no task.
type SetNodeStatus struct {
	Node   NodeID     `cbor:"1,keyasint"`
	Status NodeStatus `cbor:"2,keyasint"`
	// LastHeard is given when a silence begins.
	LastHeard Time `cbor:"3,keyasint,omitempty"`
}

func (SetNodeStatus) Kind() Kind { return kindSetNodeStatus }

func (c SetNodeStatus) apply(s *State) error {
	n, err := s.findNode(c.Node)
	if err != nil {
		return err
	}
	if c.Status <= n.Status || c.Status > NodeRemoved || c.Status >= NodeLost && n.ActiveTasks > 0 || c.Status == NodeRemoved && n.LingeringTasks > 0 {
		return fmt.Errorf("node %s cannot go from %s to %s with %d tasks", n.Name, n.Status, c.Status, n.ActiveTasks+n.LingeringTasks)
	}
	if c.Status == NodeRemoved {
		s.deallocateNode(c.Node)
	}
	return s.changeNode(c.Node, func(n *Node) {
		if n.Status == NodeUp {
			n.LastHeard = c.LastHeard
		}
		n.Status = c.Status
	})
}

// SetMaintenance sets a node's mode.
type SetMaintenance struct {
	Node       NodeID            `cbor:"1,keyasint"`
	Mode       Mode              `cbor:"2,keyasint,omitempty"`
	DrainBy    Time              `cbor:"3,keyasint,omitempty"`
	DrainKeeps *job.Availability `cbor:"4,keyasint,omitempty"`
}

func (SetMaintenance) Kind() Kind { return kindSetMaintenance }

func (c SetMaintenance) apply(s *State) error {
	if n := s.Node(c.Node); c.Mode >= NumModes || c.Mode == Drained && n != nil && n.ActiveTasks > 0 {
		return fmt.Errorf("node %d cannot be %s", c.Node, c.Mode)
	}
	return s.changeNode(c.Node, func(n *Node) { n.Mode, n.DrainBy, n.DrainKeeps = c.Mode, c.DrainBy, c.DrainKeeps })
}

// SetRevocable replaces a node's estimate of its revocable resources.
type SetRevocable struct {
	Node      NodeID              `cbor:"1,keyasint"`
	Revocable resource.Quantities `cbor:"2,keyasint,omitempty"`
}

func (SetRevocable) Kind() Kind { return kindSetRevocable }

func (c SetRevocable) apply(s *State) error {
	for name := range c.Revocable {
		if name != resource.CPUs && name != resource.Mem {
			return fmt.Errorf("only cpus and mem can be revocable on node %d", c.Node)
		}
	}
	return s.changeNode(c.Node, func(n *Node) {
		n.RevocableFree.Sub(s.names.Vector(n.Revocable))
		n.RevocableFree.Add(s.names.Vector(c.Revocable))
		n.Revocable = c.Revocable
	})
}

// SetNodeNotes replaces a node's notes.
type SetNodeNotes struct {
	Node  NodeID   `cbor:"1,keyasint"`
	Notes []string `cbor:"2,keyasint,omitempty"`
}

func (SetNodeNotes) Kind() Kind { return kindSetNodeNotes }

func (c SetNodeNotes) apply(s *State) error {
	return s.changeNode(c.Node, func(n *Node) { n.Notes = c.Notes })
}

// SetAside keeps new tasks off a node for a fault; an empty one lifts that.
type SetAside struct {
	Node  NodeID `cbor:"1,keyasint"`
	Fault string `cbor:"2,keyasint,omitempty"`
	Until Time   `cbor:"3,keyasint,omitempty"`
}

func (SetAside) Kind() Kind { return kindSetAside }

func (c SetAside) apply(s *State) error {
	return s.changeNode(c.Node, func(n *Node) { n.Fault, n.AsideUntil = c.Fault, c.Until })
}

// ForgetNode drops a removed node.
type ForgetNode struct {
	Node NodeID `cbor:"1,keyasint"`
}

func (ForgetNode) Kind() Kind { return kindForgetNode }

func (c ForgetNode) apply(s *State) error {
	n := s.Node(c.Node)
	if n == nil || n.Status != NodeRemoved || len(n.volumes) > 0 {
		return fmt.Errorf("node %d is not a removed node without volumes", c.Node)
	}
	s.nodes.remove(c.Node)
	s.nodeByName.Delete(n.Name)
	return nil
}
