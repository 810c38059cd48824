package sim

import (
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/sim/result"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// recorder measures a run from its committed changes. It keeps what it needs of
// jobs and tasks itself, since the state forgets them as history is pruned.
type recorder struct {
	start   state.Time
	summary result.Summary
	// lastChange is when a task last changed its state.
	lastChange time.Duration

	jobNames map[state.JobID]string
	updates  map[string]state.UpdateState
	// pendingAt is when each task began to wait for a node, by its id.
	pendingAt []state.Time
	// burdens are by the id of their configuration.
	burdens  []burden
	queues   map[string]*queueRecord
	capacity meters

	slowdownSum float64
	slowdowns   int
	// instances is nil once there are too many to draw.
	instances map[state.InstanceKey]*result.Instance
}

// burden is what the tasks of one configuration ask of which queue.
type burden struct {
	queue  *queueRecord
	demand resource.Vector
}

type queueRecord struct {
	used        meters
	waiting     result.Meter
	waits       []time.Duration
	preemptions int
}

// meters follow a vector of resources.
type meters []result.Meter

func (m *meters) add(now time.Duration, amounts resource.Vector, sign int64) {
	for i, amount := range amounts {
		if amount != 0 {
			m.at(i).Add(now, sign*int64(amount))
		}
	}
}

func (m *meters) at(i int) *result.Meter {
	if i >= len(*m) {
		*m = append(*m, make(meters, i+1-len(*m))...)
	}
	return &(*m)[i]
}

func newRecorder(w *workload.Workload) *recorder {
	return &recorder{
		start: state.TimeOf(w.Start),
		summary: result.Summary{
			Format: w.Format, Nodes: len(w.Nodes),
			Utilisation: map[string]float64{}, Allocated: map[string]float64{},
			Queues: []result.Queue{}, Updates: []result.Update{}, Refused: []result.Refused{}, Impossible: []result.Impossible{},
			Skipped: append([]workload.Skipped{}, w.Skipped...), AbsurdLimits: w.AbsurdLimits,
		},
		jobNames: map[state.JobID]string{}, updates: map[string]state.UpdateState{},
		queues: map[string]*queueRecord{}, instances: map[state.InstanceKey]*result.Instance{},
	}
}

func (r *recorder) observe(now time.Duration, batch engine.Batch) {
	nodesChanged := false
	for i := range batch.Changes {
		switch change := &batch.Changes[i]; change.Kind {
		case state.JobChanged:
			r.observeJob(batch.View.Job(change.Job))
		case state.TaskChanged:
			r.observeTask(now, batch.View, change.From, &change.Task)
		case state.TaskReconfigured:
			r.moveTask(now, batch.View, change)
		case state.NodeChanged:
			nodesChanged = true
		}
	}
	if nodesChanged {
		var total resource.Vector
		for _, pool := range batch.View.Pools() {
			total.Add(batch.View.Capacity(pool))
		}
		for i := range max(len(total), len(r.capacity)) {
			meter := r.capacity.at(i)
			meter.Add(now, int64(total.At(i))-meter.Value())
		}
	}
}

func (r *recorder) observeJob(j *state.Job) {
	if j == nil {
		return
	}
	if r.jobNames[j.ID] == "" {
		r.jobNames[j.ID] = j.Key.String()
	}
	if update := j.LastUpdate(); update != nil {
		r.updates[r.jobNames[j.ID]] = update.State
	}
}

func (r *recorder) queue(path string) *queueRecord {
	if r.queues[path] == nil {
		r.queues[path] = &queueRecord{}
	}
	return r.queues[path]
}

// lengthen makes a slice long enough to have an index.
func lengthen[T any](items []T, index int) []T {
	if index >= len(items) {
		return append(items, make([]T, 2*index+1-len(items))...)
	}
	return items
}

func (r *recorder) burden(view *state.State, id state.ConfigID) burden {
	r.burdens = lengthen(r.burdens, int(id))
	if b := &r.burdens[id]; b.queue == nil {
		if config := view.Config(id); config != nil {
			*b = burden{r.queue(config.Queue), config.Vector}
		} else {
			b.queue = &queueRecord{} // the configuration came and went in one batch
		}
	}
	return r.burdens[id]
}

func (r *recorder) addTask(view *state.State, task *state.Task) {
	r.pendingAt = lengthen(r.pendingAt, int(task.ID))
	r.burden(view, task.Config)
	r.summary.Tasks.Total++
}

// moveTask counts a reconfigured task in its new queue.
func (r *recorder) moveTask(now time.Duration, view *state.State, change *state.Change) {
	from, to := r.burden(view, change.Was), r.burden(view, change.Task.Config)
	if change.Task.State == job.Pending {
		from.queue.waiting.Add(now, -1)
		to.queue.waiting.Add(now, 1)
	} else if change.Task.State.Placed() {
		from.queue.used.add(now, from.demand, -1)
		to.queue.used.add(now, to.demand, 1)
	}
}

func (r *recorder) observeTask(now time.Duration, view *state.State, from job.State, task *state.Task) {
	r.lastChange = now
	if from == 0 {
		r.addTask(view, task)
	}
	q, demand := r.burdens[task.Config].queue, r.burdens[task.Config].demand
	switch to := task.State; {
	case to == job.Pending:
		r.pendingAt[task.ID] = task.Changed
		q.waiting.Add(now, 1)
	case from == job.Pending:
		q.waiting.Add(now, -1)
		if to.Placed() {
			q.waits = append(q.waits, task.PlacedAt.Sub(r.pendingAt[task.ID]))
			q.used.add(now, demand, 1)
		}
	case to == job.Preempting:
		q.preemptions++
	case from.Placed() && to.Ended():
		q.used.add(now, demand, -1)
		if to == job.Finished || to == job.Failed {
			r.slowdownSum += result.BoundedSlowdown(task.PlacedAt.Sub(r.pendingAt[task.ID]), task.Changed.Sub(task.PlacedAt))
			r.slowdowns++
		}
	}
	if task.State.Ended() {
		r.countEnding(task.State)
	}
	r.keepPhase(now, view, task)
}

func (r *recorder) countEnding(s job.State) {
	switch tasks := &r.summary.Tasks; s {
	case job.Finished:
		tasks.Finished++
	case job.Failed:
		tasks.Failed++
	case job.Killed:
		tasks.Killed++
	default:
		tasks.Lost++
	}
}

// maxDrawnTasks bounds the tasks whose phases are kept.
const maxDrawnTasks = 2000

func (r *recorder) keepPhase(now time.Duration, view *state.State, task *state.Task) {
	if r.instances == nil {
		return
	}
	instance := r.instances[task.Key()]
	if instance == nil {
		instance = &result.Instance{Job: r.jobNames[task.Job], Instance: task.Instance}
		r.instances[task.Key()] = instance
	}
	instance.Phases = append(instance.Phases, result.Phase{From: now, State: task.State, Reason: task.Reason, Node: view.NodeName(task.Node)})
	if len(r.instances) > result.MaxInstances || r.summary.Tasks.Total > maxDrawnTasks {
		r.instances = nil
	}
}
