//go:build linux

package runner

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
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
