package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// size is the resources of a node or a container.
type size struct{ cpus, mem, gpus resource.Amount }

// The sizes that Hadoop's load simulator assumes where a file gives none.
var (
	slsNode      = size{cpus: 10 * resource.One, mem: 10240 * resource.One}
	slsContainer = size{cpus: resource.One, mem: 1024 * resource.One}
)

// maxContainers bounds what the counts in one file may multiply to.
const maxContainers = 20_000_000

const rackAttribute = "rack"

// ReadSLSNodes reads a node file of Hadoop's load simulator.
func ReadSLSNodes(file, text string) ([]workload.Node, error) {
	var list nodeList
	err := readObjects(file, text, func(rack *object) error {
		if rack.has("num.nodes") {
			return countedNodes(&list, rack)
		}
		if _, ok := rack.lists["nodes"]; !ok {
			return rack.errorf(`this is no rack; write {"rack": "rack1", "nodes": [{"node": "node1"}]}`)
		}
		for _, o := range rack.lists["nodes"] {
			if len(o.lines) == 0 {
				continue // Hadoop's own samples end a list with an empty object
			}
			size, err := o.size("", slsNode)
			if err != nil {
				return err
			}
			node := rackedNode(o.values["node"], rack.values["rack"], size)
			node.Pool, _, _ = strings.Cut(o.values["labels"], ":")
			if err := list.add(o.at("node"), node); err != nil {
				return err
			}
		}
		return nil
	})
	return list.nodes, err
}

func rackedNode(name, rack string, s size) workload.Node {
	node := workload.Node{Name: name, Resources: machine(s.cpus, s.mem, s.gpus)}
	if rack = strings.Trim(rack, "/"); rack != "" {
		node.Attributes = map[string][]string{rackAttribute: {rack}}
	}
	return node
}

// countedNodes adds the nodes of {"num.nodes": 8, "num.racks": 2}.
func countedNodes(list *nodeList, o *object) error {
	nodes, nodesErr := o.count("num.nodes", workload.MaxNodes)
	racks, racksErr := o.count("num.racks", workload.MaxNodes)
	if err := cmp.Or(nodesErr, racksErr); err != nil {
		return err
	}
	for i := range nodes {
		if err := list.add(o.place, rackedNode("node"+strconv.Itoa(i), "rack"+strconv.Itoa(i%racks), slsNode)); err != nil {
			return err
		}
	}
	return nil
}

type slsReader struct {
	load       *workload.Workload
	jobs       int
	containers int
	taken      map[job.Key]int
	counted    nodeList
	hosts      nodeList
}

// ReadSLSJobs reads a job file of Hadoop's load simulator. Its nodes are those
// that the file counts, or else the hosts that its containers name.
func ReadSLSJobs(file, text string) (*workload.Workload, error) {
	r := slsReader{load: workload.New(workload.SLS), taken: map[job.Key]int{}}
	err := readObjects(file, text, func(o *object) error {
		if o.has("num.nodes") {
			return countedNodes(&r.counted, o)
		}
		return r.job(o)
	})
	if err != nil {
		return nil, err
	}
	if r.load.Nodes = r.counted.nodes; len(r.load.Nodes) == 0 {
		r.load.Nodes = r.hosts.nodes
	}
	r.load.Sort()
	return r.load, nil
}

// part is a job's containers of one size. The instances of a job here are all
// alike, so each part becomes a job.
type part struct {
	size    size
	runsFor []time.Duration
}

