package apiserver

import (
	"context"
	"slices"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/server/hub"
)

func (s *Server) StreamLogs(ctx context.Context, request *stintv1.StreamLogsRequest, stream stintv1connect.TaskServiceStreamLogsServerStream) error {
	outputs, err := choices("stream", []string{"stdout", "stderr"}, request.GetStream())
	if err != nil {
		return err
	}
	if request.GetTail() < 0 || request.GetStdoutFrom() < 0 || request.GetStderrFrom() < 0 {
		return refusal.Field("tail", "tail and the positions to resume from cannot be negative; leave them out for all of the output")
	}
	r, err := s.read(ctx)
	if err != nil {
		return err
	}
	task, err := selectTask(r.view, request)
	if err != nil {
		return err
	}
	query := hub.LogQuery{
		Task: task.ID, Stdout: outputs.allows("stdout"), Stderr: outputs.allows("stderr"), Tail: -1, Follow: request.GetFollow(),
		StdoutFrom: request.StdoutFrom, StderrFrom: request.StderrFrom,
	}
	if process := request.GetProcess(); process != "" && process != job.MainProcess {
		if names := r.view.Config(task.Config).ProcessNames(); !slices.Contains(names, process) {
			return refusal.New(refusal.NotFound, "task %s has no process %.40q; use one of %q", task.ID, process, names)
		}
		query.Process = process
	}
	if request.Tail != nil {
		query.Tail = int(request.GetTail())
	}
	if query.Follow {
		// Naming the task at once lets a reader resume with it before it has written anything.
		if err := stream.Send(&stintv1.StreamLogsResponse{Task: task.ID.String()}); err != nil {
			return err
		}
	}
	return s.config.Hub.Logs(ctx, query, func(chunk hub.LogChunk) error {
		return stream.Send(&stintv1.StreamLogsResponse{Task: task.ID.String(), Stderr: chunk.Stderr, Data: chunk.Data, End: chunk.End})
	})
}
