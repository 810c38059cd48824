//go:build linux

package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/protocol/steplink"
)

func TestContainerCanRunTheNodesBinaryButNotChangeIt(t *testing.T) {
	n := newContainerNode(t, Options{})
	task := n.shell("shown", "(exec -a echo "+ContainerBinary+" ran); grep -c ' "+ContainerBinary+" ro,' /proc/self/mountinfo")
	n.Runner.options.Binary = staticBusybox(t)
	wantEqual(t, n.output(task), "ran\n1\n")

	task = n.shell("removed", "test ! -e "+ContainerBinary)
	n.Runner.options.Binary = filepath.Join(t.TempDir(), "stint")
	n.output(task)
}

func TestProcessesOfAPlanShareOneContainer(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	binary := filepath.Join(searchableDir(t), "stint")
	must(t, exec.Command("cp", self, binary).Run())
	n := newContainerNode(t, Options{Binary: binary})
	needStatic(t, binary)
	step := func(name, script string, phase job.Phase, after ...int) job.Process {
		return job.Process{Name: name, Command: job.Command{Shell: script}, Phase: phase, After: after, MaxFailures: 1}
	}
	task := n.shell("a", "")
	task.Plan = job.Plan{MaxFailures: 1, Grace: time.Minute, Processes: []job.Process{
		step("prepare", "echo prepared >/tmp/shared", job.Work),
		step("serve", "trap 'echo stopped; exit 3' TERM; cat /tmp/shared /app/greeting; "+untilGo, job.Work, 0),
		step("tidy", "pwd", job.Final),
	}}
	n.start(task)
	n.awaitOutput("a", "hello")
	n.killKeeper(n.keeper())
	n.Stop("a", time.Minute, job.ReasonKilled, "")
	n.wantExit("a", job.ReasonKilled, 3)
	wantEqual(t, n.log("a", Stdout), "prepared\nhello\nstopped\n/sandbox\n")

	task.ID, task.Plan.Processes = "b", []job.Process{{Name: "waits", Command: job.Command{Shell: "echo once; false"}, Pause: time.Hour}}
	anchor := identify(t, n.start(task).PID)
	eventually(t, "its process waits out its pause", func() bool { return strings.Contains(n.log("b", Stderr), "runs again") })
	anchor.Signal(syscall.SIGTERM)
	n.wantExit("b", job.ReasonExited, 143)
}

func TestContainerHasAWorkdirOutputAndSteps(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	binary := filepath.Join(searchableDir(t), "stint")
	must(t, exec.Command("cp", self, binary).Run())
	n := newContainerNode(t, Options{Binary: binary})
	needStatic(t, binary)
	own := n.shell("own", "")
	own.Config.Command, own.Config.Output = job.Command{}, job.Output{Stdout: "/sandbox/{task}.log"}
	wantEqual(t, n.output(own), "")
	wantFile(t, filepath.Join(n.SandboxDir("own"), "own.log"), "hello\nimage image\n")
	must(t, n.Archive("own", ".", io.Discard))

	task := n.shell("a", "pwd; sleep 600")
	task.Config.Workdir = "/app"
	n.start(task)
	n.awaitOutput("a", "/app\n")
	// The first relay is killed once the rank runs. The second finds it still running.
	send := func(message *stintv1.StepMessage) io.Reader {
		input, feed := io.Pipe()
		t.Cleanup(func() { _ = input.Close() })
		go func() {
			frame, _ := steplink.Frame(message)
			_, _ = feed.Write(frame)
		}()
		return input
	}
	attach := func(create bool, until string, message *stintv1.StepMessage) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		seen := &watcher{text: until, found: cancel}
		if code, err := n.Attach(ctx, "a", "one", create, Command{Stdin: send(message), Stdout: seen, Stderr: t.Output()}); !errors.Is(err, context.Canceled) {
			t.Fatalf("code %d and %v, after %q", code, err, seen.all)
		}
	}
	attach(true, "hello", &stintv1.StepMessage{Number: 1, Body: &stintv1.StepMessage_Start{Start: &stintv1.StepStart{
		Command: [][]byte{[]byte("sh"), []byte("-c"), []byte("cat greeting -")}, Ranks: []*stintv1.StepRank{{Stdin: true}},
	}}})
	attach(false, "still there", &stintv1.StepMessage{Number: 2, Body: &stintv1.StepMessage_Stdin{Stdin: []byte("still there")}})
}

// watcher calls found once a text has been written.
type watcher struct {
	text, all string
	found     func()
}

func (w *watcher) Write(data []byte) (int, error) {
	if w.all += string(data); strings.Contains(w.all, w.text) {
		w.found()
	}
	return len(data), nil
}
