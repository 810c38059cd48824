package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/sim/report"
	"github.com/stint-scheduler/stint/internal/sim/result"
	"github.com/stint-scheduler/stint/internal/sim/workload"
	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func expect(t *testing.T, load *workload.Workload, expectations ...string) *outcome {
	t.Helper()
	o := replay(t, load, 0, 100)
	for _, failure := range o.failures(expectations) {
		t.Error(failure)
	}
	return o
}

// outputs returns the events, the summary and the report of a run.
func outputs(t testing.TB, load *workload.Workload, title string) (events, summary, page string) {
	t.Helper()
	var lines, html bytes.Buffer
	r, err := Run(t.Context(), load, Options{Events: &lines})
	if err != nil {
		t.Fatal(err)
	}
	figures, err := json.Marshal(r.Summary)
	if err = errors.Join(err, report.Write(&html, title, r)); err != nil {
		t.Fatal(err)
	}
	return lines.String(), string(figures), html.String()
}

func TestEventsAreOneLineForEachTransition(t *testing.T) {
	events, _, _ := outputs(t, loadText(t, `
kind: scenario
nodes: [{name: n, count: 1, resources: {cpus: 8, mem: 32GiB, gpus: 2}}]
events: [{at: 2.5s, apply: {kind: batch, job: ann/dev/x, resources: {gpus: 2}, command: work}, startsIn: 10s, runsFor: 1m, exits: 3}]`), "")
	want := `{"t":2.5,"task":"t1","job":"ann/dev/x","instance":0,"state":"PENDING","node":"","gpus":[]}
{"t":2.5,"task":"t1","job":"ann/dev/x","instance":0,"state":"ASSIGNED","node":"n1","gpus":[0,1]}
{"t":2.5,"task":"t1","job":"ann/dev/x","instance":0,"state":"STARTING","node":"n1","gpus":[0,1]}
{"t":12.5,"task":"t1","job":"ann/dev/x","instance":0,"state":"RUNNING","node":"n1","gpus":[0,1]}
{"t":72.5,"task":"t1","job":"ann/dev/x","instance":0,"state":"FAILED","node":"n1","gpus":[0,1],"exitCode":3,"reason":"exited"}
`
	if diff := cmp.Diff(want, events); diff != "" {
		t.Error(diff)
	}
}

const smallLog = `; MaxProcs: 4
1  0 -1 100 4 -1 -1  4 100 -1 1 1 1 -1 -1 -1 -1 -1
2 20 -1 900 2 -1 -1 -1  40 -1 1 2 5 -1 -1 -1 -1 -1
3 30 -1  10 9 -1 -1  9  60 -1 1 2 5 -1 -1 -1 -1 -1
4 95 -1   5 1 -1 -1  1  -1 -1 1 1 1 -1 -1 -1 -1 -1
5 99 -1  -1 1 -1 -1  1  60 -1 5 1 1 -1 -1 -1 -1 -1
`

