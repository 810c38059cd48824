//go:build linux && amd64 && guest

package runner

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// TestUnderCgroupV2 boots an emulated machine that runs testdata/guest-init.sh.
// It needs Debian's qemu-system-x86, linux-image-cloud-amd64, busybox-static and runc.
func TestUnderCgroupV2(t *testing.T) {
	kernels, _ := filepath.Glob("/boot/vmlinuz-*-cloud-amd64")
	if len(kernels) == 0 {
		t.Fatal("needs linux-image-cloud-amd64")
	}
	kernel := kernels[len(kernels)-1]
	_, release, _ := strings.Cut(kernel, "vmlinuz-")
	modules, _ := filepath.Glob("/lib/modules/" + release + "/kernel/fs/overlayfs/overlay.ko*")
	if len(modules) == 0 {
		t.Fatalf("kernel %s has no overlay module", release)
	}
	runc, err := ContainerOptions{}.findRuntime()
	must(t, err)
	self, err := os.Executable()
	must(t, err)

	archive := initramfs{t: t, has: map[string]bool{".": true}}
	archive.copy("init", "testdata/guest-init.sh")
	archive.copy("lib/"+path.Base(modules[0]), modules[0])
	archive.copy("bin/busybox", staticBusybox(t))
	for name, source := range map[string]string{"bin/runc": runc, "bin/runner.test": self} {
		archive.copy(name, source)
		libraries, _ := exec.Command("ldd", source).Output() // fails for a static binary
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
			archive.copy(strings.TrimPrefix(library[1:], "usr/"), library)
		}
	}
	archive.add("TRAILER!!!", 0, nil)
	initrd := filepath.Join(t.TempDir(), "initrd")
	must(t, os.WriteFile(initrd, archive.Bytes(), 0o600))

	ctx, cancel := context.WithTimeout(t.Context(), 9*time.Minute)
	defer cancel()
	// On a busy host, the kernel's check of its timer would fail the boot.
	console, err := exec.CommandContext(ctx, "qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-m", "1024", "-smp", "2",
		"-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-kernel", kernel, "-initrd", initrd, "-append", "console=ttyS0 loglevel=1 panic=-1 no_timer_check").CombinedOutput()
	t.Logf("console:\n%s", console)
	must(t, err)
	for _, scenario := range []string{"root-group", "delegated", "delegated-to-a-user", "shared"} {
		if !bytes.Contains(console, []byte("scenario "+scenario+" passed")) {
			t.Errorf("scenario %s did not pass", scenario)
		}
	}
	wantEqual(t, bytes.Contains(console, []byte("no tests to run")), false)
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

// initramfs is an archive in cpio's "newc" format.
type initramfs struct {
	bytes.Buffer
	t   *testing.T
	has map[string]bool
}

func (a *initramfs) copy(name, source string) {
	content, err := os.ReadFile(source)
	must(a.t, err)
	a.add(name, syscall.S_IFREG|0o755, content)
}

func (a *initramfs) add(name string, mode int, content []byte) {
	if a.has[name] {
		return
	}
	a.has[name] = true
	a.add(path.Dir(name), syscall.S_IFDIR|0o755, nil)
	a.WriteString("070701")
	for _, field := range []int{len(a.has), mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0} {
		fmt.Fprintf(a, "%08x", field)
	}
	for _, part := range [][]byte{[]byte(name + "\x00"), content} {
		a.Write(part)
		a.Write(make([]byte, -a.Len()&3))
	}
}
