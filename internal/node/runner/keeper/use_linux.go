package keeper

// No one source tells the most memory that a task has held. The kernel knows each
// process's peak, but not their sum. A cgroup knows the sum's, but with the file
// cache in it. A look now and then sees the sum, but misses what is brief. So a
// task's peak is the highest of the three, the cgroup's taken without all that
// may have been cache then: what is cached at the end or was at any look, or what
// went to and from disks, since the cache of a deleted file is gone.

import (
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/progress"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// A task is looked at again after a tenth of its age, but at least so often.
const lookShare, mostLookPause = 10, 30 * time.Second

// use is what is known so far of what a task has used.
type use struct {
	// reapedCPU is that of the processes that the keeper has waited for, with all that they had waited for.
	reapedCPU time.Duration
	// mostCache is the most that was cached at any look, and diskBytes is of the processes that reapedCPU is.
	mostCache, diskBytes int64
	// largest is the peak of one process.
	largest int64
	// seenCPU and seenBytes are the most at any look, and nextLook is an uptime.
	seenCPU, nextLook time.Duration
	seenBytes         int64
	// signals has a bit for each that has killed one of those processes.
	signals uint64
}

// credit books a child that has exited to its task, if it has one.
func (k *keeper) credit(pid int) {
	t := k.marked[proc.MarkOf(pid)]
	if t == nil { // in a cgroup it need have no mark
		for _, other := range k.tasks {
			if slices.ContainsFunc(other.Runs, func(run progress.Run) bool { return run.State == progress.Running && run.Leader.PID == pid }) {
				t = other
			}
		}
	}
	if t == nil {
		return
	}
	spent, u := proc.SpentBy(pid), &t.use
	u.reapedCPU, u.largest, u.signals = u.reapedCPU+spent.CPU, max(u.largest, spent.PeakBytes), u.signals|1<<spent.Signal
	u.diskBytes += spent.DiskBytes
}

// lookAtUse measures the tasks whose turn it is.
func (k *keeper) lookAtUse() {
	now, census := proc.Uptime(), census{children: &k.children}
	for _, t := range k.tasks {
		u := &t.use
		if t.Start == nil || t.finishing || now < u.nextLook {
			continue
		}
		if u.nextLook = now + mostLookPause; !t.Launch.Service {
			u.nextLook = now + min((now-t.Start.Uptime)/lookShare, mostLookPause)
		}
		if t.Group.Measures() {
			held, cached := t.Group.Held()
			u.seenBytes, u.mostCache = max(u.seenBytes, held), max(u.mostCache, cached)
			continue
		}
		processes, _ := census.processes(t)
		cpu, bytes := u.reapedCPU, int64(0)
		for _, process := range processes {
			cpu, bytes = cpu+process.CPU, bytes+process.ResidentBytes
		}
		u.seenCPU, u.seenBytes = max(u.seenCPU, cpu), max(u.seenBytes, bytes)
	}
}

// settle fills in the use of a task that has ended, and whose group is still there.
func (u use) settle(group cgroup.Group, exit *protocol.Exit) {
	exit.CPU, exit.PeakBytes = max(u.reapedCPU, u.seenCPU), max(u.largest, u.seenBytes)
	if signal := exit.Code - 128; signal > 0 && u.signals>>signal&1 != 0 {
		exit.Signal = signal
	}
	if !group.Measures() {
		return
	}
	exit.CPU = max(exit.CPU, group.CPU())
	switch peak := group.Peak(); {
	case peak == 0: // before Linux 5.19
	case peak <= exit.PeakBytes, exit.Reason == job.ReasonOutOfMemory:
		// A process's own peak has the pages that it shares, and those of the keeper before its exec.
		exit.PeakBytes = peak
	default:
		exit.PeakBytes = max(exit.PeakBytes, peak-max(group.Cached(), u.mostCache, u.diskBytes))
	}
}
