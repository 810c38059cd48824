package keeper

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

const sharedMemory = "/dev/shm"

// shm gives each task with a View a /dev/shm that goes with it, so that no memory
// stays taken. A gang's members share one, until the last of them ends, because
// MPI's ranks on one node talk through it.
type shm struct {
	// root, in the node's own /dev/shm, has a directory for each task or gang.
	root  string
	tasks map[string]int
}

func shmOwner(launch *protocol.Launch) string {
	if launch.View != nil && launch.View.Gang {
		return launch.Job
	}
	return launch.ID
}

func (s shm) dir(launch *protocol.Launch) string {
	return filepath.Join(s.root, fmt.Sprintf("%.12x", sha256.Sum256([]byte(shmOwner(launch)))))
}

func (s shm) enter(launch *protocol.Launch) {
	if launch.View != nil {
		s.tasks[shmOwner(launch)]++
	}
}

func (s shm) leave(launch *protocol.Launch, spawner *spawner) {
	if launch.View == nil {
		return
	} else if s.tasks[shmOwner(launch)]--; s.tasks[shmOwner(launch)] > 0 {
		return
	}
	delete(s.tasks, shmOwner(launch))
	dir, spent := s.dir(launch), filepath.Join(s.root, "spent-"+launch.ID)
	// On the spawner, and so before the job's next task starts.
	spawner.do(func() {
		if checkPrivate(s.root) == nil && os.Rename(dir, spent) == nil {
			go func() { _ = os.RemoveAll(spent) }()
		}
	})
}

// mountShm shows a directory, which it makes if need be, as /dev/shm.
func mountShm(dir string) error {
	root := filepath.Dir(dir)
	if err := os.Mkdir(root, 0o700); errors.Is(err, fs.ErrNotExist) {
		return nil // the node has none
	} else if err := checkPrivate(root); err != nil {
		return err
	}
	_ = os.Mkdir(dir, 0o700) // another member of its gang may have, just now
	_ = os.Chmod(dir, 0o777|fs.ModeSticky)
	if err := unix.Mount(dir, sharedMemory, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mount %s: %w", sharedMemory, err)
	}
	return nil
}

// checkPrivate refuses a directory that another user has made in its place.
func checkPrivate(dir string) error {
	var stat unix.Stat_t
	if err := unix.Lstat(dir, &stat); err != nil || int(stat.Uid) != os.Geteuid() || stat.Mode != unix.S_IFDIR|0o700 {
		return fmt.Errorf("%s is not the keeper's own directory; remove it", dir)
	}
	return nil
}
