package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// Exec runs a program beside a running task, with its account, environment,
// cgroup and container, and returns the exit code. The program is killed when
// the context or the task ends.
func (r *Runner) Exec(ctx context.Context, id string, command Command) (int, error) {
	return r.run(ctx, protocol.Command{Task: id, Program: protocol.Program{Argv: command.Argv, Env: command.Env}}, command)
}

func (r *Runner) run(ctx context.Context, request protocol.Command, command Command) (int, error) {
	if len(command.Argv) == 0 {
		return 0, errors.New("there is no command to run")
	}
	var s streams
	defer s.close()
	open := s.openPipes
	if request.Terminal = command.Terminal != nil; request.Terminal {
		open = s.openTerminal
	}
	if err := open(command); err != nil {
		return 0, err
	}
	s.giveTo(r.dir.Sandbox(request.Task))
	conn, hangUp, err := r.dialFor(&request, s.theirs[:])
	s.closeTheirs()
	if err != nil {
		return 0, fmt.Errorf("reach the keeper: %w", err)
	}
	defer hangUp()
	defer context.AfterFunc(ctx, func() {
		_ = conn.CloseWrite()
		_ = conn.SetReadDeadline(time.Now().Add(time.Second))
	})()
	var result protocol.Result
	switch err := conn.Receive(&result); {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case err != nil:
		return 0, fmt.Errorf("lost the keeper: %w", err)
	case result.NotRunning:
		return 0, ErrNotRunning
	case result.Error != "":
		return 0, errors.New(result.Error)
	}
	return result.Code, nil
}
