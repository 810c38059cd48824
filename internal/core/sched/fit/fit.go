// Package fit holds the placement rules: the one test of whether a task fits on
// a node, and the words for why it does not.
//
// Placing, holds, the search for victims, start estimates, `why`, `plan` and
// edits in place all call Test. They differ only in the rooms that they pass:
// the node as it is, as it will be in an hour, or with some victims gone. The
// scheduler's indexes only spare it nodes that would fail, and need not know of a
// new rule. Where a new rule goes depends on what it reads.
//
// A rule about the task and the node, such as that a task with an image needs a
// node that runs containers:
//
//  1. In reason.go, add a Rule and its words.
//  2. In this file, add the check: to Ever if no wait can change its answer, and
//     otherwise to Suits.
//  3. If the check reads a field that AppendKey does not write yet, add it there.
//
// A rule about something that tasks use up, as they do fixed ports, goes into
// state.Room, whose comment lists the methods that must know of it. Holds and victims
// then count it by themselves. Only step 3 is left to do here, and words if
// "short of ports" will not do.
//
// A rule about the job's other tasks, such as `limit`, is written like the first, and
// asks Siblings; ReadsSiblings must say so. That keeps the rule, but the first task of
// a gang still picks its node with no thought for the others. Where that can be a
// dead end, as with one rack for all, mirror.Trial.PlaceGroup tries each rack in turn.
package fit

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Task is what the rules know of a task that wants a node.
type Task struct {
	Config *state.Config
	// Bound is the node that its instance is bound to, or 0.
	Bound state.NodeID
	// Booked is set if it is to run in the room of its reservation.
	Booked bool
	// Obstacle is what keeps it from its volumes, if anything.
	Obstacle state.Obstacle
	// Siblings is nil to ask about a task of no job in particular.
	Siblings Siblings
}

// Siblings is the other tasks of a task's job, placed or with room kept for them.
type Siblings interface {
	// On returns how many are on nodes that have a value of an attribute.
	On(attribute, value string) int
	// Apart reports whether a node lies outside the racks, or the like, in which its gang is being tried.
	Apart(state.NodeID) bool
}

// Room is a state of a node in which a task must fit, with the rule that it
// breaks if it does not.
type Room struct {
	*state.Room
	Lack Rule
}

// Test returns the first reason why a task does not fit on a node, the most
// lasting first. The task must fit in each of the rooms, on the same devices.
func Test(t *Task, n *Node, rooms ...Room) Reason {
	if reason := Suits(t, n); !reason.Fits() {
		return reason
	}
	c := t.Config
	wanted, _ := c.Devices()
	devices := ^uint64(0)
	for _, room := range rooms {
		short := room.Short(c)
		if short < 0 && wanted > 0 {
			if devices &= room.DevicesFor(c); bits.OnesCount64(devices) < wanted {
				short = resource.GPUsAt
			}
		}
		switch {
		case short < 0:
		case short == resource.PortsAt && room.Lack == Short && room.TakenPort(c) != 0:
			return Reason{Rule: PortTaken, Resource: short, Port: room.TakenPort(c)}
		case room.Lack == Short && short == resource.GPUsAt && room.Available(c, short) >= c.Vector[short]:
			return Reason{Rule: SplitDevices, Resource: short}
		default:
			return Reason{Rule: room.Lack, Resource: short}
		}
	}
	return Reason{}
}

// Suits is the part of Test that does not ask how full the node is.
func Suits(t *Task, n *Node) Reason {
	if reason := Ever(t, n); !reason.Fits() {
		return reason
	}
	for i := range t.Config.Constraints {
		if atLimit(t, n, &t.Config.Constraints[i]) {
			return Reason{Rule: Limit, Constraint: i}
		}
	}
	switch {
	case t.Siblings != nil && !t.Config.Topology.IsZero() && t.Siblings.Apart(n.ID):
		return Reason{Rule: Apart}
	case !n.IsOpenTo(t.Config):
		return Reason{Rule: n.Closed}
	case len(n.Whole.Parts) > 0 && (takenWhole(t.Config, &n.Whole) || n.Whole.Short(t.Config) >= 0):
		return Reason{Rule: Booked}
	case t.Obstacle != 0:
		return Reason{Rule: NoVolume}
	}
	return Reason{}
}

