package mirror

import (
	"cmp"
	"iter"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Occupant is what takes room on a node: a placed task, or an allocation. An
// allocation takes only the node's future room, since tasks that are stopping may
// still have it. In all else the two are alike: both count for limits and as their
// queue's use, and both can be victims.
type Occupant struct {
	lists.InBag // of its job
	// Task is 0 for an allocation.
	Task     state.TaskID
	Instance uint32
	// Draft is above 0 while only the present pass knows of it. A task has its position in the draft, from 1.
	Draft  int32
	Job    *Job
	Config *Config
	Node   *Node
	GPUs   uint64
	Ports  []uint16
	// End is when it is expected to end, or Unknown or Never.
	Placed, End state.Time
	// Allocation is set if it is one.
	Allocation *Allocation
	// Leaving is set once it is stopping, and while a trial has it as a victim.
	Leaving bool
	// Firm is set if tasks were evicted for it and it has yet to start. Nothing evicts it.
	Firm bool

	// gone is set once it has left the mirror, and stopped once it has left its class's list.
	gone, stopped bool
	// overdue is set once it has outlived an estimate.
	overdue, beganBorrowing, hasTerms bool
	// Older and younger link its class.
	Older, younger *Occupant
	// unshared is the part of its demand that no guarantee covers.
	unshared resource.Vector
}

// Key returns the key of its instance.
func (o *Occupant) Key() state.InstanceKey { return state.KeyOf(o.Job.ID, o.Instance) }

// IsAllocation reports whether it is kept room, and no task.
func (o *Occupant) IsAllocation() bool { return o.Task == 0 }

// Provisional reports whether no process would be lost with it.
func (o *Occupant) Provisional() bool { return o.Task == 0 || o.Draft > 0 }

// Shared returns the resources of which it takes some from what queues share.
func (o *Occupant) Shared() (set Resources) {
	for i, amount := range o.Config.Vector {
		set |= Resources(lists.Count(amount > o.unshared.At(i))) << i
	}
	return set
}

// Unit returns the occupants that go if this one does.
func (o *Occupant) Unit() []*Occupant {
	if o.Job.Gang {
		return o.Job.Occupants
	}
	return o.Job.Occupants[o.Position() : o.Position()+1]
}

func byEnd(a, b *Occupant) int {
	if a.End != b.End {
		return cmp.Compare(a.End, b.End)
	}
	if a.Task != b.Task {
		return cmp.Compare(a.Task, b.Task)
	}
	return cmp.Compare(a.Key(), b.Key())
}

// Task returns the occupant of a placed task, or nil.
func (c *Cluster) Task(id state.TaskID) *Occupant { return c.tasks.Get(id) }

// Add enters an occupant, and works out its End.
func (c *Cluster) Add(o *Occupant) {
	n, class := o.Node, o.Config.Class
	ends := o.Config.Ends(o.Job, o.Placed)
	if o.End = ends.Latest; !o.IsAllocation() {
		o.End = min(o.End, ends.Learned)
	}
	if class.dedicated {
		o.unshared = o.Config.Vector
	}
	if o.IsAllocation() {
		c.allocations[o.Key()] = o
		n.allocations++
		o.Job.allocations++
	} else {
		c.tasks.Put(o.Task, o)
		_, o.hasTerms = c.options.Terms.byTask[o.Task]
	}
	c.watch(o)
	o.Config.users++
	if fit.ReadsSiblings(o.Config.Config) {
		o.Job.countByNode() // in case it is to be moved
	}
	o.Job.Occupants.Add(o)
	c.countRunning(o.Job)
	class.User.age()
	class.Leaf.accrue()
	class.link(o)
	o.enterByEnd()
	o.postPresent(1)
	o.postFuture(1)
	class.Leaf.noteBorrowing()
	o.beganBorrowing = o.Draft > 0 && o.borrowsIn(class.Leaf.Used, class.Leaf.unshared)
	if o.End == Never {
		n.rebased()
	}
	n.changed()
	n.Pool.Unsettled = true
}

// Remove takes an occupant out of the mirror.
func (c *Cluster) Remove(o *Occupant) {
	c.Discard(o)
	o.Node.Pool.Wake()
	if o.Config.Class.role.limit != nil || c.Running.Limited {
		c.WakeAll()
	}
}

// Discard is Remove for an occupant whose room is taken again at once. It wakes nothing.
func (c *Cluster) Discard(o *Occupant) {
	n, class := o.Node, o.Config.Class
	class.User.age()
	class.Leaf.accrue()
	if o.Leaving {
		o.countLeaving(-1)
	} else {
		o.postFuture(-1)
	}
	class.Leaf.noteBorrowing()
	class.User.Overdue -= lists.Count(o.overdue)
	o.postPresent(-1)
	o.leaveByEnd()
	class.unlink(o)
	if o.IsAllocation() {
		delete(c.allocations, o.Key())
		n.allocations--
		o.Job.allocations--
	} else {
		c.tasks.Delete(o.Task)
	}
	o.Job.Occupants.Remove(o)
	c.countRunning(o.Job)
	c.noteIdle(o.Job)
	if o.End == Never && !o.Leaving {
		n.rebased()
	}
	// A search that has yet to come to it must pass it over.
	o.Leaving, o.gone = true, true
	n.changed()
	n.Pool.Gains.Add(n)
	c.Release(o.Config)
}

// SetLeaving moves an occupant out of its node's and accounts' future, or back in.
func (o *Occupant) SetLeaving(leaving bool) {
	if o.Leaving == leaving {
		return
	}
	if o.setLeaving(leaving); o.End == Never {
		o.Node.rebased()
	}
	o.Config.Class.Leaf.noteBorrowing()
	o.Node.changed()
	o.Node.gained()
}

// Stop notes that a task has been told to stop, which is for good.
func (o *Occupant) Stop() {
	o.SetLeaving(true)
	o.Config.Class.unlink(o)
}

// Confirm notes that a drafted task is now in the state.
func (o *Occupant) Confirm() {
	for _, a := range o.Config.Class.accounts {
		a.postProvisional(o, -1)
	}
	o.Draft, o.Node.Pool.Unsettled = 0, true
}

// Started notes that a task is RUNNING, and so can be evicted like any other.
func (o *Occupant) Started() {
	if o.Firm {
		o.Firm, o.Node.Pool.Unsettled = false, true
	}
}

func (o *Occupant) setLeaving(leaving bool) {
	sign := 2*lists.Count(leaving) - 1
	o.Leaving = leaving
	o.countLeaving(sign)
	o.postFuture(-sign)
}

func (o *Occupant) countLeaving(sign int) {
	o.Node.Leaving += sign
	o.Job.leaving += sign * lists.Count(!o.IsAllocation())
	for _, a := range o.Config.Class.accounts {
		a.Leaving += sign
	}
}

// postPresent enters what an occupant takes even while it is stopping.
func (o *Occupant) postPresent(sign int) {
	if o.IsAllocation() {
		// An instance counts once on its node.
		if o.Allocation.Beside == 0 {
			o.Job.note(o.Node, sign)
		}
		return
	}
	o.Job.note(o.Node, sign)
	o.postNow(postingOf(sign))
	for _, a := range o.Config.Class.accounts {
		a.Used.AddTimes(o.Config.Vector, int64(sign))
		a.Version++
	}
}

// postFuture enters what an occupant takes only if it stays.
func (o *Occupant) postFuture(sign int) {
	o.postLater(postingOf(sign))
	o.Node.Ending += sign * lists.Count(o.End != Never)
	o.Node.Version++
	for _, a := range o.Config.Class.accounts {
		a.postFuture(o, sign)
	}
	if o.Allocation != nil && len(o.Allocation.entered) > 0 {
		o.postOverlap(sign)
	}
}

func (o *Occupant) postNow(post posting) {
	if !o.IsAllocation() {
		post(&o.Node.Free, o.Config.Config, o.GPUs, o.Ports)
	}
}

func (o *Occupant) postLater(post posting) {
	if post(&o.Node.Future, o.Config.Config, o.GPUs, o.Ports); o.End == Never {
		post(&o.Node.Base, o.Config.Config, o.GPUs, o.Ports)
	}
}

// enterByEnd and leaveByEnd keep the lists that are sorted by End.
func (o *Occupant) enterByEnd() {
	n := o.Node
	at := len(n.Occupants)
	if at > 0 && byEnd(n.Occupants[at-1], o) > 0 {
		at, _ = slices.BinarySearchFunc(n.Occupants, o, byEnd)
	}
	n.Occupants = slices.Insert(n.Occupants, at, o)
	for a := range o.accountsWithEnds() {
		a.ends.Set(o)
	}
}

func (o *Occupant) leaveByEnd() {
	// A scan reads only the list, where a binary search would fetch other occupants from memory.
	o.Node.Occupants = lists.Without(o.Node.Occupants, o)
	for a := range o.accountsWithEnds() {
		a.ends.Delete(o)
	}
}

func (o *Occupant) accountsWithEnds() iter.Seq[*Account] {
	return func(yield func(*Account) bool) {
		for _, a := range o.Config.Class.accounts {
			if o.End < Unknown && a.ends != nil && !yield(a) {
				return
			}
		}
	}
}
