package sim

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/sim/result"
)

func BenchmarkLog(b *testing.B) {
	for _, l := range publicLogs {
		b.Run(l.name, func(b *testing.B) {
			var s result.Summary
			for b.Loop() {
				s = l.replay(b)
			}
			b.ReportMetric(s.MeanBoundedSlowdown, "slowdown")
			b.ReportMetric(s.Wait.Mean, "mean-wait-s")
			b.ReportMetric(s.Wait.Max/easyLongestWait, "longest/easy")
		})
	}
}

func BenchmarkOpenbTenShuffles(b *testing.B) {
	var mean float64
	for b.Loop() {
		mean = 0
		for seed := range uint64(shuffles) {
			mean += summarise(b, packing(b, seed+1)).Allocated[resource.GPUs] / shuffles
		}
	}
	b.ReportMetric(mean, "%gpus")
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N*shuffles), "s/shuffle")
}

func fromText(text string) Input { return Input{File: "-", Stdin: strings.NewReader(text)} }

// BenchmarkUpdate places a service, and then updates it one instance at a time.
func BenchmarkUpdate(b *testing.B) {
	for _, instances := range []int{10_000, 100_000} {
		scenario := fmt.Sprintf(`
kind: scenario
until: 365d
nodes: [{name: n, count: %d, resources: {cpus: 12, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: %[2]d, resources: {cpus: 1}, command: v1}}
  - {at: 1m, apply: {kind: service, job: shop/prod/web, instances: %[2]d, resources: {cpus: 1}, command: v2}, startsIn: 5s}`,
			instances/10, instances)
		b.Run(fmt.Sprint(instances), func(b *testing.B) {
			for b.Loop() {
				if s := summarise(b, fromText(scenario)); s.Tasks.Killed != instances || s.Updates[0].State != "ROLLED_FORWARD" {
					b.Fatal(s.Tasks, s.Updates)
				}
			}
		})
	}
}

// BenchmarkPlacement runs from the text of a scenario to its summary.
func BenchmarkPlacement(b *testing.B) {
	const jobs = 100
	for _, nodes := range []int{500, 5000} {
		tasks := 10 * nodes
		scenario := fmt.Sprintf("kind: scenario\nuntil: 1m\nnodes: [{name: n, count: %d, resources: {cpus: 16, mem: 64GiB}}]\nevents:\n", nodes)
		for i := range jobs {
			scenario += fmt.Sprintf("  - {at: 0s, apply: {kind: batch, job: ann/dev/j%d, instances: %d, resources: {cpus: 1, mem: 2GiB}, command: work}}\n", i, tasks/jobs)
		}
		b.Run(fmt.Sprintf("nodes=%d/tasks=%d", nodes, tasks), func(b *testing.B) {
			for b.Loop() {
				if s := summarise(b, fromText(scenario)); s.Tasks.Running != tasks {
					b.Fatal(s.Tasks)
				}
			}
			b.ReportMetric(float64(b.N*tasks)/b.Elapsed().Seconds(), "tasks/s")
		})
	}
}
