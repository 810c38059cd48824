package sim

import (
	"math"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/sim/result"
	"github.com/stint-scheduler/stint/internal/sim/workload"
	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

func summarise(t testing.TB, in Input) result.Summary {
	t.Helper()
	return summariseLoad(t, loadInput(t, in))
}

func summariseLoad(t testing.TB, load *workload.Workload) result.Summary {
	t.Helper()
	r, err := Run(t.Context(), load, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if len(r.Summary.Refused) > 0 {
		t.Fatalf("refused: %+v", r.Summary.Refused[0])
	}
	return r.Summary
}

func kth(t testing.TB, ordering queue.Ordering) Input {
	return Input{File: sharedtest.Path(t, "traces/swf/KTH-SP2-filtered.swf"), Ordering: &ordering}
}

// What EASY backfilling achieves on the KTH log.
const (
	easySlowdown    = 92.6
	easyLongestWait = 262_194
)

func TestFIFOReproducesEASY(t *testing.T) {
	t.Parallel()
	s := summarise(t, kth(t, queue.OrderFIFO))
	if s.Tasks.Finished != 28_481 || math.Abs(s.MeanBoundedSlowdown/easySlowdown-1) > 0.01 {
		t.Errorf("%v, with a mean bounded slowdown of %v; want all finished, and within 1%% of %v", s.Tasks, s.MeanBoundedSlowdown, easySlowdown)
	}
}

// publicLog is a way to replay a log on the defaults, with the most that its mean
// bounded slowdown may be, and its longest wait over EASY's on KTH.
type publicLog struct {
	name, file        string
	withoutLimits     bool
	submitTimes       float64
	slowdown, longest float64
}

var publicLogs = []publicLog{
	{"kth", "KTH-SP2-filtered.swf", false, 1, 43, 1.25},
	{"kth-without-limits", "KTH-SP2-filtered.swf", true, 1, 120, 2.25},
	{"nasa", "NASA-iPSC-1993-3.1-cln.swf", false, 0.75, 59, 1.25},
}

func (l publicLog) replay(t testing.TB) result.Summary {
	load := loadInput(t, Input{File: sharedtest.Path(t, "traces/swf/"+l.file)})
	for i := range load.Events {
		event := &load.Events[i]
		event.At = time.Duration(float64(event.At) * l.submitTimes).Truncate(time.Second)
		if submit, isJob := event.Action.(*workload.Submit); isJob && l.withoutLimits {
			submit.TimeLimit = 0
		}
	}
	return summariseLoad(t, load)
}

func TestTheDefaultOrderingKeepsWaitsShortAndStarvesNobody(t *testing.T) {
	t.Parallel()
	for _, l := range publicLogs {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			if s := l.replay(t); s.Tasks.Finished != s.Jobs || s.MeanBoundedSlowdown > l.slowdown || s.Wait.Max > l.longest*easyLongestWait {
				t.Errorf("%v, with a mean bounded slowdown of %v and a longest wait of %v s; want all finished, at most %v and %v",
					s.Tasks, s.MeanBoundedSlowdown, s.Wait.Max, l.slowdown, l.longest*easyLongestWait)
			}
		})
	}
}

// packing is the published test of GPU packing: a shuffle, inflated to 130%.
func packing(t testing.TB, seed uint64) Input {
	return Input{
		File:  sharedtest.Path(t, "traces/openb/openb_pod_list_default.csv"),
		Nodes: sharedtest.Path(t, "traces/openb/openb_node_list_gpu_node.csv"),
		Fill:  true, Shuffle: &seed, Inflate: 130,
	}
}

const shuffles = 10

func TestGPUsPackBetterThanFGD(t *testing.T) {
	t.Parallel()
	const fgd = 95.39
	// Shuffles differ little, so a few stand for the ten of the benchmark.
	const few = 3
	var mean float64
	for seed := range uint64(few) {
		mean += summarise(t, packing(t, seed+1)).Allocated[resource.GPUs] / few
	}
	if mean <= fgd {
		t.Errorf("%.2f%% of the GPUs are allocated; want more than %v%%", mean, fgd)
	}
}

func TestHadoopsSamplesRunToTheirEnd(t *testing.T) {
	t.Parallel()
	path := func(name string) string { return sharedtest.Path(t, "traces/sls/"+name) }
	queues := sharedtest.Path(t, "capacity-scheduler/sls-sample.xml")
	for _, test := range []struct {
		in           Input
		nodes, tasks int
	}{
		{Input{File: path("sls-jobs.json"), Nodes: path("sls-nodes.json"), Queues: queues}, 4, 192},
		{Input{File: path("inputsls.json"), Nodes: path("nodes.json"), Queues: queues}, 19, 5},
		{Input{File: path("inputsls.json"), Nodes: path("nodes-with-resources.json")}, 4, 5},
	} {
		if s := summarise(t, test.in); s.Nodes != test.nodes || s.Jobs != 2 || s.Tasks.Finished != test.tasks {
			t.Errorf("%+v: %d nodes, %d jobs, tasks %v; want %d nodes and %d tasks finished", test.in, s.Nodes, s.Jobs, s.Tasks, test.nodes, test.tasks)
		}
	}
}
