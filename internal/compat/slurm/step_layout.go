package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
)

// stepShape is what a step asks of its job's nodes.
type stepShape struct {
	sizes
	// nodes is how many it is spread over, and first the earliest that it may use.
	nodes, first int
	// spreads says that the number of nodes is the job's, and so may be fewer while others are busy.
	spreads bool
	// inheritsCPUs says that cpusPerTask is the job's.
	inheritsCPUs     bool
	overlaps, cyclic bool
}

// readShape takes from the job's variables what srun's flags leave out.
func readShape(options syntax.Options, a *allocation, getenv func(string) string) (*stepShape, error) {
	s, err := readSizes(options)
	v := values{Options: options, err: err}
	shape := &stepShape{sizes: s, first: v.count("relative", 0)}
	inherited := func(name string) int {
		text := getenv(name)
		n, _ := strconv.Atoi(text[strings.LastIndexByte(text, ':')+1:]) // what is no number is left to the defaults
		return max(n, 0)
	}
	if shape.nodes = cmp.Or(min(s.mostNodes, max(s.leastNodes, len(a.nodes))), len(s.named)); shape.nodes == 0 {
		shape.nodes, shape.spreads = max(len(a.nodes)-shape.first, 1), true
		if n := inherited("SLURM_JOB_NUM_NODES"); n > 0 {
			shape.nodes = min(shape.nodes, n)
		}
	}
	if shape.tasks == 0 && shape.tasksPerNode == 0 {
		// A step on a part of the nodes that says no more gets their part of the job's tasks.
		if shape.tasks = inherited("SLURM_NTASKS"); shape.nodes < len(a.nodes) {
			shape.tasks = shape.tasks * shape.nodes / len(a.nodes)
		}
	}
	shape.tasks = cmp.Or(shape.tasks, shape.nodes*max(shape.tasksPerNode, 1))
	if shape.nodes = min(shape.nodes, shape.tasks); shape.cpusPerTask == 0 {
		shape.cpusPerTask, shape.inheritsCPUs = cmp.Or(inherited("SRUN_CPUS_PER_TASK"), inherited("SLURM_CPUS_PER_TASK"), 1), true
	}
	if s.gpus+s.gpusPerNode+s.gpusPerTask == 0 {
		shape.gpusPerTask = inherited("SLURM_GPUS_PER_TASK")
	}
	shape.overcommit = s.overcommit || getenv("SLURM_OVERCOMMIT") != ""
	// One step inside another would wait for it for ever.
	shape.overlaps = v.Has("overlap") || v.Has("interactive") || getenv("SLURM_OVERLAP") != "" || os.Getenv("SLURM_STEP_ID") != ""
	shape.cyclic = strings.HasPrefix(cmp.Or(v.Get("distribution"), getenv("SLURM_DISTRIBUTION")), "cyclic")
	return shape, v.err
}

// stepPart is the part of a step on one of its job's nodes.
type stepPart struct {
	node, tasks int
	room
}

var errStepTooLarge = errors.New("More processors requested than permitted") //nolint:staticcheck // Slurm's words

// place spreads a step evenly over the nodes that have most room, in the job's order.
func (s *stepShape) place(a *allocation, rooms []room) ([]stepPart, error) {
	var candidates []int
	for i, n := range a.nodes {
		if name := n.task.GetNode(); i >= s.first && !slices.Contains(s.excluded, name) && (len(s.named) < s.nodes || slices.Contains(s.named, name)) {
			candidates = append(candidates, i)
		}
	}
	for _, name := range s.named {
		if !slices.Contains(a.hosts(), name) {
			return nil, fmt.Errorf("%w: the job has no node %.60q", errNoSuchNodes, name)
		}
	}
	if len(candidates) < s.nodes && (!s.spreads || len(candidates) == 0) {
		return nil, fmt.Errorf("Only allocated %d nodes asked for %d", len(candidates), s.nodes) //nolint:staticcheck // Slurm's words
	}
	capacity := func(node int) int {
		most := cmp.Or(s.tasksPerNode, s.tasks)
		if !s.overcommit {
			most = min(most, len(rooms[node].cpus)/s.cpusPerTask)
		}
		if s.gpusPerTask > 0 {
			most = min(most, len(rooms[node].gpus)/s.gpusPerTask)
		}
		if len(rooms[node].gpus) < max(s.gpusPerNode, ceilDiv(s.gpus, s.nodes)) {
			return 0
		}
		return sort.Search(most, func(i int) bool { return s.memShares(a.nodes[node], i+1) > len(rooms[node].mem) })
	}
	isNamed := func(node int) int { return min(slices.Index(s.named, a.nodes[node].task.GetNode())+1, 1) }
	slices.SortStableFunc(candidates, func(x, y int) int {
		return cmp.Or(isNamed(y)-isNamed(x), min(capacity(y), 1)-min(capacity(x), 1), len(rooms[y].cpus)-len(rooms[x].cpus))
	})
	candidates = slices.DeleteFunc(candidates[:min(s.nodes, len(candidates))], func(node int) bool { return capacity(node) == 0 })
	slices.Sort(candidates)
	parts, total := make([]stepPart, len(candidates)), 0
	for _, node := range candidates {
		total += capacity(node)
	}
	if total < s.tasks || len(parts) < s.nodes && !s.spreads {
		return nil, errStepTooLarge
	}
	for left, i := s.tasks, 0; left > 0; i = (i + 1) % len(parts) {
		if parts[i].tasks < capacity(candidates[i]) {
			parts[i].tasks, left = parts[i].tasks+1, left-1
		}
	}
	for i, node := range candidates {
		p, free := &parts[i], rooms[node]
		gpus := max(s.gpusPerNode, s.gpusPerTask*p.tasks, share(s.gpus, len(parts), i))
		p.node, p.cpus, p.gpus = node, free.cpus[:min(p.tasks*s.cpusPerTask, len(free.cpus))], free.gpus[:min(gpus, len(free.gpus))]
		p.mem = free.mem[:s.memShares(a.nodes[node], p.tasks)]
	}
	return parts, nil
}

// memShares returns how many of a node's so many tasks take. One that asks for
// more than the job has takes all, and a job that states no memory has no end of it.
func (s *stepShape) memShares(node allocatedNode, tasks int) int {
	if node.mem == 0 {
		return 0
	}
	gpus := max(s.gpusPerNode, s.gpusPerTask*tasks, ceilDiv(s.gpus, s.nodes))
	return int(min(s.memFor(tasks*s.cpusPerTask, gpus), node.mem) * memShares / node.mem)
}

// fitInheritedCPUs lets a step with more tasks than its job divide the job's cpus among them.
func (s *stepShape) fitInheritedCPUs(a *allocation) {
	if s.inheritsCPUs && s.tasks*s.cpusPerTask > a.cpus {
		s.cpusPerTask = max(a.cpus/s.tasks, 1)
	}
}

// rankPlace is where one rank runs: its part, and its number among that part's.
type rankPlace struct{ part, local int }

// ranks numbers the tasks node by node, or in turn over the nodes.
func (s *stepShape) ranks(parts []stepPart) (places []rankPlace) {
	for i, p := range parts {
		for local := range p.tasks {
			places = append(places, rankPlace{i, local})
		}
	}
	if s.cyclic {
		slices.SortStableFunc(places, func(a, b rankPlace) int { return a.local - b.local })
	}
	return places
}
