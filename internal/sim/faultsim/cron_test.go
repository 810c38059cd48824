package faultsim

import (
	"fmt"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// schedules are those that cron jobs get, with the time between their due times.
var schedules = map[string]time.Duration{"*/3 * * * *": 3 * time.Minute, "*/10 * * * *": 10 * time.Minute}

// firing is a due time that has been dealt with.
type firing struct {
	job      state.JobID
	schedule string
	due      state.Time
}

// checkCron holds that no due time fires twice or early, whatever the clock does,
// and that a run which has not started is not killed for the next.
func (s *step) checkCron() error {
	if fire, fires := s.command.(state.Fire); fires && !fire.Manual {
		j := s.now.Job(fire.Job)
		key := firing{j.ID, j.Policy.Cron.Schedule, fire.Due}
		if s.fired[key] || fire.Due > s.now.Wall(s.now.Now()) {
			return fmt.Errorf("cron: %s fires for %v again, or before it is due", j.Key, fire.Due.UTC())
		}
		s.fired[key] = true
	}
	for _, w := range s.tasks(func(change state.Change) bool {
		return change.Task.Reason == job.ReasonOverlap && change.From.Waiting()
	}) {
		if j := s.now.Job(w.Job); s.lastStart[j.ID] < j.Submitted {
			return fmt.Errorf("cron: %s has only waited, and is killed for the next run", s.after().name(w))
		}
	}
	for _, w := range s.tasks(isStart) {
		s.lastStart[w.Job] = s.now.Now()
	}
	return nil
}

// checkCronGoesOn is for a cluster whose clock has been right for longer than any schedule's period.
func (w *world) checkCronGoesOn() error {
	view := w.cluster.View()
	for j := range view.Jobs() {
		if j.Kind != job.Cron || j.Outcome != state.Open {
			continue
		}
		schedule := corrected(j.Policy, w.checker.truth.policy).Cron.Schedule
		due := state.TimeOf(w.cluster.Time().UTC().Truncate(schedules[schedule]))
		if !w.checker.fired[firing{j.ID, schedule, due}] {
			return fmt.Errorf("cron: %s has not fired for %v", j.Key, due.UTC())
		}
	}
	return nil
}
