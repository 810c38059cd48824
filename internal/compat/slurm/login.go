package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// loginPatience is how long the user's login files may take.
const loginPatience = 30 * time.Second

// loginEnvironment returns the variables that the user has after a fresh login, such
// as the function `module`. Slurm logs in on the job's node. This does so where the job
// is submitted, which has the same home and costs an array's members nothing.
func loginEnvironment(ctx context.Context) ([]string, error) {
	// Login files may print anything before the mark.
	const mark = "STINT-LOGIN-ENVIRONMENT"
	ctx, cancel := context.WithTimeout(ctx, loginPatience)
	defer cancel()
	shell := cmp.Or(os.Getenv("SHELL"), "/bin/sh")
	cmd := exec.CommandContext(ctx, shell, "-c", "echo "+mark+"; exec /usr/bin/env -0")
	cmd.Args[0], cmd.Env = "-"+filepath.Base(shell), []string{"PATH=" + defaultPath, "SHELL=" + shell}
	for _, name := range []string{"HOME", "USER", "LOGNAME"} {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	// It gets no terminal to ask at, and is not waited for by way of an agent that it starts.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	out, err := cmd.Output()
	_, list, found := strings.Cut(string(out), mark+"\n")
	if !found || !cmd.ProcessState.Success() {
		return nil, fmt.Errorf("%s did not list them: %w", shell, cmp.Or(ctx.Err(), err, errLoginLeft))
	}
	return slices.DeleteFunc(strings.Split(list, "\x00"), func(pair string) bool {
		name, _, valid := strings.Cut(pair, "=")
		return !valid || strings.HasPrefix(name, "STINT_") || slices.Contains([]string{"PWD", "OLDPWD", "SHLVL", "_"}, name)
	}), nil
}

var errLoginLeft = errors.New("a login file exits, or starts another shell")