// Ever is the part of Suits that no wait can change.
func Ever(t *Task, n *Node) Reason {
	c := t.Config
	if n.Pool != c.Pool {
		return Reason{Rule: OtherPool}
	}
	if t.Bound != 0 && t.Bound != n.ID {
		return Reason{Rule: Binding}
	}
	for i := range c.Constraints {
		if !meets(n, &c.Constraints[i]) {
			return Reason{Rule: Constraint, Constraint: i}
		}
	}
	for i, level := range c.Topology.Require {
		if len(n.Values(level)) == 0 {
			return Reason{Rule: NoLevel, Constraint: i}
		}
	}
	if t.Booked && n.Whole.BookedFor(c) == nil {
		return Reason{Rule: Unbooked}
	}
	if len(n.dedicated) > 0 && !asksForDedicated(c, n) {
		return Reason{Rule: Dedicated}
	}
	if short := n.Whole.Short(c); short >= 0 && !bookedOut(c, &n.Whole) {
		return Reason{Rule: TooSmall, Resource: short, Port: n.Whole.TakenPort(c)}
	}
	return Reason{}
}

// AppendKey writes down all that the rules read of a task, but for its siblings.
// The scheduler takes tasks with the same key to fit the same nodes, and tries only one.
func AppendKey(key []byte, t *Task) []byte {
	c := t.Config
	number := func(n int) { key = binary.AppendVarint(key, int64(n)) }
	words := func(words ...string) {
		number(len(words))
		for _, word := range words {
			number(len(word))
			key = append(key, word...)
		}
	}
	words(c.Pool, c.Role, c.Reservation)
	words(c.Topology.Require...)
	words(c.Topology.Prefer...)
	if number(int(t.Bound)); c.Tier == job.Revocable {
		key = append(key, 'r')
	} else {
		key = append(key, '-')
	}
	if number(int(t.Obstacle)); c.EveryNode {
		key = append(key, 'e')
	} else {
		key = append(key, '-')
	}
	number(len(c.FixedPorts))
	for _, port := range c.FixedPorts {
		number(port.Number)
	}
	number(len(c.Vector))
	for _, amount := range c.Vector {
		number(int(amount))
	}
	number(len(c.Constraints))
	for _, constraint := range c.Constraints {
		words(constraint.Attribute)
		words(constraint.In...)
		words(constraint.NotIn...)
		number(constraint.Limit)
	}
	return key
}

// ReadsSiblings reports whether a task's fit depends on where the rest of its job is.
func ReadsSiblings(c *state.Config) bool {
	return slices.ContainsFunc(c.Constraints, func(constraint job.Constraint) bool { return constraint.Limit > 0 })
}

// meets checks `in` and `notIn`. Of a `limit` it only asks that the node has the attribute.
func meets(n *Node, c *job.Constraint) bool {
	values := n.Values(c.Attribute)
	among := func(list []string) bool {
		return slices.ContainsFunc(values, func(value string) bool { return slices.Contains(list, value) })
	}
	return (len(c.In) == 0 || among(c.In)) && !among(c.NotIn) && (c.Limit == 0 || len(values) > 0)
}

func atLimit(t *Task, n *Node, c *job.Constraint) bool {
	return c.Limit > 0 && t.Siblings != nil &&
		slices.ContainsFunc(n.Values(c.Attribute), func(value string) bool { return t.Siblings.On(c.Attribute, value) >= c.Limit })
}

// asksForDedicated reports whether a task names one of the values that a node is
// dedicated to, and its role may use that value.
func asksForDedicated(c *state.Config, n *Node) bool {
	for _, constraint := range c.Constraints {
		for _, value := range constraint.In {
			owner, _, _ := strings.Cut(value, "/")
			if constraint.Attribute == job.DedicatedAttribute && (owner == c.Role || owner == "*") && slices.Contains(n.dedicated, value) {
				return true
			}
		}
	}
	return false
}
