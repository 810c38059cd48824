package control

// Nothing that runs is stopped until its replacement has room. An update, a
// drain or a restart asks the scheduler for it each time that it looks at the
// task, and what it has ceased to ask for is given back, so a pause, an abort or
// a node's return needs no code of its own.

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// Scheduler is what the controllers ask of the scheduler.
type Scheduler interface {
	// MakeRoom reports whether an instance's next task has room. If not, it is looked
	// for until CancelRoom, and the journal shows the allocation once it is found.
	MakeRoom(key state.InstanceKey, next state.ConfigID) bool
	CancelRoom(key state.InstanceKey)
	WhyNoRoom(key state.InstanceKey) string
	// InTheWay returns those of the surplus tasks without which the next task has
	// room, which is then the instance's.
	InTheWay(key state.InstanceKey, next state.ConfigID, isSurplus func(state.InstanceKey) bool) ([]state.TaskID, error)
}

// hasRoom reports whether a task can be stopped for one of another configuration.
// An instance seeks room for one at a time: that of whoever asked first.
func (c *Controller) hasRoom(d *disruption, task state.Task, next state.ConfigID) bool {
	key := task.Key()
	asks := hasServed(task) || task.State.Placed() && d.rollout != nil && d.rollout.lacksRoom
	if asks && (cmp.Or(d.asked[key], next) != next || !c.scheduler.MakeRoom(key, next)) {
		d.asked[key] = cmp.Or(d.asked[key], next)
		return false
	}
	delete(d.asked, key)
	return true
}

// forgetAsking begins a look at a job, which giveBackRoom ends.
func (d *disruption) forgetAsking() {
	for key := range d.asked {
		d.asked[key] = 0
	}
}

// hasEvictedForStep reports whether others have made way for an instance's step, which is yet to be taken.
func (c *Controller) hasEvictedForStep(key state.InstanceKey) bool {
	a, allocated := c.state.Allocation(key)
	step, _ := c.state.Step(key)
	u := c.state.Job(key.Job()).ActiveUpdate()
	return allocated && !a.Kept && u != nil && u.State == u.State.Rolling() && step.Status == state.StepWaiting && step.Target(u.State) == a.Config
}

// giveBackRoom cancels what has not been asked for again, unless that would leave an eviction in vain.
func (c *Controller) giveBackRoom(d *disruption) {
	for _, key := range slices.Sorted(maps.Keys(d.asked)) {
		if d.asked[key] == 0 && !c.hasEvictedForStep(key) {
			c.scheduler.CancelRoom(key)
			delete(d.asked, key)
		}
	}
}

// removeWhatIsInTheWay takes an update's removals out of turn, if an instance's
// next task has room only without them, and reports whether it took any.
func (c *Controller) removeWhatIsInTheWay(d *disruption, key state.InstanceKey, next state.ConfigID) bool {
	if len(d.rollout.removals) == 0 || c.err != nil {
		return false
	}
	direction := c.state.Job(key.Job()).ActiveUpdate().State
	going, err := c.scheduler.InTheWay(key, next, func(other state.InstanceKey) bool {
		step, planned := c.state.Step(other)
		return planned && step.Status == state.StepWaiting && step.Target(direction) == 0
	})
	c.err = cmp.Or(c.err, err)
	for _, id := range going {
		task, _ := c.state.Task(id)
		c.remove(task.Key())
	}
	return len(going) > 0
}
