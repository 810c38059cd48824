package agent

import (
	"context"
	"time"

	"github.com/stint-scheduler/stint/internal/protocol"
)

const (
	// A lease is renewed renewalsPerLease times in its length, but no more
	// often than minHeartbeatInterval.
	renewalsPerLease     = 5
	minHeartbeatInterval = 50 * time.Millisecond
)

// lease is the node's right to run at-most-once tasks. It counts from when a
// heartbeat was sent, which is before the leader last heard of the node, so it
// runs out before the leader may replace them. The keeper enforces it.
type lease struct {
	from time.Time
	// wanted asks the session for a renewal at once.
	wanted bool
	// renewed is closed, and replaced, at each renewal.
	renewed chan struct{}
}

// renewLease takes a verified leader's answer to what was sent at the given
// time. The caller holds the lock.
func (a *Agent) renewLease(sent time.Time) {
	if !sent.After(a.lease.from) {
		return
	}
	a.runner.RenewLeases(sent)
	close(a.lease.renewed)
	a.lease = lease{from: sent, renewed: make(chan struct{})}
}

// awaitLease returns once a task with a lease of that length may start. It
// always asks anew, which also sets the heartbeats to the task's pace.
func (a *Agent) awaitLease(ctx context.Context, length time.Duration) error {
	asked := time.Now()
	for length > 0 && ctx.Err() == nil {
		a.mu.Lock()
		fresh, renewed := a.lease.from.After(asked), a.lease.renewed
		a.lease.wanted = a.lease.wanted || !fresh
		a.mu.Unlock()
		if fresh {
			break
		}
		a.unsent.raise()
		select {
		case <-renewed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// pace returns the time between heartbeats, and whether they must renew the
// lease. The caller holds the lock.
func (a *Agent) pace() (interval time.Duration, leased bool) {
	interval = protocol.HeartbeatInterval
	for _, t := range a.tasks {
		if t.Lease() > 0 && t.phase != ended {
			interval, leased = min(interval, t.Lease()/renewalsPerLease), true
		}
	}
	return max(interval, minHeartbeatInterval), leased
}
