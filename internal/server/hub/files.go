package hub

import (
	"context"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Files passes a part of a task's sandbox to emit, as a tar archive. It checks no rights.
func (h *Hub) Files(ctx context.Context, task state.Task, path string, emit func(data []byte) error) error {
	s, err := h.awaitSession(ctx, task.Node)
	if err != nil {
		return err
	}
	request := &stintv1.AgentCall{Call: &stintv1.AgentCall_Files{Files: &stintv1.AgentFilesCall{Task: uint64(task.ID), Path: path}}}
	last, err := h.ask(ctx, s, newCall(s.name), request, func(output *stintv1.AnswerRequest) error { return emit(output.GetData()) })
	switch {
	case err != nil:
		return err
	case last.GetOutcome().GetNotFound():
		return refusal.New(refusal.NotFound, "node %s does not have the sandbox of task %v; its agent's --sandbox-age and --sandboxes say how long it keeps them", s.name, task.ID)
	}
	return failure(s, last.GetOutcome())
}
