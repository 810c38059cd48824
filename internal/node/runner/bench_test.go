//go:build linux

package runner

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stint-scheduler/stint/internal/node/runner/proc"
)

const slots = 32

func benchmarkBothModes(b *testing.B, run func(b *testing.B, n *node)) {
	b.Run("plain", func(b *testing.B) { run(b, newNode(b, Options{NoCgroups: true})) })
	b.Run("cgroups", func(b *testing.B) { run(b, newCgroupNode(b, Options{})) })
}

func trueTask(i int) Launch {
	task := program(strconv.Itoa(i), "/bin/true")
	task.Config.MaxProcesses = 4096
	return task
}

// cpuTime is what the processes, and the children they have waited for, have used.
func cpuTime(pids ...int) (total time.Duration) {
	for _, pid := range pids {
		process, _ := proc.Read(pid)
		total += process.CPU
	}
	return total
}

func reportCPU(b *testing.B, used time.Duration) {
	b.ReportMetric(float64(used.Microseconds())/float64(b.N), "cpu-µs/op")
}

// BenchmarkStartToExit takes /bin/true from Start to Forget, 32 at a time. Its
// CPU time covers the agent's side, the keeper and the tasks.
func BenchmarkStartToExit(b *testing.B) {
	benchmarkBothModes(b, func(b *testing.B, n *node) {
		before := cpuTime(os.Getpid(), n.keeperPID)
		var next atomic.Int64
		startNext := func() {
			if i := int(next.Add(1)); i <= b.N {
				if err := n.Start(b.Context(), trueTask(i)); err != nil {
					panic(err)
				}
			}
		}
		b.ResetTimer()
		for range slots {
			go startNext()
		}
		for ended := 0; ended < b.N; {
			if status := <-n.Changes(); status.Exit != nil {
				ended++
				go startNext()
				n.Forget(status.ID)
			}
		}
		b.StopTimer()
		reportCPU(b, cpuTime(os.Getpid(), n.keeperPID)-before)
	})
}

// BenchmarkBareForkExec is the floor under BenchmarkStartToExit.
func BenchmarkBareForkExec(b *testing.B) {
	before := cpuTime(os.Getpid())
	var group errgroup.Group
	group.SetLimit(slots)
	for range b.N {
		group.Go(func() error {
			pid, err := syscall.ForkExec("/bin/true", []string{"true"}, nil)
			if err == nil {
				_, err = syscall.Wait4(pid, nil, 0, nil)
			}
			return err
		})
	}
	must(b, group.Wait())
	reportCPU(b, cpuTime(os.Getpid())-before)
}

// BenchmarkStartLatency is the time of one Start, which returns after the exec.
func BenchmarkStartLatency(b *testing.B) {
	benchmarkBothModes(b, func(b *testing.B, n *node) {
		for i := 0; b.Loop(); i++ {
			must(b, n.Start(b.Context(), trueTask(i)))
		}
	})
}

// BenchmarkMemoryPerTask is the growth of the keeper and of the agent's side
// with 500 running tasks that have each written to both streams.
func BenchmarkMemoryPerTask(b *testing.B) {
	const tasks = 500
	for b.Loop() {
		n := newNode(b, Options{NoCgroups: true})
		keeper, agent := statusField(b, n.keeperPID, "VmRSS"), statusField(b, os.Getpid(), "VmRSS")
		for i := range tasks {
			n.start(shell(strconv.Itoa(i), "echo out; echo err >&2; exec sleep 600"))
		}
		n.awaitOutput(strconv.Itoa(tasks-1), "out")
		b.ReportMetric((statusField(b, n.keeperPID, "VmRSS")-keeper)/tasks, "keeper-KiB/task")
		b.ReportMetric((statusField(b, os.Getpid(), "VmRSS")-agent)/tasks, "agent-KiB/task")
		b.ReportMetric(statusField(b, n.keeperPID, "Threads"), "keeper-threads")
	}
}

func statusField(b *testing.B, pid int, name string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(b, err)
	value, err := strconv.ParseFloat(string(regexp.MustCompile(name + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	must(b, err)
	return value
}
