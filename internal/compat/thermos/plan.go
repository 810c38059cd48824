package thermos

import (
	"slices"
	"time"
)

type stage uint8

const (
	waiting stage = iota
	running
	finished
	failed
)

// plan decides when each of some processes runs: a task's ordinary ones, or its
// final ones. It starts nothing and is given the time.
type plan struct {
	processes      []*process
	progress       map[*process]*progress
	maxFailures    int
	maxConcurrency int
	running        int
	failed         int
	// lastFailure is the exit code of the process that failed for good last.
	lastFailure int
}

type progress struct {
	stage     stage
	failures  int
	notBefore time.Time
}

func newPlan(p *payload, final bool) *plan {
	made := &plan{progress: map[*process]*progress{}, maxConcurrency: p.maxConcurrency}
	if !final {
		made.maxFailures = p.maxFailures
	}
	for _, process := range p.processes {
		if process.final == final {
			made.processes = append(made.processes, process)
			made.progress[process] = new(progress)
		}
	}
	return made
}

// free reports whether a process waits for no other.
func (p *plan) free(candidate *process) bool {
	return p.progress[candidate].stage == waiting &&
		!slices.ContainsFunc(candidate.after, func(before *process) bool { return p.progress[before].stage != finished })
}

// next returns a process to start now, and counts it as running. Without one it
// returns when to ask again, or zero if only the end of a run can free one.
// Whichever has waited longest goes first, so that one that keeps restarting
// cannot keep others from a scarce slot.
func (p *plan) next(now time.Time) (*process, time.Time) {
	if p.maxConcurrency > 0 && p.running >= p.maxConcurrency {
		return nil, time.Time{}
	}
	var first *process
	var due time.Time
	for _, candidate := range p.processes {
		if at := p.progress[candidate].notBefore; (first == nil || at.Before(due)) && p.free(candidate) {
			first, due = candidate, at
		}
	}
	if first == nil || due.After(now) {
		return nil, due
	}
	p.progress[first].stage = running
	p.running++
	return first, time.Time{}
}

// ended records the end of a run, and reports whether there will be another.
func (p *plan) ended(ran *process, code int, now time.Time) (again bool) {
	p.running--
	its := p.progress[ran]
	if code != 0 {
		its.failures++
	}
	givenUp := ran.maxFailures > 0 && its.failures >= ran.maxFailures
	switch {
	case code == 0 && !ran.daemon, givenUp && ran.ephemeral:
		its.stage = finished
	case givenUp:
		its.stage, p.failed, p.lastFailure = failed, p.failed+1, code
	default:
		its.stage, its.notBefore = waiting, now.Add(ran.pause)
	}
	return its.stage == waiting
}

// outcome reports whether the plan is over and, if so, its exit code. It has
// failed if too many processes have, or if some can never start because one has.
func (p *plan) outcome() (code int, over bool) {
	if p.maxFailures > 0 && p.failed >= p.maxFailures {
		return p.lastFailure, true
	}
	for _, process := range p.processes {
		switch stage := p.progress[process].stage; {
		case process.ephemeral:
		case stage == running, p.free(process):
			return 0, false
		case stage == waiting:
			code = p.lastFailure
		}
	}
	return code, true
}
