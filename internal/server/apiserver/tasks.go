package apiserver

import (
	"context"
	"fmt"
	"iter"
	"math"
	"math/bits"
	"slices"
	"strconv"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/server/driver"
)

func (r reader) task(task state.Task) *stintv1.Task {
	j, detail := r.view.Job(task.Job), r.view.Detail(task.ID)
	message := &stintv1.Task{
		Id:        task.ID.String(),
		Job:       j.Key.String(),
		Instance:  task.Instance,
		Group:     r.view.Config(task.Config).Group,
		Outgoing:  j.Outgoing > 0 && task.State.Active() && r.view.Instance(task.Key()).Outgoing == task.ID,
		State:     task.State.String(),
		Reason:    task.Reason.String(),
		Message:   r.message(j, detail.Message),
		Node:      r.view.NodeName(task.Node),
		Version:   versionOfTask(r.view, j, task),
		Created:   r.timestamp(task.Created),
		Changed:   r.timestamp(task.Changed),
		Lingering: task.Lingering,
		Misplaced: engine.Misplaced(r.view, task),
	}
	if task.Node != 0 {
		message.Placed = r.timestamp(task.PlacedAt)
	}
	if task.Previous != 0 {
		message.Previous = task.Previous.String()
		if instance := r.view.Instance(task.Key()); instance.Task == task.ID {
			message.Restarts = uint32(instance.Restarts)
		}
	}
	if task.Previous != 0 || task.State.Ended() {
		message.Failures = failuresBy(r.view, task)
	}
	if task.Started {
		message.Started = r.timestamp(task.StartedAt)
	}
	if task.Exited {
		message.ExitCode = new(int32(task.ExitCode))
	}
	message.Signal = uint32(detail.Used.Signal)
	if used := detail.Used; used.PeakMem > 0 {
		message.PeakMem, message.CpuSeconds = new(used.PeakMem), new(float64(used.CPUMillis)/1000)
	}
	if len(detail.Ports) > 0 {
		message.Ports = make(map[string]uint32, len(detail.Ports))
		for i, name := range r.view.Config(task.Config).Ports {
			message.Ports[name] = uint32(detail.Ports[i])
		}
	}
	for devices := task.GPUs; devices != 0; devices &= devices - 1 {
		message.Gpus = append(message.Gpus, uint32(bits.TrailingZeros64(devices)))
	}
	return message
}

// versionOfTask gives a task that has ended no version that came after it.
func versionOfTask(view *state.State, j *state.Job, task state.Task) uint32 {
	asOf := state.Time(math.MaxInt64)
	if task.State.Ended() {
		asOf = task.Changed
	}
	return versionOf(view, j, task.Config, task.Instance, asOf)
}

// versionOf returns the version of an instance's configuration among those that there
// were at a time. Versions can share one: then it is the one in force, or else the newest.
// A task that took new scheduling attributes and kept an older template goes by the template.
func versionOf(view *state.State, j *state.Job, config state.ConfigID, instance uint32, asOf state.Time) uint32 {
	if config == 0 {
		return 0
	}
	if j.At <= asOf && j.ConfigOf(instance) == config {
		return uint32(j.Version)
	}
	template := view.Config(config).Digest.Template
	for _, has := range []func(state.Group) bool{
		func(g state.Group) bool { return g.Config == config && g.Instances.Contains(instance) },
		func(g state.Group) bool { return view.Config(g.Config).Digest.Template == template },
	} {
		for _, d := range slices.Backward(j.Versions) {
			if d.At <= asOf && slices.ContainsFunc(d.Groups, has) {
				return uint32(d.Version)
			}
		}
	}
	return 0
}

func findTask(view *state.State, text string) (state.Task, error) {
	id, ok := state.ParseTaskID(text)
	if !ok {
		return state.Task{}, refusal.Field("task", "%.40q is not a task's id; write one such as t12, as `stint task list` shows", text)
	}
	task, ok := view.Task(id)
	if !ok {
		return task, refusal.New(refusal.NotFound, "there is no task %s, or history no longer keeps it; `stint task list` shows those that it does", id)
	}
	return task, nil
}

// taskSelector is a request that names a task, or else a job's instance.
type taskSelector interface {
	GetTask() string
	GetJob() string
	GetInstance() uint32
}

func selectTask(view *state.State, request taskSelector) (state.Task, error) {
	if request.GetTask() != "" {
		return findTask(view, request.GetTask())
	}
	j, err := findJob(view, request.GetJob())
	if err != nil {
		return state.Task{}, err
	}
	if number := request.GetInstance(); number < job.MaxInstances {
		if task, ok := view.Task(view.Instance(state.KeyOf(j.ID, number)).Task); ok {
			return task, nil
		}
	}
	return state.Task{}, refusal.New(refusal.NotFound, "instance %d of job %s has no task; `stint task list %[2]s` shows those that there are", request.GetInstance(), j.Key)
}

