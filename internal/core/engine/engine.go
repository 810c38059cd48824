// Package engine is the leader: it admits requests, runs the controllers and
// the scheduler, and returns their decisions as commands for the log.
//
// It does no I/O and is given the time, so the server, the simulator and plan
// all run the same code. It applies each command to a state of its own at once,
// ahead of the log. If a commit is ever in doubt, the engine is thrown away and
// a new one made from what was committed. It is not safe for concurrent use.
package engine

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/sched"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Options are a cluster's settings. Start from DefaultOptions.
type Options struct {
	Control control.Options
	Sched   sched.Options
	Pause   Pause
	// AssumeSecrets takes every secret to exist, as in a simulation.
	AssumeSecrets bool
}

// DefaultOptions returns the documented defaults.
func DefaultOptions() Options { return Options{Control: control.DefaultOptions()} }

// Engine leads a cluster for one term.
type Engine struct {
	writer    *state.Writer
	state     *state.State
	control   *control.Controller
	scheduler *sched.Scheduler
	options   Options
	err       error
	// seenTo counts the tasks that the present request has made, changed or ended; see atOnce.
	seenTo int
	// unjudged is what the controllers would have read, while they are paused.
	unjudged *state.Follower
}

// New starts from a state that will not be written to again. No node counts as
// connected until it calls Connect.
func New(view *state.State, now state.Time, options Options) *Engine {
	writer := state.NewWriter(view, now)
	e := &Engine{writer: writer, state: writer.State(), options: options, scheduler: sched.New(options.Pause.writerFor(PauseScheduler, writer), options.Sched)}
	var room control.Scheduler = e.scheduler
	if options.Pause != PauseNothing {
		room = pausedScheduler{e.scheduler}
	}
	e.control = control.New(options.Pause.writerFor(PauseAll, writer), room, options.Control)
	if options.Pause == PauseAll {
		e.unjudged = writer.Follow()
	}
	return e
}

// State returns the state with all decisions so far, committed or not.
func (e *Engine) State() *state.State { return e.state }

// Now returns the engine's time.
func (e *Engine) Now() state.Time { return e.writer.Now() }

// SetTime moves the engine's time forward; an earlier time is ignored.
func (e *Engine) SetTime(now state.Time) { e.writer.SetTime(now) }

// Err returns the bug that broke the engine, if any. What it has not yet
// flushed is then never handed out.
func (e *Engine) Err() error { return e.err }

// Do applies commands that need no admission, such as records or audit lines,
// up to the first that fails.
func (e *Engine) Do(commands ...state.Command) error {
	for _, command := range commands {
		if err := e.writer.Do(command); err != nil {
			return err
		}
		if err := e.settle(); err != nil {
			return err
		}
	}
	return nil
}

// must applies commands that admission has already vouched for.
func (e *Engine) must(commands ...state.Command) {
	for _, command := range commands {
		if e.err == nil {
			e.err = e.writer.Do(command)
		}
	}
}

// The audit trail is trimmed while it still has room for the largest request.
const (
	auditTrimmedAt = state.KeptAuditLines - document.MaxPerRequest
	auditTrimmedTo = auditTrimmedAt - 10_000
)

func (e *Engine) settle() error {
	if e.state.AuditLength() >= auditTrimmedAt {
		e.must(state.TrimAudit{Keep: auditTrimmedTo})
	}
	if e.err == nil {
		e.err = cmp.Or(e.control.Settle(), e.checkUnjudged())
	}
	return e.err
}

// Step runs the timers that are due and one bounded pass of the scheduler.
func (e *Engine) Step() error {
	e.control.FireTimers()
	if e.settle() == nil {
		e.scheduler.Defer(e.control.Behind())
		e.err = e.scheduler.Pass()
	}
	return e.settle()
}

// NextStep returns when Step is next needed, which may be now, or false if only
// an input can change anything.
func (e *Engine) NextStep() (state.Time, bool) {
	e.scheduler.Sync()
	timer, timed := e.control.NextTimer()
	pass, due := e.scheduler.NextPass()
	if !timed || due && pass < timer {
		timer = pass
	}
	return max(timer, e.Now()), timed || due
}

// Buffered returns the number of commands and of changes since the last Flush.
func (e *Engine) Buffered() (commands, changes int) { return e.writer.Buffered() }

// Batch is the decisions for one log entry.
type Batch struct {
	Entry state.Entry
	// View is the state once Entry is applied.
	View    *state.State
	Changes []state.Change
}

// mostKeptChanges bounds the memory that the journal keeps between entries.
const mostKeptChanges = 8192

// Flush hands over the decisions since the last Flush, or false if there are none.
func (e *Engine) Flush() (Batch, bool) {
	batch, ok := e.flush()
	if !ok {
		return batch, false
	}
	// A journal of common size is copied out, which costs less than to grow a new one.
	if changes := batch.Changes; cap(changes) <= mostKeptChanges {
		batch.Changes = slices.Clone(changes)
		e.writer.Recycle(changes)
	}
	batch.View = e.state.Freeze()
	return batch, true
}

// Drain is a cheaper Flush for a caller that reads State itself: it returns no
// View, and its Changes last only until the engine's next call.
func (e *Engine) Drain() (Batch, bool) {
	batch, ok := e.flush()
	if ok {
		e.writer.Recycle(batch.Changes)
	}
	return batch, ok
}

func (e *Engine) flush() (Batch, bool) {
	if commands, _ := e.Buffered(); commands == 0 || e.settle() != nil {
		return Batch{}, false
	}
	// The controllers must see the room that the scheduler keeps, and it what they make of that.
	for {
		version := e.state.Version()
		if e.err = e.scheduler.Settle(); e.err == nil && e.state.Version() == version {
			break
		}
		if e.settle() != nil {
			return Batch{}, false
		}
	}
	entry, changes := e.writer.Flush()
	return Batch{Entry: entry, Changes: changes}, true
}

// conclude ends a request: it returns its refusal, or lets the controllers follow.
func (e *Engine) conclude(refused error) error {
	e.seenTo = 0
	return cmp.Or(e.err, refused, e.settle())
}
