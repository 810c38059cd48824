// Package sim replays a workload through the production engine on a virtual
// clock, and measures what happens. It holds no scheduling policy of its own,
// and the same input gives the same bytes.
package sim

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/sim/result"
	"github.com/stint-scheduler/stint/internal/sim/virtual"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// Options are what a run reports as it goes. Each may be nil.
type Options struct {
	// Events gets a line of JSON for each transition of a task.
	Events io.Writer
	// Progress is told how far the run is, from 0 to 1.
	Progress func(done float64, now time.Duration)
	// Check is called at each commit. An error ends the run.
	Check func(*virtual.Cluster, engine.Batch) error
}

// patience is how long a run without an end goes on after its last event, or
// for a trace, after the last change to a task. Cron jobs and services that
// keep failing never come to rest.
const patience = 30 * 24 * time.Hour

// version is one configuration of one job.
type version struct {
	job    state.JobID
	config state.ConfigID
}

type run struct {
	load       *workload.Workload
	options    Options
	cluster    *virtual.Cluster
	recorder   *recorder
	behaviours map[version]workload.Behaviour
	// done counts the events that have happened, the last of them at lastEvent.
	done      int
	lastEvent time.Duration
}

// Run replays a workload whose events are in order.
func Run(ctx context.Context, load *workload.Workload, options Options) (*result.Result, error) {
	r := &run{load: load, options: options, recorder: newRecorder(load), behaviours: map[version]workload.Behaviour{}}
	events := newEventWriter(options.Events, r.recorder)
	settings := engine.DefaultOptions()
	settings.AssumeSecrets = true
	r.cluster = virtual.New(virtual.Config{
		Start:   load.Start,
		Options: settings,
		Durable: slices.ContainsFunc(load.Events, needsLog),
		Conduct: r.conduct,
		Observe: func(batch engine.Batch) error {
			r.recorder.observe(r.cluster.Now(), batch)
			if err := events.write(batch); err != nil || options.Check == nil {
				return err
			}
			return options.Check(r.cluster, batch)
		},
	})
	for _, node := range load.Nodes {
		r.cluster.AddNode(node)
	}
	err := r.play(ctx)
	if err = cmp.Or(err, events.flush()); err != nil {
		return nil, err
	}
	if leader := r.cluster.Leader(); leader != nil {
		for j := range leader.State().Jobs() {
			r.recorder.noteIfImpossible(leader, j)
		}
	}
	end := load.Until
	if end == workload.Never {
		end = max(r.lastEvent, r.recorder.lastChange)
	}
	return r.recorder.finish(r.cluster.View(), end), nil
}

func needsLog(event workload.Event) bool {
	switch event.Action.(type) {
	case workload.Failover, workload.Snapshot:
		return true
	}
	return false
}

// play takes the run from one instant at which something happens to the next.
func (r *run) play(ctx context.Context) error {
	events := r.load.Events
	for {
		for ; r.done < len(events) && events[r.done].At == r.cluster.Now(); r.done++ {
			r.lastEvent = r.cluster.Now()
			r.perform(events[r.done])
		}
		if err := cmp.Or(r.cluster.Settle(), ctx.Err()); err != nil {
			return err
		}
		r.showProgress()
		next, _ := r.cluster.Next()
		if r.done < len(events) {
			next = min(next, events[r.done].At)
		}
		if next > r.horizon() {
			return nil
		}
		if err := r.cluster.Advance(next); err != nil {
			return err
		}
	}
}

// horizon returns the time beyond which nothing is simulated.
func (r *run) horizon() time.Duration {
	const longest = 2 * workload.MaxTime
	switch {
	case r.load.Until != workload.Never:
		return r.load.Until
	case r.done < len(r.load.Events):
		return longest
	case !r.cluster.Busy() && r.cluster.View().JobsIn(queue.RootName).Jobs == 0:
		return r.cluster.Now() // All that is left is to prune history.
	case r.load.Format == workload.Scenario:
		return r.lastEvent + patience
	case r.cluster.Busy():
		return longest
	case r.cluster.View().TaskCounts().Sum(job.State.Waiting) > 0:
		return r.recorder.lastChange + patience
	}
	return r.cluster.Now()
}

func (r *run) showProgress() {
	if r.options.Progress == nil {
		return
	}
	now := r.cluster.Now()
	done := float64(now) / float64(max(r.load.Until, 1))
	if r.load.Until == workload.Never {
		waiting := float64(r.cluster.View().TaskCounts().Sum(job.State.Waiting))
		done = float64(r.done) / float64(max(len(r.load.Events), 1)) * (1 - waiting/float64(max(r.recorder.summary.Tasks.Total, 1)))
	}
	r.options.Progress(done, now)
}
