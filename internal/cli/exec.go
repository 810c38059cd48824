package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
)

func init() { register(sectionWork, newExecCommand) }

func newExecCommand(app *app) *cobra.Command {
	first := &stintv1.ExecRequest{}
	var noTerminal bool
	cmd := &cobra.Command{
		Use:   "exec [JOB[/INSTANCE]] [-- COMMAND...]",
		Short: "Open a shell, or run a program, in a running task",
		Long: `Run a program in a running task, with the task's account, environment, limits and
container, and exit with its code. Without a command it is /bin/sh; without an
instance, the lowest is meant. The program gets a terminal if both input and
output are one. It is for members of the job's role, and each use is in the
audit trail.`,
		Example: `  stint exec shop/prod/frontend/1
  stint exec ml/dev/train -- nvidia-smi
  stint exec --task t42 -- tar c results > results.tar`,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		Args: func(cmd *cobra.Command, args []string) error {
			targets := cmd.ArgsLenAtDash()
			if targets < 0 {
				targets = len(args)
			}
			if targets > 1 {
				return usagef("unexpected argument %q; put -- before the command", args[1])
			} else if (targets == 0) == (first.Task == "") {
				return usagef("name either a job or, with --task, a task")
			}
			return nil
		},
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) (err error) {
			if first.Task == "" {
				if first.Job, first.Instance, err = findOneInstance(ctx, c, args[0]); err != nil {
					return err
				}
				args = args[1:]
			}
			if first.Command = args; len(args) == 0 {
				first.Command = []string{"/bin/sh"}
			}
			// A stream is not retried, so a plain call first finds a server that answers.
			if _, err := c.GetIdentity(ctx, &stintv1.GetIdentityRequest{}); err != nil {
				return err
			}
			return app.exec(ctx, c, first, !noTerminal)
		}),
	}
	cmd.Flags().StringVar(&first.Task, "task", "", "the task with this `id`")
	cmd.Flags().BoolVarP(&noTerminal, "no-terminal", "T", false, "never give the program a terminal")
	return cmd
}

// findOneInstance reads JOB or JOB/INSTANCE.
func findOneInstance(ctx context.Context, c *client.Client, text string) (key string, instance uint32, err error) {
	key, instances, err := parseTarget(text)
	if err != nil {
		return "", 0, err
	}
	if instances.Len() > 1 {
		return "", 0, usagef("name one instance, not %s", instances)
	}
	return key, instanceMeant(ctx, c, key, instances), nil
}

// instanceMeant returns the instance that was named, or else the job's lowest, which with indices need not be 0.
func instanceMeant(ctx context.Context, c *client.Client, key string, named job.Instances) uint32 {
	if named == nil {
		found, _ := c.GetJob(ctx, &stintv1.GetJobRequest{Job: key}) // the call that follows tells of any error
		named, _ = job.ParseInstances(found.GetSpec().GetIndices())
	}
	if len(named) == 0 {
		return 0
	}
	return named[0].First
}

func (a *app) exec(ctx context.Context, c *client.Client, first *stintv1.ExecRequest, mayUseTerminal bool) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	stream, err := c.Exec(ctx)
	if err != nil {
		return err
	}
	var sending sync.Mutex
	// A failure to send shows as the end of the stream, and Receive has its cause.
	send := func(request *stintv1.ExecRequest) bool {
		sending.Lock()
		defer sending.Unlock()
		return stream.Send(request) == nil
	}

	outputs := map[bool]io.Writer{false: guardTerminal(a.stdout), true: guardTerminal(a.stderr)}
	keyboard, interactive := terminalOf(a.stdin)
	if interactive = interactive && mayUseTerminal && a.windowSize() != nil; interactive {
		before, err := term.MakeRaw(keyboard)
		if err != nil {
			return err
		}
		defer term.Restore(keyboard, before) //nolint:errcheck // nothing more can be done for the terminal
		first.Terminal, first.TerminalType, outputs[false] = a.windowSize(), os.Getenv("TERM"), a.stdout
	}
	send(first)
	context.AfterFunc(ctx, func() { stream.Close() }) // the end of ctx alone does not wake Receive
	go sendInput(a.stdin, send)
	if interactive {
		go onResize(ctx, func() { send(&stintv1.ExecRequest{Terminal: a.windowSize()}) })
	}
	return receiveOutput(stream, outputs)
}

func (a *app) windowSize() *stintv1.TerminalSize {
	screen, ok := terminalOf(a.stdout)
	if !ok {
		return nil
	}
	columns, rows, _ := term.GetSize(screen) // 0 by 0 is a terminal of unknown size
	return &stintv1.TerminalSize{Rows: uint32(rows), Columns: uint32(columns)}
}

func sendInput(input io.Reader, send func(*stintv1.ExecRequest) bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := input.Read(buffer)
		if !send(&stintv1.ExecRequest{Stdin: buffer[:n], CloseStdin: err != nil}) || err != nil {
			return
		}
	}
}

func receiveOutput(stream stintv1connect.InspectServiceExecClientStream, outputs map[bool]io.Writer) error {
	for {
		response, err := stream.Receive()
		switch {
		case errors.Is(err, io.EOF):
			return errors.New("the connection ended before the program did")
		case err != nil:
			return err
		case response.ExitCode == nil:
			if _, err := outputs[response.Stderr].Write(response.Data); err != nil {
				return err
			}
		case response.GetExitCode() == 0:
			return nil
		default:
			return exitCode(response.GetExitCode())
		}
	}
}

// onResize calls resized whenever the terminal changes its size, until ctx ends.
func onResize(ctx context.Context, resized func()) {
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	defer signal.Stop(changes)
	for {
		select {
		case <-ctx.Done():
			return
		case <-changes:
			resized()
		}
	}
}
