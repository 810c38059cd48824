package fit

import (
	"fmt"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Rule names one way in which a task can fail to fit on a node.
type Rule uint8

// The rules, in the order of their checks. A rule's place in this list tells
// callers how lasting it is, so a new one goes among its like.
const (
	None Rule = iota

	// The node is not one for the task.
	OtherPool
	Binding
	Constraint
	Dedicated
	// It is, but would not take the task even if it were empty.
	TooSmall
	// The task's own job rules it out for now.
	Limit
	// The node takes no task for now.
	Draining
	SetAside
	Silent
	Disconnected
	// The node lacks room.
	Short
	SplitDevices
	// The room is there, but is other work's.
	Allocated
	Held
)

// Reason is the outcome of Test.
type Reason struct {
	Rule Rule
	// At is the position of the constraint or resource that the rule is about.
	At int
}

// Fits reports whether no rule is broken.
func (r Reason) Fits() bool { return r.Rule == None }

// Reached reports whether the task passed all checks before that of a rule.
func (r Reason) Reached(rule Rule) bool { return r.Fits() || r.Rule >= rule }

// Words says, in a few words that describe the node, why a task does not fit there.
func (r Reason) Words(s *state.State, t *Task, n *Node) string {
	resource := func() string {
		if n.Whole.TakesRevocable(t.Config, r.At) {
			return "revocable " + s.Names()[r.At]
		}
		return s.Names()[r.At]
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
		return describeFailure(t.Config.Constraints[r.At])
	case Dedicated:
		return "dedicated to other work"
	case TooSmall:
		return "too small in " + resource()
	case Limit:
		limit := t.Config.Constraints[r.At]
		return fmt.Sprintf("at the limit of %d for each %s", limit.Limit, limit.Attribute)
	case Draining:
		return "draining or drained"
	case SetAside:
		return "set aside for a fault"
	case Silent, Disconnected:
		return "not connected"
	case Short:
		return "short of " + resource()
	case SplitDevices:
		return "free " + resource() + " are split over devices"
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
