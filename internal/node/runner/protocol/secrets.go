package protocol

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// secretList names the files in a task's sandbox that hold secrets. It is
// written before they are, so whoever finds it can delete them.
func (d Dir) secretList(id string) string { return d.join("tasks", id, "secrets") }

// ListSecrets notes the paths, within a task's sandbox, that are about to get secrets.
func (d Dir) ListSecrets(id string, paths []string) error {
	return os.WriteFile(d.secretList(id), []byte(strings.Join(paths, "\x00")), 0o600)
}

// SecretLink is a second name of one of the listed files, by which it is
// emptied wherever the task has moved it.
func (d Dir) SecretLink(id string, index int) string {
	return d.join("tasks", id, "secret-"+strconv.Itoa(index))
}

// KeepsSecret reports whether a clean path is listed, and DeleteSecrets has yet to come to it.
func (d Dir) KeepsSecret(id, path string) bool {
	list, _ := os.ReadFile(d.secretList(id))
	i := slices.IndexFunc(strings.Split(string(list), "\x00"), func(listed string) bool { return filepath.Clean(listed) == path })
	_, err := os.Lstat(d.SecretLink(id, i))
	return err == nil
}

// DeleteSecrets deletes the files that ListSecrets noted, if it did.
func (d Dir) DeleteSecrets(id string) error {
	list, err := os.ReadFile(d.secretList(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	sandbox, err := d.OpenSandbox(id)
	if err != nil {
		return err
	}
	defer sandbox.Close()
	for i, path := range strings.Split(string(list), "\x00") {
		if info, err := os.Lstat(d.SecretLink(id, i)); err == nil && info.Mode().IsRegular() {
			_ = os.Chmod(d.SecretLink(id, i), 0o600) // the task may have made it read-only
		}
		if file, err := os.OpenFile(d.SecretLink(id, i), os.O_WRONLY|os.O_TRUNC|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0); err == nil {
			_ = file.Close()
		}
		_ = os.Remove(d.SecretLink(id, i))
		if errors.Is(sandbox.Remove(path), fs.ErrPermission) {
			_ = sandbox.Chmod(filepath.Dir(path), 0o700) // the task made it read-only
			err = errors.Join(err, sandbox.Remove(path))
		}
	}
	return errors.Join(err, os.Remove(d.secretList(id)))
}

// OpenSandbox goes by way of the task's directory, because a task that runs as
// the agent's own user can replace its sandbox with a link.
func (d Dir) OpenSandbox(id string) (*os.Root, error) {
	task, err := os.OpenRoot(d.Task(id))
	if err != nil {
		return nil, err
	}
	defer task.Close()
	return task.OpenRoot(filepath.Base(d.Sandbox(id)))
}
