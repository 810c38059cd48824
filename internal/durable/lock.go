package durable

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Lock creates a directory if need be and claims it until the result is closed
// or the process ends. It fails at once if the directory is claimed already.
// Child processes do not inherit the claim.
func Lock(dir string) (io.Closer, error) {
	// Searchable by all, since tasks' sandboxes may lie beneath.
	if err := os.MkdirAll(dir, 0o711); err != nil {
		return nil, fmt.Errorf("cannot create the data directory: %w; choose another with --data-dir", err)
	}
	file, err := os.OpenFile(filepath.Join(dir, "stint.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot use the data directory: %w; choose another with --data-dir", err)
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		defer file.Close()
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("cannot lock the data directory %s: %w", dir, err)
		}
		return nil, fmt.Errorf("the data directory %s is in use by %s; stop it, or choose another with --data-dir", dir, holder(file))
	}
	// The pid only improves a message, so a full disk must not fail the claim.
	_, _ = file.WriteAt(fmt.Appendf(nil, "%-10d\n", os.Getpid()), 0)
	return claim{file}, nil
}

type claim struct{ file *os.File }

// Close unlocks explicitly: a child between fork and exec shares the descriptor.
func (c claim) Close() error {
	return errors.Join(syscall.Flock(int(c.file.Fd()), syscall.LOCK_UN), c.file.Close())
}

func holder(lock *os.File) string {
	text, _ := io.ReadAll(io.LimitReader(lock, 32))
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return fmt.Sprintf("another process (pid %d)", pid)
	}
	return "another process"
}
