package mirror

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// BeganBorrowing reports whether its leaf was above its guarantee once a task had started.
func (o *Occupant) BeganBorrowing() bool {
	if c := o.Node.Pool.Cluster; !c.borrowingKnown {
		c.recallBorrowing()
	}
	return o.beganBorrowing
}

// recallBorrowing works that out for the tasks of an earlier leader, by playing the
// starts and ends that history keeps. What history has dropped can only make the answer no.
func (c *Cluster) recallBorrowing() {
	c.borrowingKnown = true
	type event struct {
		at     state.Time
		sign   int64
		task   state.TaskID
		config *state.Config
	}
	var events []event
	for task := range c.State.Tasks(0) {
		if config := c.State.Config(task.Config); task.Node != 0 && task.PlacedAt <= c.loadedAt && !config.Dedicated() {
			if events = append(events, event{task.PlacedAt, 1, task.ID, config}); task.State.Ended() {
				events = append(events, event{task.Changed, -1, task.ID, config})
			}
		}
	}
	slices.SortFunc(events, func(a, b event) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.sign, b.sign), cmp.Compare(a.task, b.task))
	})
	used := map[[2]string]resource.Vector{}
	for _, e := range events {
		leaf := [2]string{e.config.Pool, e.config.Queue}
		use := used[leaf]
		use.AddTimes(e.config.Vector, e.sign)
		used[leaf] = use
		if o := c.Task(e.task); o != nil {
			o.Config.Shape.Pool.Reshare()
			o.beganBorrowing = o.beganBorrowing || o.borrowsIn(use, nil)
		}
	}
}

// borrowsIn reports whether a use of its leaf is above the guarantee in anything that the task takes.
func (o *Occupant) borrowsIn(use, unshared resource.Vector) bool {
	for i, amount := range o.Config.Vector {
		if amount > o.unshared.At(i) && use.At(i)-unshared.At(i) > o.Config.Class.Leaf.Share.Guarantee.At(i) {
			return true
		}
	}
	return false
}
