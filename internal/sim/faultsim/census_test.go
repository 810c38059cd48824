package faultsim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// census restates the rules of placement naively, over a plain list of tasks.
type census struct {
	view           *state.State
	active, placed []state.Task
	// onNode includes tasks that linger.
	onNode  map[state.NodeID][]state.Task
	demands map[state.ConfigID]resource.Quantities
	// real is what machines have, where that is not what their agents claim.
	real map[string]resource.Resources
}

func (c *census) hardware(node *state.Node) resource.Resources {
	if real, misstated := c.real[node.Name]; misstated {
		return real
	}
	return node.Resources
}

func takeCensus(view *state.State, real map[string]resource.Resources) *census {
	c := &census{view: view, real: real, onNode: map[state.NodeID][]state.Task{}, demands: map[state.ConfigID]resource.Quantities{}}
	for task := range view.Tasks(0) {
		if task.State.Active() {
			c.active = append(c.active, task)
		}
		if task.State.Placed() {
			c.placed = append(c.placed, task)
		}
		if task.HoldsNode() {
			c.onNode[task.Node] = append(c.onNode[task.Node], task)
		}
	}
	return c
}

func (c *census) demand(config *state.Config) resource.Quantities {
	if c.demands[config.ID] == nil {
		c.demands[config.ID] = config.Demand()
	}
	return c.demands[config.ID]
}

// sum adds one resource over the tasks that match.
func (c *census) sum(tasks []state.Task, name string, match func(*state.Config) bool) (sum resource.Amount) {
	for _, task := range tasks {
		if config := c.view.Config(task.Config); match(config) {
			sum += c.demand(config)[name]
		}
	}
	return sum
}

// accepts reports whether a node's pool and attributes allow a task, with so many more of its job counted.
func (c *census) accepts(node *state.Node, task state.Task, more int) bool {
	config := c.view.Config(task.Config)
	if owner, dedicated := node.Attributes[job.DedicatedAttribute]; node.Pool != config.Pool || dedicated && (owner != config.Role || !config.Dedicated()) {
		return false
	}
	value := func(n *state.Node, attribute string) string {
		if attribute == "node" {
			return n.Name
		}
		return n.Attributes[attribute]
	}
	for _, constraint := range config.Constraints {
		here, alike := value(node, constraint.Attribute), more
		for _, other := range c.placed {
			if other.Job == task.Job && value(c.view.Node(other.Node), constraint.Attribute) == here {
				alike++
			}
		}
		if len(constraint.In) > 0 && !slices.Contains(constraint.In, here) || slices.Contains(constraint.NotIn, here) ||
			constraint.Limit > 0 && alike > constraint.Limit {
			return false
		}
	}
	return true
}

// overfull returns a resource that a task asks for and of which the tasks, itself among them, hold too much.
func (c *census) overfull(node *state.Node, tasks []state.Task, config *state.Config) string {
	hardware := c.hardware(node)
	for _, name := range c.demand(config).Names() {
		revocable := func(other *state.Config) bool { return name == resource.CPUs && other.Tier == job.Revocable }
		if revocable(config) {
			if c.sum(tasks, name, revocable) > node.Revocable[name] {
				return "revocable " + name
			}
			continue
		}
		// Each role takes from the shared part what its reservation does not cover.
		var shared, own resource.Amount
		for _, role := range roles {
			used := c.sum(tasks, name, func(other *state.Config) bool { return other.Role == role && !revocable(other) })
			beyond := max(used-hardware.ForRole(role).Quantities()[name], 0)
			if shared += beyond; role == config.Role {
				own = beyond
			}
		}
		if own > 0 && shared > hardware.ForRole("").Quantities()[name] {
			return name
		}
	}
	return ""
}

func devicesOf(config *state.Config) (devices int, share resource.Amount) {
	gpus := config.Resources[resource.GPUs]
	return int((gpus + one - 1) / one), min(gpus, one)
}

func (c *census) deviceUse(tasks []state.Task, device int) (used resource.Amount) {
	for _, task := range tasks {
		if task.GPUs&(1<<device) != 0 {
			_, share := devicesOf(c.view.Config(task.Config))
			used += share
		}
	}
	return used
}

// fits reports whether a waiting task could go on a node beside the given tasks.
func (c *census) fits(node *state.Node, task state.Task, beside []state.Task) bool {
	config := c.view.Config(task.Config)
	if !node.Open() || !c.accepts(node, task, 1) || c.overfull(node, append(slices.Clone(beside), task), config) != "" {
		return false
	}
	devices, share := devicesOf(config)
	for device := range int(c.hardware(node).Quantities()[resource.GPUs] / one) {
		if c.deviceUse(beside, device)+share <= one {
			devices--
		}
	}
	return devices <= 0
}

func under(q *queue.Queue, config *state.Config) bool {
	return strings.HasPrefix(config.Queue+".", q.Path+".")
}

func (c *census) queueUse(q *queue.Queue, pool, name string) resource.Amount {
	return c.sum(c.placed, name, func(other *state.Config) bool { return other.Pool == pool && under(q, other) })
}

func (c *census) share(q *queue.Queue, pool, name string) (guarantee, most resource.Amount) {
	share, i := c.view.Shares(pool)[q.Index], c.view.Names().Index(name)
	return share.Guarantee.At(i), share.Max.At(i)
}

// ceiling names a maximum or a role's limit that is passed with so many more tasks counted.
func (c *census) ceiling(config *state.Config, more resource.Amount) string {
	demand := c.demand(config)
	for _, name := range demand.Names() {
		for q := c.view.Queues().Get(config.Queue); q != nil; q = q.Parent {
			if _, most := c.share(q, config.Pool, name); c.queueUse(q, config.Pool, name)+more*demand[name] > most {
				return fmt.Sprintf("the maximum of %s, %v %s", q.Path, most, name)
			}
		}
		limit, limited := c.view.Role(config.Role).Limit[name]
		if limited && c.sum(c.placed, name, func(other *state.Config) bool { return other.Role == config.Role })+more*demand[name] > limit {
			return fmt.Sprintf("the limit of role %s, %v %s", config.Role, limit, name)
		}
	}
	return ""
}
