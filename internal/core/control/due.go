package control

// Cron alone follows the wall clock. Each due time fires at most once, however
// the clock is set, and of those that came since a job last fired only the latest.
//
// Say that an hourly job's leader is a day fast from 10:30 to 10:40. Tomorrow's
// 10:00 fires at once. Today's 11:00 and all after it fire on time, except for
// tomorrow's 10:00, which has had its run.

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/cron"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// keptStretches bounds what a job remembers of the due times that have fired.
const keptStretches = 32

// alarm is a cron job's parsed schedule, and its first due time after a given
// one that has not fired. Both are by the wall clock.
type alarm struct {
	policy      job.CronPolicy
	schedule    *cron.Schedule
	after, next state.Time
}

// fireIfDue calls fire with the due time that is to fire now, or sets a timer for the next.
func (c *Controller) fireIfDue(j *state.Job, fire func(due state.Time)) {
	a := c.alarms[j.ID]
	if a == nil || a.policy != j.Policy.Cron {
		schedule, err := cron.Parse(j.Policy.Cron.Schedule, j.Policy.Cron.TimeZone)
		if err != nil {
			// It parsed when admitted, so only a zone that this release lacks gets here.
			return
		}
		a = &alarm{policy: j.Policy.Cron, schedule: schedule}
		c.alarms[j.ID] = a
	}
	now, after := c.state.Wall(c.now()), c.state.Wall(j.FiredUpTo)
	if a.next == 0 || a.after != after {
		a.after, a.next = after, NextDue(j, a.schedule, after)
	}
	next := a.next
	if next <= now {
		latest, _ := a.schedule.Latest(after.UTC(), now.UTC())
		due, fired := state.TimeOf(latest), j.HasFired()
		if _, again := fired.Around(due); !again {
			fire(due)
			c.do(state.SetFired{Job: j.ID, Fired: withDue(fired, a.schedule, due)})
			return
		}
		next = NextDue(j, a.schedule, now)
	}
	c.timers.set(jobTimer, uint64(j.ID), next-c.state.Clock().Offset())
}

// NextDue returns a job's first due time after a time of the wall clock that has not fired.
func NextDue(j *state.Job, schedule *cron.Schedule, after state.Time) state.Time {
	for fired := j.HasFired(); ; {
		due := state.TimeOf(schedule.Next(after.UTC()))
		stretch, again := fired.Around(due)
		if !again {
			return due
		}
		after = stretch.Last
	}
}

// withDue adds a due time, and joins the stretches that have none between them.
func withDue(fired state.Stretches, schedule *cron.Schedule, due state.Time) (joined state.Stretches) {
	all := append(slices.Clone(fired), state.Stretch{First: due, Last: due})
	slices.SortFunc(all, func(a, b state.Stretch) int { return cmp.Compare(a.First, b.First) })
	for i, s := range all {
		// Beyond the bound, the oldest times that were missed count as fired.
		if n := len(joined); n > 0 && (i <= len(all)-keptStretches || state.TimeOf(schedule.Next(joined[n-1].Last.UTC())) >= s.First) {
			joined[n-1].Last = s.Last
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}
