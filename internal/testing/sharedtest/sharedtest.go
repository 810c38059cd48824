// Package sharedtest holds what the tests of many packages share: the seed of
// property tests, and the way to the public data sets, which are not part of the
// project and live in a folder named shared beside it.
package sharedtest

import (
	"os"
	"path/filepath"
	"testing"
)

// Path returns the path of a file or folder among the public data. Where it is
// absent the test is skipped, or fails if CI is set.
func Path(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(ModuleRoot(t), "..", "shared", "data", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatalf("public data is required in CI: %v", err)
		}
		t.Skipf("public data is absent: %v", err)
	}
	return path
}

// ModuleRoot returns the folder that holds go.mod.
func ModuleRoot(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		if filepath.Dir(dir) == dir {
			t.Fatal("no go.mod above the working directory")
		}
		dir = filepath.Dir(dir)
	}
}
