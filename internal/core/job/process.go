package job

import (
	"cmp"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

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
	// OwnLog keeps its output apart from the task's, under its name.
	OwnLog bool `cbor:"10,keyasint,omitempty"`
	// Main marks the task's own command among its init steps and sidecars.
	Main bool `cbor:"11,keyasint,omitempty"`
}

// NamedCommand is an init step or a sidecar.
type NamedCommand struct {
	Name    string  `cbor:"1,keyasint"`
	Command Command `cbor:"2,keyasint"`
}

const (
	// MainProcess names the process of a task's own command.
	MainProcess = "main"
	// FailedInitStep, and then the step's name, begins the message of a task that failed in one.
	FailedInitStep = "init step "
	// MaxNamedCommands bounds a task's init steps, and its sidecars.
	MaxNamedCommands = 16
	sidecarPause     = time.Second
)

// Plan returns the processes that a template states.
func (t *Template) Plan() Plan {
	plan, main := Plan{MaxFailures: 1, Grace: t.KillGrace}, Process{Command: t.Command, MaxFailures: 1}
	for i, step := range t.Init {
		plan.Processes = append(plan.Processes, Process{Name: step.Name, Command: step.Command, After: main.After, MaxFailures: 1, OwnLog: true})
		main.After = []int{i}
	}
	for _, sidecar := range t.Sidecars {
		plan.Processes = append(plan.Processes, Process{
			Name: sidecar.Name, Command: sidecar.Command, After: main.After, Sidecar: true, Repeats: true, Pause: sidecarPause, OwnLog: true,
		})
	}
	if len(plan.Processes) > 0 {
		main.Name, main.Main = MainProcess, true
	}
	plan.Processes = append(plan.Processes, main)
	return plan
}

// ProcessNames returns those of a task's processes, in the order in which they start.
func (t *Template) ProcessNames() (names []string) {
	for _, process := range slices.Concat(t.Init, t.Sidecars) {
		names = append(names, process.Name)
	}
	return append(names, MainProcess)
}

// Main returns the place of the process that the task is there for. It is -1 in
// a plan of another system, whose processes are all alike.
func (p *Plan) Main() int {
	if p.IsPlain() {
		return 0
	}
	return slices.IndexFunc(p.Processes, func(process Process) bool { return process.Main })
}

// IsPlain reports whether the task is one command, run once.
func (p *Plan) IsPlain() bool { return len(p.Processes) == 1 && p.Processes[0].Name == "" }

func (t *Template) validateProcesses() error {
	taken := []string{MainProcess}
	validate := func(list string, processes []NamedCommand) error {
		if err := checkCount(list, len(processes), MaxNamedCommands); err != nil {
			return err
		}
		for i, process := range processes {
			field := item(list, i)
			switch err := cmp.Or(CheckName(field+".name", "process name", process.Name), process.Command.validate(field+".command")); {
			case err != nil:
				return err
			case slices.Contains(taken, process.Name):
				return refusal.Field(field+".name", "the task already has a process named %s, and each has a log by its name; rename this one", process.Name)
			case process.Command.IsZero():
				return refusal.Field(field+".command", "process %s has no command; give it one", process.Name)
			}
			taken = append(taken, process.Name)
		}
		return nil
	}
	return cmp.Or(validate("init", t.Init), validate("sidecars", t.Sidecars))
}
