package agent

import (
	"context"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// pin is a task's question which image its tag stands for. The first digest that
// any node finds for a version of a job is the one that all its tasks run.
type pin struct {
	digest string
	answer chan string
}

// askPin proposes a digest, and returns the one that the leader has committed.
func (a *Agent) askPin(ctx context.Context, id state.TaskID, digest string) (string, error) {
	p := pin{digest, make(chan string, 1)}
	a.mu.Lock()
	a.pins[id] = p
	a.mu.Unlock()
	a.unsent.raise()
	select {
	case pinned := <-p.answer:
		return pinned, nil
	case <-ctx.Done():
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.pins, id)
		return "", ctx.Err()
	}
}

// takePin takes the leader's answer. The caller holds the lock.
func (a *Agent) takePin(id state.TaskID, digest string) {
	if p, waits := a.pins[id]; waits {
		p.answer <- digest
		delete(a.pins, id)
	}
}
