// Package workload is what a simulation replays: nodes, and things that happen
// at given times. Scenarios and traces are all read into it, so the simulator
// knows nothing of file formats.
package workload

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Limits on one workload, whatever its format.
const (
	MaxNodes  = 100_000
	MaxEvents = 5_000_000
	// MaxTime bounds each time and duration, so that their sums cannot overflow.
	MaxTime = 50 * 365 * 24 * time.Hour
)

// Never is the duration of what does not happen.
const Never time.Duration = math.MaxInt64

// Format is the kind of file that a workload came from.
type Format string

// The formats.
const (
	Scenario Format = "scenario"
	SWF      Format = "swf"
	Openb    Format = "openb"
	SLS      Format = "sls"
)

// DefaultStart is time 0 of a workload that states no date.
var DefaultStart = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// Workload is the whole input of a simulation.
type Workload struct {
	Format Format
	Start  time.Time
	// Until is when the run ends. With Never it ends once nothing is left to happen.
	Until time.Duration
	Nodes []Node
	// Events at one time happen in the order given.
	Events  []Event
	Skipped []Skipped
	// AbsurdLimits counts the jobs whose time limit was too long to mean anything, and is left out.
	AbsurdLimits int
}

// New returns an empty workload.
func New(format Format) *Workload {
	return &Workload{Format: format, Start: DefaultStart, Until: Never}
}

// Sort puts the events in the order in which they happen.
func (w *Workload) Sort() {
	byTime := func(a, b Event) int { return cmp.Compare(a.At, b.At) }
	if !slices.IsSortedFunc(w.Events, byTime) {
		slices.SortStableFunc(w.Events, byTime)
	}
}

// Node is a machine that is up at time 0.
type Node struct {
	Name       string
	Resources  resource.Resources
	Attributes map[string][]string
	Pool       string
}

// Event is an action and its time from the start.
type Event struct {
	At time.Duration
	// Line is where the file states it, or 0.
	Line   int
	Action Action
}

// Skipped is a job of a trace that cannot be replayed.
type Skipped struct {
	Job    string `json:"job"`
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}

// Behaviour is what a job's tasks do once they have a node. The zero value
// starts at once, runs for ever, and exits as soon as it is told to. Each list
// is indexed by instance, and repeats if the job has more.
type Behaviour struct {
	FetchesFor []time.Duration
	StartsIn   []time.Duration
	RunsFor    []time.Duration
	StopsIn    []time.Duration
	Exits      []int
}

// Conduct is the behaviour of one task.
type Conduct struct {
	// FetchesFor is the first part of StartsIn, in which it downloads and makes progress.
	FetchesFor time.Duration
	// StartsIn is the time from STARTING to RUNNING, and RunsFor from there to the exit.
	StartsIn, RunsFor time.Duration
	// StopsIn is the time from being told to stop to being gone.
	StopsIn time.Duration
	Exits   int
}

// Of returns what the tasks of one instance do.
func (b Behaviour) Of(instance uint32) Conduct {
	fetch := pick(b.FetchesFor, instance, 0)
	return Conduct{
		FetchesFor: fetch,
		StartsIn:   max(pick(b.StartsIn, instance, 0), fetch),
		RunsFor:    pick(b.RunsFor, instance, Never),
		StopsIn:    pick(b.StopsIn, instance, 0),
		Exits:      pick(b.Exits, instance, 0),
	}
}

func pick[T any](values []T, instance uint32, unset T) T {
	if len(values) == 0 {
		return unset
	}
	return values[int(instance)%len(values)]
}
