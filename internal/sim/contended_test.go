//go:build unix

package sim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"
)

// These workloads keep a cluster full with much work waiting. Each is timed from
// the text of its scenario to its summary, at a size and at ten times that.

// manyQueues gives each of n queues a node's worth of guarantee, and several times that to run.
func manyQueues(n int, dice *rand.Rand, text *strings.Builder) {
	fmt.Fprintf(text, "until: 5m\nnodes: [{name: n, count: %d, resources: {cpus: 16, mem: 64GiB}}]\nevents:\n  - {at: 0s, apply: {kind: queues, queues: [", n)
	for i := range n {
		fmt.Fprintf(text, "{name: q%d, capacity: 1w}, ", i)
	}
	text.WriteString("]}}\n")
	for i := range n {
		fmt.Fprintf(text, "  - {at: %dms, apply: {kind: batch, job: u%d/dev/j, queue: q%[2]d, instances: 40, resources: {cpus: %d, mem: %dGiB}, command: work}, runsFor: [",
			dice.IntN(200_000), i, 1<<dice.IntN(3), [...]int{1, 4, 12}[dice.IntN(3)])
		for range 7 {
			fmt.Fprintf(text, "%ds, ", 60+dice.IntN(141))
		}
		text.WriteString("]}\n")
	}
}

// unlikeJobs submits n jobs at once, of which no two ask for the same.
func unlikeJobs(n int, dice *rand.Rand, text *strings.Builder) {
	text.WriteString("nodes: [{name: n, count: 20, resources: {cpus: 16, mem: 64GiB}}]\nevents:\n")
	for i := range n {
		limit := 600 + dice.IntN(7200)
		fmt.Fprintf(text, "  - {at: 0s, apply: {kind: batch, job: u%d/dev/j%d, resources: {cpus: %d, mem: %dMiB}, timeLimit: %ds, command: work}, runsFor: %ds}\n",
			i%20, i, 1<<dice.IntN(3), 512+dice.IntN(16_000), limit, 1+dice.IntN(limit))
	}
}

// ownConstraints submits n jobs that each avoid other hosts, and spread over racks.
func ownConstraints(n int, dice *rand.Rand, text *strings.Builder) {
	nodes := n / 10
	text.WriteString("nodes:\n")
	for i := range nodes {
		fmt.Fprintf(text, "  - {name: n%d, resources: {cpus: 4, mem: 16GiB}, attributes: {rack: r%d}}\n", i, i/10)
	}
	text.WriteString("events:\n")
	for i := range n {
		fmt.Fprintf(text, "  - {at: 0s, apply: {kind: batch, job: ann/dev/j%d, instances: 2, resources: {cpus: 1}, command: work, "+
			"constraints: [{attribute: host, notIn: [n%d, n%d, n%d]}, {attribute: rack, limit: 1}]}, runsFor: %ds}\n",
			i, dice.IntN(nodes), dice.IntN(nodes), dice.IntN(nodes), 60+dice.IntN(540))
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkContended(b *testing.B) {
	for _, test := range []struct {
		name  string
		tenth int
		write func(int, *rand.Rand, *strings.Builder)
	}{{"many-queues", 40, manyQueues}, {"unlike-jobs", 2000, unlikeJobs}, {"own-constraints", 1000, ownConstraints}} {
		for _, times := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/times=%d", test.name, times), func(b *testing.B) {
				var text strings.Builder
				text.WriteString("kind: scenario\n")
				test.write(test.tenth*times, rand.New(rand.NewPCG(1, 1)), &text)
				start := cpuTime(b)
				for b.Loop() {
					s := summarise(b, fromText(text.String()))
					if s.Tasks.Finished < test.tenth*times {
						b.Fatal(s.Tasks)
					}
					b.ReportMetric(float64(s.Tasks.Placed), "placed")
					b.ReportMetric(float64(s.Preemptions), "evicted")
				}
				b.ReportMetric((cpuTime(b)-start).Seconds()/float64(b.N), "cpu-s")
			})
		}
	}
}
