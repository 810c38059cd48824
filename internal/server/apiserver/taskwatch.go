package apiserver

import (
	"context"
	"iter"
	"maps"
	"slices"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// streamBatch bounds the tasks or events in one message of a stream.
const streamBatch = 1000

func (s *Server) WatchTasks(ctx context.Context, request *stintv1.WatchTasksRequest, stream stintv1connect.TaskServiceWatchTasksServerStream) error {
	var seen *state.Job
	var cursor uint64
	return s.watchJob(ctx, request.GetJob(), func(r reader, j *state.Job) (bool, error) {
		before, since := seen, cursor
		seen, cursor = j, r.view.Counters().LastEvent
		if j == before { // a change to a task gives its job a new record
			return false, nil
		}
		if before != nil && before.ID == j.ID {
			if changed, complete := changedTasks(r.view, j, since); complete {
				return false, r.sendChanged(stream, changed)
			}
		}
		return false, sendTasks(stream, r, &stintv1.WatchTasksResponse{First: true}, tasksOfJob(r.view, j, nil, state.Task{}))
	})
}

// changedTasks reads a job's changes off the events, so that a watch costs what
// changes and not what the job holds. It is not complete if events were dropped.
func changedTasks(view *state.State, j *state.Job, since uint64) (changed []state.TaskID, complete bool) {
	if view.LastDropped(j.Key.Role, state.TaskEvent.String()) > since {
		return nil, false
	}
	set := map[state.TaskID]struct{}{}
	for event := range view.Events(since) {
		if event.Kind == state.TaskEvent && event.Job == j.ID {
			set[event.Task] = struct{}{}
		}
	}
	return slices.Sorted(maps.Keys(set)), true
}

func (r reader) sendChanged(stream stintv1connect.TaskServiceWatchTasksServerStream, changed []state.TaskID) error {
	if len(changed) == 0 {
		return nil
	}
	first := new(stintv1.WatchTasksResponse)
	var tasks []state.Task
	for _, id := range changed {
		if task, kept := r.view.Task(id); kept {
			tasks = append(tasks, task)
		} else {
			first.Removed = append(first.Removed, id.String())
		}
	}
	return sendTasks(stream, r, first, slices.Values(tasks))
}

func sendTasks(stream stintv1connect.TaskServiceWatchTasksServerStream, r reader, response *stintv1.WatchTasksResponse, tasks iter.Seq[state.Task]) error {
	for task := range tasks {
		if len(response.Tasks) == streamBatch {
			response.More = true
			if err := stream.Send(response); err != nil {
				return err
			}
			response = new(stintv1.WatchTasksResponse)
		}
		response.Tasks = append(response.Tasks, r.task(task))
	}
	return stream.Send(response)
}
