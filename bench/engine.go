//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// These workloads are Go benchmarks, which live beside the code that they time.

func init() {
	placed := func(name, title string, atLeast float64, stated baseline) borrowed {
		return borrowed{"Place/" + name + "/SIZE", "placements/cpu-s",
			figure{key: name, title: title, unit: "a CPU second", kind: rate, atLeast: atLeast, stated: stated}}
	}
	nodes := map[size]string{quick: "nodes=500", tenth: "nodes=500", full: "nodes=5000"}
	registerBenchmarks("place", "the engine decides and applies, in memory, on 5,000 nodes", "core/sched", nodes,
		placed("100-jobs", "placed in memory: 100 jobs, 50,000 tasks", 200_000, baseline{6100, "YuniKorn"}),
		placed("spread-over-racks", "the same, spread over 50 racks", 50_000, baseline{80, "Nomad"}),
		placed("1000-queues", "50,000 tasks in 1,000 queues", 0, baseline{}),
		placed("single-task-jobs", "100,000 single-task jobs", 0, baseline{}),
		borrowed{"Turnover/1000-queues/SIZE", "placements/cpu-s",
			figure{key: "turnover", title: "replacing tasks in a full cluster of 1,000 queues", unit: "a CPU second", kind: rate, atLeast: 50_000}},
	)
	pods := map[size]string{quick: "every=10", tenth: "every=10", full: "every=1"}
	registerBenchmarks("openb", "Alibaba's 8,152 pods, all at once on 1,523 nodes", "core/sched", pods,
		borrowed{"PlaceOpenbAtOnce/default/SIZE", "placements/cpu-s",
			figure{key: "rate", title: "openb's pods at once", unit: "a CPU second", kind: rate, atLeast: 20_000, stated: baseline{1800, "YuniKorn"}}},
		borrowed{"PlaceOpenbAtOnce/default/SIZE", "%gpus", figure{key: "gpus", title: "GPUs allocated then", unit: "%", atLeast: 95.3}},
		borrowed{"PlaceOpenbAtOnce/fifo/SIZE", "%gpus", figure{key: "gpus-fifo", title: "the same in fifo order", unit: "%", atLeast: 95.3}},
	)
	registerBenchmarks("small-job", "a small job behind 100,000 waiting tasks, in memory", "core/sched", nodes,
		borrowed{"SmallJobBehindABacklog/queues=2/SIZE", "median-cpu-ms",
			figure{key: "median", title: "a small job behind 100,000 waiting tasks, median", unit: "CPU ms", kind: each, atMost: 10}},
		borrowed{"SmallJobBehindABacklog/queues=2/SIZE", "worst-cpu-ms", figure{key: "worst", title: "the same, worst", unit: "CPU ms", atMost: 10}},
		borrowed{"SmallJobBehindABacklog/queues=100/SIZE", "worst-cpu-ms", figure{key: "worst-100", title: "the same with 100 queues, worst", unit: "CPU ms", atMost: 10}},
	)
	reclaimed := func(name, title string) borrowed {
		return borrowed{"Reclaim/" + name + "/SIZE", "cpu-ms", figure{key: name, title: title, unit: "CPU ms", kind: total, atMost: 1000}}
	}
	registerBenchmarks("reclaim", "a queue takes back its guarantee, in memory", "core/sched", nodes,
		reclaimed("one-victim-each", "taking back 10,000 tasks' worth of guarantee"),
		reclaimed("two-victims-each", "the same with two victims each"),
		reclaimed("100-shapes", "the same for 100 shapes"),
	)
	contended := func(name, title string) borrowed {
		return borrowed{"Contended/" + name + "/SIZE", "cpu-s", figure{key: name, title: title, unit: "CPU s", kind: total, atMost: 6}}
	}
	times := map[size]string{quick: "times=1", tenth: "times=1", full: "times=10"}
	registerBenchmarks("contended", "the simulator runs full clusters with much work waiting", "sim", times,
		contended("many-queues", "400 queues contend for 400 nodes for five minutes"),
		contended("unlike-jobs", "20,000 jobs, each with its own memory and time limit"),
		contended("own-constraints", "10,000 jobs, each with its own constraints"),
	)
	registerBenchmarks("logs", "public logs are replayed on the defaults", "sim", nil,
		borrowed{"Log/kth", "slowdown", figure{key: "kth", title: "mean bounded slowdown on the KTH log", unit: "times", atMost: 43}},
		borrowed{"Log/kth", "longest/easy", figure{key: "kth-longest", title: "its longest wait, over EASY's", unit: "times", atMost: 1.25}},
		borrowed{"Log/kth-without-limits", "slowdown", figure{key: "no-limits", title: "slowdown on KTH without its time limits", unit: "times", atMost: 120}},
		borrowed{"Log/kth-without-limits", "longest/easy", figure{key: "no-limits-longest", title: "its longest wait, over EASY's with them", unit: "times", atMost: 2.25}},
		borrowed{"Log/nasa", "slowdown", figure{key: "nasa", title: "slowdown on the NASA log, at 0.75 of its submit times", unit: "times", atMost: 59}},
	)
	tasks := map[size]string{quick: "tasks=10000", tenth: "tasks=100000", full: "tasks=1000000"}
	registerBenchmarks("snapshot", "a million tasks are written and read, in memory", "format/codec", tasks,
		borrowed{"Snapshot/SIZE/write", "s", figure{key: "write", title: "snapshot of 1,000,000 tasks, in memory", unit: "s", kind: total, atMost: 2}},
		borrowed{"Snapshot/SIZE/write", "bytes/task", figure{key: "size", title: "its size", unit: "bytes a task", kind: each, atMost: 32}},
		borrowed{"Snapshot/SIZE/read", "s", figure{key: "read", title: "restoring it", unit: "s", kind: total, atMost: 3}},
	)
}

