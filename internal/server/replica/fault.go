package replica

// A bug in the engine costs that engine, never the server: the next leader would
// meet the same state, and the same retried request.
//
// After a fault the engine is built again from what was committed. If the fault
// recurs, the next one runs with its scheduler paused, and then with its
// controllers paused too. It still serves reads and requests, so an operator can
// kill the job at fault. A whole engine is tried again after ever longer rests.

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
)

const (
	longestRest = time.Minute
	// forgottenAfter is how long after a fault another counts as a new one.
	forgottenAfter = 5 * longestRest
)

var (
	errEngineFailed = errors.New("the engine failed, and starts afresh")
	errRested       = errors.New("a whole engine is tried again")
	// ErrAllPaused refuses the server's own work, such as an agent's hello, while the controllers are paused.
	ErrAllPaused = errors.New("the leader takes only users' requests after a fault; see `stint status`")
)

// panicked is a panic as an error.
type panicked struct {
	value any
	stack string
}

func (p panicked) Error() string { return fmt.Sprint("panic: ", p.value) }

// guarded returns the error of fn, or its panic.
func guarded(fn func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = panicked{value, string(debug.Stack())}
		}
	}()
	return fn()
}

func stackOf(err error) string {
	p, _ := errors.AsType[panicked](err)
	return p.stack
}

// Faults is what has gone wrong in a server's engines.
type Faults struct {
	// Count is since the server started.
	Count uint64
	// Pause is how much of the engine is switched off for Cause, until Retry.
	Pause engine.Pause
	Cause error
	Retry time.Time
}

// Warning says what a pause means for users, or "" without one. It leaves out
// the cause, which may quote a job.
func (f Faults) Warning() string {
	return [...]string{
		engine.PauseScheduler: "scheduling is paused after a fault in the server: tasks run on, but none starts",
		engine.PauseAll:       "scheduling is paused and agents are turned away after a fault in the server: tasks run on, but none starts or stops",
	}[f.Pause]
}

// breaker decides how much of the next engine runs.
type breaker struct {
	mu     sync.Mutex
	faults Faults
	last   time.Time
	rest   time.Duration
}

// trip notes a fault. One in a user's request pauses nothing by itself, since
// that request never commits; but it may be the very kill that a pause is for.
func (b *breaker) trip(cause error, inUsersRequest bool, shortestRest time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f := &b.faults
	f.Count++
	switch {
	case f.Pause != engine.PauseNothing:
		f.Pause = engine.PauseAll
	case inUsersRequest:
		return
	case time.Since(b.last) > forgottenAfter:
		b.rest = 0
	default:
		b.rest = min(max(2*b.rest, shortestRest), longestRest)
		f.Pause, f.Retry = engine.PauseScheduler, time.Now().Add(b.rest)
	}
	f.Cause, b.last = cause, time.Now()
}

// next returns how the next engine is to run.
func (b *breaker) next() Faults {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !time.Now().Before(b.faults.Retry) {
		b.faults.Pause = engine.PauseNothing
	}
	return b.faults
}

func (b *breaker) count() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.faults.Count
}

// fail ends the term for a fault of its engine.
func (l *leader) fail(cause error, inUsersRequest bool) {
	r := l.replica
	r.config.Logger.Error(errEngineFailed.Error(), "error", cause, "in_request", inUsersRequest, "stack", stackOf(cause))
	r.breaker.trip(cause, inUsersRequest, 4*r.config.ElectionTimeout)
	l.end(errEngineFailed)
}
