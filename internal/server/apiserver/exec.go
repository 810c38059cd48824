package apiserver

import (
	"context"
	"slices"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/hub"
)

// taskRoleMembers are the members of the role of the task that a request
// selects. A shell has the role's account, which its queue's administrators do not.
func taskRoleMembers(view *state.State, caller access.Caller, request any) error {
	task, err := selectTask(view, request.(taskSelector))
	if err != nil {
		return err
	}
	return caller.RequireMember(view, view.Job(task.Job).Key.Role)
}

func (s *Server) Exec(ctx context.Context, stream stintv1connect.InspectServiceExecServerStream) error {
	first, err := stream.Receive()
	if err != nil {
		return err
	}
	if command := first.GetCommand(); len(command) == 0 || command[0] == "" ||
		slices.ContainsFunc(append(command, first.GetTerminalType()), func(word string) bool { return strings.ContainsRune(word, 0) }) {
		return refusal.Field("command", "the command is empty or holds a zero byte; give a program and its arguments")
	}
	task, err := s.runningTask(ctx, first)
	if err != nil {
		return err
	}
	// What the first message holds of input goes first.
	held := &stintv1.ExecRequest{Stdin: first.GetStdin(), CloseStdin: first.GetCloseStdin()}
	code, err := s.config.Hub.Exec(ctx, hub.Exec{
		Node: task.Node,
		Call: &stintv1.AgentExecCall{
			Task: uint64(task.ID), Command: first.GetCommand(), Terminal: window(first.GetTerminal()), TerminalType: first.GetTerminalType(),
		},
		Input: func() (_ *stintv1.AnswerResponse, err error) {
			input := held
			if held = nil; input == nil {
				input, err = stream.Receive()
			}
			return &stintv1.AnswerResponse{Stdin: input.GetStdin(), CloseStdin: input.GetCloseStdin(), Resize: window(input.GetTerminal())}, err
		},
		Output: func(stderr bool, data []byte) error {
			return stream.Send(&stintv1.ExecResponse{Stderr: stderr, Data: data})
		},
	})
	if err != nil {
		return err
	}
	return stream.Send(&stintv1.ExecResponse{ExitCode: new(int32(code))})
}

// runningTask returns the task that a request selects, if a program can run in it.
func (s *Server) runningTask(ctx context.Context, request taskSelector) (state.Task, error) {
	r, err := s.read(ctx)
	if err != nil {
		return state.Task{}, err
	}
	task, err := selectTask(r.view, request)
	if err == nil && (!task.State.Placed() || !task.Started) {
		err = refusal.New(refusal.Conflict, "task %s is %s, so there is nothing to run a program in; `stint task list` shows those that run", task.ID, task.State)
	}
	return task, err
}

func window(size *stintv1.TerminalSize) *stintv1.AgentWindow {
	if size == nil {
		return nil
	}
	return &stintv1.AgentWindow{Rows: size.GetRows(), Columns: size.GetColumns()}
}
