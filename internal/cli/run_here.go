package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/protocol/steplink"
	"github.com/stint-scheduler/stint/internal/step"
)

// takeSurroundings gives a task the caller's directory, umask and variables, but for those that it states.
func (a *app) takeSurroundings(t *job.Template) error {
	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("--here: %w", err)
	}
	t.Workdir, t.Umask = job.LiteralPath(dir), step.Umask()
	if t.Env == nil {
		t.Env = map[string]string{}
	}
	for _, pair := range step.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if _, stated := t.Env[name]; !stated && job.CanCarry(name, value) {
			t.Env[name] = value
		} else if !stated {
			a.notef("warning: variable %.60q is left out: its name has a space, or it is too long or not UTF-8", name)
		}
	}
	return nil
}

// attach joins the caller's streams to those of a task's command, until that ends.
func (r *oneRun) attach(ctx context.Context, task *stintv1.Task, stdout io.Writer) error {
	// Output that nobody takes ends the job as any kill does, with its grace.
	var unwritten error
	orKill := func(w io.Writer) io.Writer {
		return writerFunc(func(data []byte) (err error) {
			if unwritten == nil {
				if _, unwritten = w.Write(data); unwritten != nil {
					err = r.kill(ctx)
				}
			}
			return err
		})
	}
	rank := step.Rank{Task: task, Stdin: true, Stdout: orKill(guardTerminal(stdout)), Stderr: orKill(guardTerminal(r.app.stderr))}
	s := step.Step{Name: steplink.Main, Stdin: r.app.stdin}
	// A terminal joins the two outputs, so it is only for a caller who has them joined.
	if _, joined := terminalOf(r.app.stderr); joined {
		if s.Terminal = step.OpenTerminal(r.app.stdin, stdout); s.Terminal != nil {
			rank.Stdout = orKill(stdout)
		}
	}
	s.Ranks = []step.Rank{rank}
	exits, err := step.Run(ctx, r.c, s)
	switch err = cmp.Or(unwritten, err); {
	case errors.Is(err, syscall.EPIPE) || ctx.Err() != nil:
		return err
	case err != nil:
		return failuref("pass on the output of task %s: %w", task.Id, err)
	case exits[0].Err != nil && !errors.Is(exits[0].Err, step.ErrTaskEnded):
		r.app.notef("stint: %v", exits[0].Err)
	}
	return nil
}

type writerFunc func(data []byte) error

func (f writerFunc) Write(data []byte) (int, error) { return len(data), f(data) }

// hintAtHere explains the failure of a command that names a file of the caller's directory.
func (a *app) hintAtHere(args []string) {
	for _, arg := range args {
		for _, word := range append(strings.Fields(arg), arg) {
			if _, err := os.Stat(word); err == nil && !filepath.IsAbs(word) && strings.Trim(word, "./") != "" {
				a.notef("stint: %s is in this directory, but the task ran in an empty sandbox; add --here to run it in this one", word)
				return
			}
		}
	}
}
