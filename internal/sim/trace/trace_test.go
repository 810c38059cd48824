package trace

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// lines writes out a workload for comparison.
func lines(load *workload.Workload) []string {
	out := nodeLines(load.Nodes)
	for _, event := range load.Events {
		s := event.Action.(*workload.Submit)
		runs := strings.ReplaceAll(fmt.Sprint(s.RunsFor), workload.Never.String(), "never")
		out = append(out, strings.Join(strings.Fields(fmt.Sprintf("%v %s %s %v/%v/%v %s limit=%v %s",
			event.At, s.Job, s.Queue, s.CPUs, s.Mem, s.GPUs, strings.Join(s.Models, "|"), s.TimeLimit, runs)), " "))
	}
	for _, skipped := range load.Skipped {
		out = append(out, fmt.Sprintf("skipped %s, line %d: %s", skipped.Job, skipped.Line, skipped.Reason))
	}
	return out
}

func nodeLines(nodes []workload.Node) (out []string) {
	for _, node := range nodes {
		out = append(out, fmt.Sprintf("%s %v %v", node.Name, node.Resources, node.Attributes))
	}
	return out
}

func read(text string) (*workload.Workload, error) {
	format, _ := Detect(text)
	reader := map[workload.Format]func(string, string) (*workload.Workload, error){
		workload.SWF: ReadSWF, workload.Openb: ReadOpenbPods, workload.SLS: ReadSLSJobs,
	}[format]
	if reader == nil {
		return nil, fmt.Errorf("no trace")
	}
	return reader("f", text)
}

const swfSample = `; Computer: an example
; MaxNodes: 4
; MaxProcs: 16 (8 8)

  1   0 5 100  4 12.5 -1  8  60 -1 1  7 2 -1 -1 -1 -1 -1
  3  50 0  10  2   -1 -1 -1  -1 -1 1 -1 2 -1 -1 -1 -1 -1
  2  20 0  30  1   -1 -1  1 300 -1 1  7 2 -1 -1 -1 -1 -1 ; out of order
  2  20 0  10  1   -1 -1  1 300 -1 3  7 2 -1 -1 -1 -1 -1
  4  60 0   0  2   -1 -1  2  60 -1 5  7 2 -1 -1 -1 -1 -1
  5  60 0  -1  2   -1 -1  2  60 -1 5  7 2 -1 -1 -1 -1 -1
  6  60 0  10 -1   -1 -1 -1  60 -1 5  7 2 -1 -1 -1 -1 -1
`

const openbSample = `name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,deletion_time,scheduled_time
whole,12000,16384,2,1000,,LS,Running,0,100,40
share,500,0,1,460,V100|T4|V100,BE,Pending,10,30,
plain,1000,1024,0,0,,BE,Failed,20,20,20.0
`

const slsSample = `{"num.nodes": 2, "num.racks": 2} // as the manual shows it
{
  "job.start.ms": 1500, "job.queue.name": "q1", "job.id": "first", "job.user": "ann@EXAMPLE",
  "job.tasks": [
    {"container.host": "//odd", "container.start.ms": 1000, "container.end.ms": 4000},
    {"count": 2, "container.duration.ms": "5000"},
    {"duration.ms": 7000, "container.vcores": 2, "container.memory-mb": 4096}
  ]
}{"job.count": 2, "job.id": "unused", "job.tasks": [{"container.duration.ms": 1000}]}
`

