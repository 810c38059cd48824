//go:build faults && linux

package faults

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

var (
	long  = flag.Bool("long", false, "repeat each fault many times")
	kills = flag.Int("kills", 0, "how many leaders to kill, in place of 5, or 100 with -long")
)

// binaryVariable is set for the copy of the tests that runs inside the namespaces.
const binaryVariable = "STINT_FAULTS_BINARY"

var binary = os.Getenv(binaryVariable)

func TestMain(m *testing.M) {
	run := enterNamespaces
	if binary != "" {
		run = func() (int, error) {
			err := errors.Join(
				syscall.Mount("proc", "/proc", "proc", 0, ""),
				syscall.Mount("tmpfs", "/run", "tmpfs", 0, ""), // where ip names namespaces
				exec.Command("ip", "link", "set", "lo", "up").Run(),
			)
			if err != nil {
				return 1, err
			}
			return m.Run(), nil
		}
	}
	code, err := run()
	if err != nil {
		fmt.Fprintln(os.Stderr, "the fault tests need root, ip and nft:", err)
	}
	os.Exit(code)
}

func enterNamespaces() (int, error) {
	dir, err := os.MkdirTemp("", "stint-faults")
	if err != nil {
		return 1, err
	}
	defer os.RemoveAll(dir)
	built := filepath.Join(dir, "stint")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", built, "../../../cmd/stint").CombinedOutput(); err != nil {
		return 1, fmt.Errorf("%w: %s", err, output)
	}
	tests := exec.Command(os.Args[0], os.Args[1:]...)
	tests.Env = append(os.Environ(), binaryVariable+"="+built, "TMPDIR="+dir)
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	tests.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
	}
	if err := tests.Run(); tests.ProcessState == nil {
		return 1, err
	}
	return tests.ProcessState.ExitCode(), nil
}

func rounds(short, many int) int {
	if *long {
		return many
	}
	return short
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
