package keeper

// A task with lendsTo only stands for work that another task does, such as a task
// of a Mesos executor. While both are on this node, the limits of the one that
// works are raised by what the lender was given, and the lender keeps just enough to run.

import (
	"errors"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

const (
	lenderBytes = 32 << 20
	// loanGrace is the time that a task has to free the memory of a lender that has gone.
	loanGrace = 5 * time.Second
)

// loan is what all lenders give to one job.
type loan struct{ milliCPUs, memoryBytes int64 }

// keptByLender returns the limits of a task's own cgroup.
func keptByLender(launch *protocol.Launch, limits cgroup.Limits) cgroup.Limits {
	if launch.Config.LendsTo != "" && limits.MemoryBytes > 0 {
		limits.MemoryBytes = lenderBytes
	}
	return limits
}

// postLoan enters what a task lends, if anything, or with -1 takes it back.
func (k *keeper) postLoan(t *task, sign int64) {
	if t.Launch.Config.LendsTo == "" || t.Launch.Config.Tier == job.Revocable {
		return
	}
	key, lent := t.Launch.Job, t.Launch.Limits()
	borrower := key[:strings.LastIndexByte(key, '/')+1] + t.Launch.Config.LendsTo
	post := func() {
		if k.loans == nil {
			k.loans = map[string]loan{}
		}
		sum := k.loans[borrower]
		if k.loans[borrower] = (loan{sum.milliCPUs + sign*lent.MilliCPUs, sum.memoryBytes + sign*lent.MemoryBytes}); k.loans[borrower] == (loan{}) {
			delete(k.loans, borrower)
		}
		for _, other := range k.tasks {
			if other.Launch.Job == borrower && !other.launching {
				k.fitLoan(other)
			}
		}
	}
	if sign > 0 {
		post()
	} else {
		time.AfterFunc(loanGrace, func() { k.post(post) })
	}
}

// fitLoan gives a task that has started its own limits and what is lent to it. Of a job, only the first instance borrows.
func (k *keeper) fitLoan(t *task) {
	if t.Launch.Instance != 0 || t.Launch.Config.LendsTo != "" || t.Launch.Config.Tier == job.Revocable || t.Ending != nil {
		return
	}
	limits, lent, group := t.Launch.Limits(), k.loans[t.Launch.Job], t.Group
	if limits.MilliCPUs += lent.milliCPUs; limits.MemoryBytes > 0 {
		limits.MemoryBytes += lent.memoryBytes
	}
	k.spawner.do(func() {
		if err := group.Resize(limits); errors.Is(err, cgroup.ErrFull) {
			k.post(func() {
				if k.tasks[t.Launch.ID] == t {
					k.end(t, job.ReasonOutOfMemory, describeOutOfMemory(limits.MemoryBytes, group.Usage().MemoryBytes), 0)
				}
			})
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			slog.Error("cannot change a task's limits", "task", t.Launch.ID, "error", err)
		}
	})
}
