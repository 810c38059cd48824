package control

// A check that fails on every replica at once more likely shows a fault in what
// they share than in each of them, and killing them all would turn a moment's
// trouble into an outage. So an unhealthy task only leaves discovery, and waits
// for its turn to be replaced. If it passes again first, it is back.

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// replaceUnhealthy stops as many unhealthy tasks as may be down, less the
// instances that are down for any other reason, such as being replaced already.
func (c *Controller) replaceUnhealthy(id state.JobID, d *disruption) {
	if len(d.unhealthy) == 0 {
		d.blockedSince = 0
		return
	}
	if !c.mayReplaceUnhealthy(c.state.Job(id), d) {
		return
	}
	for _, next := range slices.Sorted(maps.Keys(d.unhealthy)) {
		task, _ := c.state.Task(next)
		if !task.Unhealthy() {
			delete(d.unhealthy, next)
			continue
		}
		if isSurplus(c.state.Instance(task.Key()), task) {
			continue // it is killed in its turn, and nothing follows it
		}
		if !c.mayReplaceUnhealthy(c.state.Job(id), d) {
			return
		}
		if j := c.state.Job(id); j.Policy.Availability.StartsFirst() && !c.state.Config(task.Config).AtMostOnce &&
			c.maySurge(j, task.Key(), c.state.Config(c.state.Instance(task.Key()).Config)) {
			delete(d.unhealthy, next)
			c.do(launchBeside(task))
			mark(&c.instances, task.Key())
			continue
		}
		// One that cannot start again where it is does better to wait for its check to pass.
		leaves := c.state.Node(task.Node).Mode == state.Draining || Misplaced(c.state, task)
		if !leaves || c.hasRoom(d, task, c.state.Instance(task.Key()).Config) {
			delete(d.unhealthy, next)
			d.blockedSince = 0
			c.fail(task, job.ReasonUnhealthy, c.state.Detail(next).Message)
		}
	}
}

func (c *Controller) mayReplaceUnhealthy(j *state.Job, d *disruption) bool {
	others := c.downButHealthy(j, d)
	if others < max(j.AllowedDown(), j.Policy.Availability.Surge, 1) {
		return true
	}
	// Instances that find no room may never be up, and must not hold this up for good.
	d.blockedSince = cmp.Or(d.blockedSince, c.now())
	return c.reached(jobTimer, uint64(j.ID), d.blockedSince.Add(c.options.PassingTimeout)) && others <= int(j.Tasks[job.Pending])
}

// downButHealthy counts the instances that are down, less those whose task is unhealthy and waits.
func (c *Controller) downButHealthy(j *state.Job, d *disruption) int {
	down := c.down(j, d) // also for its timers
	if j.Outgoing == 0 {
		return down - len(d.unhealthy)
	}
	// The job's counts do not tell which of an instance's two tasks is up.
	return c.state.InstancesWhere(j.ID, func(_ uint32, instance state.Instance) bool {
		return instance.Open() && !d.unhealthy[instance.Task] && !serves(c.state, j, instance, c.now())
	}).Len()
}
