package virtual

import (
	"fmt"
	"iter"
	"strings"

	"github.com/stint-scheduler/stint/internal/resource"
	"github.com/stint-scheduler/stint/internal/sim/workload"
	"github.com/stint-scheduler/stint/internal/state"
)

// AddNode starts an agent, which connects at once.
func (c *Cluster) AddNode(node workload.Node) {
	a := &agent{cluster: c, machine: state.Machine{Name: node.Name, Address: node.Name, Pool: node.Pool, Resources: node.Resources}}
	if len(node.Attributes) > 0 {
		a.machine.Attributes = make(map[string]string, len(node.Attributes))
		for name, values := range node.Attributes {
			a.machine.Attributes[name] = strings.Join(values, ",")
		}
	}
	c.agents, c.byName[node.Name] = append(c.agents, a), a
	a.dial()
}

// Change makes something happen to nodes: to all of them, or if one is unknown, to none.
func (c *Cluster) Change(change workload.NodeChange) error {
	for _, name := range change.Nodes {
		if c.byName[name] == nil {
			return fmt.Errorf("there is no node %.200q; a group with a count is numbered from 1, as in n1", name)
		}
	}
	for _, r := range change.Resources {
		if change.Verb == workload.Revocable && r.Name != resource.CPUs && r.Name != resource.Mem {
			return fmt.Errorf("only cpus and mem can be revocable; remove %s", r.Name)
		}
	}
	for _, name := range change.Nodes {
		switch a := c.byName[name]; change.Verb {
		case workload.Down:
			a.cutOff()
		case workload.Crash:
			a.cutOff()
			a.crash()
		case workload.Up:
			if change.Resources != nil {
				a.cutOff()
				a.machine.Resources = change.Resources
			}
			a.down = false
			a.dial()
		case workload.Revocable:
			a.revocable = change.Resources.Quantities()
			a.sendRevocable()
		}
	}
	return nil
}

// Processes yields the tasks that are really running, whatever the leader
// believes, each as it was when it was started.
func (c *Cluster) Processes() iter.Seq[state.Task] {
	return func(yield func(state.Task) bool) {
		for _, a := range c.agents {
			for _, p := range a.sorted() {
				if p.alive() && !yield(p.task) {
					return
				}
			}
		}
	}
}

// CheckAtMostOnce returns an error if an at-most-once task runs beside its replacement.
func (c *Cluster) CheckAtMostOnce() error {
	newest := map[state.InstanceKey]state.TaskID{}
	for task := range c.Processes() {
		newest[task.Key()] = max(newest[task.Key()], task.ID)
	}
	for task := range c.Processes() {
		if a := c.byNode[task.Node]; a.processes[task.ID].lease > 0 && newest[task.Key()] != task.ID {
			return fmt.Errorf("at-most-once task %s still runs on %s beside its replacement %s", task.ID, a.machine.Name, newest[task.Key()])
		}
	}
	return nil
}
