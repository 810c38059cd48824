package trace

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// openbColumn is in the header of every openb list, of pods or of nodes.
const openbColumn = "cpu_milli"

const milli resource.Amount = 1

// ReadOpenbNodes reads a node list of Alibaba's GPU trace.
func ReadOpenbNodes(file, text string) ([]workload.Node, error) {
	t, err := openTable(file, text, "sn", "cpu_milli", "memory_mib")
	if err != nil {
		return nil, err
	}
	var list nodeList
	for t.next() {
		node := workload.Node{
			Name:      t.text("sn"),
			Resources: machine(t.amount("cpu_milli", milli), t.amount("memory_mib", resource.One), t.amount("gpu", resource.One)),
		}
		if model := t.optional("model"); model != "" {
			node.Attributes = map[string][]string{workload.ModelAttribute: {model}}
		}
		t.keep(list.add(t.place, node))
	}
	return list.nodes, t.err
}

// ReadOpenbPods reads a pod list of Alibaba's GPU trace, and leaves the pods in
// the file's order.
func ReadOpenbPods(file, text string) (*workload.Workload, error) {
	t, err := openTable(file, text, "name", "cpu_milli")
	if err != nil {
		return nil, err
	}
	load, lines := workload.New(workload.Openb), map[string]int{}
	for t.next() {
		pod := &workload.Submit{
			Job:    job.Key{Role: "openb", Env: "trace", Name: t.text("name")},
			CPUs:   t.amount("cpu_milli", milli),
			Mem:    t.amount("memory_mib", resource.One),
			GPUs:   podGPUs(t),
			Models: podModels(t),
		}
		if err := job.CheckName("", "pod name", pod.Job.Name); err != nil {
			t.fail("%v", err)
		}
		if line, repeated := lines[pod.Job.Name]; repeated {
			t.fail("pod %s is already on line %d; remove or rename one", pod.Job.Name, line)
		}
		lines[pod.Job.Name] = t.line
		created, _ := t.seconds("creation_time")
		pod.RunsFor = []time.Duration{podLifetime(t, created)}
		t.keep(t.addJob(load, created, pod))
	}
	if t.err != nil {
		return nil, t.err
	}
	return load, nil
}

func podGPUs(t *table) resource.Amount {
	devices, share := t.amount("num_gpu", resource.One), t.amount("gpu_milli", milli)
	if share > resource.One {
		t.fail("gpu_milli is %d; it is a share of one device, at most 1000", share)
	}
	if devices == resource.One && share > 0 {
		return share
	}
	return devices
}

func podModels(t *table) []string {
	var models []string
	for model := range strings.SplitSeq(t.optional("gpu_spec"), "|") {
		if model = strings.TrimSpace(model); model != "" {
			models = append(models, model)
		}
	}
	slices.Sort(models)
	return slices.Compact(models)
}

// podLifetime is how long a pod ran, or if it never did, how long it existed.
func podLifetime(t *table, created time.Duration) time.Duration {
	started, scheduled := t.seconds("scheduled_time")
	if !scheduled {
		started = created
	}
	if deleted, known := t.seconds("deletion_time"); known {
		return max(deleted-started, 0)
	}
	return workload.Never
}

// Fill turns a list of jobs into a test of packing: they are offered a second
// apart in the order given, none leaves, and one that does not fit is dropped.
func Fill(load *workload.Workload) {
	for i := range load.Events {
		pod := *load.Events[i].Action.(*workload.Submit)
		pod.Offered, pod.RunsFor = true, []time.Duration{workload.Never}
		load.Events[i].At, load.Events[i].Action = time.Duration(i)*time.Second, &pod
	}
}

// Shuffle puts the jobs in an order that depends only on the seed.
func Shuffle(load *workload.Workload, seed uint64) {
	rand.New(rand.NewPCG(seed, 1)).Shuffle(len(load.Events), func(i, j int) {
		load.Events[i], load.Events[j] = load.Events[j], load.Events[i]
	})
}

// Inflate appends copies of pods drawn at random, until all of them together
// ask for the given percentage of the nodes' GPUs.
func Inflate(load *workload.Workload, percent float64, seed uint64) error {
	var capacity, demand resource.Amount
	for _, node := range load.Nodes {
		for _, r := range node.Resources {
			if r.Name == resource.GPUs {
				capacity += r.Scalar
			}
		}
	}
	originals := load.Events
	for _, event := range originals {
		demand += event.Action.(*workload.Submit).GPUs
	}
	if capacity == 0 || demand == 0 {
		return fmt.Errorf("demand cannot be inflated: the nodes have %v gpus and the pods ask for %v", capacity, demand)
	}
	target := float64(capacity) * percent / 100
	if pods := target / float64(demand) * float64(len(originals)); pods > workload.MaxEvents {
		return fmt.Errorf("a demand of %v%% takes about %.0f pods and a trace may hold %d; ask for less", percent, pods, workload.MaxEvents)
	}
	random := rand.New(rand.NewPCG(seed, 2))
	for n := 1; float64(demand) < target; n++ {
		event := originals[random.IntN(len(originals))]
		pod := *event.Action.(*workload.Submit)
		pod.Job.Name = fmt.Sprintf("%s-copy-%d", pod.Job.Name, n)
		event.Action = &pod
		load.Events = append(load.Events, event)
		demand += pod.GPUs
	}
	return nil
}
