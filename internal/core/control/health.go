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
	for len(d.unhealthy) > 0 && c.err == nil {
		j := c.state.Job(id)
		others := c.downButHealthy(j, d)
		if others >= max(j.AllowedDown(), j.Policy.Availability.Surge, 1) {
			// Instances that find no room may never be up, and must not hold this up for good.
			d.blockedSince = cmp.Or(d.blockedSince, c.now())
			if !c.reached(jobTimer, uint64(id), d.blockedSince.Add(c.options.PassingTimeout)) || others > int(j.Tasks[job.Pending]) {
				return
			}
		}
		task, _ := c.state.Task(slices.Min(slices.Collect(maps.Keys(d.unhealthy))))
		if delete(d.unhealthy, task.ID); task.Unhealthy() {
			d.blockedSince = 0
			c.fail(task, job.ReasonUnhealthy, c.state.Detail(task.ID).Message)
		}
	}
	d.blockedSince = 0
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
