package durable

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := WriteFile(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	failure := errors.New("full")
	err := Write(path, func(w io.Writer) error {
		fmt.Fprint(w, "half")
		return failure
	})
	text, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if info, _ := os.Stat(path); !errors.Is(err, failure) || string(text) != "old" || len(entries) != 1 || info.Mode() != 0o600 {
		t.Errorf("got %v, %q and %v", err, text, entries)
	}
}

func TestALockNamesItsHolderAndCanBeReleased(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	for range 2 {
		lock, err := Lock(dir)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Lock(dir); err == nil || !strings.Contains(err.Error(), fmt.Sprint("pid ", os.Getpid())) {
			t.Errorf("got %v", err)
		}
		if err := lock.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
