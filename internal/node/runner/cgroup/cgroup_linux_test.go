package cgroup

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Fork must not be called on the first thread, so that is kept from the tests.
func init() { runtime.LockOSThread() }

func TestLimitsBecomeTheKernelsSettings(t *testing.T) {
	for name, c := range map[string]struct {
		config job.Config
		v1, v2 string
	}{
		"a task that states nothing has a weight": {job.Config{}, "cpu.shares=102", "cpu.weight=10 memory.oom.group=1"},
		"a cap": {
			job.Config{Template: job.Template{Resources: resource.Quantities{resource.CPUs: 1500}, CPUCap: true}},
			"cpu.shares=1536 cpu.cfs_quota_us=150000", "cpu.weight=150 cpu.max=150000 memory.oom.group=1",
		},
		"the least cap that the kernel takes": {
			job.Config{Template: job.Template{Resources: resource.Quantities{resource.CPUs: 1}, CPUCap: true}},
			"cpu.shares=2 cpu.cfs_quota_us=1000", "cpu.weight=1 cpu.max=1000 memory.oom.group=1",
		},
		"memory without swap, and processes": {
			job.Config{Template: job.Template{Resources: resource.Quantities{resource.Mem: resource.One}, MaxProcesses: 9}},
			"cpu.shares=102 memory.limit_in_bytes=1048576 memory.memsw.limit_in_bytes=1048576 pids.max=9",
			"cpu.weight=10 memory.max=1048576 memory.swap.max=0 memory.oom.group=1 pids.max=9",
		},
		"revocable work comes last": {job.Config{Scheduling: job.Scheduling{Tier: job.Revocable}}, "cpu.shares=2 cpu.idle=1", "cpu.weight=1 cpu.idle=1 memory.oom.group=1"},
	} {
		for want, settings := range map[string]func(Limits) []setting{c.v1: v1Settings, c.v2: v2Settings} {
			var got []string
			for _, s := range settings(LimitsOf(&c.config)) {
				got = append(got, s.file+"="+s.value)
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%s: got %s, want %s", name, got, want)
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newGroup makes a real group beneath the test's own, and checks in the end
// that nothing of it is left.
func newGroup(t *testing.T, limits Limits, denied ...Device) Group {
	tree := OpenTree(fmt.Sprint("stint-test-", os.Getpid()))
	group := tree.Group("a", limits, false)
	t.Cleanup(func() {
		must(t, group.Remove())
		must(t, tree.Close())
		for _, dir := range tree.Root.dirs() {
			if _, err := os.Stat(dir); err == nil {
				t.Errorf("%s is left", dir)
			}
		}
	})
	if len(tree.Unenforced) > 0 || !tree.ControlsDevices() {
		if os.Getenv("CI") != "" {
			t.Fatal(tree.Unenforced)
		}
		t.Skip("needs cgroups and root")
	}
	must(t, group.Create(limits, denied))
	return group
}

// start runs a script in a group, with its output kept.
func start(t *testing.T, group Group, script string) (*exec.Cmd, *strings.Builder) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd, output := exec.Command("/bin/sh", "-c", script), new(strings.Builder)
	cmd.SysProcAttr, cmd.Stdout = &syscall.SysProcAttr{}, output
	var err error
	must(t, group.Fork(cmd.SysProcAttr, func() { err = cmd.Start() }))
	must(t, err)
	return cmd, output
}

func TestAGroupHoldsWhatIsForkedIntoItAndNotTheForker(t *testing.T) {
	group := newGroup(t, Limits{})
	cmd, _ := start(t, group, "exec sleep 600")
	pids, err := group.PIDs()
	_, _ = cmd.Process.Kill(), cmd.Wait()
	if err != nil || !slices.Equal(pids, []int{cmd.Process.Pid}) {
		t.Errorf("it holds %v (%v), want only %d", pids, err, cmd.Process.Pid)
	}
	if usage := group.Usage(); usage.CPU == 0 {
		t.Errorf("its use is %+v", usage)
	}
}

func TestAGroupThatWasLeftHalfMadeIsEmpty(t *testing.T) {
	group := newGroup(t, Limits{})
	must(t, os.Remove(group.Dirs["pids"]))
	if pids, err := group.PIDs(); err != nil || len(pids) > 0 {
		t.Errorf("it holds %v (%v)", pids, err)
	}
}

func TestAGroupTellsOfAKillForWantOfMemory(t *testing.T) {
	group := newGroup(t, Limits{MemoryBytes: 16 << 20})
	if killed, _ := group.OutOfMemory(); killed {
		t.Error("it tells of one before anything has run")
	}
	cmd, _ := start(t, group, "dd if=/dev/zero of=/dev/null bs=104857600 count=1")
	_ = cmd.Wait()
	if killed, peak := group.OutOfMemory(); !killed || peak > 20<<20 {
		t.Errorf("killed is %t, at a peak of %d", killed, peak)
	}
}

func TestAGroupIsDeniedOnlyTheDevicesNamed(t *testing.T) {
	const memoryDevices, zero = 1, 5
	cmd, output := start(t, newGroup(t, Limits{}, Device{memoryDevices, zero}), "for d in zero full; do head -c 1 /dev/$d >/dev/null && echo $d; done")
	if _ = cmd.Wait(); output.String() != "full\n" {
		t.Errorf("it can read %q", output)
	}
}
