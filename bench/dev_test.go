//go:build linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/e2e"
)

// BenchmarkColdStart times `stint dev` on an empty directory until `stint run` has returned.
func BenchmarkColdStart(b *testing.B) {
	for b.Loop() {
		dev := e2e.StartDev(b)
		dev.Run("run", "--", "/bin/true")
		b.StopTimer()
		dev.Stop(syscall.SIGTERM)
		b.StartTimer()
	}
}

// BenchmarkIdle measures `stint dev` and its keeper, at rest after one task.
func BenchmarkIdle(b *testing.B) {
	c := startCluster(b)
	c.Run("run", "--", "/bin/true")
	time.Sleep(2 * time.Second)
	before := c.footprint()
	for b.Loop() {
		time.Sleep(5 * time.Second)
	}
	after := c.footprint()
	b.ReportMetric(after.residentMB, "MB")
	b.ReportMetric(100*(after.cpu-before.cpu).Seconds()/b.Elapsed().Seconds(), "%cpu")
}

// BenchmarkShortTasks runs 1,000 tasks of /bin/true through 32 slots.
func BenchmarkShortTasks(b *testing.B) {
	const tasks = 1000
	for _, isolation := range []string{"none", "auto"} {
		b.Run("isolation_"+isolation, func(b *testing.B) {
			c := startCluster(b, "--isolation", isolation, "--resources", "cpus:32;mem:32GiB")
			for i := 0; b.Loop(); i++ {
				c.runUntil(batch(fmt.Sprint("short", i), tasks, "/bin/true"), ended)
			}
		})
	}
	b.Run("bare_fork_and_exec", func(b *testing.B) {
		for b.Loop() {
			var workers errgroup.Group
			workers.SetLimit(2)
			for range tasks {
				workers.Go(exec.Command("/bin/true").Run)
			}
			check(b, workers.Wait())
		}
	})
}

// BenchmarkSubmitToStart reports the median time from a request to the task's
// own reading of the clock.
func BenchmarkSubmitToStart(b *testing.B) {
	c := startCluster(b, "--isolation", "none")
	stamp := filepath.Join(b.TempDir(), "stamp")
	var waits []time.Duration
	for b.Loop() {
		for range 21 {
			submitted := time.Now()
			c.runUntil(batch(fmt.Sprint("stamp", len(waits)), 1, "/bin/sh", "-c", `exec date +%s%N >"$0"`, stamp), ended)
			text, err := os.ReadFile(stamp)
			check(b, err)
			nanoseconds, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
			check(b, err)
			waits = append(waits, time.Unix(0, nanoseconds).Sub(submitted))
		}
	}
	slices.Sort(waits)
	b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "median-ms")
}

// BenchmarkSubmissions submits jobs that never fit, over 16 connections, each
// waiting for its answer.
func BenchmarkSubmissions(b *testing.B) {
	const connections, each = 16, 1000
	c := startCluster(b, "--isolation", "none", "--resources", "cpus:0.5")
	var submitted atomic.Int64
	for b.Loop() {
		var callers errgroup.Group
		for range connections {
			connection := c.connect()
			callers.Go(func() (err error) {
				for i := 0; i < each && err == nil; i++ {
					_, err = connection.Apply(b.Context(), batch(fmt.Sprint("job", submitted.Add(1)), 1, "/bin/true"))
				}
				return err
			})
		}
		check(b, callers.Wait())
	}
	b.ReportMetric(float64(submitted.Load())/b.Elapsed().Seconds(), "jobs/s")
}

// BenchmarkMemoryPerTask reports how much Stint's processes, the server among
// them, grow for each of 1,000 running tasks.
func BenchmarkMemoryPerTask(b *testing.B) {
	const tasks = 1000
	var grown float64
	for b.Loop() {
		c := startCluster(b, "--resources", "cpus:1000;mem:100GiB")
		c.runUntil(batch("first", 1, "/bin/true"), ended)
		before := c.footprint()
		c.runUntil(batch("sleepers", tasks, "/bin/sleep", "600"), func(job *stintv1.Job) bool { return job.Tasks["RUNNING"] == tasks })
		grown = c.footprint().residentMB - before.residentMB
		c.Stop(syscall.SIGTERM)
	}
	b.ReportMetric(grown/tasks, "MB/task")
}
