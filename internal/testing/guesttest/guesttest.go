// Package guesttest boots an emulated machine, for tests that need a kernel or an
// init of their own. It needs Debian's qemu-system-x86 and linux-image-cloud-amd64.
package guesttest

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
)

// Machine is the files of one that has yet to boot. Its first process is "init".
type Machine struct {
	t      *testing.T
	kernel string
	// archive is in cpio's "newc" format.
	archive bytes.Buffer
	has     map[string]bool
}

// New returns a machine without files.
func New(t *testing.T) *Machine {
	kernels, _ := filepath.Glob("/boot/vmlinuz-*-cloud-amd64")
	if len(kernels) == 0 {
		t.Fatal("needs linux-image-cloud-amd64")
	}
	return &Machine{t: t, kernel: kernels[len(kernels)-1], has: map[string]bool{".": true}}
}

// Module puts one of the kernel's modules, such as fs/overlayfs/overlay, in /lib.
func (m *Machine) Module(name string) {
	_, release, _ := strings.Cut(m.kernel, "vmlinuz-")
	files, _ := filepath.Glob("/lib/modules/" + release + "/kernel/" + name + ".ko*")
	if len(files) == 0 {
		m.t.Fatalf("kernel %s has no module %s", release, name)
	}
	m.Copy("lib/"+path.Base(files[0]), files[0])
}

// Program copies one, and the libraries that it needs to where this machine has them.
func (m *Machine) Program(name, source string) {
	m.Copy(name, source)
	libraries, _ := exec.Command("ldd", source).Output() // fails for a static binary
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
		m.Copy(strings.TrimPrefix(library[1:], "usr/"), library)
	}
}

// Copy copies a file, and lets anyone run it.
func (m *Machine) Copy(name, source string) {
	content, err := os.ReadFile(source)
	if err != nil {
		m.t.Fatal(err)
	}
	m.add(name, syscall.S_IFREG|0o755, content)
}

func (m *Machine) add(name string, mode int, content []byte) {
	if m.has[name] {
		return
	}
	m.has[name] = true
	m.add(path.Dir(name), syscall.S_IFDIR|0o755, nil)
	m.archive.WriteString("070701")
	for _, field := range []int{len(m.has), mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0} {
		fmt.Fprintf(&m.archive, "%08x", field)
	}
	for _, part := range [][]byte{[]byte(name + "\x00"), content} {
		m.archive.Write(part)
		m.archive.Write(make([]byte, -m.archive.Len()&3))
	}
}

// Run boots the machine, waits until it powers off, and checks that its console
// has a line "scenario NAME passed" for each name. It returns the console.
func (m *Machine) Run(scenarios ...string) string {
	m.add("TRAILER!!!", 0, nil)
	initrd := filepath.Join(m.t.TempDir(), "initrd")
	if err := os.WriteFile(initrd, m.archive.Bytes(), 0o600); err != nil {
		m.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(m.t.Context(), 9*time.Minute)
	defer cancel()
	// On a busy host, the kernel's check of its timer would fail the boot.
	console, err := exec.CommandContext(ctx, "qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-m", "1536", "-smp", "2",
		"-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-kernel", m.kernel, "-initrd", initrd, "-append", "console=ttyS0 loglevel=1 panic=-1 no_timer_check").CombinedOutput()
	if m.t.Logf("console:\n%s", console); err != nil {
		m.t.Fatal(err)
	}
	for _, scenario := range scenarios {
		if !bytes.Contains(console, []byte("scenario "+scenario+" passed")) {
			m.t.Errorf("scenario %s did not pass", scenario)
		}
	}
	return string(console)
}
