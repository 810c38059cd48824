package mirror

import (
	"math"
	"time"

	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// Unknown is when a task ends of which no run time is expected.
	Unknown state.Time = math.MaxInt64 - 1
	// Never is when a service ends.
	Never state.Time = math.MaxInt64
)

// Options tune a mirror.
type Options struct {
	// RunTime estimates how long a job's next task will run, or returns 0 if it
	// cannot tell. Without it, tasks are expected to run to their time limits.
	RunTime func(state.JobID, *state.Config) time.Duration
	// UsageHalfLife is how fast a user's recent use is forgotten.
	UsageHalfLife time.Duration
}

// ExpectedEnd returns when a task that starts at the given time is expected to end.
// The order of the line, holds, backfill and estimates of starts all go by this.
// It is never after the time limit, and nothing is ever stopped for outliving it.
func (c *Cluster) ExpectedEnd(j *Job, config *Config, start state.Time) state.Time {
	latest := latestEnd(config, start)
	if c.options.RunTime != nil && latest != Never {
		if estimate := c.options.RunTime(j.ID, config.Config); estimate > 0 {
			return min(latest, start.Add(estimate))
		}
	}
	return latest
}

func latestEnd(config *Config, start state.Time) state.Time {
	switch {
	case config.Service:
		return Never
	case config.TimeLimit <= 0:
		return Unknown
	}
	return start.Add(config.TimeLimit)
}

// Soon is when tasks that are stopping or past their time limit are taken to end.
func (c *Cluster) Soon() state.Time { return c.Now() + 1 }

// deadline is when to look at an occupant again.
type deadline struct {
	at       state.Time
	occupant *Occupant
}

// watch sets the deadline of an occupant that has one.
func (c *Cluster) watch(o *Occupant) {
	if o.IsAllocation() {
		c.due.Push(deadline{o.Allocation.Until, o})
	} else if o.End < latestEnd(o.Config, o.Placed) {
		// Not at End itself: a task that ends on time does so in that instant.
		c.due.Push(deadline{o.End + 1, o})
	}
}

// NextDeadline returns when Expire next has something to do, or Never.
func (c *Cluster) NextDeadline() state.Time {
	for !c.due.Empty() && c.due.Top().occupant.gone {
		c.due.Pop()
	}
	if c.due.Empty() {
		return Never
	}
	return c.due.Top().at
}

// Expire gives up the estimates that tasks have outlived, and returns the
// allocations that have lapsed. Such a task is from then on expected to run to its
// time limit, so that a hold does not keep a node idle for an end that is overdue.
func (c *Cluster) Expire() (lapsed []state.InstanceKey) {
	// An allocation does not lapse while tasks that may be in its room are stopping.
	const patience = time.Minute
	for c.NextDeadline() <= c.Now() {
		switch o := c.due.Pop().occupant; {
		case !o.IsAllocation():
			o.leaveByEnd()
			o.End = latestEnd(o.Config, o.Placed)
			o.enterByEnd()
			for _, a := range o.Config.Class.accounts {
				a.Version++
			}
			o.Node.changed()
			o.Node.gained()
		case o.Node.Leaving > 0:
			c.due.Push(deadline{c.Now().Add(patience), o})
		default:
			lapsed = append(lapsed, o.Key())
		}
	}
	return lapsed
}
