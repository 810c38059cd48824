package runner

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/runner/proc"
	"github.com/stint-scheduler/stint/internal/runner/protocol"
)

// buildID changes when the binary does, or what the keeper is started with.
func buildID(options Options) (string, error) {
	info, err := os.Stat(Self)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%x-%x-%t", info.Size(), info.ModTime().UnixNano(), options.NoCgroups), nil
}

func uptime() time.Duration { return proc.Uptime() }

func controlsDevices(tree cgroup.Tree) bool { return tree.ControlsDevices() }

// Usage measures every running task, by id. Without cgroups it adds up the
// task's processes, and so misses the CPU time of orphans that have exited and
// counts shared memory once for each process.
func (r *Runner) Usage() map[string]Usage {
	var running []protocol.Status
	r.mu.Lock()
	keeper := r.keeperPID
	for _, e := range r.tasks {
		if e.status.Start != nil && e.status.Exit == nil {
			running = append(running, e.status)
		}
	}
	r.mu.Unlock()
	all := make(map[string]Usage, len(running))
	scan := sync.OnceValues(func() (*proc.Table, error) { return proc.Scan(keeper) })
	for _, task := range running {
		var usage Usage
		if task.Group.Measures() {
			counters := task.Group.Usage()
			pids, _ := task.Group.PIDs()
			usage = Usage{CPU: counters.CPU, MemoryBytes: counters.MemoryBytes, Processes: len(pids)}
		} else if table, err := scan(); err == nil {
			for _, process := range table.Family(task.Start.Main, task.Mark) {
				usage.CPU += process.CPU
				usage.MemoryBytes += process.ResidentBytes
				usage.Processes++
			}
		}
		if usage.Processes > 0 {
			all[task.ID] = usage
		}
	}
	return all
}
