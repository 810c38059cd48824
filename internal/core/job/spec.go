package job

import "time"

// Kind is how a job runs.
type Kind string

// The kinds of job.
const (
	Service Kind = "service" // runs until it is killed
	Batch   Kind = "batch"   // runs each instance to its end
	Cron    Kind = "cron"    // a batch job that runs on a schedule
)

// Spec is a job as its user states it. Start from NewSpec: a zero field means
// zero, not the default.
type Spec struct {
	Key  Key
	Kind Kind
	// Instances and Config are those of the job's one group, unless it states
	// Groups. Instances is then their sum, and Config what they start from.
	Instances int
	Config    Config
	Groups    []Group
	Policy    Policy
	// Indices, if set, are the numbers of the instances of a job without groups; see SetIndices.
	Indices Instances
	// Hold holds the run that this begins, if it begins one. It is not stored with the job.
	Hold bool
	// UseQueuePriority replaces Config.Priority by the queue's default.
	// A reader clears it when the user states a priority.
	UseQueuePriority bool
	// UpdateOnly limits an update to these instances, as for a canary.
	UpdateOnly Instances
	// IfStarted comes with the request, not the document.
	IfStarted IfStarted
	// NumberInstances comes with the request too. It sets a job number aside for
	// each instance of a new job.
	NumberInstances bool
}

// IfStarted says what becomes of a batch job's work so far, when what it runs is
// changed after it has started. Unset, such a change is refused.
type IfStarted string

// The choices.
const (
	Rerun       IfStarted = "rerun"        // all instances start again
	KeepStarted IfStarted = "keep-started" // only those that have not started get the change
)

// NewSpec returns a job of one instance with every default filled in.
func NewSpec(key Key, kind Kind) Spec {
	spec := Spec{
		Key:              key,
		Kind:             kind,
		Instances:        1,
		UseQueuePriority: true,
		Config: Config{
			Scheduling: Scheduling{Tier: Preemptible},
			Template:   Template{KillGrace: 30 * time.Second, LostAfter: time.Minute, Logs: Logs{Files: 3, FileBytes: 10 << 20}},
		},
		Policy: Policy{
			MaxFailures: 1,
			Update:      UpdatePolicy{Batch: []int{1}, Watch: 45 * time.Second, Deadline: 10 * time.Minute, Rollback: true},
		},
	}
	if kind == Cron {
		spec.Policy.Cron = CronPolicy{TimeZone: "UTC", OnOverlap: OverlapSkip}
	}
	return spec
}

// Policy is how the scheduler treats a job as a whole. Changing it restarts
// no task.
type Policy struct {
	// Title is a name for people, which several jobs may share.
	Title string `cbor:"12,keyasint,omitempty"`

	// MaxFailures is how often an instance of a batch or cron job may fail
	// before it is given up; -1 is for ever.
	MaxFailures int `cbor:"1,keyasint,omitempty"`
	// Gang makes the instances start together or not at all, and restart as one.
	Gang bool `cbor:"2,keyasint,omitempty"`
	// After lists what it waits for of other jobs.
	After        []Dependency `cbor:"3,keyasint,omitempty"`
	Update       UpdatePolicy `cbor:"4,keyasint,omitzero"`
	Availability Availability `cbor:"5,keyasint,omitzero"`
	Cron         CronPolicy   `cbor:"6,keyasint,omitzero"`
	// MaxRunning, if set, caps its tasks that are in line or have a node.
	MaxRunning int `cbor:"7,keyasint,omitempty"`
	// RetryOn, if set, has the exit codes and reasons after which an instance may try again.
	RetryOn []string `cbor:"8,keyasint,omitempty"`
	// NoRerun fails an instance whose task is taken from it, as by a preemption or a lost node.
	NoRerun bool `cbor:"9,keyasint,omitempty"`
	// Begin, if set, is the time before which no task starts.
	Begin  Moment  `cbor:"10,keyasint,omitempty"`
	Notify *Notify `cbor:"11,keyasint,omitempty"`
}

// Strategy is how an update chooses its next instances.
type Strategy string

// The update strategies. Unset, one size is a window and several are batches.
const (
	Window  Strategy = "window"  // keeps Batch[0] instances in flight
	Batches Strategy = "batches" // ends each batch before the next; the last size repeats
)

