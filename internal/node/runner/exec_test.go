//go:build linux

package runner

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
)

func sh(script string) []string { return []string{"/bin/sh", "-c", script} }

func (n *node) exec(id, script string, wantCode int) string {
	n.t.Helper()
	var output bytes.Buffer
	code, err := n.Exec(n.t.Context(), id, Command{Argv: sh(script), Stdout: &output, Stderr: &output})
	if err != nil || code != wantCode {
		n.t.Fatalf("%q: code %d, error %v, output %q", script, code, err, &output)
	}
	return output.String()
}

// wantTerminal checks that a command gets a controlling terminal, its input and its sizes.
func wantTerminal(t *testing.T, n *node, id string) {
	t.Helper()
	var output bytes.Buffer
	sizes := make(chan WindowSize, 1)
	input, typing := io.Pipe()
	defer typing.Close()
	go func() {
		_, _ = io.WriteString(typing, "typed\n")
		sizes <- WindowSize{Rows: 50, Columns: 132}
	}()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	code, err := n.Exec(ctx, id, Command{
		Argv:  sh(`read line; until [ "$(stty size)" = "50 132" ]; do sleep 0.02; done; echo "got $line $TERM" >/dev/tty; exit 5`),
		Env:   []string{"TERM=vt100"},
		Stdin: input, Stdout: &output, Terminal: &WindowSize{Rows: 24, Columns: 80}, Resize: sizes,
	})
	if err != nil || code != 5 || !strings.Contains(output.String(), "got typed vt100\r") {
		t.Fatalf("code %d, error %v, output %q", code, err, &output)
	}
}

func TestExecRunsInTheTasksContext(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		task := shell("a", "cat /proc/self/cgroup; echo end; sleep 600")
		task.Env = []string{"MODE=live"}
		n.start(task)
		n.awaitOutput("a", "end")
		n.restart()
		wantEqual(t, n.exec("a", "pwd; echo $MODE; exit 9", 9), n.SandboxDir("a")+"\nlive\n")
		wantEqual(t, n.exec("a", "cat /proc/self/cgroup; echo end", 0), n.log("a", Stdout))
		wantTerminal(t, n, "a")

		var output bytes.Buffer
		input := strings.Repeat("0123456789", 100_000)
		_, err := n.Exec(t.Context(), "a", Command{Argv: []string{"cat"}, Stdin: strings.NewReader(input), Stdout: &output})
		must(t, err)
		wantEqual(t, output.String() == input, true)

		_, err = n.Exec(t.Context(), "a", Command{Argv: []string{"no-such-tool"}})
		wantError(t, err, "not found in PATH")
		_, err = n.Exec(t.Context(), "b", Command{Argv: []string{"true"}})
		wantEqual(t, err, ErrNotRunning)
	})
}

func TestExecEndsWithItsContextOrItsTask(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		n.start(shell("a", untilGo))
		results := make(chan error)
		hang := func(ctx context.Context, file string) {
			_, err := n.Exec(ctx, "a", Command{Argv: sh("trap '' TERM; sleep 600 & echo $! >" + file + "; wait"), Stdout: io.Discard})
			results <- err
		}
		ctx, cancel := context.WithCancel(t.Context())
		go hang(ctx, "first")
		go hang(t.Context(), "second")
		first, second := n.process("a", "first"), n.process("a", "second")
		cancel()
		wantEqual(t, <-results, context.Canceled)
		eventually(t, "the cancelled command is gone", func() bool { return !first.Alive() })
		wantEqual(t, second.Alive(), true)

		n.release("a")
		n.wantExit("a", job.ReasonExited, 0)
		wantEqual(t, second.Alive(), false)
		must(t, <-results)
	})
}

func TestExecDoesNotWaitForWhatItLeavesInTheBackground(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		n.start(shell("a", untilGo))
		wantEqual(t, n.exec("a", "setsid sleep 600 & echo $! >left; echo done", 0), "done\n")
		left := n.process("a", "left")
		n.release("a")
		n.exit("a")
		wantEqual(t, left.Alive(), false)
	})
}
