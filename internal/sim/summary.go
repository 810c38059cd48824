package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/sim/result"
)

// finish turns the measurements into a result, given the state at the end.
func (r *recorder) finish(view *state.State, end time.Duration) *result.Result {
	s := &r.summary
	out := &result.Result{Span: end, Capacity: map[string]result.Curve{}}
	s.Seconds, s.Jobs = result.Round(end.Seconds()), len(r.jobNames)
	s.Tasks.Waiting, s.Tasks.Running = view.TaskCounts().Sum(job.State.Waiting), view.TaskCounts().Sum(job.State.Placed)
	if r.slowdowns > 0 {
		s.MeanBoundedSlowdown = result.Round(r.slowdownSum / float64(r.slowdowns))
	}
	for _, leaf := range view.Queues().Leaves() {
		r.queue(leaf.Path)
	}
	paths := slices.Sorted(maps.Keys(r.queues))
	for _, path := range paths {
		q := r.queues[path]
		s.Queues = append(s.Queues, result.Queue{
			Path: path, GuaranteedPercent: r.guaranteedPercent(view, path),
			Placed: len(q.waits), Wait: result.SpreadOf(q.waits), Preemptions: q.preemptions,
		})
		s.Preemptions += q.preemptions
		out.Queues = append(out.Queues, result.QueueCurves{Used: map[string]result.Curve{}, Waiting: q.waiting.Curve(end, 1)})
		out.Waits = append(out.Waits, q.waits...)
	}
	s.Tasks.Placed, s.Wait = len(out.Waits), result.SpreadOf(out.Waits)
	for i, name := range view.Names() {
		if i != resource.PortsAt && name != resource.Lacking {
			r.finishResource(out, paths, i, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.updates)) {
		s.Updates = append(s.Updates, result.Update{Job: name, State: r.updates[name].String()})
	}
	for _, key := range slices.Sorted(maps.Keys(r.instances)) {
		out.Instances = append(out.Instances, *r.instances[key])
	}
	out.Summary = *s
	return out
}

// finishResource adds the figures and curves of one resource, if any task used it.
func (r *recorder) finishResource(out *result.Result, paths []string, position int, name string) {
	s, end, capacity := &r.summary, out.Span, r.capacity.at(position)
	meanCapacity := capacity.Mean(end)
	var mean, atEnd float64
	for i, path := range paths {
		meter := r.queues[path].used.at(position)
		if own := meter.Mean(end); own > 0 || meter.Value() > 0 {
			mean, atEnd = mean+own, atEnd+float64(meter.Value())
			s.Queues[i].SharePercent = max(s.Queues[i].SharePercent, percent(own, meanCapacity))
			out.Queues[i].Used[name] = meter.Curve(end, float64(resource.One))
		}
	}
	if mean > 0 || atEnd > 0 {
		s.Utilisation[name], s.Allocated[name] = percent(mean, meanCapacity), percent(atEnd, float64(capacity.Value()))
		out.Capacity[name] = capacity.Curve(end, float64(resource.One))
	}
}

func (r *recorder) guaranteedPercent(view *state.State, path string) (most float64) {
	q := view.Queues().Get(path)
	if q == nil {
		return 0
	}
	var guarantee resource.Vector
	for _, pool := range view.Pools() {
		guarantee.Add(view.Shares(pool)[q.Index].Guarantee)
	}
	for i, amount := range guarantee {
		if i != resource.PortsAt {
			most = max(most, percent(float64(amount), float64(r.capacity.at(i).Value())))
		}
	}
	return most
}

func percent(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return result.Round(100 * part / whole)
}

// noteIfImpossible records a job whose pending tasks no node could ever take.
func (r *recorder) noteIfImpossible(e *engine.Engine, j *state.Job) {
	if j.Tasks[job.Pending] == 0 {
		return
	}
	if reason, impossible := e.Impossible(j.ID); impossible {
		r.summary.Impossible = append(r.summary.Impossible, result.Impossible{Job: j.Key.String(), Reason: reason})
	}
}
