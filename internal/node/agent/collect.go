package agent

import (
	"cmp"
	"context"
	"time"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/agent/machine"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

const (
	collectInterval = time.Minute
	// minSandboxAge lets whoever waits for a task read its logs, whatever the pressure.
	minSandboxAge = time.Minute
	// The disk is under pressure when less is free than a tenth of it, or than
	// enoughFree if that is less.
	enoughFree = 20 << 30
)

// retention says which ended tasks' files are removed.
type retention struct {
	age     time.Duration
	count   int
	pressed func() bool
}

// sweep offers to remove, oldest first, whatever the retention does not keep.
func (r retention) sweep(now time.Time, remains []runner.Remains, remove func(id string)) {
	for i, remain := range remains {
		age := now.Sub(remain.Since)
		if age < r.age && (age < minSandboxAge || len(remains)-i <= r.count && !r.pressed()) {
			return
		}
		remove(remain.ID)
	}
}

func (a *Agent) collectSandboxes(ctx context.Context) {
	keep := retention{
		age: cmp.Or(a.config.SandboxAge, DefaultSandboxAge), count: cmp.Or(a.config.Sandboxes, DefaultSandboxes),
		pressed: func() bool {
			free, total, err := machine.DiskSpace(a.config.DataDir)
			return err == nil && free < min(total/10, enoughFree)
		},
	}
	for sleep(ctx, min(collectInterval, max(keep.age, time.Second))) {
		remains, err := a.runner.Ended()
		if err != nil {
			a.log.Warn("cannot list ended tasks' sandboxes", "error", err)
		}
		keep.sweep(time.Now(), remains, func(name string) {
			if ctx.Err() != nil || a.knows(name) {
				return
			}
			if err := a.runner.Remove(name); err != nil {
				a.log.Warn("cannot remove a sandbox", "task", name, "error", err)
			}
		})
	}
}

// knows reports whether a directory is that of a task still in the table, such
// as one whose downloads are slow.
func (a *Agent) knows(name string) bool {
	id, _ := state.ParseTaskID(name)
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tasks[id] != nil
}
