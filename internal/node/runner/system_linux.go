package runner

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/node/runner/bundle"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
	"github.com/stint-scheduler/stint/internal/node/runner/reaper"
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

// storeRenewal is for a keeper that is not listening, and for the reaper.
func (r *Runner) storeRenewal(from time.Duration) {
	if err := reaper.NewLeases(r.dir.Leases()).Renew(from); err != nil {
		slog.Error("cannot store the renewal of leases", "error", err)
	}
}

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
			for _, process := range table.Family(task.Mark, task.Start.Main) {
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

// deletedButOpen adds up the files of a sandbox that have no name left and that
// the task still holds, as it does temporary files. It needs the task's cgroup.
func (r *Runner) deletedButOpen(id string) (total int64) {
	var status protocol.Status
	r.mu.Lock()
	if e := r.tasks[id]; e != nil {
		status = e.status
	}
	r.mu.Unlock()
	sandbox, err := filepath.EvalSymlinks(r.dir.Sandbox(id))
	if err != nil || !status.Group.Measures() {
		return 0
	}
	// By the names that the task itself has for them.
	own := append([]string{sandbox, r.dir.Temp(id)}, protocol.TempDirs...)
	if status.Image != "" {
		own = append(own, bundle.Sandbox)
	} else if _, err := os.Lstat(r.dir.Temp(id)); err != nil {
		own = own[:1]
	}
	pids, _ := status.Group.PIDs()
	seen := map[uint64]bool{}
	for _, pid := range pids {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, descriptor := range descriptors {
			// By name first, since a stat on some other file system could hang.
			name, _ := os.Readlink(descriptor)
			if !strings.HasSuffix(name, " (deleted)") || !slices.ContainsFunc(own, func(dir string) bool { return within(dir, name) }) {
				continue
			}
			if info, err := os.Stat(descriptor); err == nil {
				if stat := statOf(info); stat.Nlink == 0 && !seen[stat.Ino] {
					seen[stat.Ino] = true
					total += stat.Blocks * blockBytes
				}
			}
		}
	}
	return total
}

// HoldsSocket reports whether one of a running task's processes has the socket
// of that inode number open.
func (r *Runner) HoldsSocket(id string, inode uint32) bool {
	var status protocol.Status
	r.mu.Lock()
	keeper := r.keeperPID
	if e := r.tasks[id]; e != nil {
		status = e.status
	}
	r.mu.Unlock()
	var pids []int
	if status.Start == nil || status.Exit != nil {
		return false
	} else if !status.Group.IsZero() {
		pids, _ = status.Group.PIDs()
	} else if table, err := proc.Scan(keeper); err == nil {
		for _, process := range table.Family(status.Mark, status.Start.Main) {
			pids = append(pids, process.PID)
		}
	}
	socket := fmt.Sprintf("socket:[%d]", inode)
	for _, pid := range pids {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, descriptor := range descriptors {
			if name, _ := os.Readlink(descriptor); name == socket {
				return true
			}
		}
	}
	return false
}
