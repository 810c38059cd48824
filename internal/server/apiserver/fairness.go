package apiserver

// All changes take turns on one engine. No single one holds it for long, but a
// user could send many large ones at once, and another's job needs several turns
// to start and end. So after a long turn, that user's next waits for a moment.

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// A turn longer than longTurn is followed by a rest, up to longestRest. That is
	// twice the time until it committed, since the scheduler, the agents' sessions
	// and the watches have as much again to catch up with.
	longTurn    = 50 * time.Millisecond
	longestRest = 5 * time.Second
)

// share is one user's use of what all users share.
type share struct {
	mu        sync.Mutex
	restUntil time.Time
	// owed stands in for the rest until the turn has committed.
	owed time.Duration
	// planning is held by the user's one plan at work.
	planning chan struct{}
}

var errResting = errors.New("the user's last request was a long one")

func (s *share) rest() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(s.owed, time.Until(s.restUntil))
}

func (s *share) set(owed time.Duration, restUntil time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owed, s.restUntil = owed, restUntil
}

// onEngine is Replica.Do, in the caller's turn.
func (c *call) onEngine(ctx context.Context, fn func(*engine.Engine) error) error {
	for {
		var longSince time.Time
		err := c.server.config.Replica.Do(ctx, func(e *engine.Engine) error {
			if c.share.rest() > 0 {
				return errResting
			}
			began := time.Now()
			err := fn(e)
			if took := time.Since(began); took > longTurn {
				longSince = began
				c.share.set(min(took, longestRest), time.Time{})
			}
			return err
		})
		if !longSince.IsZero() {
			c.share.set(0, time.Now().Add(min(2*time.Since(longSince), longestRest)))
		}
		if !errors.Is(err, errResting) {
			return err
		}
		select {
		case <-time.After(c.share.rest()):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// leftBehind returns the jobs whose tasks a very large request has left to be changed in turns.
func leftBehind(e *engine.Engine, earlier []state.JobID) []state.JobID {
	return slices.DeleteFunc(e.Behind(), func(id state.JobID) bool { return holds(earlier, id) })
}

func holds(sorted []state.JobID, id state.JobID) bool {
	_, found := slices.BinarySearch(sorted, id)
	return found
}

// awaitTurns keeps the answer back until the caller would see all of the change. It is
// durable already, and the next leader would finish it, so an error only ends the wait.
func (c *call) awaitTurns(ctx context.Context, jobs []state.JobID) {
	for len(jobs) > 0 {
		var left []state.JobID
		if c.server.config.Replica.Do(ctx, func(e *engine.Engine) error { left = e.Behind(); return nil }) != nil {
			return
		}
		jobs = slices.DeleteFunc(jobs, func(id state.JobID) bool { return !holds(left, id) })
	}
}

// awaitPlanning waits for one of the server's slots for plans, of which a user holds at most one.
func (c *call) awaitPlanning(ctx context.Context) (done func(), err error) {
	select {
	case c.share.planning <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case c.server.planning <- struct{}{}:
		return func() { <-c.server.planning; <-c.share.planning }, nil
	case <-ctx.Done():
		<-c.share.planning
		return nil, ctx.Err()
	}
}
