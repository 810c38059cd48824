package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
)

func (c *command) salloc(ctx context.Context, args []string) error {
	known := jobFlags(sallocFlags)
	given, args, err := syntax.Parse(known, args)
	if err != nil {
		return err
	}
	options := append(optionsFromEnvironment("SALLOC_", known), given...)
	if err := cmp.Or(c.answerAboutItself(given, "[COMMAND [ARGUMENT...]]", known), c.judge(options)); err != nil {
		return err
	}
	if len(args) == 0 {
		args = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}
	}
	s, err := c.prepare(ctx, options, "interactive")
	var a *allocation
	if err == nil {
		a, err = c.allocate(ctx, s, !options.Has("no-shell"))
	}
	if err != nil {
		return fmt.Errorf("Job submit/allocate failed: %s", describe(err)) //nolint:staticcheck // Slurm's words
	}
	c.informf(options, "Granted job allocation %s", a.id())
	if options.Has("no-shell") {
		return nil
	}
	return exitCode(c.own(ctx, a, func(ctx context.Context) int {
		code, err := c.runOwner(ctx, s, a, args)
		if err != nil {
			c.notef("error: %v", err)
		}
		if ctx.Err() != nil {
			c.notef("Job allocation %s has been revoked.", a.id())
		} else {
			c.informf(options, "Relinquishing job allocation %s", a.id())
		}
		return code
	}))
}

// runOwner runs salloc's command on this machine, and hangs up on it if the allocation ends.
func (c *command) runOwner(ctx context.Context, s *submission, a *allocation, args []string) (int, error) {
	// It holds the record of the steps, and the commands: a Slurm on this machine would not know the job.
	dir, err := os.MkdirTemp("", "stint-salloc")
	if err != nil {
		return 1, err
	}
	defer os.RemoveAll(dir)
	self, err := os.Executable()
	if err = cmp.Or(err, link(dir, self)); err != nil {
		return 1, err
	}
	env := placedVariables(a.GetNumber(), a.hosts(), a.partition(), a.GetQueue(), a.GetTier())
	maps.Copy(env, s.Spec.Env)
	env[stepsVariable], env["PATH"] = dir, dir+":"+os.Getenv("PATH")
	if own := filepath.Join(dir, args[0]); slices.Contains(Commands(), args[0]) {
		args[0] = own
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = s.dir, c.stdin, c.stdout, c.stderr
	cmd.Env = slices.DeleteFunc(os.Environ(), describesOuterJob)
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGHUP) }, partingTime
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	defer close(signals)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return 127, err
	}
	go func() {
		for received := range signals {
			switch received {
			case os.Interrupt, syscall.SIGQUIT: // the terminal sends these to the command itself
			case syscall.SIGTERM: // which an interactive shell would ignore
				_ = cmd.Process.Signal(syscall.SIGHUP)
			default:
				_ = cmd.Process.Signal(received)
			}
		}
	}()
	err = cmd.Wait()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	if _, exited := errors.AsType[*exec.ExitError](err); exited || ctx.Err() != nil {
		err = nil
	}
	return cmd.ProcessState.ExitCode(), err
}
