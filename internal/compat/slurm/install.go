package slurm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Install links the Commands in a directory to a binary. It replaces only links
// to a Stint, so that Slurm's own commands are safe from it.
func Install(dir, binary string) error {
	for _, name := range Commands() {
		path := filepath.Join(dir, name)
		target, err := os.Readlink(path)
		if !errors.Is(err, fs.ErrNotExist) && target != binary && !strings.HasPrefix(filepath.Base(target), "stint") {
			return fmt.Errorf("%s is in the way; choose a directory without Slurm's own commands, and put it first on PATH", path)
		}
	}
	return link(dir, binary)
}

// link replaces each link in one step, since scripts may be using it.
func link(dir, binary string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range Commands() {
		fresh := filepath.Join(dir, "."+name+".new")
		if err := errors.Join(os.RemoveAll(fresh), os.Symlink(binary, fresh)); err != nil {
			return err
		}
		if err := os.Rename(fresh, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}
