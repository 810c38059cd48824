package apiserver

// An answer that its reader leaves unread keeps megabytes in memory: the message,
// its encoding and the view that it came from. So a user's lists and watches take
// turns at making and sending theirs. One that waits for a turn holds nothing, and
// one that has stalled is cut off if another is waiting.

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxTurns is how many of a user's lists and watches may have an answer in hand.
	maxTurns = 16
	// stalledAfter is how long a message may go unread while others wait for its turn.
	stalledAfter = time.Second
)

type turns struct {
	taken   chan struct{}
	waiting atomic.Int32
}

// takeTurn waits for one, which the call must end. A caller in this process needs none.
func (c *call) takeTurn(ctx context.Context) error {
	if c.deadlines == nil {
		return nil
	}
	c.turns.waiting.Add(1)
	defer c.turns.waiting.Add(-1)
	select {
	case c.turns.taken <- struct{}{}:
		c.hasTurn = true
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *call) endTurn() {
	if c.hasTurn {
		c.hasTurn = false
		<-c.turns.taken
	}
}

// yieldIfStalled watches over one Send, after which sent must be called.
func (c *call) yieldIfStalled() (sent func()) {
	// The lock keeps the deadline from being touched once the handler may have returned.
	var mu sync.Mutex
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(stalledAfter, func() {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case timer == nil:
		case c.turns.waiting.Load() > 0 && len(c.turns.taken) == maxTurns:
			_ = c.deadlines.SetWriteDeadline(time.Now())
		default:
			timer.Reset(stalledAfter)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}
