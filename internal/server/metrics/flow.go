package metrics

import (
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

// flow counts what commits while this server leads. It runs beside the engine, never on it.
type flow struct {
	scheduling, starting, committing prometheus.Histogram
	endings                          *prometheus.CounterVec

	mu          sync.Mutex
	preemptions map[string]uint64
	// restarts has only jobs that have not ended.
	restarts map[state.JobID]uint64
}

func newFlow() *flow {
	histogram := func(name, help string, buckets int) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 2, buckets)})
	}
	return &flow{
		scheduling:  histogram("stint_scheduling_latency_seconds", "From PENDING to ASSIGNED, the wait for room included.", 27),
		starting:    histogram("stint_start_latency_seconds", "From ASSIGNED until the node says that the task has started.", 21),
		committing:  histogram("stint_raft_commit_latency_seconds", "From an entry's last command until it has committed.", 15),
		endings:     prometheus.NewCounterVec(prometheus.CounterOpts{Name: "stint_tasks_ended_total", Help: "Tasks that ended."}, []string{"state", "reason"}),
		preemptions: map[string]uint64{},
		restarts:    map[state.JobID]uint64{},
	}
}

func (f *flow) follow(term *replica.Term) {
	// released is when each PENDING task that was THROTTLED stopped being so.
	released := map[state.TaskID]state.Time{}
	for batches, ok := term.Next(); ok; batches, ok = term.Next() {
		for _, batch := range batches {
			f.committing.Observe(max(term.Now().Sub(batch.View.Now()), 0).Seconds())
			for i := range batch.Changes {
				if change := &batch.Changes[i]; change.Kind == state.TaskChanged && change.From != change.Task.State {
					f.count(batch.View, change.From, change.Task, released)
				} else if change.Kind == state.JobChanged {
					f.forgetIfEnded(batch.View, change.Job)
				}
			}
		}
	}
}

func (f *flow) count(view *state.State, from job.State, task state.Task, released map[state.TaskID]state.Time) {
	switch {
	case from == job.Throttled && task.State == job.Pending:
		released[task.ID] = task.Changed
	case from == job.Pending:
		if task.State == job.Assigned {
			f.scheduling.Observe(task.PlacedAt.Sub(max(task.Created, released[task.ID])).Seconds())
		}
		delete(released, task.ID)
	case from == job.Assigned && task.Started:
		f.starting.Observe(task.StartedAt.Sub(task.PlacedAt).Seconds())
	}
	if task.State.Ended() {
		f.endings.WithLabelValues(task.State.String(), task.Reason.String()).Inc()
		if from.Placed() && task.Reason != job.ReasonUpdated && view.Instance(task.Key()).Open() {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.restarts[task.Job]++
		}
	} else if task.State == job.Preempting {
		if config := view.Config(task.Config); config != nil {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.preemptions[config.Queue]++
		}
	}
}

func (f *flow) forgetIfEnded(view *state.State, id state.JobID) {
	if j := view.Job(id); j == nil || j.Ended {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.restarts, id)
	}
}

func (f *flow) restartsOf(id state.JobID) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.restarts[id]
}

// preemptionsIn returns the counts by queue, and forgets queues that are gone.
func (f *flow) preemptionsIn(tree *queue.Tree) map[string]uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	kept := map[string]uint64{}
	for _, q := range tree.Queues() {
		if n := f.preemptions[q.Path]; n > 0 {
			kept[q.Path] = n
		}
	}
	f.preemptions = kept
	return maps.Clone(kept)
}
