package fit

import (
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Node is what the rules know of a node.
type Node struct {
	ID state.NodeID
	state.Machine
	// Whole is its room without any task.
	Whole state.Room
	// Bookings are in order of start.
	Bookings []state.Booking
	// Closed says why it takes no task now, or is None.
	Closed Rule

	attributes map[string][]string
	dedicated  []string
}

// NewNode reads a node from the state, and takes it to be open.
func NewNode(s *state.State, record *state.Node) Node {
	n := Node{ID: record.ID, Machine: record.Machine, Whole: *record.Clone(), Bookings: record.Bookings, attributes: make(map[string][]string, len(record.Attributes)+2)}
	for task := range s.NodeTasks(n.ID) {
		n.Whole.Give(s.Config(task.Config), task.GPUs, s.Detail(task.ID).Ports)
	}
	read := func(name string) {
		values := record.Values(name)
		for i := range values {
			values[i] = strings.TrimSpace(values[i])
		}
		slices.Sort(values)
		n.attributes[name] = slices.DeleteFunc(slices.Compact(values), func(value string) bool { return value == "" })
	}
	read("node")
	read("host")
	for name := range record.Attributes {
		read(name)
	}
	n.dedicated = n.attributes[job.DedicatedAttribute]
	return n
}

// Values returns the node's distinct values of an attribute.
func (n *Node) Values(attribute string) []string { return n.attributes[attribute] }

// IsOpenTo reports whether the node takes a new task of a configuration.
func (n *Node) IsOpenTo(c *state.Config) bool {
	return n.Closed == None || c.EveryNode && (n.Closed == Draining || n.Closed == Cordoned)
}

// WhyClosed returns the rule that keeps all tasks off a node, or None.
func WhyClosed(record *state.Node, connected bool) Rule {
	switch {
	case record.Open() && connected:
		return None
	case record.Mode == state.Cordoned && record.OpenToEveryNode() && connected:
		return Cordoned
	case record.Mode == state.Draining && record.OpenToEveryNode() && connected:
		return Draining
	case record.Mode == state.Draining || record.Mode == state.Drained:
		return Drained
	case record.Fault != "":
		return SetAside
	case record.Status != state.NodeUp:
		return Silent
	}
	return Disconnected
}
