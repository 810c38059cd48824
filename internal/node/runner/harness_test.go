//go:build linux

package runner

import (
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
)

const patience = time.Minute

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "keeper-v1" {
		standInPredecessor(os.Args[2])
		return
	}
	if len(os.Args) == 3 && os.Args[1] == "agent" {
		standInAgent(os.Args[2])
	}
	// The tests mostly wait, so more of them can run at once than there are cores.
	_ = flag.Set("test.parallel", "16")
	os.Exit(m.Run())
}

// node is a Runner that ends its tasks and its keeper when the test does.
type node struct {
	*Runner
	t       testing.TB
	options Options
}

// searchableDir returns a temporary directory that any account can pass through.
func searchableDir(t testing.TB) string {
	dir := t.TempDir()
	must(t, errors.Join(os.Chmod(dir, searchable), os.Chmod(filepath.Dir(dir), searchable)))
	return dir
}

func newNode(t testing.TB, options Options) *node {
	t.Helper()
	if options.Dir == "" {
		options.Dir = searchableDir(t)
	}
	n := &node{t: t, options: options}
	n.open()
	t.Cleanup(func() {
		n.restart()
		for _, status := range n.Tasks() {
			n.Stop(status.ID, 0, job.ReasonKilled, "")
		}
		for _, status := range n.Tasks() {
			n.exit(status.ID)
		}
		keeper := n.keeper()
		process, _ := proc.Read(keeper.PID)
		reaper, _ := proc.Read(process.Parent)
		must(t, n.Close())
		eventually(t, "the empty keeper and its reaper exit", func() bool { return !keeper.Alive() && !reaper.Alive() })
		if log, _ := os.ReadFile(n.keeperLog()); bytes.Count(log, []byte("\n")) > bytes.Count(log, []byte("the keeper died with code 137"))+bytes.Count(log, []byte("waking it")) {
			t.Errorf("the keeper complained:\n%s", log)
		}
	})
	return n
}

// inBothModes runs a test with and without cgroups.
func inBothModes(t *testing.T, test func(t *testing.T, n *node)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) {
		t.Parallel()
		test(t, newNode(t, Options{NoCgroups: true}))
	})
	t.Run("cgroups", func(t *testing.T) {
		t.Parallel()
		test(t, newCgroupNode(t, Options{}))
	})
}

func newCgroupNode(t testing.TB, options Options) *node {
	n := newNode(t, options)
	if notes := n.Unenforced(); len(notes) > 0 {
		unavailable(t, notes[0])
	}
	return n
}

// unavailable skips a test that this machine cannot run, except in CI.
func unavailable(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

func (n *node) open() {
	n.t.Helper()
	r, err := Open(n.options)
	must(n.t, err)
	n.Runner = r
}

func (n *node) restart() {
	n.t.Helper()
	must(n.t, n.Close())
	n.open()
}

func (n *node) keeper() proc.ID {
	n.mu.Lock()
	defer n.mu.Unlock()
	process, _ := proc.Read(n.keeperPID)
	return process.ID
}

func (n *node) killKeeper(keeper proc.ID) {
	keeper.Signal(syscall.SIGKILL)
	keeper.Wait()
}

// killBoth kills the keeper after its reaper, so that the tasks fall to init.
func (n *node) killBoth(keeper proc.ID) {
	process, err := proc.Read(keeper.PID)
	must(n.t, err)
	n.killKeeper(identify(n.t, process.Parent))
	n.killKeeper(keeper)
}

func program(id string, argv ...string) Launch {
	task := Launch{Assignment: Assignment{ID: id}}
	task.Config.Command.Args, task.Config.KillGrace = argv, patience
	return task
}

func shell(id, script string) Launch { return program(id, "/bin/sh", "-c", script) }

// untilGo is a line of shell that waits for node.release.
const untilGo = "while [ ! -e go ]; do sleep 0.02; done"

func (n *node) release(id string) {
	must(n.t, os.WriteFile(filepath.Join(n.SandboxDir(id), "go"), nil, 0o644))
}

func (n *node) start(task Launch) Status {
	n.t.Helper()
	must(n.t, n.Start(n.t.Context(), task))
	return n.status(task.ID)
}

func (n *node) status(id string) Status {
	n.t.Helper()
	for _, status := range n.Tasks() {
		if status.ID == id {
			return status
		}
	}
	n.t.Fatalf("task %s is not listed", id)
	return Status{}
}

func (n *node) exit(id string) Exit {
	n.t.Helper()
	eventually(n.t, "task "+id+" ends", func() bool { return n.status(id).Exit != nil })
	return *n.status(id).Exit
}

func (n *node) wantExit(id string, reason job.Reason, code int) Exit {
	n.t.Helper()
	exit := n.exit(id)
	if exit.Reason != reason || exit.Code != code {
		n.t.Fatalf("task %s ended with %+v, want %v and code %d; stderr: %s", id, exit, reason, code, n.log(id, Stderr))
	}
	return exit
}

// output runs a task that must succeed, and returns its standard output.
func (n *node) output(task Launch) string {
	n.t.Helper()
	n.start(task)
	n.wantExit(task.ID, job.ReasonExited, 0)
	return n.log(task.ID, Stdout)
}

func (n *node) log(id string, stream Stream) string {
	n.t.Helper()
	var log bytes.Buffer
	must(n.t, n.Logs(n.t.Context(), id, LogQuery{Stream: stream}, func(_ int64, data []byte) error {
		log.Write(data)
		return nil
	}))
	return log.String()
}

func (n *node) awaitOutput(id, text string) {
	n.t.Helper()
	eventually(n.t, "task "+id+" prints "+text, func() bool {
		exit := n.status(id).Exit // first, since the log is complete by then
		printed := strings.Contains(n.log(id, Stdout), text)
		if !printed && exit != nil {
			n.t.Fatalf("task %s ended with %+v before it printed %q; stderr: %s", id, exit, text, n.log(id, Stderr))
		}
		return printed
	})
}

// process returns the process whose pid a task writes to a file in its sandbox.
func (n *node) process(id, file string) proc.ID {
	n.t.Helper()
	var pid int
	eventually(n.t, "task "+id+" writes "+file, func() bool {
		text, _ := os.ReadFile(filepath.Join(n.SandboxDir(id), file))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0
	})
	return identify(n.t, pid)
}

func identify(t testing.TB, pid int) proc.ID {
	t.Helper()
	process, err := proc.Read(pid)
	must(t, err)
	return process.ID
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func wantEqual[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
