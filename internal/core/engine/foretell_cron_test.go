package engine

import (
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/estimate"
)

func everyMinute(limit time.Duration) func(*job.Spec) {
	return func(spec *job.Spec) { spec.Policy.Cron.Schedule, spec.Config.TimeLimit = "* * * * *", limit }
}

func TestACronJobIsNotPlayedForEverForAJobThatNeverStarts(t *testing.T) {
	c := newCluster(t, "cpus:4;mem:4096")
	c.apply(jobDoc(job.Service, "web", 1, "cpus:2"), jobDoc(job.Cron, "tick", 1, "cpus:1", everyMinute(10*time.Second)))
	c.run(time.Second)
	c.apply(jobDoc(job.Batch, "wide", 1, "cpus:3"))
	c.run(time.Second)
	why, err := c.Why(keyOf("wide"))
	c.ok(err)
	trial, all := c.Trial(), []Explanation{why}
	played := trial.engine()
	starts, _ := played.play(all, trial.view, estimate.Usual, c.Now().Add(foresight))
	if start, known := starts[&all[0]]; !known || start != 0 {
		t.Errorf("its start is %v, and known: %v", start, known)
	}
	if tasks := played.state.Counters().LastTask - c.state.Counters().LastTask; tasks > 2*mostLoneFirings {
		t.Errorf("%d tasks were played", tasks)
	}
}

func TestALateStartIsForetoldBesideACronJob(t *testing.T) {
	const wait = 30 * 24 * time.Hour
	// Without a limit the first run never ends, and the other firings are skipped.
	for _, limit := range []time.Duration{0, 10 * time.Second} {
		c := newCluster(t, "cpus:4;mem:4096")
		begin := c.Now().Add(wait)
		c.apply(jobDoc(job.Cron, "tick", 1, "cpus:1", everyMinute(limit)),
			jobDoc(job.Batch, "first", 1, "cpus:1", func(spec *job.Spec) {
				spec.Policy.Begin, spec.Config.TimeLimit = job.Moment(c.state.Wall(begin).UTC().Unix()), time.Hour
			}),
			jobDoc(job.Batch, "second", 1, "cpus:1", func(spec *job.Spec) { spec.Policy.After = []job.Dependency{{Key: keyOf("first")}} }))
		c.run(time.Second)
		why, err := c.Why(keyOf("second"))
		c.ok(err)
		c.Trial().Foretell(&why)
		if got := why.ExpectedStart.Sub(begin); got < time.Hour-time.Second || got > time.Hour+time.Minute {
			t.Errorf("with a limit of %s, the second job is expected %s after the first", limit, got)
		}
	}
}
