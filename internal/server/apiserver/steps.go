package apiserver

import (
	"bytes"
	"context"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/protocol/steplink"
	"github.com/stint-scheduler/stint/internal/server/hub"
)

// AttachStep only carries messages. The step itself lives in its task, and so
// owes nothing to this server or to the node's agent.
func (s *Server) AttachStep(ctx context.Context, stream stintv1connect.InspectServiceAttachStepServerStream) error {
	first, err := stream.Receive()
	if err != nil {
		return err
	}
	if !steplink.ValidName(first.GetStep()) {
		return refusal.Field("step", "%.60q cannot name a step; use up to %d letters and digits", first.GetStep(), steplink.MaxName)
	}
	task, err := s.runningTask(ctx, first)
	if err != nil {
		return err
	}
	var frames steplink.Frames
	var complaint []byte
	code, err := s.config.Hub.Exec(ctx, hub.Exec{
		Node: task.Node,
		Call: &stintv1.AgentExecCall{Task: uint64(task.ID), Step: first.GetStep(), CreateStep: first.GetCreate()},
		Input: func() (*stintv1.AnswerResponse, error) {
			request, err := stream.Receive()
			if err != nil {
				return nil, err
			}
			frame, err := steplink.Frame(request.GetMessage())
			return &stintv1.AnswerResponse{Stdin: frame}, err
		},
		Output: func(stderr bool, data []byte) error {
			if stderr {
				const mostBytes = 1000
				complaint = append(complaint, data[:min(len(data), mostBytes-len(complaint))]...)
				return nil
			}
			return frames.Add(data, func(message *stintv1.StepMessage) error {
				return stream.Send(&stintv1.AttachStepResponse{Message: message})
			})
		},
	})
	switch {
	case err != nil || code == 0:
		return err
	case code == steplink.CodeAbsent:
		return connect.Errorf(connect.CodeNotFound, "task %s has no step %s; it has ended, or its process was killed", task.ID, first.GetStep())
	}
	return connect.Errorf(connect.CodeAborted, "the way to step %s of task %s ended with code %d: %q", first.GetStep(), task.ID, code, bytes.TrimSpace(complaint))
}
