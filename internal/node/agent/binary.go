package agent

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// lastingBinary returns a path to this program that lasts as long as tasks do.
// `go run` removes its binary when it ends, so that one is kept in dir.
func lastingBinary(dir string) (string, error) {
	self, err := os.Executable()
	if err != nil || !strings.Contains(self, "/go-build") {
		return self, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// The old file is replaced, not rewritten: tasks may be running it.
	kept, fresh := filepath.Join(dir, "stint"), filepath.Join(dir, "stint.new")
	if err := os.Remove(fresh); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	defer os.Remove(fresh) // renaming a link onto another to the same file leaves both
	if os.Link(self, fresh) != nil {
		if err := copyProgram(self, fresh); err != nil {
			return "", err
		}
	}
	return kept, os.Rename(fresh, kept)
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Close())
}
