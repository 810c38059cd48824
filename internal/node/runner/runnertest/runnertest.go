// Package runnertest runs one task under a real keeper, for the tests of what a
// task's plan does.
package runnertest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

// ID is the task's.
const ID = "t42"

// Task is the one task of a node that lasts as long as a test.
type Task struct {
	*runner.Runner
	t   *testing.T
	Dir string
}

// Start writes the files of a launch's configuration, and starts it.
func Start(t *testing.T, launch runner.Launch) *Task {
	t.Helper()
	task := &Task{t: t, Dir: t.TempDir()}
	var err error
	task.Runner, err = runner.Open(runner.Options{Dir: task.Dir, NoCgroups: true})
	task.must(err)
	t.Cleanup(func() {
		if task.Runner.Stop(ID, 0, job.ReasonKilled, ""); len(task.Tasks()) > 0 {
			task.Exit()
		}
		task.must(task.Close())
	})
	sandbox, err := task.Prepare(ID, nil)
	task.must(err)
	for _, file := range launch.Config.Files {
		task.must(sandbox.WriteFile(file.Path, strings.NewReader(file.Content), file.Executable))
	}
	launch.ID, launch.Config.KillGrace = ID, time.Minute
	task.must(task.Start(t.Context(), launch))
	return task
}

func (task *Task) must(err error) {
	task.t.Helper()
	if err != nil {
		task.t.Fatal(err)
	}
}

// Await waits until something holds.
func (task *Task) Await(what string, holds func() bool) {
	task.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			task.t.Fatalf("never saw %s; stdout: %s; stderr: %s", what, task.Log(runner.Stdout), task.Log(runner.Stderr))
		}
	}
}

// Read returns a file of the sandbox, with its spaces folded, once it has any text.
func (task *Task) Read(name string) (text string) {
	task.t.Helper()
	task.Await(name, func() bool {
		content, _ := os.ReadFile(filepath.Join(task.SandboxDir(ID), name))
		text = fold(string(content))
		return text != ""
	})
	return text
}

// Touch makes a file in the sandbox.
func (task *Task) Touch(name string) {
	if err := os.WriteFile(filepath.Join(task.SandboxDir(ID), name), nil, 0o600); err != nil {
		task.t.Error(err)
	}
}

// Stop stops the task once it has written the file "ready".
func (task *Task) Stop() *Task {
	task.t.Helper()
	task.Read("ready")
	task.Runner.Stop(ID, time.Minute, job.ReasonKilled, "")
	return task
}

// Log returns one of the task's streams, with its spaces folded.
func (task *Task) Log(stream runner.Stream) string {
	var log strings.Builder
	task.must(task.Logs(task.t.Context(), ID, runner.LogQuery{Stream: stream}, func(_ int64, data []byte) error {
		_, err := log.Write(data)
		return err
	}))
	return fold(log.String())
}

// Exit waits for the task's end.
func (task *Task) Exit() runner.Exit {
	task.t.Helper()
	task.Await("the task's end", func() bool { return task.Tasks()[0].Exit != nil })
	return *task.Tasks()[0].Exit
}

// Ends checks the task's exit code and its standard output.
func (task *Task) Ends(code int, output string) {
	task.t.Helper()
	if got := task.Exit().Code; got != code || task.Log(runner.Stdout) != output {
		task.t.Errorf("got %d and %q, want %d and %q; stderr: %s", got, task.Log(runner.Stdout), code, output, task.Log(runner.Stderr))
	}
}

func fold(text string) string { return strings.Join(strings.Fields(text), " ") }