func (r *slsReader) job(o *object) error {
	if len(o.lists["job.tasks"]) == 0 {
		return o.errorf(`this object has no "job.tasks"; a job needs at least one container, and nodes go in the file after --nodes`)
	}
	at, atErr := o.milliseconds("job.start.ms")
	copies, copiesErr := o.count("job.count", workload.MaxEvents)
	if err := cmp.Or(atErr, copiesErr); err != nil {
		return err
	}
	parts, err := r.parts(o.lists["job.tasks"], copies)
	if err != nil {
		return err
	}
	for range copies {
		id := o.values["job.id"]
		if id == "" || copies > 1 {
			id = strconv.Itoa(r.jobs)
		}
		r.jobs++
		for _, part := range parts {
			submit := &workload.Submit{
				Job:   r.freeKey(job.Key{Role: asName(cmp.Or(o.values["job.user"], "default")), Env: "sls", Name: asName(id)}),
				Queue: o.values["job.queue.name"], Pool: o.values["job.label.expression"],
				CPUs: part.size.cpus, Mem: part.size.mem, GPUs: part.size.gpus, RunsFor: part.runsFor,
			}
			if err := o.addJob(r.load, at, submit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *slsReader) parts(containers []*object, copies int) ([]part, error) {
	var parts []part
	index := map[size]int{}
	for _, o := range containers {
		size, sizeErr := o.size("container.", slsContainer)
		count, countErr := o.count("count", job.MaxInstances)
		runsFor, runsErr := containerDuration(o)
		if err := cmp.Or(sizeErr, countErr, runsErr); err != nil {
			return nil, err
		}
		if r.containers += count * copies; r.containers > maxContainers {
			return nil, o.errorf("a trace may hold %d containers; lower its counts", maxContainers)
		}
		if _, seen := index[size]; !seen {
			index[size] = len(parts)
			parts = append(parts, part{size: size})
		}
		part := &parts[index[size]]
		part.runsFor = append(part.runsFor, slices.Repeat([]time.Duration{runsFor}, count)...)
		r.noteHost(o)
	}
	return parts, nil
}

func (r *slsReader) noteHost(container *object) {
	host := container.values["container.host"]
	cut := strings.LastIndexByte(host, '/')
	if _, seen := r.hosts.lines[host[cut+1:]]; host != "" && !seen {
		// A host is only a preference, so one that cannot be a node's name is no error.
		_ = r.hosts.add(container.place, rackedNode(host[cut+1:], host[:cut+1], slsNode))
	}
}

// freeKey returns the key, with a number added if it is taken.
func (r *slsReader) freeKey(key job.Key) job.Key {
	free := key
	for r.taken[free] > 0 {
		r.taken[key]++
		free.Name = fmt.Sprintf("%s.%d", key.Name, r.taken[key])
	}
	r.taken[free]++
	return free
}

// asName replaces what a name cannot hold, such as the @ of a Kerberos user.
func asName(text string) string {
	if job.CheckName("", "", text) == nil {
		return text
	}
	return strings.Map(func(r rune) rune {
		if job.CheckName("", "", string(r)) != nil {
			return '_'
		}
		return r
	}, text)
}

func containerDuration(o *object) (time.Duration, error) {
	for _, key := range []string{"container.duration.ms", "duration.ms"} {
		if o.has(key) {
			return o.milliseconds(key)
		}
	}
	if !o.has("container.start.ms") || !o.has("container.end.ms") {
		return 0, o.errorf(`this container has no duration; give "container.duration.ms", or "container.start.ms" and "container.end.ms"`)
	}
	start, startErr := o.number("container.start.ms", 0)
	end, endErr := o.number("container.end.ms", 0)
	if err := cmp.Or(startErr, endErr); err != nil {
		return 0, err
	}
	return o.at("container.end.ms").duration("container.end.ms less container.start.ms", end-start, time.Millisecond)
}

func (o *object) milliseconds(key string) (time.Duration, error) {
	value, err := o.number(key, 0)
	if err != nil {
		return 0, err
	}
	return o.at(key).duration(key, value, time.Millisecond)
}

// count reads a number of copies, which is 1 if it is absent or lower, as in Hadoop.
func (o *object) count(key string, most int) (int, error) {
	value, err := o.number(key, 1)
	if err == nil && (value > float64(most) || value != float64(int(value))) {
		return 0, o.at(key).errorf("%s is %s; write a whole number up to %d", key, plain(value), most)
	}
	return max(int(value), 1), err
}

func (o *object) size(prefix string, unset size) (size, error) {
	var first error
	read := func(name string, unset resource.Amount) resource.Amount {
		key := prefix + name
		value, numberErr := o.number(key, float64(unset/resource.One))
		amount, amountErr := o.at(key).amount(key, value, resource.One)
		first = cmp.Or(first, numberErr, amountErr)
		return amount
	}
	s := size{read("vcores", unset.cpus), read("memory-mb", unset.mem), read("yarn.io/gpu", unset.gpus)}
	return s, first
}
