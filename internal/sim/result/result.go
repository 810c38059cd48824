// Package result is what a simulation found: figures to print, and curves to
// plot. It holds nothing that differs between two runs of one input.
package result

import (
	"math"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// Result is the whole outcome of a run.
type Result struct {
	Summary Summary
	// Span is the time that every curve covers, in steps of equal length.
	Span time.Duration
	// Capacity has a curve for each resource that some task used.
	Capacity map[string]Curve
	// Queues are in the order of Summary.Queues.
	Queues []QueueCurves
	// Waits are those of all the tasks that were placed, in ascending order.
	Waits []time.Duration
	// Instances is empty for a run with more than MaxInstances.
	Instances []Instance
}

// QueueCurves is one leaf queue over time.
type QueueCurves struct {
	Used    map[string]Curve
	Waiting Curve
}

// MaxInstances is the most instances whose histories are kept.
const MaxInstances = 120

// Instance is the history of one instance over all its tasks.
type Instance struct {
	Job      string
	Instance uint32
	Phases   []Phase
}

// Phase is a state that a task entered.
type Phase struct {
	From   time.Duration
	State  job.State
	Reason job.Reason
	Node   string
}

// Summary is the figures of a run. Times are in seconds, and its JSON is public.
type Summary struct {
	Format  workload.Format `json:"format"`
	Seconds float64         `json:"seconds"`
	Nodes   int             `json:"nodes"`
	// Jobs counts those that were admitted.
	Jobs  int   `json:"jobs"`
	Tasks Tasks `json:"tasks"`
	// Wait is from PENDING to ASSIGNED, over the tasks that were placed.
	Wait Spread `json:"waitSeconds"`
	// MeanBoundedSlowdown is over the tasks that ran to their own end.
	MeanBoundedSlowdown float64 `json:"meanBoundedSlowdown"`
	// Utilisation is the mean percentage of each resource that tasks held, and
	// Allocated the percentage that they held at the end.
	Utilisation map[string]float64 `json:"utilisationPercent"`
	Allocated   map[string]float64 `json:"allocatedPercent"`
	Preemptions int                `json:"preemptions"`
	// Dropped counts the jobs that were offered and did not fit.
	Dropped    int                `json:"dropped"`
	Queues     []Queue            `json:"queues"`
	Updates    []Update           `json:"updates"`
	Refused    []Refused          `json:"refused"`
	Impossible []Impossible       `json:"impossible"`
	Skipped    []workload.Skipped `json:"skipped"`
	// AbsurdLimits counts the jobs of a log whose requested time was read as no limit.
	AbsurdLimits int `json:"absurdLimits"`
}

// Tasks counts tasks by where they were at the end.
type Tasks struct {
	Total int `json:"total"`
	// Placed counts all that ever had a node.
	Placed   int `json:"placed"`
	Waiting  int `json:"waiting"`
	Running  int `json:"running"`
	Finished int `json:"finished"`
	Failed   int `json:"failed"`
	Killed   int `json:"killed"`
	Lost     int `json:"lost"`
}

// Queue is the figures of one leaf.
type Queue struct {
	Path string `json:"path"`
	// GuaranteedPercent is of the cluster at the end, and SharePercent the mean
	// use over the run, each in the resource of which it is most.
	GuaranteedPercent float64 `json:"guaranteedPercent"`
	SharePercent      float64 `json:"sharePercent"`
	Placed            int     `json:"placed"`
	Wait              Spread  `json:"waitSeconds"`
	Preemptions       int     `json:"preemptions"`
}

// Update is how far a service's latest update got.
type Update struct {
	Job   string `json:"job"`
	State string `json:"state"`
}

// Refused is an event that the cluster turned down.
type Refused struct {
	T      float64 `json:"t"`
	Line   int     `json:"line"`
	Event  string  `json:"event"`
	Reason string  `json:"reason"`
}

// Impossible is a job that could not start even on an empty cluster.
type Impossible struct {
	Job    string `json:"job"`
	Reason string `json:"reason"`
}

// Spread describes a set of times.
type Spread struct {
	Mean   float64 `json:"mean"`
	Median float64 `json:"median"`
	P95    float64 `json:"p95"`
	Max    float64 `json:"max"`
}

// SpreadOf sorts the times and describes them.
func SpreadOf(times []time.Duration) Spread {
	if len(times) == 0 {
		return Spread{}
	}
	slices.Sort(times)
	var sum float64
	for _, t := range times {
		sum += t.Seconds()
	}
	rank := func(percent int) float64 { return Round(times[(len(times)*percent+99)/100-1].Seconds()) }
	return Spread{Mean: Round(sum / float64(len(times))), Median: rank(50), P95: rank(95), Max: rank(100)}
}

// BoundedSlowdown is how many times its own length a task took from arrival to
// end, with no task counted as shorter than 10 s.
func BoundedSlowdown(wait, run time.Duration) float64 {
	return max(1, (wait+run).Seconds()/max(10, run.Seconds()))
}

// Round keeps three decimals.
func Round(value float64) float64 { return math.Round(value*1000) / 1000 }
