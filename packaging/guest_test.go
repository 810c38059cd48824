//go:build linux && amd64 && guest

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stint-scheduler/stint/internal/testing/guesttest"
)

// TestUnitsUnderSystemd boots this machine's own systemd, with cgroup v2, and has
// it run testdata/guest.sh against the package's units.
func TestUnitsUnderSystemd(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "stint")
	build := exec.Command("go", "build", "-o", binary, "../cmd/stint")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	machine := guesttest.New(t)
	machine.Copy("init", "testdata/guest.sh")
	machine.Copy("bin/stint", binary)
	machine.Copy("bin/busybox", "/bin/busybox")
	for _, program := range []string{"lib/systemd/systemd", "bin/systemctl", "bin/systemd-run"} {
		machine.Program(program, "/"+program)
	}
	for _, unit := range []string{"stint-server.service", "stint-agent.service"} {
		machine.Copy("lib/systemd/system/"+unit, "systemd/"+unit)
	}
	machine.Run("start", "restart", "kill", "new-task", "last-to-die")
}