// borrowed is a figure that a Go benchmark reports as a metric. The metric "s" is its time.
type borrowed struct {
	benchmark, metric string
	figure
}

// registerBenchmarks makes a workload of benchmarks in one internal package.
// SIZE in their names stands for one of the levels.
func registerBenchmarks(name, about, pkg string, levels map[size]string, rows ...borrowed) {
	w := workload{name: name, about: about}
	for _, row := range rows {
		w.figures = append(w.figures, row.figure)
	}
	w.runs = runs{stint: func(t *trial) {
		printed := map[string]string{}
		for _, row := range rows {
			benchmark := "Benchmark" + strings.Replace(row.benchmark, "SIZE", levels[t.size], 1)
			if printed[benchmark] == "" {
				printed[benchmark] = t.runBenchmark(pkg, benchmark)
			}
			values := metricValues(printed[benchmark], row.metric)
			if len(values) != t.rounds() {
				t.fatalf("%s did not report %s once a run:\n%s", benchmark, row.metric, tail(printed[benchmark]))
			}
			t.report(row.key, middle(values))
		}
	}}
	register(w)
}

func (t *trial) runBenchmark(pkg, benchmark string) string {
	tests := filepath.Join(t.scratch, filepath.Base(pkg)+".test")
	if _, err := os.Stat(tests); err != nil {
		_, err := output(t.goTool(t.ctx, "test", "-c", "-vet=off", "-o", tests, "./internal/"+pkg))
		t.check(err)
	}
	cmd := exec.CommandContext(t.ctx, tests, "-test.v", "-test.run=^$", "-test.benchtime=1x", fmt.Sprint("-test.count=", t.rounds()),
		"-test.bench=^"+strings.ReplaceAll(benchmark, "/", "$/^")+"$")
	cmd.Dir = filepath.Join(t.root, "internal", pkg)
	text, err := output(cmd)
	if t.check(err); strings.Contains(text, "--- SKIP") {
		t.skip("its data set is absent")
	}
	return text
}

// metricValues finds a metric in each result line of a benchmark's output.
func metricValues(printed, metric string) []float64 {
	scale := 1.0
	if metric == "s" {
		metric, scale = "ns/op", 1e-9
	}
	var values []float64
	for line := range strings.Lines(printed) {
		words := strings.Fields(line)
		if at := slices.Index(words, metric); at > 0 && strings.HasPrefix(line, "Benchmark") {
			if value, err := strconv.ParseFloat(words[at-1], 64); err == nil {
				values = append(values, value*scale)
			}
		}
	}
	return values
}
