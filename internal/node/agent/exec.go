package agent

import (
	"context"
	"io"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

func (a *Agent) exec(ctx context.Context, call *stintv1.AgentExecCall, r *reply) (int, error) {
	stdin, feed := io.Pipe()
	defer stdin.Close()
	resize := make(chan runner.WindowSize, 1)
	command := runner.Command{Argv: call.GetCommand(), Stdin: stdin, Stdout: output{ctx, r, false}, Stderr: output{ctx, r, true}}
	if call.GetTerminal() != nil {
		size := windowSize(call.GetTerminal())
		command.Terminal, command.Resize = &size, resize
		if call.GetTerminalType() != "" {
			command.Env = []string{"TERM=" + call.GetTerminalType()}
		}
	}
	go func() {
		for {
			select {
			case <-ctx.Done():
				feed.Close()
				return
			case input := <-r.input:
				if len(input.GetStdin()) > 0 {
					_, _ = feed.Write(input.GetStdin()) // fails only if nobody reads it any more
				}
				if input.GetCloseStdin() {
					feed.Close()
				}
				if input.GetResize() != nil {
					select {
					case <-resize: // only the newest size matters
					default:
					}
					resize <- windowSize(input.GetResize())
				}
				_ = r.send(&stintv1.AnswerRequest{Taken: true}) // a broken stream ends ctx
			}
		}
	}()
	id := state.TaskID(call.GetTask()).String()
	if call.GetStep() != "" {
		return a.runner.Attach(ctx, id, call.GetStep(), call.GetCreateStep(), command)
	}
	return a.runner.Exec(ctx, id, command)
}

func windowSize(window *stintv1.AgentWindow) runner.WindowSize {
	return runner.WindowSize{Rows: uint16(window.GetRows()), Columns: uint16(window.GetColumns())}
}

// output sends what a program writes to one of its streams.
type output struct {
	ctx    context.Context
	reply  *reply
	stderr bool
}

func (o output) Write(data []byte) (int, error) {
	if err := o.reply.sendOutput(o.ctx, o.stderr, 0, data); err != nil {
		return 0, err
	}
	return len(data), nil
}
