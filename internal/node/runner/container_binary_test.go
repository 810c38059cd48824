//go:build linux

package runner

import (
	"os"
	"os/exec"
	"path/filepath"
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
}
