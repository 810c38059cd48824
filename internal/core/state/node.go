package state

import (
	"iter"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// NodeStatus is whether a node is heard from.
type NodeStatus uint8

// The statuses of a node. Their numbers are stored.
const (
	NodeUp      NodeStatus = iota
	NodeSilent             // its tasks are PARTITIONED
	NodeLost               // silent, with no active task left
	NodeRemoved            // kept only so that history can name it
)

func (s NodeStatus) String() string { return nameOf(s, "UP", "SILENT", "LOST", "REMOVED") }

// Mode is where a node is in its maintenance.
type Mode uint8

// The modes of a node. Their numbers are stored.
const (
	InService Mode = iota
	Scheduled      // used only when no other node will do
	Draining
	Drained
	Cordoned // takes no new task, and keeps those that it has

	// NumModes is the length of an array indexed by Mode.
	NumModes = iota
)

func (m Mode) String() string {
	return nameOf(m, "IN_SERVICE", "SCHEDULED", "DRAINING", "DRAINED", "CORDONED")
}

// Machine is what an agent says of its node.
type Machine struct {
	Name string `cbor:"1,keyasint"`
	// Address is where its tasks can be reached.
	Address   string             `cbor:"2,keyasint,omitempty"`
	Pool      string             `cbor:"3,keyasint,omitempty"`
	Resources resource.Resources `cbor:"4,keyasint,omitempty"`
	// Attributes hold several values with commas between them.
	Attributes map[string]string `cbor:"5,keyasint,omitempty"`
	// RevocableMem makes revocable tasks take their mem from the estimate too.
	RevocableMem bool `cbor:"6,keyasint,omitempty"`
	// Notes are for the operator, such as what the node cannot enforce.
	Notes []string `cbor:"7,keyasint,omitempty"`
}

// Node is a machine that runs tasks.
type Node struct {
	owned
	Room    `cbor:"-"`
	ID      NodeID `cbor:"1,keyasint"`
	Machine `cbor:"2,keyasint"`
	// Epoch rises each time that its agent connects.
	Epoch       uint64     `cbor:"3,keyasint,omitempty"`
	Status      NodeStatus `cbor:"4,keyasint,omitempty"`
	StatusSince Time       `cbor:"5,keyasint,omitempty"`
	Mode        Mode       `cbor:"6,keyasint,omitempty"`
	// DrainBy is when a drain stops respecting availability.
	DrainBy Time `cbor:"7,keyasint,omitempty"`
	// Revocable is what its agent estimates that tasks have reserved and leave unused.
	Revocable resource.Quantities `cbor:"8,keyasint,omitempty"`
	// Fault says why it is set aside, and takes no task, until AsideUntil.
	Fault      string `cbor:"9,keyasint,omitempty"`
	AsideUntil Time   `cbor:"10,keyasint,omitempty"`
	// DrainKeeps, if set, is the availability that its drain gives jobs which state none.
	DrainKeeps *job.Availability `cbor:"11,keyasint,omitempty"`
	// LastHeard is when it was last heard from before its latest silence, if that is known.
	LastHeard Time `cbor:"12,keyasint,omitempty"`

	// Bookings are in order of start. The list is never written in place.
	Bookings    []Booking `cbor:"-"`
	ActiveTasks int       `cbor:"-"`
	// LingeringTasks have ended but may still have processes here.
	LingeringTasks int `cbor:"-"`
	// tasks are those that hold it, in ascending order.
	tasks []TaskID
	// volumes is in order of name, and is replaced, never changed.
	volumes []*Volume
}

func (n *Node) unshare() {
	n.Room.unshare()
	// A node is most often copied to take a task.
	n.tasks = append(make([]TaskID, 0, len(n.tasks)+4), n.tasks...)
}

// Open reports whether the node takes new tasks.
func (n *Node) Open() bool { return n.Status == NodeUp && n.Mode <= Scheduled && n.Fault == "" }

// OpenToEveryNode reports whether it takes new tasks of services that run on
// every node, which stay for as long as any other work may.
func (n *Node) OpenToEveryNode() bool {
	return n.Status == NodeUp && n.Mode != Drained && n.Fault == ""
}

// Counts reports whether the node is part of the capacity that queues share.
func (n *Node) Counts() bool { return n.Status <= NodeSilent && n.Mode != Drained }

// Values returns the values of an attribute. Unless set, "node" and "host"
// are the node's name.
func (n *Node) Values(attribute string) []string {
	if values, ok := n.Attributes[attribute]; ok {
		return strings.Split(values, ",")
	}
	if attribute == "node" || attribute == "host" {
		return []string{n.Name}
	}
	return nil
}

// Node returns a node, or nil.
func (s *State) Node(id NodeID) *Node { return s.nodes.at(id) }

// NodeByName returns a node that was not removed, or nil.
func (s *State) NodeByName(name string) *Node {
	if n := s.Node(s.nodeByName.at(name)); n != nil && n.Status != NodeRemoved {
		return n
	}
	return nil
}

// NodeName returns the name of a node, or "" if there is none.
func (s *State) NodeName(id NodeID) string {
	if n := s.Node(id); n != nil {
		return n.Name
	}
	return ""
}

// Nodes yields the nodes in order of id, removed ones too.
func (s *State) Nodes() iter.Seq[*Node] { return s.nodes.values(0) }

// NodesAfter yields the nodes that were not removed and whose name sorts after
// the one given, in order of name.
func (s *State) NodesAfter(name string) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for id := range s.nodeByName.values(name + "\x00") {
			if n := s.Node(id); n.Status != NodeRemoved && !yield(n) {
				return
			}
		}
	}
}

// NodeCount returns the number of nodes, removed ones too.
func (s *State) NodeCount() int { return s.nodes.size }
