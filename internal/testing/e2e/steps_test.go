//go:build linux

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/step"
)

// tasksForSteps returns a client, and a job's tasks once so many of them run.
func tasksForSteps(t *testing.T, dev *Dev, job string, n int) (*client.Client, []*stintv1.Task) {
	t.Helper()
	dev.AwaitTasks(job, "RUNNING", n)
	config, err := client.ReadConfig(dev.Config())
	if err != nil {
		t.Fatal(err)
	}
	c, err := client.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	tasks, err := client.Collect(c.Tasks(t.Context(), &stintv1.ListTasksRequest{Job: job, Active: true}))
	if err != nil {
		t.Fatal(err)
	}
	return c, tasks
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// onWrite calls a function for each write.
type onWrite func()

func (f onWrite) Write(data []byte) (int, error) {
	f()
	return len(data), nil
}

func TestStepRunsRanksInAJobsTasks(t *testing.T) {
	t.Parallel()
	dev, dir := StartDev(t), t.TempDir()
	dev.Run("apply", dev.File(`{kind: batch, job: ml/dev/idle, instances: 2, env: {KEPT: kept, GONE: gone}, command: "sleep 600"}`))
	c, tasks := tasksForSteps(t, dev, "ml/dev/idle", 2)

	var out [2]bytes.Buffer
	exits, err := step.Run(patient(t), c, step.Step{
		Command: []string{"sh", "-c", `echo $STINT_INSTANCE $KEPT$GONE $OWN $(cat); exit $OWN`}, Env: []string{"GONE"}, Dir: dir, Stdin: strings.NewReader("input"),
		Ranks: []step.Rank{
			{Task: tasks[0], Env: []string{"OWN=0"}, Stdout: &out[0], Stdin: true},
			{Task: tasks[1], Env: []string{"OWN=4"}, Stdout: &out[1]},
			{Task: tasks[1], Env: []string{"OWN=0"}, Files: &stintv1.Output{Stdout: "file"}, Stdin: true},
			{Task: tasks[1], Command: []string{"no-such-program"}},
		},
	})
	file, _ := os.ReadFile(filepath.Join(dir, "file"))
	if got := out[0].String() + out[1].String() + string(file); err != nil || got != "0 kept 0 input\n1 kept 4\n1 kept 0 input\n" ||
		exits[0].Code != 0 || exits[1].Code != 4 || exits[3].Code != 127 || exits[3].Err == nil {
		t.Errorf("got %q, %v, %v", got, exits, err)
	}

	// Each of these ends a rank that reads none of its endless input.
	signals := make(chan os.Signal, 1)
	interrupted, interrupt := context.WithCancel(patient(t))
	defer interrupt()
	zeros, err := os.Open("/dev/zero")
	if err != nil {
		t.Fatal(err)
	}
	defer zeros.Close()
	endBy := func(ctx context.Context, end func()) (step.Exit, error) {
		exits, err := step.Run(ctx, c, step.Step{
			Command: []string{"sh", "-c", "echo up; exec sleep 600"}, Stdin: zeros, Signals: signals,
			Ranks: []step.Rank{{Task: tasks[0], Stdin: true, Stdout: onWrite(end)}},
		})
		return exits[0], err
	}
	if exit, err := endBy(patient(t), func() { signals <- syscall.SIGUSR1 }); exit.Signal != int(syscall.SIGUSR1) || err != nil {
		t.Errorf("a signal gave %v, %v", exit, err)
	}
	if exit, err := endBy(patient(t), func() { dev.Try("job", "signal", "ml/dev/idle", "USR2", "--to", "steps") }); exit.Signal != int(syscall.SIGUSR2) || err != nil {
		t.Errorf("a signal to the job's steps gave %v, %v", exit, err)
	}
	if exit, err := endBy(interrupted, interrupt); exit.Signal != int(syscall.SIGKILL) || !errors.Is(err, context.Canceled) {
		t.Errorf("the end of its context gave %v, %v", exit, err)
	}
	dev.AwaitTasks("ml/dev/idle", "RUNNING", 2)
	if exit, _ := endBy(patient(t), func() { dev.Try("job", "kill", "ml/dev/idle") }); exit.Code == 0 {
		t.Errorf("the end of its job gave %v", exit)
	}
}

func TestRunHereOutlivesALeaderAndThenEveryDaemon(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, "--servers", "3")
	cmd := dev.Command("run", "--here", "--", "sh", "-c", "cat; exit 5")
	cmd.Stderr = t.Output()
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	// Far more than the windows hold, so that much is under way at each break.
	const lines = 300_000
	go func() {
		defer input.Close()
		buffered := bufio.NewWriter(input)
		defer buffered.Flush()
		for n := range lines {
			fmt.Fprintf(buffered, "%30d\n", n)
		}
	}()
	n := 0
	for scanner := bufio.NewScanner(output); scanner.Scan(); n++ {
		if scanner.Text() != fmt.Sprintf("%30d", n) {
			t.Fatalf("line %d is %q", n, scanner.Text())
		}
		switch n {
		case lines / 10:
			signalProcess(t, dev, leaderOf(dev), syscall.SIGKILL)
		case lines / 2:
			killWithDaemons(t, dev)
			dev.Start()
		}
	}
	if _ = cmd.Wait(); n != lines || cmd.ProcessState.ExitCode() != 5 {
		t.Errorf("%d lines came, and %s", n, cmd.ProcessState)
	}
}

func TestRunHereHasATerminalAndEndsWithIt(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	// Under nohup the command would inherit an ignored SIGHUP, and rightly go on.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	cmd := dev.Command("run", "--here", "--job", "ann/dev/shell", "--", "sh", "-c",
		`stty size; read line; until [ "$(stty size)" = "50 132" ]; do sleep 0.05; done; echo "got $line" >/dev/tty; exec sleep 600`)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	screen := bufio.NewScanner(terminal)
	await := func(text string) {
		for !strings.Contains(screen.Text(), text) {
			if !screen.Scan() {
				t.Fatalf("%q never came", text)
			}
		}
	}
	await("24 80")
	_, _ = io.WriteString(terminal, "typed\r")
	_ = pty.Setsize(terminal, &pty.Winsize{Rows: 50, Cols: 132})
	await("got typed")
	_ = terminal.Close()
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 128+int(syscall.SIGHUP) {
		t.Errorf("after a hang-up: %s", cmd.ProcessState)
	}
	dev.AwaitTasks("ann/dev/shell", "KILLED", 1)
}

func TestRunDoesNotRepeatItselfIntoAPipe(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, "--resources", "cpus:1;mem:1GiB")
	var stderr bytes.Buffer
	cmd := dev.Command("run", "--job", "ann/dev/once", "--cpus", "1", "--", "sh", "-c", "echo once; exec sleep 600")
	cmd.Stderr = &stderr
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(output)
	first, _ := lines.ReadString('\n')
	dev.Run("quota", "set", "shop", "cpus:1;mem:1GiB")
	dev.Run("run", "--role", "shop", "--tier", "production", "--cpus", "1", "--", "true")
	rest, _ := io.ReadAll(lines)
	if cmd.Wait() == nil || first+string(rest) != "once\n" || !strings.Contains(stderr.String(), "--rerun") || len(dev.Tasks("ann/dev/once")) != 1 {
		t.Errorf("%s after %q and %q", cmd.ProcessState, first+string(rest), &stderr)
	}
}
