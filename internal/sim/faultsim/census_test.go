package faultsim

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// census restates the manual's rules naively, over plain lists of tasks. It reads
// the state's records, but none of its ledgers and nothing of the scheduler.
type census struct {
	view  *state.State
	truth *truth
	// lingering tasks have ended, and still take room on their nodes.
	pending, active, placed, lingering []work
	// kept has a task for each allocation, as if it had started there.
	kept []work
}

// work is a task with its configuration.
type work struct {
	state.Task
	config *config
}

type config struct {
	state.Config
	demand resource.Quantities
}

// truth corrects what the state says, and so what the leader goes by. With a limit
// that only the checker knows, a sound leader acts as one that ignores limits.
type truth struct {
	hardware func(*resource.Resources)
	queue    func(*queue.Queue)
	share    func(*share)
	userJobs func(*int)
	role     func(*state.Role)
	config   func(*job.Config)
	policy   func(*job.Policy)
	booking  func(*state.Booking)

	configs map[state.ConfigID]*config
}

func corrected[T any](value T, correct func(*T)) T {
	if correct != nil {
		correct(&value)
	}
	return value
}

func takeCensus(view *state.State, truth *truth) *census {
	c := &census{view: view, truth: truth}
	for task := range view.Tasks(0) {
		if !task.State.Active() && !task.Lingering {
			continue
		}
		w := c.work(task)
		switch {
		case task.Lingering:
			c.lingering = append(c.lingering, w)
			continue
		case task.State == job.Pending:
			c.pending = append(c.pending, w)
		case task.State.Placed():
			c.placed = append(c.placed, w)
		}
		c.active = append(c.active, w)
	}
	for a := range view.Allocations() {
		c.kept = append(c.kept, c.room(a))
	}
	return c
}

func (c *census) work(task state.Task) work { return work{task, c.config(task.Config)} }

func (c *census) room(a state.Allocation) work {
	return c.work(state.Task{Job: a.Instance.Job(), Instance: a.Instance.Number(), Config: a.Config, Node: a.Node, GPUs: a.GPUs})
}

func (c *census) config(id state.ConfigID) *config {
	if c.truth.configs[id] == nil {
		known := &config{Config: *c.view.Config(id)}
		known.Config.Config = corrected(known.Config.Config, c.truth.config)
		known.demand = known.Demand()
		c.truth.configs[id] = known
	}
	return c.truth.configs[id]
}

func (c *census) hardware(node *state.Node) resource.Resources {
	return corrected(node.Resources, c.truth.hardware)
}

func (c *census) queue(path string) *queue.Queue {
	if c.truth.queue == nil {
		return c.view.Queues().Get(path)
	}
	return new(corrected(*c.view.Queues().Get(path), c.truth.queue))
}

func (c *census) policy(id state.JobID) job.Policy {
	return corrected(c.view.Job(id).Policy, c.truth.policy)
}

// name is what a failure calls a task.
func (c *census) name(w work) string {
	if w.ID == 0 {
		return "the room of " + c.view.Job(w.Job).Key.String()
	}
	return w.ID.String() + " of " + c.view.Job(w.Job).Key.String()
}

// with returns the census as it would be with more tasks placed.
func (c *census) with(more ...work) *census {
	after := *c
	after.placed = slices.Concat(c.placed, more)
	return &after
}

// without returns the census as it would be once some placed tasks have gone.
func (c *census) without(gone func(work) bool) *census {
	after := *c
	after.placed = slices.DeleteFunc(slices.Clone(c.placed), gone)
	return &after
}

// keeping returns the census as it will be once the tasks that are stopping have
// gone, and some kept room is taken up. Room where an instance's own task runs is that task's.
func (c *census) keeping(kept []work) *census {
	after := c.without(func(w work) bool {
		return stopping(w) || slices.ContainsFunc(kept, func(own work) bool { return own.Key() == w.Key() && own.Node == w.Node })
	})
	after.lingering = nil
	return after.with(kept...)
}

func stopping(w work) bool { return w.State.Stopping() }

func those(tasks []work, match func(work) bool) (matching []work) {
	for _, w := range tasks {
		if match(w) {
			matching = append(matching, w)
		}
	}
	return matching
}

// on returns the tasks that take room on a node.
func (c *census) on(node state.NodeID) []work {
	here := func(w work) bool { return w.Node == node }
	return append(those(c.placed, here), those(c.lingering, here)...)
}