func TestSummaryOfALogWorkedOutByHand(t *testing.T) {
	got := expect(t, loadText(t, smallLog), "times u2/swf/j2 FAILED reason=time-limit = 140s", "impossible u2/swf/j3").summary
	waits := result.Spread{Mean: 28.333, Median: 5, P95: 80, Max: 80}
	const used = 86.607 // (4×100 + 2×40 + 1×5) of 4×140
	want := result.Summary{
		Format: workload.SWF, Seconds: 140, Nodes: 1, Jobs: 4,
		Tasks: result.Tasks{Total: 4, Placed: 3, Waiting: 1, Finished: 2, Failed: 1},
		Wait:  waits, MeanBoundedSlowdown: 1.667,
		Utilisation: map[string]float64{"cpus": used}, Allocated: map[string]float64{"cpus": 0},
		Queues:  []result.Queue{{Path: "root.default", GuaranteedPercent: 100, SharePercent: used, Placed: 3, Wait: waits}},
		Updates: []result.Update{}, Refused: []result.Refused{}, Impossible: got.Impossible,
		Skipped: []workload.Skipped{{Job: "u1/swf/j5", Line: 6, Reason: "no run time"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestQueuesMapTheUsersAndGroupsOfALog(t *testing.T) {
	queues := writeFile(t, `
kind: queues
queues: [{name: a, capacity: 50%}, {name: b, capacity: 50%, minRunTime: 1h}]
mappings: [{user: u1, queue: b}, {group: g5, queue: a}]`)
	got := expect(t, loadInput(t, Input{File: writeFile(t, smallLog), Queues: queues})).summary.Queues
	if len(got) != 2 || got[0].Placed != 1 || got[1].Placed != 2 {
		t.Errorf("got %+v, want one job in a and two in b", got)
	}
}

func TestQueuesAndOrderingReplaceThoseOfAScenario(t *testing.T) {
	file := writeFile(t, `
kind: scenario
nodes: [{name: n, resources: {cpus: 4, mem: 32GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, ordering: default}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/first, queue: a, resources: {cpus: 2}, command: work}, runsFor: 1m}
  - {at: 1s, apply: {kind: batch, job: ann/dev/long, queue: a, resources: {cpus: 2}, timeLimit: 9h, command: work}, runsFor: 1m}
  - {at: 2s, apply: {kind: batch, job: ann/dev/short, queue: a, resources: {cpus: 2}, timeLimit: 2m, command: work}, runsFor: 1m}`)
	queues := writeFile(t, "yarn.scheduler.capacity.root.queues=a,b\nyarn.scheduler.capacity.root.a.capacity=50\n"+
		"yarn.scheduler.capacity.root.a.maximum-capacity=50\nyarn.scheduler.capacity.root.b.capacity=50\n")
	expect(t, loadInput(t, Input{File: file}), "times */long RUNNING = 1s")
	expect(t, loadInput(t, Input{File: file, Queues: queues, Ordering: new(queue.OrderDefault)}), "times */short RUNNING = 1m")
	expect(t, loadInput(t, Input{File: file, Queues: queues, Ordering: new(queue.OrderFIFO)}), "times */long RUNNING = 1m")
}

func TestFillDropsWhatDoesNotFitAndGoesOn(t *testing.T) {
	pods := writeFile(t, `name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time
first,1000,1024,1,600,T4,90,91
too-many,1000,1024,2,1000,,50,60
wrong-model,1000,1024,1,100,A10,40,60
fits,1000,1024,1,900,,10,11
`)
	nodes := writeFile(t, "sn,cpu_milli,memory_mib,gpu,model\nn,8000,8192,2,T4\n")
	got := expect(t, loadInput(t, Input{File: pods, Nodes: nodes, Fill: true}),
		"times openb/trace/fi* RUNNING = 0s 3s", "count * ASSIGNED = 2", "count * KILLED = 2", "count * FINISHED = 0", "impossible openb/trace/wrong-model").summary
	if got.Dropped != 2 || got.Allocated["gpus"] != 75 {
		t.Errorf("dropped %d and allocated %v, want 2 and 75%% of gpus", got.Dropped, got.Allocated)
	}
}

func TestARefusedEventIsReportedAndTheRunGoesOn(t *testing.T) {
	expect(t, loadText(t, `
kind: scenario
nodes: [{name: n, resources: {cpus: 4, mem: 32GiB}}]
events:
  - {at: 1s, kill: ann/dev/absent}
  - {at: 2s, nodeDown: [n, absent]}
  - {at: 3s, drain: absent}
  - {at: 4s, apply: {kind: batch, job: ann/dev/x, queue: absent, command: work}}
  - {at: 5s, apply: {kind: batch, job: ann/dev/x, command: work}}`),
		"refused 1s absent", "refused 2s absent", "refused 3s absent", "refused 4s absent", "times * RUNNING = 5s")
}

func TestARunWithoutAnEndStillEnds(t *testing.T) {
	expect(t, loadText(t, `
kind: scenario
nodes: [{name: n, resources: {cpus: 4, mem: 32GiB}}]
events: [{at: 1s, apply: {kind: cron, job: ann/dev/x, schedule: "@daily", command: work}, runsFor: 1s}]`), "count * RUNNING = 30")
}

func TestCancellingEndsARun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, loadText(t, smallLog), Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func example(t testing.TB) string {
	return filepath.Join(sharedtest.ModuleRoot(t), "examples", "sim", "two-teams.yaml")
}

func TestTheExampleDoesWhatItSays(t *testing.T) {
	expect(t, loadInput(t, Input{File: example(t)}),
		"at 10m ann/dev/sweep RUNNING = 13..", "at 16m bob/dev/train RUNNING = 3", "update shop/prod/frontend ROLLED_BACK",
		"always shop/prod/frontend RUNNING from=1m = 2..", "count ann/dev/sweep PREEMPTING = 1..")
}

func TestTheSameInputGivesTheSameBytes(t *testing.T) {
	run := func() string {
		events, summary, page := outputs(t, loadInput(t, Input{File: example(t)}), "example")
		return events + summary + page
	}
	first := run()
	for range 5 {
		if diff := cmp.Diff(first, run()); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestTheReportIsSelfContainedAndKeepsTextAsText(t *testing.T) {
	const markup = `<script>alert("x")</script>`
	load := loadInput(t, Input{File: example(t)})
	load.Events = append(load.Events, workload.Event{At: load.Until, Action: workload.NodeChange{Verb: workload.Down, Nodes: []string{markup}}})
	_, _, page := outputs(t, load, markup)
	if outside := regexp.MustCompile(`<script|<link|<img|src=|href=|url\(|@import|NaN|ZgotmplZ`).FindString(page); outside != "" {
		t.Errorf("the page has %s", outside)
	}
	for _, want := range []string{"&lt;script&gt;", "gpus in use", "Tasks waiting", "bob/dev/train/2: RUNNING at 15m", "root.vision", "ROLLED_BACK"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func FuzzRun(f *testing.F) {
	scenario, err := os.ReadFile(example(f))
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{
		string(scenario), smallLog, "",
		"name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time\na,1000,1024,1,600,,5,9\n",
		`{"num.nodes": 2} {"job.start.ms": 5, "job.queue.name": "a.b", "job.count": 2, "job.tasks": [{"count": 3, "duration.ms": 70}]}`,
	} {
		f.Add(seed)
	}
	nodes, err := parseNodes("f", "[{name: n, resources: {cpus: 4, mem: 8GiB, gpus: 2}}]")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		load, err := parseWorkload("f", text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f:") {
				t.Fatalf("the error names no place: %v", err)
			}
			return
		}
		if len(load.Nodes) == 0 {
			load.Nodes = nodes
		}
		if size(load) > 2000 {
			return
		}
		load.Sort()
		load.Until = min(load.Until, patience/100)
		if _, err := addQueues(load, Input{}); err != nil {
			t.Fatal(err)
		}
		outputs(t, load, "f")
	})
}

// size is about how many nodes and instances a workload has.
func size(load *workload.Workload) int {
	n := len(load.Nodes)
	for _, event := range load.Events {
		switch action := event.Action.(type) {
		case *workload.Submit:
			n += len(action.RunsFor)
		case workload.JobCommand:
			n += max(action.To, 0)
		case workload.Apply:
			for _, d := range action.Documents {
				if d.Job != nil {
					n += d.Job.Instances
				}
			}
		}
	}
	return n
}

func FuzzNodes(f *testing.F) {
	f.Add("sn,cpu_milli,memory_mib,gpu,model\nn,8000,8192,2,T4\n")
	f.Add(`{"rack": "r", "nodes": [{"node": "a", "vcores": 2}, {}]}`)
	f.Add("nodes: [{name: n, count: 2, resources: {cpus: 1, ports: [1-2]}}]")
	f.Fuzz(func(t *testing.T, text string) {
		nodes, err := parseNodes("f", text)
		if err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Fatalf("the error names no place: %v", err)
		}
		if err == nil && len(nodes) < 2000 {
			load := workload.New(workload.Scenario)
			load.Nodes = nodes
			outputs(t, load, fmt.Sprint(len(nodes)))
		}
	})
}
