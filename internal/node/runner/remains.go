package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// noRole stands for that of a task whose record was damaged.
const noRole = "-"

// Remains is the directory, with sandbox and logs, of a task that is not in Tasks.
type Remains struct {
	ID string
	// Role is empty for a task that never started.
	Role string
	// Since is when the task was forgotten, or last prepared.
	Since time.Time
}

// Ended lists the remains on the node, oldest first.
func (r *Runner) Ended() ([]Remains, error) {
	entries, err := os.ReadDir(r.dir.Tasks())
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return r.tasks[entry.Name()] != nil })
	r.mu.Unlock()
	var all []Remains
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && checkID(entry.Name()) == nil {
			role, _ := os.Readlink(r.dir.Forgotten(entry.Name()))
			all = append(all, Remains{ID: entry.Name(), Role: role, Since: info.ModTime()})
		}
	}
	slices.SortStableFunc(all, func(a, b Remains) int { return a.Since.Compare(b.Since) })
	return all, nil
}

// Size returns the space that remains take, with their logs.
func (r *Runner) Size(id string) int64 {
	root, err := os.OpenRoot(r.dir.Task(id))
	if err != nil {
		return 0
	}
	return measure(root, map[uint64]bool{}, 0)
}

// Remove deletes the remains of a task, after which its id may be used again.
func (r *Runner) Remove(id string) error {
	if err := checkID(id); err != nil {
		return err
	}
	r.mu.Lock()
	inUse := r.tasks[id] != nil
	delete(r.prepared, id)
	r.mu.Unlock()
	if inUse {
		return fmt.Errorf("task %s is running, or its end has yet to be acknowledged", id)
	}
	return removeTree(r.dir.Task(id))
}

// Empty deletes all that DiskUse counts of a task that has ended. Its logs stay.
func (r *Runner) Empty(id string) error {
	if err := checkID(id); err != nil {
		return err
	}
	return errors.Join(removeTree(r.dir.Sandbox(id)), removeTree(r.dir.Temp(id)), removeTree(filepath.Join(r.dir.Bundle(id), protocol.BundleLayer)))
}

// removeTree also deletes directories that a task made read-only.
func removeTree(dir string) error {
	err := os.RemoveAll(dir)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(path, private)
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// blockBytes is the unit of Stat_t.Blocks.
const blockBytes = 512

// DiskUse returns the space that a task's sandbox takes, with its temporary
// directory, what a container has written over its image, and the deleted files
// that it holds open. Its logs count in its role's logfile.Share instead.
func (r *Runner) DiskUse(id string) (int64, error) {
	if err := checkID(id); err != nil {
		return 0, err
	}
	sandbox, err := r.dir.OpenSandbox(id)
	if err != nil {
		return 0, err
	}
	linked := map[uint64]bool{}
	total := measure(sandbox, linked, 0) + r.deletedButOpen(id)
	for _, dir := range []string{r.dir.Temp(id), filepath.Join(r.dir.Bundle(id), protocol.BundleLayer)} {
		if root, err := os.OpenRoot(dir); err == nil {
			total += measure(root, linked, 0)
		}
	}
	return total, nil
}

// measure adds up a tree that may be changing, and closes it. A file with
// several names counts once.
func measure(root *os.Root, linked map[uint64]bool, depth int) (total int64) {
	const mostDepth = 1000
	defer root.Close()
	dir, err := root.Open(".")
	if err != nil {
		return 0
	}
	names, _ := dir.Readdirnames(-1)
	_ = dir.Close()
	for _, name := range names {
		info, err := root.Lstat(name)
		if err != nil {
			continue
		}
		stat := statOf(info)
		if stat.Nlink > 1 {
			if linked[stat.Ino] {
				continue
			}
			linked[stat.Ino] = true
		}
		total += stat.Blocks * blockBytes
		if info.IsDir() && depth < mostDepth {
			// Through "/.", so that a FIFO swapped in meanwhile is not opened.
			if child, err := root.OpenRoot(name + "/."); err == nil {
				total += measure(child, linked, depth+1)
			}
		}
	}
	return total
}
