// Package progress decides which of a task's processes runs next, and when a
// phase of the task is over. It starts nothing and is given the time, and all
// that it knows is in the Runs, so a keeper can carry on where another stopped.
package progress

import (
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
)

// State is where a process is. Its numbers are stored.
type State uint8

// The states.
const (
	Waiting State = iota
	Running
	Finished
	Failed
)

// Run is how far one of a plan's processes has come.
type Run struct {
	State    State `cbor:"1,keyasint,omitempty"`
	Failures int   `cbor:"2,keyasint,omitempty"`
	// Leader is the first process of the latest run, and leads its process
	// group. It is zero before the fork, and once that group has been killed.
	Leader proc.ID `cbor:"3,keyasint,omitzero"`
	// Code and Ended, an uptime, are those of the last run that has ended.
	Code  int           `cbor:"4,keyasint,omitempty"`
	Ended time.Duration `cbor:"5,keyasint,omitempty"`
}

// Progress is a plan with a Run for each of its processes.
type Progress struct {
	*job.Plan
	Runs []Run
}

// free reports whether a process waits for no other.
func (p Progress) free(i int) bool {
	return p.Runs[i].State == Waiting &&
		!slices.ContainsFunc(p.Processes[i].After, func(before int) bool { return p.Runs[before].State != Finished })
}

// Next returns the process of a phase that is to start next, and the uptime
// from which it may. It returns -1 if only the end of a run can free one.
// Whichever has waited longest goes first, so that one that keeps restarting
// cannot keep others from a scarce slot.
func (p Progress) Next(phase job.Phase) (next int, from time.Duration) {
	next, running := -1, 0
	for i, run := range p.Runs {
		if p.Processes[i].Phase != phase {
			continue
		}
		var due time.Duration
		if run.Ended != 0 {
			due = run.Ended + p.Processes[i].Pause
		}
		if run.State == Running {
			running++
		} else if (next < 0 || due < from) && p.free(i) {
			next, from = i, due
		}
	}
	if p.MaxRunning > 0 && running >= p.MaxRunning {
		return -1, 0
	}
	return next, from
}

// End records the end of a run, and reports whether there will be another.
func (p Progress) End(i, code int, now time.Duration) (again bool) {
	process, run := &p.Processes[i], &p.Runs[i]
	if run.Code, run.Ended = code, now; code != 0 {
		run.Failures++
	}
	givenUp := process.MaxFailures > 0 && run.Failures >= process.MaxFailures
	switch {
	case code == 0 && !process.Repeats, givenUp && process.Sidecar:
		run.State = Finished
	case givenUp:
		run.State = Failed
	default:
		run.State = Waiting
	}
	return run.State == Waiting
}

// Outcome reports whether a phase is over and, if so, its exit code. It has
// failed, with the code of the process that did so last, if too many have, or
// if some can never start because one has.
func (p Progress) Outcome(phase job.Phase) (code int, over bool) {
	var failed int
	var last Run
	var busy, stuck bool
	for i, run := range p.Runs {
		switch process := &p.Processes[i]; {
		case process.Phase != phase || process.Sidecar:
		case run.State == Failed:
			if failed++; run.Ended >= last.Ended {
				last = run
			}
		case busy:
		case run.State == Running, p.free(i):
			busy = true
		case run.State == Waiting:
			stuck = true
		}
	}
	if phase == job.Work && p.MaxFailures > 0 && failed >= p.MaxFailures || stuck && !busy {
		return last.Code, true
	}
	return 0, !busy
}

// Needed reports whether a process is part of the work that the task waits for.
func (p Progress) Needed(i int) bool {
	return p.Processes[i].Phase == job.Work && !p.Processes[i].Sidecar
}
