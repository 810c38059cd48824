//go:build linux

package hub_test

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/agent"
)

func (c *cluster) cpusUsed(id state.TaskID, over time.Duration) (task, node float64) {
	samples := 0
	for until := time.Now().Add(over); time.Now().Before(until); samples++ {
		answer := c.hub.Usage(context.Background(), []state.NodeID{c.task(id).Node})[0]
		must(c.t, answer.Err)
		for _, usage := range answer.Usage {
			cpus := float64(usage.GetMilliCpus()) / 1000
			if node += cpus; state.TaskID(usage.GetTask()) == id {
				task += cpus
			}
		}
	}
	return task / float64(samples), node / float64(samples)
}

func init() { programs["serve"] = serve }

// serve stands in for a service with the given number of workers, which use a
// fifth of their time unless the given file exists, and then all of it.
func serve(args []string) {
	workers, _ := strconv.Atoi(args[0])
	for range workers {
		go func() {
			for {
				for began := time.Now(); time.Since(began) < 4*time.Millisecond; {
				}
				if _, err := os.Stat(args[1]); err != nil {
					time.Sleep(16 * time.Millisecond)
				}
			}
		}()
	}
	select {}
}

// BenchmarkRevocable has a service reserve the whole machine and use a fifth of
// it, beside revocable work. The service is bound by its cpus, so their use is
// its throughput. It needs cgroups, and an otherwise idle machine.
func BenchmarkRevocable(b *testing.B) {
	const window = 3 * time.Second
	for b.Loop() {
		c := newCluster(b)
		n := c.addNode("n1", func(config *agent.Config) { config.Isolation, config.Resources = agent.IsolationAuto, "" })
		if notes := n.agent.Notes(); len(notes) > 0 {
			b.Skip(notes)
		}
		self, err := os.Executable()
		must(b, err)
		machine, busy := c.replica.View().NodeByName("n1").Total.At(resource.CPUsAt), b.TempDir()+"/busy"
		cpus := float64(machine) / float64(resource.One)

		service := batch("service", "")
		service.Config.Command.Args = []string{self, "serve", fmt.Sprint(int(cpus + 0.999)), busy}
		service.Config.Resources = resource.Quantities{resource.CPUs: machine}
		must(b, os.WriteFile(busy, nil, 0o600))
		id := c.submit(service)
		c.awaitTask(id, job.Running)
		alone, _ := c.cpusUsed(id, window)
		must(b, os.Remove(busy))
		_, quiet := c.cpusUsed(id, window)

		filler := batch("filler", "while :; do :; done")
		filler.Instances, filler.Config.Tier = 4*int(cpus+1), job.Revocable
		filler.Config.Resources = resource.Quantities{resource.CPUs: resource.One / 4}
		c.submit(filler)
		c.await("revocable work", func(view *state.State) bool { return float64(view.JobByKey(filler.Key).Tasks[job.Running]) >= cpus })
		_, filled := c.cpusUsed(id, window)
		must(b, os.WriteFile(busy, nil, 0o600))
		beside, _ := c.cpusUsed(id, window)

		b.ReportMetric(100*quiet/cpus, "%cpu-quiet")
		b.ReportMetric(100*filled/cpus, "%cpu-with-revocable")
		b.ReportMetric(100*alone/cpus, "%cpu-busy-alone")
		b.ReportMetric(100*beside/alone, "%throughput-kept")
		c.kill("service")
		c.kill("filler")
	}
}
