package job

import "time"

// Plan is the processes of one task, and the rules by which its node runs them.
//
// A step that prepares the task is a process that the others come After. A
// proxy beside the main process is a Sidecar that Repeats. The task is over when
// all of its Work but the sidecars has finished, or too much of it has failed.
type Plan struct {
	// Processes that are free to start do so in this order.
	Processes []Process `cbor:"1,keyasint,omitempty"`
	// MaxFailures is how many processes of its Work that fail for good fail the
	// task; 0 is never.
	MaxFailures int `cbor:"2,keyasint,omitempty"`
	// MaxRunning bounds the processes of one phase that run at once; 0 is no bound.
	MaxRunning int `cbor:"3,keyasint,omitempty"`
	// Grace is the time from SIGTERM to SIGKILL, in which the Final processes
	// must run too. The task's KillGrace bounds it together with the Stop phase.
	Grace time.Duration `cbor:"4,keyasint,omitempty"`
	// HelperBytes is memory, beyond the task's own, for processes that Stint adds.
	HelperBytes int64 `cbor:"5,keyasint,omitempty"`
}

// Phase is the part of a task's life in which a process runs.
type Phase uint8

// The phases, in order. Their numbers are stored.
const (
	// Work is what the task is there for.
	Work Phase = iota
	// Stop asks the work to stop, before it gets any signal. It is skipped, or
	// cut short, when the work has ended.
	Stop
	// Final follows the work, however that ended. It does not change the outcome.
	Final
)

// Process is one of a task's programs. It may run several times.
type Process struct {
	// Name is empty only for the one process of a plain task.
	Name    string  `cbor:"1,keyasint,omitempty"`
	Command Command `cbor:"2,keyasint,omitzero"`
	Phase   Phase   `cbor:"3,keyasint,omitempty"`
	// After holds the places, in the plan, of the processes of the same phase
	// that must have finished before it starts.
	After []int `cbor:"4,keyasint,omitempty"`
	// Sidecar says that its phase neither waits for it nor fails with it.
	Sidecar bool `cbor:"5,keyasint,omitempty"`
	// Repeats runs it again after a success too.
	Repeats bool `cbor:"6,keyasint,omitempty"`
	// MaxFailures is how many failed runs fail it for good; 0 is never.
	MaxFailures int `cbor:"7,keyasint,omitempty"`
	// Pause is the time from the end of one run to the start of the next.
	Pause time.Duration `cbor:"8,keyasint,omitempty"`
	// Silent drops its output.
	Silent bool `cbor:"9,keyasint,omitempty"`
}

// Plan returns the processes that a template states.
func (t *Template) Plan() Plan {
	return Plan{Processes: []Process{{Command: t.Command, MaxFailures: 1}}, MaxFailures: 1, Grace: t.KillGrace}
}

// IsPlain reports whether the task is one command, run once.
func (p *Plan) IsPlain() bool { return len(p.Processes) == 1 && p.Processes[0].Name == "" }
