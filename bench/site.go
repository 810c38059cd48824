//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// site is what the trials of one run share.
type site struct {
	// root is the checkout.
	root    string
	scratch string
	// binary is a stint that nothing outside this run is using.
	binary string
}

func newSite(ctx context.Context, parent, binary string) (*site, error) {
	module, err := output(exec.CommandContext(ctx, "go", "env", "GOMOD"))
	if err != nil {
		return nil, err
	}
	s := &site{root: filepath.Dir(strings.TrimSpace(module))}
	if _, err := os.Stat(filepath.Join(s.root, "cmd", "stint")); err != nil {
		return nil, errors.New("run it inside Stint's checkout")
	}
	if parent, err = filepath.Abs(parent); err != nil {
		return nil, err
	}
	if s.scratch, err = os.MkdirTemp(parent, "stint-bench"); err != nil {
		return nil, err
	}
	s.binary = filepath.Join(s.scratch, "stint")
	build := exec.CommandContext(ctx, "install", binary, s.binary)
	if binary == "" {
		build = s.goTool(ctx, "build", "-buildvcs=false", "-ldflags=-w", "-o", s.binary, "./cmd/stint")
	}
	if _, err := output(build); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *site) close() { _ = os.RemoveAll(s.scratch) }

func (s *site) goTool(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = s.root
	return cmd
}

// output runs a command to its end. An error carries the end of what it printed.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, tail(string(stdout)+stderr.String()))
	}
	return string(stdout), err
}

func tail(text string) string { return strings.TrimSpace(text[max(0, len(text)-2000):]) }
