//go:build linux && amd64 && guest

package runner

import (
	"os"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/testing/guesttest"
)

// TestUnderCgroupV2 boots an emulated machine that runs testdata/guest-init.sh.
// It needs busybox-static and runc.
func TestUnderCgroupV2(t *testing.T) {
	runc, err := ContainerOptions{}.findRuntime()
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	machine := guesttest.New(t)
	machine.Copy("init", "testdata/guest-init.sh")
	machine.Module("fs/overlayfs/overlay")
	machine.Copy("bin/busybox", staticBusybox(t))
	machine.Program("bin/runc", runc)
	machine.Program("bin/runner.test", self)
	wantEqual(t, strings.Contains(machine.Run("root-group", "delegated", "delegated-to-a-user", "shared"), "no tests to run"), false)
}

func TestInASharedGroupTasksAreTrackedButNotLimited(t *testing.T) {
	if os.Getenv("IN_SHARED_GROUP") == "" {
		t.Skip("runs in the guest")
	}
	n := newNode(t, Options{})
	if notes := strings.Join(n.Unenforced(), "\n"); !strings.Contains(notes, "other processes share the agent's cgroup") {
		t.Errorf("the notes are %q", notes)
	}
	task := shell("a", daemonize+"sleep 600")
	task.Config.Resources = resource.Quantities{resource.Mem: 1}
	n.start(task)
	orphan := n.process("a", "orphan")
	n.Stop("a", 0, job.ReasonKilled, "")
	n.wantExit("a", job.ReasonKilled, 137)
	wantEqual(t, orphan.Alive(), false)
}
