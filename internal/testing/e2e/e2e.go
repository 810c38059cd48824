// Package e2e drives the real stint binary as a user does, for tests. A cluster
// that it starts listens on a port of its own, and leaves no process behind.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Patience bounds every wait. It is generous, since only a failing test sits it out.
const Patience = time.Minute

// T is the part of a test that the harness uses.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
	Failed() bool
}

var binary string

// Main builds the binary and runs a package's tests. Call it from TestMain.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "stint-e2e")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "stint")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", binary, "github.com/stint-scheduler/stint/cmd/stint")
	if output, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building stint: %v\n%s", err, output))
	}
	m.Run()
}

// Binary returns the path of the binary that Main built.
func Binary() string { return binary }

// Eventually waits until check returns nil, and otherwise fails with its last error.
func Eventually(t T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// Result is how a command came out.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d\nstdout: %s\nstderr: %s", r.Code, r.Stdout, r.Stderr)
}

// Wait runs a command to its end.
func Wait(t T, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatalf("%s: %v", cmd, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Command prepares a stint command that is killed if it outlasts Patience or the test.
func Command(t T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, binary, args...)
}
