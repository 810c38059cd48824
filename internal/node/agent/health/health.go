// Package health decides whether a running task is healthy. A probe goes only
// to the task's own port on this node, or runs inside the task: it follows no
// redirect and uses no proxy, so a job cannot aim the agent at anything else.
package health

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// firstDelay is the wait after the first probe of a task that is starting. It
// grows by half each time, up to the check's interval or maxStartingDelay.
const (
	firstDelay       = 20 * time.Millisecond
	maxStartingDelay = time.Second
)

// Probe tries a task once, and returns why it is not healthy.
type Probe func(context.Context) error

// Monitor holds one task to its check.
type Monitor struct {
	Check job.Health
	Probe Probe
	// Started is when the task's process started, from which grace counts.
	Started time.Time
	// Passed says that the task has already become healthy once, and Sick that
	// it has since failed and not recovered.
	Passed, Sick bool
	// OnPass is called each time that the task becomes healthy, and OnFail when
	// one that was healthy no longer is.
	OnPass func()
	OnFail func(error)
}

// Run probes until ctx ends, and returns nil. If the task fails before it has
// ever passed, it returns why.
func (m Monitor) Run(ctx context.Context) error {
	tally := tally{check: m.Check, graceEnds: m.Started.Add(m.Check.Grace), passed: m.Passed, quickDelay: firstDelay}
	for healthy := m.Passed && !m.Sick; ; {
		err := m.probeOnce(ctx)
		if ctx.Err() != nil {
			return nil
		}
		switch tally.record(time.Now(), err == nil); {
		case tally.unhealthy():
			err = fmt.Errorf("the health check failed %d times in a row: %w", tally.failures, err)
			if !tally.passed {
				return err
			} else if healthy {
				healthy = false
				m.OnFail(err)
			}
		case !healthy && tally.successes >= max(m.Check.Successes, 1):
			healthy = true
			m.OnPass()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(tally.nextDelay()):
		}
	}
}

func (m Monitor) probeOnce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, m.Check.Timeout)
	defer cancel()
	err := m.Probe(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %v", m.Check.Timeout)
	}
	return err
}

// tally counts results against a check's thresholds.
type tally struct {
	check     job.Health
	graceEnds time.Time
	passed    bool

	successes, failures int
	lastFailure         time.Time // the last that was counted
	quickDelay          time.Duration
}

func (t *tally) record(now time.Time, ok bool) {
	if ok {
		t.successes, t.failures = t.successes+1, 0
		t.passed = t.passed || t.successes >= t.check.Successes
		return
	}
	t.successes = 0
	// The quick probes of a starting task must not use up its failures sooner
	// than probes at the interval would.
	tooSoon := !t.passed && t.failures > 0 && now.Sub(t.lastFailure) < t.check.Interval
	if !now.Before(t.graceEnds) && !tooSoon {
		t.failures, t.lastFailure = t.failures+1, now
	}
}

func (t *tally) unhealthy() bool { return t.failures > 0 && t.failures >= t.check.Failures }

func (t *tally) nextDelay() time.Duration {
	if t.passed || t.successes > 0 {
		return t.check.Interval
	}
	delay := min(t.quickDelay, t.check.Interval)
	t.quickDelay = min(t.quickDelay*3/2, maxStartingDelay)
	return delay
}
