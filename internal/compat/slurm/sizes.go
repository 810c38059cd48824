package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/format/textfile"
)

// sizes is how much a job or a step asks for. A zero is unstated.
type sizes struct {
	leastNodes, mostNodes int
	tasks, tasksPerNode   int
	cpusPerTask           int
	cpusPerGPU, leastCPUs int
	// mem is in MiB for each of what memPer names: the flag that stated it. With --mem, 0 is all.
	mem    int64
	memPer string
	// gpus are for the whole job.
	gpus, gpusPerNode, gpusPerTask int
	gpuType                        string
	// others are further resources of each node, and licenses those of the job.
	others, licenses      []syntax.Devices
	exclusive, overcommit bool
	features              string
	named, excluded       []string
}

func readSizes(options syntax.Options) (s sizes, err error) {
	v := values{Options: options}
	if text, given := v.Lookup("nodes"); given {
		s.leastNodes, s.mostNodes, err = syntax.ParseRange(text)
		v.note("nodes", err)
	}
	s.tasks, s.tasksPerNode, s.cpusPerTask = v.count("ntasks", 1), v.count("ntasks-per-node", 1), v.count("cpus-per-task", 1)
	s.cpusPerGPU, s.leastCPUs = v.count("cpus-per-gpu", 1), v.count("mincpus", 0)
	if mem := v.Last("mem", "mem-per-cpu", "mem-per-gpu"); mem.Name != "" {
		s.mem, err = syntax.ParseSize(mem.Value)
		if v.note(mem.Name, err); s.mem > 0 || mem.Name == "mem" {
			s.memPer = mem.Name
		}
	}
	gpus := func(name string) int {
		text, given := v.Lookup(name)
		if !given {
			return 0
		}
		d, err := syntax.ParseDevices("gpu:" + text)
		v.note(name, err)
		s.gpuType = cmp.Or(d.Type, s.gpuType)
		return d.Count
	}
	s.gpus, s.gpusPerNode, s.gpusPerTask = gpus("gpus"), gpus("gpus-per-node"), gpus("gpus-per-task")
	for _, item := range syntax.SplitList(v.Get("gres")) {
		d, err := syntax.ParseDevices(item)
		switch v.note("gres", err); {
		case d.Name == "gpu":
			s.gpusPerNode, s.gpuType = d.Count, cmp.Or(d.Type, s.gpuType)
		case d.Type != "":
			v.note("gres", fmt.Errorf("%.60q: only GPUs have types, and a count has no unit; write %.40s:N, in the node's own units", item, d.Name))
		case d.Name != "none" && d.Count > 0:
			s.others = append(s.others, d)
		}
	}
	for _, item := range syntax.SplitList(v.Get("licenses")) {
		d, err := syntax.ParseDevices(item)
		v.note("licenses", err)
		s.licenses = append(s.licenses, d)
	}
	switch perGPU := v.count("ntasks-per-gpu", 1); {
	case perGPU == 0:
	case s.gpus > 0:
		s.tasks = perGPU * s.gpus
	case s.gpusPerNode > 0:
		s.tasksPerNode = perGPU * s.gpusPerNode
	default:
		s.gpus = ceilDiv(s.tasks, perGPU)
	}
	if s.tasks == 0 && s.gpus > 0 && s.gpusPerTask > 0 {
		s.tasks = ceilDiv(s.gpus, s.gpusPerTask)
	}
	s.exclusive, s.overcommit, s.features = v.Has("exclusive"), v.Has("overcommit"), v.Get("constraint")
	s.named, s.excluded = v.hosts("nodelist"), v.hosts("exclude")
	s.named = append(s.named, v.hosts("nodefile")...)
	if s.memPer == "mem-per-gpu" && s.gpus+s.gpusPerNode+s.gpusPerTask == 0 {
		v.note(s.memPer, errors.New("the job has no GPUs; ask for some, or use --mem"))
	}
	return s, v.err
}

const maxListFileBytes = 4 << 20

// hosts reads a list of hosts, or the file that holds one, and drops repeats.
func (v *values) hosts(name string) []string {
	text := v.Get(name)
	if text != "" && (name == "nodefile" || strings.Contains(text, "/")) {
		var err error
		text, err = readFile(text, maxListFileBytes)
		v.note(name, err)
	}
	hosts, err := syntax.ExpandHosts(text)
	v.note(name, err)
	slices.SortFunc(hosts, syntax.CompareHosts)
	return slices.Compact(hosts)
}

func readFile(path string, limit int64) (string, error) {
	text, err := textfile.ReadFile(path, limit)
	return string(text), err
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// share returns the part of a total that falls to one of n; the first get the rest.
func share(total, n, i int) int { return (total + n - 1 - i) / n }

// nodeRange returns the fewest and the most nodes that a job can have.
func (s *sizes) nodeRange() (least, most int, err error) {
	least, most = max(s.leastNodes, 1), s.mostNodes
	if s.leastNodes == 0 {
		least = max(least, len(s.named))
		most = max(least, s.tasks, s.gpus)
	}
	needed := 0
	if s.tasks > 0 && s.tasksPerNode > 0 {
		needed = ceilDiv(s.tasks, s.tasksPerNode)
	} else if s.gpus > 0 && s.gpusPerNode > 0 {
		needed = ceilDiv(s.gpus, s.gpusPerNode)
	}
	if needed > most {
		return 0, 0, fmt.Errorf("what is asked for each node needs %d nodes, but --nodes allows %d; raise one of them", needed, most)
	}
	if least = max(least, needed); s.tasks > 0 {
		most = min(most, s.tasks)
	}
	return min(least, most), most, nil
}

// member is the part of a job that is on one node. mem is in MiB, and 0 if unstated.
type member struct {
	tasks, cpus, gpus int
	mem               int64
	// named says that it must have one of the nodes that the user named.
	named bool
}

// member returns the ith of n. Tasks and GPUs are spread evenly, so the first is the largest.
func (s *sizes) member(n, i int) member {
	m := member{tasks: cmp.Or(s.tasksPerNode, 1), named: i < len(s.named)}
	if s.tasks > 0 {
		m.tasks = share(s.tasks, n, i)
	}
	m.gpus = max(s.gpusPerNode, s.gpusPerTask*m.tasks)
	if m.gpus == 0 && s.gpus > 0 {
		m.gpus = share(s.gpus, n, i)
	}
	if m.cpus = max(s.cpusPerTask, 1); !s.overcommit {
		m.cpus *= m.tasks
	}
	m.cpus = max(m.cpus, s.cpusPerGPU*m.gpus, s.leastCPUs)
	m.mem = s.memFor(m.cpus, m.gpus)
	return m
}

// memFor returns the MiB that go with the cpus and GPUs of one node.
func (s *sizes) memFor(cpus, gpus int) int64 {
	return s.mem * int64(map[string]int{"mem": 1, "mem-per-cpu": cpus, "mem-per-gpu": gpus}[s.memPer])
}
