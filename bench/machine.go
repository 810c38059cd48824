//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A machine is a durable cluster of one node, of any system, without cgroups.
type machine interface {
	// complete submits one job and returns when all its tasks have succeeded.
	complete(tasks int, command ...string)
	// launch submits one job and returns when all its tasks run.
	launch(tasks int, command ...string)
	// footprint covers the system's own processes, without the tasks.
	footprint() footprint
}

const (
	slots      = 32
	shortTasks = 1000
)

// startMachine starts the trial's system with room for so many tasks at once.
func (t *trial) startMachine(slots int) machine {
	switch t.system {
	case nomad:
		return t.startNomad(slots)
	case slurm:
		return t.startSlurm(slots)
	default:
		return t.startDev("--isolation", "none", "--resources", room(slots))
	}
}

func room(slots int) string { return fmt.Sprintf("cpus:%d;mem:%[1]dGiB", slots) }

func everywhere(run func(*trial)) runs { return runs{stint: run, nomad: run, slurm: run} }

func init() {
	register(workload{
		name: "short-tasks", about: "1,000 tasks of /bin/true through 32 slots", runs: everywhere(runShortTasks),
		figures: []figure{
			{key: "time", title: "1,000 tasks of /bin/true, 32 slots", unit: "s", kind: total, timesBestPeer: 15, stated: baseline{34, "Slurm"}},
			{key: "bare", title: "bare fork and exec of as many", unit: "s"},
			{key: "overhead", title: "the first over the second", unit: "times", atMost: 4},
		},
	})
	register(workload{
		name: "cgroups", about: "the same with a cgroup for each task", runs: runs{stint: runShortTasksInCgroups},
		figures: []figure{
			{key: "time", title: "the same tasks with cgroups", unit: "s", kind: total},
			{key: "overhead", title: "that over bare fork and exec", unit: "times", atMost: 2.5},
		},
	})
	register(workload{
		name: "latency", about: "from a request to the task's own reading of the clock", runs: everywhere(runLatency),
		figures: []figure{{key: "median", title: "submit to process start, median", unit: "ms", atMost: 15, stated: baseline{200, "Nomad"}}},
	})
	register(workload{
		name: "memory", about: "growth of server and node under 1,000 sleeping tasks (50 on a peer)", runs: everywhere(runMemory),
		figures: []figure{{key: "task", title: "memory for each running task", unit: "MB", kind: each, atMost: 0.2, stated: baseline{52, "Nomad"}}},
	})
	register(workload{
		name: "idle", about: "a cold start, one task, and rest", runs: everywhere(runIdle),
		figures: []figure{
			{key: "start", title: "empty directory to first task done", unit: "s", stated: baseline{2.2, "Nomad"}},
			{key: "memory", title: "memory at rest", unit: "MB", atMost: 40},
			{key: "cpu", title: "CPU at rest", unit: "% of a core", atMost: 1},
		},
	})
}

// rounds is how often a short measurement is repeated for its median. The
// peers' take long enough to be steady.
func (t *trial) rounds() int {
	if t.system != stint || t.size == quick {
		return 1
	}
	return 3
}

func timeShortTasks(t *trial, m machine) float64 {
	m.complete(1, "/bin/true")
	return median(t.rounds(), func() float64 { return timed(func() { m.complete(t.scaled(shortTasks), "/bin/true") }) })
}

func runShortTasks(t *trial) {
	took := timeShortTasks(t, t.startMachine(slots))
	if t.report("time", took); t.system != stint {
		return
	}
	bare := timeBareTasks(t)
	t.report("bare", bare)
	t.report("overhead", took/bare)
}

func timeBareTasks(t *trial) float64 {
	return median(t.rounds(), func() float64 { return timed(func() { t.check(forkAndExec(t.scaled(shortTasks))) }) })
}

func forkAndExec(processes int) error {
	var workers errgroup.Group
	workers.SetLimit(min(slots, runtime.NumCPU()))
	for range processes {
		workers.Go(exec.Command("/bin/true").Run)
	}
	return workers.Wait()
}

func runShortTasksInCgroups(t *trial) {
	d := t.startDev("--resources", room(slots))
	own, err := os.ReadFile("/proc/self/cgroup")
	if t.check(err); d.cli("run", "--", "cat", "/proc/self/cgroup") == string(own) {
		t.skip("this user may not make cgroups")
	}
	took := timeShortTasks(t, d)
	t.report("time", took)
	t.report("overhead", took/timeBareTasks(t))
}

func runLatency(t *trial) {
	samples := 200
	if t.system != stint {
		samples = 20
	}
	t.report("median", t.submitToStart(t.startMachine(slots), t.scaled(samples)))
}

// submitToStart returns the median milliseconds from a request to the task's own reading of the clock.
func (t *trial) submitToStart(m machine, samples int) float64 {
	stamp := filepath.Join(t.dir, "stamp")
	m.complete(1, "/bin/true")
	return median(samples|1, func() float64 {
		submitted := time.Now()
		m.complete(1, "/bin/sh", "-c", `exec date +%s%N >"$0"`, stamp)
		text, err := os.ReadFile(stamp)
		t.check(err)
		nanoseconds, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		t.check(err)
		return time.Unix(0, nanoseconds).Sub(submitted).Seconds() * 1000
	})
}

func runMemory(t *trial) {
	tasks := t.scaled(1000)
	if t.system != stint {
		tasks = t.scaled(50) // a thousand would not fit in memory
	}
	m := t.startMachine(max(slots, tasks))
	m.complete(1, "/bin/true")
	before := m.footprint()
	m.launch(tasks, "/bin/sleep", "600")
	t.report("task", (m.footprint().resident-before.resident)/1e6/float64(tasks))
}

func runIdle(t *trial) {
	var m machine
	took := timed(func() {
		m = t.startMachine(slots)
		m.complete(1, "/bin/true")
	})
	// A peer's start is luck: a node that comes before its server tries again much later.
	if t.system == stint {
		t.report("start", took)
	}
	t.report("cpu", t.cpuAtRest(m))
	t.report("memory", m.footprint().resident/1e6)
}

// cpuAtRest lets a machine settle, and returns the percentage of a core that it then uses.
func (t *trial) cpuAtRest(m machine) float64 {
	window := map[size]time.Duration{quick: 200 * time.Millisecond, tenth: 3 * time.Second, full: 10 * time.Second}[t.size]
	t.sleep(window / 3)
	before := m.footprint()
	t.sleep(window)
	return 100 * float64(m.footprint().cpu-before.cpu) / float64(window)
}