func (s *Server) GetTask(ctx context.Context, request *stintv1.GetTaskRequest) (*stintv1.GetTaskResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	task, err := findTask(r.view, request.GetId())
	if err != nil {
		return nil, err
	}
	return &stintv1.GetTaskResponse{Task: r.task(task)}, nil
}

// taskFilter is what a ListTasksRequest asks for, checked.
type taskFilter struct {
	job       *state.Job
	instances job.Instances
	node      *state.Node
	role      string
	ofDrivers bool
	states    [job.NumStates]bool
}

func (r reader) taskFilter(request *stintv1.ListTasksRequest) (f taskFilter, err error) {
	f.role, f.ofDrivers = request.GetRole(), request.GetOfDrivers()
	states, err := choices("states", namesOf(job.Throttled, job.Lost), request.GetStates()...)
	if err != nil {
		return f, err
	}
	for s := job.Throttled; s <= job.Lost; s++ {
		f.states[s] = states.allows(s.String()) && (s.Active() || !request.GetActive())
	}
	if request.GetNode() != "" {
		if f.node, err = engine.FindNode(r.view, request.GetNode()); err != nil {
			return f, err
		}
	}
	if request.GetJob() != "" {
		if f.job, err = findJob(r.view, request.GetJob()); err != nil {
			return f, err
		}
	} else if request.GetInstances() != "" {
		return f, refusal.Field("instances", "instances belong to a job; name one")
	}
	f.instances, err = wire.ToInstances("instances", request.GetInstances())
	return f, err
}

func (f *taskFilter) allows(view *state.State, task state.Task) bool {
	return f.states[task.State] && (f.node == nil || task.Node == f.node.ID) && (f.role == "" || view.Config(task.Config).Role == f.role) &&
		(!f.ofDrivers || driver.Known(view, view.Job(task.Job).Key.Env))
}

func (f *taskFilter) wantsEnded() bool { return slices.Contains(f.states[job.Finished:], true) }

func (s *Server) ListTasks(ctx context.Context, request *stintv1.ListTasksRequest) (*stintv1.ListTasksResponse, error) {
	r, p, err := s.readPage(ctx, request)
	if err != nil {
		return nil, err
	}
	f, err := r.taskFilter(request)
	if err != nil {
		return nil, err
	}
	var after state.Task
	if _, err := fmt.Sscanf(p.after, "%d %d", &after.Instance, &after.ID); p.after != "" && err != nil {
		return nil, errPageToken()
	}
	position := func(task state.Task) string {
		return strconv.Itoa(int(task.Instance)) + " " + strconv.FormatUint(uint64(task.ID), 10)
	}
	response, specs := new(stintv1.ListTasksResponse), taskSpecs{}
	response.Tasks, response.NextPageToken = fill(p, f.candidates(r.view, after), position, func(task state.Task) *stintv1.Task {
		if !f.allows(r.view, task) {
			return nil
		}
		message := r.task(task)
		if request.GetWithSpecs() {
			message.Spec = specs.add(r, task, response)
		}
		return message
	})
	return response, nil
}

// candidates yields the tasks after the given one from the narrowest index that the filter allows.
func (f *taskFilter) candidates(view *state.State, after state.Task) iter.Seq[state.Task] {
	switch {
	case f.job != nil:
		return tasksOfJob(view, f.job, f.instances, after)
	case f.node == nil || f.wantsEnded():
		return view.Tasks(after.ID + 1)
	}
	return func(yield func(state.Task) bool) {
		for task := range view.NodeTasks(f.node.ID) {
			if task.ID > after.ID && !yield(task) {
				return
			}
		}
	}
}

// tasksOfJob yields, after the given task, those of some instances, or of all
// for nil: by instance, and each one's oldest first.
func tasksOfJob(view *state.State, j *state.Job, instances job.Instances, after state.Task) iter.Seq[state.Task] {
	if instances == nil {
		instances = job.FirstInstances(job.MaxInstances)
	}
	return func(yield func(state.Task) bool) {
		var history []state.Task
		for _, span := range instances {
			for number, instance := range view.Instances(j.ID, max(span.First, after.Instance)) {
				if number > span.Last {
					break
				}
				history = slices.AppendSeq(history[:0], view.History(instance))
				for _, task := range slices.Backward(history) {
					if (number > after.Instance || task.ID > after.ID) && !yield(task) {
						return
					}
				}
			}
		}
	}
}
