package runner

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// ReplaceFile gives a file in a running task's sandbox other content, at one
// stroke: a reader finds all of the old or all of the new. The sandbox is the
// task's, so any name in it may be a link, and none is followed out of it. A secret
// file is one that WriteSecrets wrote.
func (r *Runner) ReplaceFile(id, path string, content []byte, secret bool) error {
	sandbox, err := r.dir.OpenSandbox(id)
	if err != nil {
		return err
	}
	defer sandbox.Close()
	owner, err := sandbox.Stat(".")
	if err != nil {
		return err
	}
	path, mode := filepath.Clean(path), fs.FileMode(0o600)
	if old, err := sandbox.Lstat(path); err == nil && old.Mode().IsRegular() {
		mode = old.Mode().Perm()
	}
	// Not beside the file, where a pattern such as conf.d/* could match it.
	draft := ".stint-" + rand.Text()
	file, err := sandbox.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	_, err = file.Write(content)
	if stat := statOf(owner); os.Geteuid() == 0 {
		err = errors.Join(err, file.Chown(int(stat.Uid), int(stat.Gid)))
	}
	if err = errors.Join(err, file.Chmod(mode), file.Close()); err == nil {
		err = sandbox.Rename(draft, path)
	}
	if err != nil {
		_ = sandbox.Remove(draft)
		return fmt.Errorf("write %s: %w", path, err)
	}
	// The task may just have ended, and its secret files have been deleted.
	if secret && !r.dir.KeepsSecret(id, path) {
		return sandbox.Remove(path)
	}
	return nil
}
