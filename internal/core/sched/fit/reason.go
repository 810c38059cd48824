package fit

import (
	"fmt"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Rule names one way in which a task can fail to fit on a node.
type Rule uint8

// The rules, in the order of their checks. Each is under the comment that says
// how lasting it is, which is all that the scheduler asks of a rule: see Reason's methods.
const (
	None Rule = iota

	// The node is not one for the task.
	OtherPool
	Binding
	Constraint
	NoLevel
	Unbooked
	Dedicated
	// It is, but would not take the task even if it were empty.
	TooSmall
	// The task's own job rules it out for now.
	Limit
	Apart
	// The node takes no task for now, or for the first two only those with everyNode.
	Draining
	Cordoned
	Drained
	SetAside
	Silent
	Disconnected
	Booked
	// The task cannot have its volumes for now.
	NoVolume
	// The node lacks room.
	Short
	SplitDevices
	PortTaken
	// The room is there, but is other work's. The scheduler judges Borrowed, from the queue's use.
	Borrowed
	Allocated
	BookedSoon
	Held
)

// Reason is the outcome of Test.
type Reason struct {
	Rule Rule
	// Constraint is the position of the constraint, for the rules Constraint and Limit, or of the level for NoLevel.
	// Resource is that of the resource, for TooSmall and the rules from Short on.
	Constraint, Resource int
	// Port is the fixed port that the task cannot have, for TooSmall and PortTaken.
	Port int
}

// Fits reports whether no rule is broken.
func (r Reason) Fits() bool { return r.Rule == None }

// Matches reports whether the node is one for the task, whatever its size.
func (r Reason) Matches() bool { return r.reached(TooSmall) }

// LargeEnough reports whether it would also have room, if it were empty.
func (r Reason) LargeEnough() bool { return r.reached(Limit) }

// SiblingsAllow reports whether the task's own job does not rule it out either.
func (r Reason) SiblingsAllow() bool { return r.reached(Draining) }

// Suits reports whether it is open too, so that room is all that the task could lack.
func (r Reason) Suits() bool { return r.reached(Short) }

func (r Reason) reached(rule Rule) bool { return r.Fits() || r.Rule >= rule }

const disk = resource.Disk

// Words says, in a few words that describe the node, why a task does not fit there.
func (r Reason) Words(s *state.State, t *Task, n *Node) string {
	resource := func() string {
		if n.Whole.TakesRevocable(t.Config, r.Resource) {
			return "revocable " + s.Names()[r.Resource]
		}
		return s.Names()[r.Resource]
	}
	switch r.Rule {
	case None:
		return "has room"
	case OtherPool:
		return "in another pool"
	case Binding:
		if name := s.NodeName(t.Bound); name != "" {
			return "the instance is bound to node " + name
		}
		return "the instance is bound to a node that was removed"
	case Constraint:
		return describeFailure(t.Config.Constraints[r.Constraint])
	case NoLevel:
		return "no attribute " + t.Config.Topology.Require[r.Constraint]
	case Unbooked:
		return "not booked for reservation " + t.Config.Reservation
	case Apart:
		return "apart from the rest of its gang"
	case Booked:
		return "booked for " + describeBookings(n)
	case BookedSoon:
		if len(t.Config.Volumes) > 0 {
			return "booked for " + describeBookings(n) + ", and the task or its volumes would be in the way"
		}
		return "booked for " + describeBookings(n) + ", and the task would have to be gone by then"
	case Dedicated:
		return "dedicated to other work"
	case TooSmall:
		if r.Port != 0 {
			return fmt.Sprintf("port %d is reserved for another role", r.Port)
		}
		if resource() == disk && n.Whole.Used.At(r.Resource) > 0 {
			return "its volumes leave too little disk"
		}
		return "too small in " + resource()
	case Limit:
		limit := t.Config.Constraints[r.Constraint]
		return fmt.Sprintf("at the limit of %d for each %s", limit.Limit, limit.Attribute)
	case Cordoned:
		return "cordoned"
	case Draining, Drained:
		return "draining or drained"
	case SetAside:
		return "set aside for a fault"
	case Silent, Disconnected:
		return "not connected"
	case NoVolume:
		return "its volume is not to be had"
	case PortTaken:
		return fmt.Sprintf("port %d is taken", r.Port)
	case Short:
		if len(n.Bookings) > 0 && n.Bookings[0].InForce && !t.Booked {
			return "short of " + resource() + " beside " + describeBookings(n)
		}
		return "short of " + resource()
	case SplitDevices:
		return "free " + resource() + " are split over devices"
	case Borrowed:
		return "too little " + resource() + " reserved for its role, and its queue cannot borrow"
	case Allocated:
		return "kept for work that preempted or is restarting"
	case Held:
		return "held for other work"
	}
	return fmt.Sprint("rule ", r.Rule)
}

func describeFailure(c job.Constraint) string {
	var failures []string
	if len(c.In) > 0 {
		failures = append(failures, fmt.Sprintf("%s is not %s", c.Attribute, strings.Join(c.In, " or ")))
	} else if c.Limit > 0 {
		failures = append(failures, "no attribute "+c.Attribute)
	}
	if len(c.NotIn) > 0 {
		failures = append(failures, fmt.Sprintf("%s is %s", c.Attribute, strings.Join(c.NotIn, " or ")))
	}
	return strings.Join(failures, ", or ")
}

// describeBookings names a node's first reservation.
func describeBookings(n *Node) string {
	b := n.Bookings[0]
	if b.InForce {
		return fmt.Sprintf("reservation %s until %s", b.Spec.Name, b.End().UTC().Format(time.RFC3339))
	}
	return fmt.Sprintf("reservation %s from %s", b.Spec.Name, b.Start.UTC().Format(time.RFC3339))
}