func (c *census) hasRoomKept(key state.InstanceKey) bool {
	_, kept := c.view.Allocation(key)
	return kept
}

// waiting returns the pending tasks, and those that may be in line before they
// exist, to make room for themselves as replacements.
func (c *census) waiting() []work {
	all := slices.Clone(c.pending)
	for _, w := range those(c.active, func(w work) bool { return w.State.Placed() && !stopping(w) }) {
		node, instance, j := c.view.Node(w.Node), c.view.Instance(w.Key()), c.view.Job(w.Job)
		next := instance.Config
		if step, _ := c.view.Step(w.Key()); j.ActiveUpdate() != nil && step.Status == state.StepWaiting {
			next = step.Target(j.ActiveUpdate().State)
		}
		if next != 0 && (c.isService(w) && next != w.Config || instance.Restart || node.Mode == state.Draining || !accepts(node, w.config)) {
			all = append(all, c.work(state.Task{Job: w.Job, Instance: w.Instance, Config: next, Since: w.Since}))
		}
	}
	return all
}

// sum adds one resource over the tasks that match.
func sum(tasks []work, name string, match func(*config) bool) (total resource.Amount) {
	for _, w := range tasks {
		if match(w.config) {
			total += w.config.demand[name]
		}
	}
	return total
}

// demandOf returns what a task or a gang asks for in all.
func demandOf(tasks []work) resource.Quantities {
	demand := tasks[0].config.demand
	for _, w := range tasks[1:] {
		demand = demand.Add(w.config.demand)
	}
	return demand
}

func under(q *queue.Queue, c *config) bool {
	rest, below := strings.CutPrefix(c.Queue, q.Path)
	return below && (rest == "" || rest[0] == '.')
}

// share is what a queue may have of one resource.
type share struct{ guarantee, most resource.Amount }

func (c *census) share(q *queue.Queue, pool, name string) share {
	all, i := c.view.Shares(pool)[q.Index], c.view.Names().Index(name)
	return corrected(share{all.Guarantee.At(i), all.Max.At(i)}, c.truth.share)
}

func (c *census) queueUse(q *queue.Queue, pool, name string) resource.Amount {
	return sum(c.placed, name, func(other *config) bool { return other.Pool == pool && under(q, other) })
}

// borrowed returns how far a queue is above its guarantee, or with a minus, below.
func (c *census) borrowed(q *queue.Queue, pool, name string) resource.Amount {
	return c.sharedUse(name, func(other *config) bool { return other.Pool == pool && under(q, other) }) - c.share(q, pool, name).guarantee
}

// sharedUse is what the matching tasks have that guarantees count.
func (c *census) sharedUse(name string, match func(*config) bool) (total resource.Amount) {
	for _, w := range c.placed {
		if match(w.config) {
			total += c.sharedPart(w, name)
		}
	}
	return total
}

// sharedPart leaves out dedicated nodes, and what is booked or reserved for the task.
func (c *census) sharedPart(w work, name string) resource.Amount {
	if w.config.Dedicated() || c.isBooked(w, name) {
		return 0
	}
	return c.unreservedPart(w, name)
}

// unreservedPart leaves out what a node reserves for a role, which its oldest tasks there have.
func (c *census) unreservedPart(w work, name string) resource.Amount {
	node := c.view.Node(w.Node)
	if node == nil || len(node.Parts) == 0 || w.config.Tier == job.Revocable {
		return w.config.demand[name]
	}
	left := node.Resources.ForRole(w.config.Role).Quantities()[name]
	for _, other := range c.placed {
		older := other.ID != 0 && (w.ID == 0 || cmp.Or(cmp.Compare(other.PlacedAt, w.PlacedAt), cmp.Compare(other.ID, w.ID)) < 0) || other.ID == 0 && w.ID == 0 && other.Key() < w.Key()
		if older && other.Node == w.Node && other.config.Role == w.config.Role && other.config.Tier != job.Revocable && !stopping(other) && !c.isBooked(other, name) {
			left -= other.config.demand[name]
		}
	}
	return max(w.config.demand[name]-max(left, 0), 0)
}

// productionBorrowed is the same for a leaf's production work alone.
func (c *census) productionBorrowed(leaf *queue.Queue, pool, name string) resource.Amount {
	production := func(other *config) bool {
		return other.Pool == pool && under(leaf, other) && other.Tier == job.Production
	}
	return c.sharedUse(name, production) - c.share(leaf, pool, name).guarantee
}