func TestTracesBecomeJobs(t *testing.T) {
	for name, test := range map[string]struct {
		text string
		want []string
	}{
		"swf": {swfSample, []string{
			"machine cpus:16 map[]",
			"0s u7/swf/j1 8/0/0 limit=1m0s [1m40s]",
			"20s u7/swf/j2 1/0/0 limit=5m0s [30s]",
			"50s u-1/swf/j3 2/0/0 limit=0s [10s]",
			"skipped u7/swf/j2, line 8: a further record of the job on line 7",
			"skipped u7/swf/j4, line 9: no run time",
			"skipped u7/swf/j5, line 10: no run time",
			"skipped u7/swf/j6, line 11: no processors",
		}},
		"swf with only a count of nodes": {"; MaxNodes: 4\n", []string{"machine cpus:4 map[]"}},
		"openb": {openbSample, []string{
			"0s openb/trace/whole 12/16384/2 limit=0s [1m0s]",
			"10s openb/trace/share 0.5/0/0.46 T4|V100 limit=0s [20s]",
			"20s openb/trace/plain 1/1024/0 limit=0s [0s]",
		}},
		"openb without times, from a spreadsheet": {"Pods\n\n\"Name\"; CPU_milli ;memory_mib;num_gpu;gpu_milli;\n;;;;;\na; 250;512;1;1000;\n", []string{
			"0s openb/trace/a 0.25/512/1 limit=0s [never]",
		}},
		"sls": {slsSample, []string{
			"node0 cpus:10; mem:10240 map[rack:[rack0]]",
			"node1 cpus:10; mem:10240 map[rack:[rack1]]",
			"0s default/sls/1 1/1024/0 limit=0s [1s]",
			"0s default/sls/2 1/1024/0 limit=0s [1s]",
			"1.5s ann_EXAMPLE/sls/first q1 1/1024/0 limit=0s [3s 5s 5s]",
			"1.5s ann_EXAMPLE/sls/first.2 q1 2/4096/0 limit=0s [7s]",
		}},
		"sls with only hosts": {`[{"job.id": "a", "job.tasks": [{"container.host": "/r/h", "duration.ms": 1}]}]`, []string{
			"h cpus:10; mem:10240 map[rack:[r]]",
			"0s default/sls/a 1/1024/0 limit=0s [1ms]",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			load, err := read(test.text)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, lines(load)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAnAbsurdRequestIsNoLimit(t *testing.T) {
	for _, seconds := range []string{"725328000", "9e18"} {
		load, err := ReadSWF("log", "1 0 0 60 1 -1 -1 1 "+seconds+" -1 1 1 1 -1 -1 -1 -1 -1\n")
		if err != nil || load.AbsurdLimits != 1 || load.Events[0].Action.(*workload.Submit).TimeLimit != 0 {
			t.Errorf("%s s: %+v, %v", seconds, load, err)
		}
	}
}

func TestNodeLists(t *testing.T) {
	openb, openbErr := ReadOpenbNodes("f", "sn,cpu_milli,memory_mib,gpu,model\na,32000,1024,0,\nb,500,2048,2,T4\n")
	sls, slsErr := ReadSLSNodes("f", `{"rack": "r1", "nodes": [{"node": "c", "memory-mb": 2048, "vcores": 6}, {"node": "d"}, {}]}`)
	if openbErr != nil || slsErr != nil {
		t.Fatal(openbErr, slsErr)
	}
	want := []string{
		"a cpus:32; mem:1024 map[]", "b cpus:0.5; gpus:2; mem:2048 map[model:[T4]]",
		"c cpus:6; mem:2048 map[rack:[r1]]", "d cpus:10; mem:10240 map[rack:[r1]]",
	}
	if diff := cmp.Diff(want, nodeLines(append(openb, sls...))); diff != "" {
		t.Error(diff)
	}
}

func TestAMalformedLineIsReportedWithItsNumber(t *testing.T) {
	for _, test := range []struct{ text, from, to, want string }{
		{swfSample, "  3  50 0  10", "  3  50 0  ten", `f:6: column 4 (run time) is "ten"`},
		{swfSample, "  3  50 0  10", "  3  50 0  NaN", "f:6: column 4"},
		{swfSample, "  3  50 0  10", "  3  50 0", "f:6: the line has 17 columns"},
		{swfSample, "  3  50 0  10", "  3  1e15 0 10", "f:6: the submit time is 1e+15"},
		{swfSample, "16 (8 8)", "many", `f:3: MaxProcs is "many"`},
		{openbSample, "share,500", "share,half", `f:3: cpu_milli is "half"`},
		{openbSample, "share,500", "share,-500", "f:3: cpu_milli is -500"},
		{openbSample, "share,500", "share,", "f:3: cpu_milli has no value"},
		{openbSample, "plain", "Total", "f:4: this looks like a spreadsheet's row of totals"},
		{openbSample, "whole,12000", "whole,12.000", `f:2: cpu_milli is "12.000"`},
		{openbSample, "1,460", "1,1460", "f:3: gpu_milli is 1460"},
		{openbSample, "plain,1000,", "plain,", "f:4: the header has 11 columns and this line has 10"},
		{openbSample, "plain", "whole", "f:4: pod whole is already on line 2"},
		{openbSample, "plain", "../plain", "f:4: pod name"},
		{openbSample, "plain", `pl"ain`, "f:4: "},
		{openbSample, "name,", "sn,", "f:1: there is no column name"},
		{slsSample, `"5000"`, `"long"`, `f:6: container.duration.ms is "long"`},
		{slsSample, `"5000"},`, `"5000"}`, "f:7: this is not JSON"},
		{slsSample, `"container.end.ms": 4000`, `"container.end.ms": 400`, "f:5: container.end.ms less container.start.ms is -600"},
		{slsSample, `"duration.ms": 7000, `, "", "f:7: this container has no duration"},
		{slsSample, `"count": 2`, `"count": 2e9`, "f:6: count is 2000000000"},
		{slsSample, `"job.count": 2, "job.id": "unused", "job.tasks": [{`, `"job.count": 9999, "job.tasks": [{"count": 9999, `, "f:9: a trace may hold"},
		{slsSample, "1000}]}\n", "1000}\n", "f:9: the file ends inside"},
		{slsSample, `"job.id": "first"`, `"x": ` + strings.Repeat("[", 100), "f:3: values are nested"},
	} {
		if !strings.Contains(test.text, test.from) {
			t.Fatalf("the sample has no %q", test.from)
		}
		if _, err := read(strings.Replace(test.text, test.from, test.to, 1)); err == nil || !strings.HasPrefix(err.Error(), test.want) {
			t.Errorf("with %q: got %v, want %s", test.to, err, test.want)
		}
	}
}

func TestInflateDrawsPodsUntilTheDemandIsReached(t *testing.T) {
	prepare := func(seed uint64) *workload.Workload {
		load, err := read(openbSample)
		if err != nil {
			t.Fatal(err)
		}
		load.Nodes = []workload.Node{{Name: "n", Resources: machine(0, 0, 50*resource.One)}}
		Shuffle(load, seed)
		if err := Inflate(load, 130, seed); err != nil {
			t.Fatal(err)
		}
		Fill(load)
		return load
	}
	load := prepare(1)
	var demand, last resource.Amount
	for _, event := range load.Events {
		last = event.Action.(*workload.Submit).GPUs
		demand += last
	}
	if target := 65 * resource.One; demand < target || demand-last >= target {
		t.Errorf("demand is %v, of which the last pod asks %v; want it just to reach %v", demand, last, target)
	}
	if !slices.Equal(lines(load), lines(prepare(1))) || slices.Equal(lines(load), lines(prepare(2))) {
		t.Error("the list must follow from the seed")
	}
}
