package faultsim

import (
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// checkWaiting holds that each waiting task has a reason to.
func (w *world) checkWaiting(count *census) error {
	for _, task := range count.pending {
		tasks := count.withItsGang(task)
		if count.limited(tasks...) != "" {
			continue
		}
		w.checker.seen["judged at rest"]++
		if count.policy(task.Job).Gang {
			// A member that waits for quota has no task yet.
			if nodes := count.placeGang(tasks); nodes != nil && len(tasks) >= count.view.Job(task.Job).OpenInstances() {
				return fmt.Errorf("the gang of %s waits, though it fits on %v", count.name(task), nodes)
			}
			continue
		}
		for node := range count.view.Nodes() {
			fits, victims := count.fits(node, task), count.victimsFor(task, node)
			switch {
			case !fits && victims == nil || count.mayBeHeld(task, node):
			case fits:
				return fmt.Errorf("%s waits, though it fits on %s", count.name(task), node.Name)
			default:
				return fmt.Errorf("%s waits, though it may evict %v from %s, which would start it", count.name(task), victims, node.Name)
			}
		}
	}
	return nil
}

// checkMoves holds that a task which should be replaced, for a drain, a restart or
// its node's attributes, stays only because its job cannot spare it or has no room.
func checkMoves(count *census) error {
	for _, w := range count.placed {
		j, node, instance := count.view.Job(w.Job), count.view.Node(w.Node), count.view.Instance(w.Key())
		if (node.Mode != state.Draining || w.config.EveryNode) && accepts(node, w.config) && !instance.Restart || !count.isService(w) || j.Outgoing > 0 || count.down(j.ID, count.isUp) > 0 {
			continue
		}
		next := count.work(state.Task{Job: w.Job, Instance: w.Instance, Config: instance.Config})
		if count.limited(next) != "" || charged(next.config) && count.overQuota(j.Key.Role, next.config.demand) != "" {
			continue
		}
		// Those that are to go before it may be the ones without room.
		if slices.ContainsFunc(count.placed, func(other work) bool {
			return other.Job == w.Job && count.view.Instance(other.Key()).Config != instance.Config
		}) {
			continue
		}
		for other := range count.view.Nodes() {
			if count.fits(other, next) && !count.mayBeHeld(next, other) {
				return fmt.Errorf("%s is not replaced, though there is room on %s", count.name(w), other.Name)
			}
		}
	}
	return nil
}

func (c *census) withItsGang(task work) []work {
	if !c.policy(task.Job).Gang {
		return []work{task}
	}
	return those(c.active, func(w work) bool { return w.Job == task.Job })
}

// placeGang returns a node for each member, if taking the first that fits finds them all one.
func (c *census) placeGang(members []work) (names []string) {
	nodes := slices.Collect(c.view.Nodes())
	for _, w := range members {
		at := slices.IndexFunc(nodes, func(node *state.Node) bool { return c.fits(node, w) && !c.mayBeHeld(w, node) })
		if at < 0 || w.config.demand[resource.GPUs] > 0 {
			return nil
		}
		for _, level := range w.config.Topology.Require {
			first := nodes[at]
			if len(first.Values(level)) == 0 {
				return nil
			}
			nodes = slices.DeleteFunc(nodes, func(node *state.Node) bool { return !slices.Equal(node.Values(level), first.Values(level)) })
			at = slices.Index(nodes, first)
		}
		w.Node = nodes[at].ID
		c, names = c.with(w), append(names, nodes[at].Name)
	}
	return names
}

// mayBeHeld reports whether a hold could be keeping a task off a node. That takes
// other waiting work, and a task that can end for it to wait on: on this node, on
// any for a gang, or under a maximum or limit that the other work is up against.
func (c *census) mayBeHeld(task work, node *state.Node) bool {
	canEnd := func(w work) bool { return w.State.Placed() && !c.isService(w) }
	return c.keepsForEveryNode(node) || slices.ContainsFunc(c.placed, canEnd) && slices.ContainsFunc(c.waiting(), func(other work) bool {
		gang := c.policy(task.Job).Gang
		if other.Job == task.Job && (gang || other.config == task.config) {
			return false
		}
		// A hold yields to work inside its guarantee when its own is not.
		if task.config.Queue != other.config.Queue && !gang && c.insideAll(task.config) && c.aboveInAll(other.config) {
			return false
		}
		// Its headroom is kept too, also while it waits for a node.
		return c.policy(other.Job).Gang || slices.ContainsFunc(c.on(node.ID), canEnd) ||
			c.with(other).limited(c.withItsGang(task)...) != "" || c.with(c.withItsGang(task)...).limited(other) != ""
	})
}

// insideAll reports whether a task's queues have room in their guarantees for all that it asks.
func (c *census) insideAll(asked *config) bool {
	return c.inAllQueues(asked, func(_ string, borrowed resource.Amount) bool { return borrowed <= 0 })
}

// aboveInAll reports whether they have room for none of it.
func (c *census) aboveInAll(asked *config) bool {
	return c.inAllQueues(asked, func(name string, borrowed resource.Amount) bool { return name == resource.Ports || borrowed > 0 })
}

func (c *census) inAllQueues(asked *config, holds func(name string, borrowed resource.Amount) bool) bool {
	for q := c.queue(asked.Queue); q.Parent != nil; q = q.Parent {
		for name, amount := range asked.demand {
			if !holds(name, c.borrowed(q, asked.Pool, name)+amount) {
				return false
			}
		}
	}
	return true
}

// victimsFor returns tasks that the rules plainly let a task evict, and whose
// going would let it start on a node.
func (c *census) victimsFor(task work, node *state.Node) (victims []state.TaskID) {
	short := c.short(node, task.config)
	if len(short) == 0 || !node.Open() || task.config.Tier == job.Revocable || !accepts(node, task.config) {
		return nil
	}
	// It evicts nothing while work of its own leaf waits that would take the room from it.
	if slices.ContainsFunc(c.waiting(), func(w work) bool {
		return w.config.Queue == task.config.Queue && outranks(w.config, task.config) && accepts(node, w.config)
	}) {
		return nil
	}
	inside := c.insideAll(task.config)
	for _, victim := range c.on(node.ID) {
		if victim.Job == task.Job || c.policy(victim.Job).Gang || c.queue(victim.config.Queue).NoPreemption {
			continue
		}
		after := c.without(func(w work) bool { return w.ID == victim.ID })
		if own := victim.config.Queue == task.config.Queue; own && !outranks(task.config, victim.config) || !own && (!inside || !after.staysAbove(victim.config, task.config, short)) {
			continue
		}
		if c, victims = after, append(victims, victim.ID); c.fits(node, task) && c.limited(task) == "" {
			return victims
		}
	}
	return nil
}

// staysAbove reports whether a victim's queues, without it, are still at or above
// their guarantees in each resource that its evictor is short of.
func (c *census) staysAbove(victim, evictor *config, short []string) bool {
	leaf := c.queue(victim.Queue)
	for _, name := range short {
		// Production work inside its guarantee is never evicted, whatever else its queue borrows.
		if victim.demand[name] == 0 || victim.Dedicated() || victim.Tier == job.Production && c.productionBorrowed(leaf, victim.Pool, name) < 0 {
			return false
		}
		for q := leaf; !under(q, evictor); q = q.Parent {
			if c.borrowed(q, victim.Pool, name) < 0 {
				return false
			}
		}
	}
	return true
}
