package mirror

import (
	"math"
	"time"

	"github.com/stint-scheduler/stint/internal/core/sched/estimate"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// Unknown is when a task ends of which no run time is expected.
	Unknown state.Time = math.MaxInt64 - 1
	// Never is when a service ends.
	Never state.Time = math.MaxInt64
)

// Options are what a mirror is given beside the state.
type Options struct {
	Runs  *estimate.Book
	Terms *TermsBook
	// UsageHalfLife is how fast a user's recent use is forgotten.
	UsageHalfLife time.Duration
}

// Ends is when a task will end: at the latest by its time limit, and most likely by
// the runs of its like. Either may be Unknown, and both are Never for a service.
type Ends struct{ Latest, Learned state.Time }

// From returns the ends of a task that starts so much later.
func (e Ends) From(start state.Time) Ends {
	for _, end := range [...]*state.Time{&e.Latest, &e.Learned} {
		if *end < Unknown {
			*end += start
		}
	}
	return e
}

// Ends returns the ends of a job's task that starts at a time. The order of the line,
// holds and backfill all go by this. Nothing is ever stopped for outliving an estimate.
func (config *Config) Ends(j *Job, start state.Time) Ends {
	ends := Ends{Unknown, Unknown}
	if config.Service {
		return Ends{Never, Never}
	}
	if config.TimeLimit > 0 {
		ends.Latest = start.Add(config.TimeLimit)
	}
	if len(config.Class.runs) > 0 {
		if e := config.Estimate(j); e.Learned {
			ends.Learned = start.Add(e.Long)
		}
	}
	return ends
}

// estimated is a job's last estimate, with what it was made for.
type estimated struct {
	estimate.Estimate
	config  *Config
	learned int
}

// Work returns what a job's tasks are estimated by.
func (config *Config) Work(j *Job) estimate.Work {
	w := estimate.WorkOf(j.record, config.Config)
	if config.Class.history == nil {
		return estimate.Work{Limit: w.Limit}
	}
	return w
}

// Estimate returns how long a job's tasks will run, by what their class has learned.
func (config *Config) Estimate(j *Job) estimate.Estimate {
	if class := config.Class; j.estimated.config != config || j.estimated.learned != class.learned {
		j.estimated = estimated{class.runs.Of(config.Work(j)), config, class.learned}
	}
	return j.estimated.Estimate
}

// Learn makes the class's estimates go by what its user has run since, and returns
// a number that changes when they may have. It waits for one run to every two buckets
// that the user has in line beyond a few, so that a task's end costs the same beside any backlog.
func (c *Class) Learn() int {
	const atOnce, waitingPerRun = 8, 2
	if c.history != nil && (c.history.Count-c.learned)*waitingPerRun >= c.User.waiting-atOnce {
		c.runs, c.learned = c.history.Runs(), c.history.Count
	}
	return c.learned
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
	} else if o.End < Unknown && (o.Config.TimeLimit <= 0 || o.End < o.Placed.Add(o.Config.TimeLimit)) {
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

// Expire gives up the estimates that tasks have outlived, and returns the allocations
// that have lapsed. Such a task is from then on expected to run to its time limit, or
// as long again, so that a hold does not keep a node idle for an end that is overdue.
func (c *Cluster) Expire() (lapsed []state.InstanceKey) {
	// An allocation does not lapse while tasks that may be in its room are stopping.
	const patience = time.Minute
	for c.NextDeadline() <= c.Now() {
		switch o := c.due.Pop().occupant; {
		case !o.IsAllocation():
			o.leaveByEnd()
			o.End = o.Placed.Add(estimate.Outlived(o.Config.Work(o.Job), c.Now().Sub(o.Placed)))
			o.enterByEnd()
			if c.watch(o); !o.overdue {
				o.overdue = true
				o.Config.Class.User.Overdue++
			}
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
