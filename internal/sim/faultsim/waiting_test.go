package faultsim

import (
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// checkWaiting holds that each waiting task has a reason to. It leaves out those
// that a limit on users or jobs may be holding back.
func (w *world) checkWaiting(count *census) error {
	view := count.view
	for _, task := range count.active {
		j, config := view.Job(task.Job), view.Config(task.Config)
		if task.State != job.Pending || count.ceiling(config, 1) != "" || mayBeLimited(count, j, config) {
			continue
		}
		w.seen["judged at rest"]++
		if j.Policy.Gang {
			if nodes := placeGang(count, j); nodes != nil {
				return fmt.Errorf("the gang %s waits, though it fits on %v", j.Key, nodes)
			}
			continue
		}
		for node := range view.Nodes() {
			if count.fits(node, task, count.onNode[node.ID]) && !mayBeHeld(count, task, node) {
				return fmt.Errorf("%s of %s waits, though it fits on %s", task.ID, j.Key, node.Name)
			}
			if victims := reclaimable(count, task, node); len(victims) > 0 && !mayBeHeld(count, task, node) {
				return fmt.Errorf("%s of %s waits inside the guarantee of %s, though evicting %v from %s would start it", task.ID, j.Key, config.Queue, victims, node.Name)
			}
		}
	}
	return nil
}

// placeGang returns a node for each member, if taking the first that fits finds them all one.
func placeGang(count *census, j *state.Job) (nodes []string) {
	after := *count
	after.placed = slices.Clone(count.placed)
	for task := range count.view.ActiveTasks(j.ID) {
		config := count.view.Config(task.Config)
		if config.Resources[resource.GPUs] > 0 || after.ceiling(config, 1) != "" || mayBeLimited(&after, j, config) {
			return nil
		}
		for node := range count.view.Nodes() {
			beside := slices.DeleteFunc(slices.Clone(after.placed), func(t state.Task) bool { return t.Node != node.ID })
			if task.Node == 0 && after.fits(node, task, beside) && !mayBeHeld(&after, task, node) {
				task.Node, nodes = node.ID, append(nodes, node.Name)
			}
		}
		if task.Node == 0 {
			return nil
		}
		after.placed = append(after.placed, task)
	}
	return nodes
}

func mayBeLimited(count *census, j *state.Job, config *state.Config) bool {
	tree := count.view.Queues()
	leaf := tree.Get(config.Queue)
	if leaf.HasUserLimit() || leaf.NoPreemption && !inside(count, leaf, config) {
		return true
	}
	runningJobs := func(match func(*state.Config) bool) int {
		jobs := map[state.JobID]bool{}
		for _, task := range count.placed {
			if task.Job != j.ID && match(count.view.Config(count.view.Job(task.Job).Config())) {
				jobs[task.Job] = true
			}
		}
		return len(jobs)
	}
	return runningJobs(func(other *state.Config) bool { return under(leaf, other) }) >= leaf.MaxRunningJobs ||
		runningJobs(func(other *state.Config) bool { return other.User == config.User }) >= tree.UserMaxRunningJobs(config.User)
}

// mayBeHeld reports whether a hold could be keeping a task off a node. That takes
// other waiting work, and a task that can end for it to wait on: on this node, on
// any for a gang, or under a maximum or limit that the other work is up against.
func mayBeHeld(count *census, task state.Task, node *state.Node) bool {
	view := count.view
	canEnd := func(t state.Task) bool { return t.State.Placed() && view.Job(t.Job).Kind != job.Service }
	return slices.ContainsFunc(count.active, func(other state.Task) bool {
		if other.State != job.Pending || other.Config == task.Config && other.Job == task.Job {
			return false
		}
		config := view.Config(other.Config)
		// A hold yields to work inside its guarantee when its own is not.
		if own := view.Config(task.Config); own.Queue != config.Queue && !view.Job(task.Job).Policy.Gang && insideAll(count, own) && aboveInAll(count, config) {
			return false
		}
		if view.Job(other.Job).Policy.Gang || count.ceiling(config, 2) != "" || mayBeLimited(count, view.Job(other.Job), config) {
			return slices.ContainsFunc(count.placed, canEnd)
		}
		// Its headroom is kept too while it waits for a node.
		return slices.ContainsFunc(count.onNode[node.ID], canEnd) || sharesCeiling(count, task, other) && slices.ContainsFunc(count.placed, canEnd)
	})
}

// sharesCeiling reports whether a maximum or limit has no room for both tasks.
func sharesCeiling(count *census, task, other state.Task) bool {
	both := *count
	both.placed = append(slices.Clone(count.placed), other)
	return both.ceiling(count.view.Config(task.Config), 1) != ""
}

// inside reports whether a queue has room in its guarantee for all that a task asks.
func inside(count *census, q *queue.Queue, config *state.Config) bool {
	for name, amount := range count.demand(config) {
		if guarantee, _ := count.share(q, config.Pool, name); count.queueUse(q, config.Pool, name)+amount > guarantee {
			return false
		}
	}
	return true
}

func insideAll(count *census, config *state.Config) bool {
	for q := count.view.Queues().Get(config.Queue); q.Parent != nil; q = q.Parent {
		if !inside(count, q, config) {
			return false
		}
	}
	return true
}

// aboveInAll reports whether a task would put its queues above their guarantees in all that it asks, at every level.
func aboveInAll(count *census, config *state.Config) bool {
	for q := count.view.Queues().Get(config.Queue); q.Parent != nil; q = q.Parent {
		for name, amount := range count.demand(config) {
			if guarantee, _ := count.share(q, config.Pool, name); name != resource.Ports && count.queueUse(q, config.Pool, name)+amount <= guarantee {
				return false
			}
		}
	}
	return true
}

// reclaimable returns victims that the rules plainly allow and that would let a
// task start on a node: it is inside its guarantee at every level, and their
// queues stay at or above theirs in each resource that it is short of.
func reclaimable(count *census, task state.Task, node *state.Node) (victims []state.TaskID) {
	view := count.view
	config := view.Config(task.Config)
	if !insideAll(count, config) || config.Tier == job.Revocable {
		return nil
	}
	var short []string
	for name, amount := range count.demand(config) {
		if amount > node.Available(config, view.Names().Index(name)) {
			short = append(short, name)
		}
	}
	after, remaining := *count, slices.Clone(count.onNode[node.ID])
	for _, victim := range count.onNode[node.ID] {
		isVictim := func(t state.Task) bool { return t.ID == victim.ID }
		trial := after
		trial.placed = slices.DeleteFunc(slices.Clone(after.placed), isVictim)
		if len(short) == 0 || victim.Job == task.Job || view.Job(victim.Job).Policy.Gang || !staysAbove(&trial, view.Config(victim.Config), config, short) {
			continue
		}
		after, remaining, victims = trial, slices.DeleteFunc(remaining, isVictim), append(victims, victim.ID)
		if after.fits(node, task, remaining) {
			return victims
		}
	}
	return nil
}

func staysAbove(without *census, victim, claimant *state.Config, short []string) bool {
	leaf := without.view.Queues().Get(victim.Queue)
	if leaf.NoPreemption || under(leaf, claimant) {
		return false
	}
	// Production work inside its guarantee is never evicted, whatever else its queue borrows.
	for _, name := range short {
		production := without.sum(without.placed, name, func(other *state.Config) bool {
			return other.Tier == job.Production && other.Queue == victim.Queue && other.Pool == victim.Pool
		})
		if guarantee, _ := without.share(leaf, victim.Pool, name); victim.Tier == job.Production && production < guarantee {
			return false
		}
	}
	for q := leaf; !under(q, claimant); q = q.Parent {
		for _, name := range short {
			if guarantee, _ := without.share(q, claimant.Pool, name); without.queueUse(q, claimant.Pool, name) < guarantee || without.demand(victim)[name] == 0 {
				return false
			}
		}
	}
	return true
}
