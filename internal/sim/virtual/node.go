package virtual

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// AddNode starts an agent, which connects at once.
func (c *Cluster) AddNode(node workload.Node) {
	a := &agent{cluster: c, machine: state.Machine{Name: node.Name, Address: node.Name, Pool: node.Pool, Resources: node.Resources}}
	a.machine.Attributes = joined(node.Attributes)
	c.agents, c.byName[node.Name] = append(c.agents, a), a
	a.dial()
	c.commitIfFull()
}

func joined(attributes map[string][]string) map[string]string {
	if len(attributes) == 0 {
		return nil
	}
	texts := make(map[string]string, len(attributes))
	for name, values := range attributes {
		texts[name] = strings.Join(values, ",")
	}
	return texts
}

// FailChecks makes a job's running tasks unhealthy.
func (c *Cluster) FailChecks(u workload.Unhealthy) error {
	j, err := engine.FindJob(c.View(), u.Job)
	if err != nil {
		return err
	}
	for _, p := range c.liveProcesses() {
		if p.instance.Job() == j.ID && (len(u.Instances) == 0 || u.Instances.Contains(p.instance.Number())) {
			p.failChecks(u.For)
		}
	}
	return nil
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
			if change.Attributes != nil {
				a.cutOff()
				a.machine.Attributes = joined(change.Attributes)
			}
			a.down, a.broken = false, false
			a.dial()
		case workload.Broken:
			a.broken = true
		case workload.Revocable:
			a.revocable = change.Resources.Quantities()
			a.sendRevocable()
		}
	}
	return nil
}

// Running returns the tasks that really run, whatever the leader believes.
func (c *Cluster) Running() []state.TaskID {
	var tasks []state.TaskID
	for _, p := range c.liveProcesses() {
		tasks = append(tasks, p.task)
	}
	return tasks
}

func (c *Cluster) liveProcesses() []*process {
	var all []*process
	for _, a := range c.agents {
		all = append(all, a.sorted()...)
	}
	return slices.DeleteFunc(all, func(p *process) bool { return !p.alive() })
}

// CheckAtMostOnce returns an error if an at-most-once task runs beside its replacement.
func (c *Cluster) CheckAtMostOnce() error {
	live, newest := c.liveProcesses(), map[state.InstanceKey]state.TaskID{}
	for _, p := range live {
		newest[p.instance] = max(newest[p.instance], p.task)
	}
	for _, p := range live {
		if p.lease > 0 && newest[p.instance] != p.task {
			return fmt.Errorf("at-most-once task %s still runs on %s beside its replacement %s", p.task, p.agent.machine.Name, newest[p.instance])
		}
	}
	return nil
}
