package agent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/runner"
	"github.com/stint-scheduler/stint/internal/node/runner/logfile"
)

const (
	collectInterval = time.Minute
	// minSandboxAge lets whoever waits for a task read its logs, whatever the pressure.
	minSandboxAge = time.Minute
)

// retention says which ended tasks' files are removed.
type retention struct {
	age     time.Duration
	count   int
	pressed func() bool
	size    func(id string) int64
	// trifle is what a role keeps however short the disk.
	trifle int64
}

// sweep offers to remove whatever the retention does not keep. What is over the
// count, or must make way on a disk that is short, is taken from the role that
// has most, oldest first. So no role pushes out one that has less.
func (r retention) sweep(now time.Time, remains []runner.Remains, remove func(id string)) {
	// Each role's that may go, oldest first.
	var roles []string
	spare, counts, kept := map[string][]string{}, map[string]int64{}, 0
	for _, remain := range remains {
		age := now.Sub(remain.Since)
		if age >= r.age {
			remove(remain.ID)
			continue
		}
		if kept++; counts[remain.Role] == 0 {
			roles = append(roles, remain.Role)
		}
		if counts[remain.Role]++; age >= minSandboxAge {
			spare[remain.Role] = append(spare[remain.Role], remain.ID)
		}
	}
	// takeFromLargest spares the others even if all that the largest has is too young to go.
	takeFromLargest := func(held map[string]int64, weigh func(id string) int64) bool {
		if len(roles) == 0 {
			return false
		}
		role := slices.MaxFunc(roles, func(a, b string) int { return cmp.Compare(held[a], held[b]) })
		if len(spare[role]) == 0 {
			return false
		}
		id := spare[role][0]
		held[role], spare[role] = held[role]-weigh(id), spare[role][1:]
		remove(id)
		return true
	}
	for kept > r.count && takeFromLargest(counts, func(string) int64 { return 1 }) {
		kept--
	}
	if !r.pressed() {
		return
	}
	bytes := map[string]int64{}
	for role, ids := range spare {
		for _, id := range ids {
			bytes[role] += r.size(id)
		}
	}
	matters := func(role string) bool { return bytes[role] > r.trifle }
	for r.pressed() && slices.ContainsFunc(roles, matters) && takeFromLargest(bytes, r.size) {
	}
}

func (a *Agent) collectSandboxes(ctx context.Context) {
	size, _ := a.config.space(a.config.DataDir)
	keep := retention{
		trifle: diskReserve(size) / triflesInReserve,
		age:    cmp.Or(a.config.SandboxAge, DefaultSandboxAge), count: cmp.Or(a.config.Sandboxes, DefaultSandboxes),
		pressed: func() bool { return ctx.Err() == nil && logfile.DiskIsShort(a.config.DataDir) }, size: a.runner.Size,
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

// deleteLeftSecrets sees to the tasks that the last agent was preparing when it died.
func (a *Agent) deleteLeftSecrets() {
	remains, _ := a.runner.Ended()
	for _, remain := range remains {
		if remain.Role == "" {
			a.deleteSecrets(remain.ID)
		}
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