// UpdatePolicy is how a running service moves to a new version.
type UpdatePolicy struct {
	Strategy Strategy `cbor:"1,keyasint,omitempty"`
	Batch    []int    `cbor:"2,keyasint,omitempty"`
	// PauseAfterBatch pauses the update after each batch but the last.
	PauseAfterBatch bool `cbor:"3,keyasint,omitempty"`
	// Watch is how long an instance must be RUNNING to count as updated.
	Watch time.Duration `cbor:"4,keyasint,omitempty"`
	// Deadline is how long an instance may take to succeed.
	Deadline time.Duration `cbor:"5,keyasint,omitempty"`
	// MaxInstanceFailures is how often one instance's task may fail meanwhile.
	MaxInstanceFailures int `cbor:"6,keyasint,omitempty"`
	// MaxFailedInstances is how many instances may fail before the update does.
	MaxFailedInstances int  `cbor:"7,keyasint,omitempty"`
	Rollback           bool `cbor:"8,keyasint,omitempty"`
	// Pulse, if set, holds the update whenever no pulse came for this long.
	Pulse time.Duration `cbor:"9,keyasint,omitempty"`
}

// InBatches reports whether each batch ends before the next starts.
func (p UpdatePolicy) InBatches() bool {
	return p.Strategy == Batches || p.Strategy == "" && (len(p.Batch) > 1 || p.PauseAfterBatch)
}

// BatchSize returns the size of the nth batch, counted from 0.
func (p UpdatePolicy) BatchSize(n int) int { return p.Batch[min(n, len(p.Batch)-1)] }

// Availability is how much of a job must stay up through updates, restarts and
// drains. At most one of the first four fields is set; with none, one instance
// may be down, or a whole batch during an update.
type Availability struct {
	MaxDown int `cbor:"1,keyasint,omitempty"`
	MinUp   int `cbor:"2,keyasint,omitempty"`
	// MinUpPercent is of the job's instances, in hundredths of a percent.
	MinUpPercent int `cbor:"3,keyasint,omitempty"`
	// Surge lets none be down: a new task is up before the old one stops, for
	// so many instances at a time. Documents write it with maxDown: 0.
	Surge int `cbor:"5,keyasint,omitempty"`
	// UpFor is how long a task must have been RUNNING to count as up. 0 is the
	// default, unless UpAtOnce says that it was stated.
	UpFor    time.Duration `cbor:"4,keyasint,omitempty"`
	UpAtOnce bool          `cbor:"6,keyasint,omitempty"`
}

// DefaultUpFor gives a service's new task time to show that it starts, before
// the next is stopped.
const DefaultUpFor = 10 * time.Second

// Bounded reports whether it says how many may be down.
func (a Availability) Bounded() bool { return a.MaxDown+a.MinUp+a.MinUpPercent+a.Surge > 0 }

// SetUpFor states UpFor.
func (a *Availability) SetUpFor(d time.Duration) { a.UpFor, a.UpAtOnce = d, d == 0 }

// StartsFirst reports whether a new task starts beside the one that it replaces.
func (a Availability) StartsFirst() bool { return a.Surge > 0 }

// AllowedDown returns how many of the instances may be down at once, or unset
// if the job states no bound.
func (a Availability) AllowedDown(instances, unset int) int {
	switch {
	case a.Surge > 0:
		return 0
	case a.MaxDown > 0:
		return a.MaxDown
	case a.MinUp > 0:
		return instances - a.MinUp
	case a.MinUpPercent > 0:
		return instances - (instances*a.MinUpPercent+9999)/10000
	}
	return unset
}

// Overlap is what a cron job does when it is due while its last run goes on.
type Overlap string

// The overlap policies.
const (
	OverlapKill Overlap = "kill"
	OverlapSkip Overlap = "skip"
)

// CronPolicy is when a cron job runs.
type CronPolicy struct {
	Schedule  string  `cbor:"1,keyasint,omitempty"`
	TimeZone  string  `cbor:"2,keyasint,omitempty"`
	OnOverlap Overlap `cbor:"3,keyasint,omitempty"`
}
