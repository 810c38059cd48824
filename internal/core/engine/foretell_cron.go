package engine

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// mostLoneFirings is how often a cron job fires in a copy in which no other work is left to end.
const mostLoneFirings = 10

// firings is how far a cron job has been seen to fire, and how often since other work ended.
type firings struct {
	upTo state.Time
	lone int
}

// observeSchedule quiets a cron job that only repeats itself. More of its runs would
// free nothing for a job that still waits, but a timer might, so the playback goes on.
func (p *playback) observeSchedule(id state.JobID) {
	j := p.state.Job(id)
	if j == nil || j.Kind != job.Cron || j.Outcome != state.Open || len(j.Firings) == 0 || j.FiredUpTo > p.Now().Add(foresight/2) {
		return
	}
	seen := p.firings[id]
	if seen.upTo != j.FiredUpTo {
		if seen.upTo, p.idle = j.FiredUpTo, 0; p.Now() > p.workEnds {
			seen.lone++
		} else {
			seen.lone = 0
		}
		p.firings[id] = seen
	}
	// Runs that follow each other without a gap may be just what keeps the job waiting.
	leavesGaps := j.OpenFiring() == nil || j.Firings[len(j.Firings)-1].Status == state.FiringSkipped
	if p.quietsCron && seen.lone >= mostLoneFirings && leavesGaps {
		// Unscheduling would end the job, for which others may be waiting.
		p.must(state.Fire{Job: id, Due: p.Now().Add(foresight), Skip: true})
	}
}
