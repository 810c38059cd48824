package runner

// A volume is the directory volumes/ID, with a label that says whose it is and the
// directory that tasks get. It is made and deleted by renaming, so a crash leaves
// all of it or none. Nothing but RemoveVolume deletes one.

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// Volume is a volume as its node knows it.
type Volume = protocol.Volume

const (
	labelFile    = "volume.json"
	labelVersion = 1
	// These begin the names of volumes that are half made and half deleted.
	unmadePrefix, deletedPrefix = ".new-", ".deleted-"
)

// label is what a volume says of itself, for a cluster that has no record of it.
type label struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Bytes   int64  `json:"bytes"`
}

// ErrNoVolume means that a volume which was on the node is not there.
var ErrNoVolume = errors.New("the volume is missing")

func (r *Runner) volumeDir(id string) string { return filepath.Join(r.dir.Volumes(), id) }

// VolumeData returns the path on the node of the directory that tasks get.
func (r *Runner) VolumeData(id string) string { return filepath.Join(r.volumeDir(id), "data") }

// OpenVolume readies a volume for a task of an account. Unless it is known to
// exist, it is made if need be. Calls for one volume must not overlap.
func (r *Runner) OpenVolume(v Volume, exists bool, account *Account, container bool) error {
	user, err := account.user()
	if err := errors.Join(err, checkID(v.ID)); err != nil {
		return err
	}
	data, err := os.Lstat(r.VolumeData(v.ID))
	switch {
	case errors.Is(err, fs.ErrNotExist) && exists:
		return ErrNoVolume
	case errors.Is(err, fs.ErrNotExist):
		err = r.makeVolume(v, user)
	case err == nil && !data.IsDir():
		return ErrNoVolume
	case err == nil:
		err = writeLabel(r.volumeDir(v.ID), v)
	}
	if err == nil {
		err = r.guardVolume(v.ID, container)
	}
	if err != nil {
		return nodeFault(err)
	}
	return nil
}

func (r *Runner) makeVolume(v Volume, user *protocol.User) error {
	draft := r.volumeDir(unmadePrefix + v.ID)
	data := filepath.Join(draft, "data")
	for _, step := range []func() error{
		func() error {
			return errors.Join(removeTree(draft), os.MkdirAll(data, private), os.Chmod(r.dir.Volumes(), searchable))
		},
		// Like a container's other directories, it is open to all of its users.
		func() error { return errors.Join(os.Chmod(data, 0o755), give(os.Lchown, data, user)) },
		func() error { return writeLabel(draft, v) },
		func() error { return os.Rename(draft, r.volumeDir(v.ID)) },
		func() error { return errors.Join(durable.SyncDir(r.dir.Volumes()), durable.SyncDir(string(r.dir))) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func writeLabel(dir string, v Volume) error {
	wanted := label{labelVersion, v.Name, v.Size.Bytes()}
	if had, err := readLabel(dir); err == nil && had == wanted {
		return nil
	}
	text, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dir, labelFile), append(text, '\n'))
}

func readLabel(dir string) (l label, err error) {
	text, err := os.ReadFile(filepath.Join(dir, labelFile))
	if err == nil {
		err = json.Unmarshal(text, &l)
	}
	return l, err
}

// guardVolume keeps other accounts out. A container gets the data by a mount, so
// the directory above can be closed. Any other task must pass through that one.
func (r *Runner) guardVolume(id string, container bool) error {
	if container {
		return os.Chmod(r.volumeDir(id), private)
	}
	if err := os.Chmod(r.VolumeData(id), private); err != nil {
		return err
	}
	return os.Chmod(r.volumeDir(id), searchable)
}

// giveIfEmpty hands a volume that holds nothing yet to a container's user.
func (r *Runner) giveIfEmpty(id string, uid, gid int) error {
	dir, err := os.Open(r.VolumeData(id))
	if err != nil {
		return err
	}
	defer dir.Close()
	if names, _ := dir.Readdirnames(1); len(names) > 0 {
		return nil
	}
	return dir.Chown(uid, gid)
}

// Volumes lists the node's volumes in order of id. One that is half deleted is
// among them, without a name, for as long as it takes disk.
func (r *Runner) Volumes() ([]Volume, error) {
	entries, err := os.ReadDir(r.dir.Volumes())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var volumes []Volume
	for _, entry := range entries {
		id, deleted := strings.CutPrefix(entry.Name(), deletedPrefix)
		if checkID(id) != nil || !entry.IsDir() {
			continue
		}
		if data, err := os.Lstat(r.VolumeData(id)); deleted || err == nil && data.IsDir() {
			l, _ := readLabel(r.volumeDir(id)) // without it, the data still serves a cluster that knows the id
			volumes = append(volumes, Volume{ID: id, Name: l.Name, Size: resource.FromBytes(l.Bytes)})
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return volumes, nil
}

// VolumeUse returns the space that a volume's data takes.
func (r *Runner) VolumeUse(id string) (int64, error) {
	root, err := os.OpenRoot(r.VolumeData(id))
	if err != nil {
		return 0, err
	}
	return measure(root, map[uint64]bool{}, 0), nil
}

// RemoveVolume deletes a volume with its data, if it is there. No task may use it.
func (r *Runner) RemoveVolume(id string) error {
	if err := checkID(id); err != nil {
		return err
	}
	deleted := r.volumeDir(deletedPrefix + id)
	if err := errors.Join(removeTree(deleted), removeTree(r.volumeDir(unmadePrefix+id))); err != nil {
		return err
	}
	if err := os.Rename(r.volumeDir(id), deleted); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("delete volume %s: %w", id, err)
	}
	// Or a crash could bring it back, and the cluster take it for one that it had not heard of.
	return errors.Join(durable.SyncDir(r.dir.Volumes()), removeTree(deleted))
}
