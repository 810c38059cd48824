package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// view is a protocol.View with the task's temporary directory and shared memory.
type view struct {
	*protocol.View
	temp, shm string
}

// unshareMounts gives this thread mounts of its own, which still follow the node's.
func unshareMounts() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("create a mount namespace: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("prepare a mount namespace: %w", err)
	}
	return nil
}

// hideProcesses mounts a /proc that shows an account only its own. The group
// named would see all, and is one that nobody has.
func hideProcesses() error {
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "hidepid=invisible,gid=65535"); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	return nil
}

// tryView returns why the keeper cannot give tasks a view, if it cannot.
func tryView() error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // for good: the thread and its mounts end with the goroutine
		err := unshareMounts()
		if err == nil {
			err = hideProcesses()
		}
		result <- err
	}()
	return <-result
}

// during calls fork with the view in place for this thread, which must be
// locked.
func (v view) during(fork func()) error {
	if v.View == nil {
		fork()
		return nil
	}
	home, err := os.Open("/proc/thread-self/ns/mnt")
	if err != nil {
		return err
	}
	defer home.Close()
	defer func() {
		if err := errors.Join(unix.Unshare(unix.CLONE_FS), unix.Setns(int(home.Fd()), unix.CLONE_NEWNS)); err != nil {
			panic(fmt.Errorf("leave a task's mount namespace: %w", err)) // the next task would get this one's files
		}
	}()
	if err := unshareMounts(); err != nil {
		return err
	}
	if err := errors.Join(v.mountTemp(), mountShm(v.shm), hideProcesses()); err != nil {
		return err
	}
	fork()
	return nil
}

func (v view) mountTemp() error {
	// The task can write here, so no link is followed out of it.
	temp, err := os.OpenRoot(v.temp)
	if err != nil {
		return err
	}
	defer temp.Close()
	own, err := temp.Open(".")
	if err != nil {
		return err
	}
	defer own.Close()
	for _, shared := range protocol.TempDirs {
		if info, err := os.Lstat(shared); err != nil || !info.IsDir() || slices.Contains(v.Shared, shared) {
			continue
		}
		kept := map[string]*os.File{}
		for _, path := range v.Kept {
			if file, err := os.OpenFile(path, unix.O_PATH, 0); err == nil {
				defer file.Close()
				kept[path] = file
			}
		}
		if err := unix.Mount(handle(own), shared, "", unix.MS_BIND, ""); err != nil {
			return fmt.Errorf("mount %s: %w", shared, err)
		}
		for path, source := range kept {
			if filepath.Dir(path) != shared {
				continue
			} else if err := keep(source, path); err != nil {
				return fmt.Errorf("mount %s: %w", path, err)
			}
		}
	}
	return nil
}

// keep shows a file or directory again at a path that has just been covered.
func keep(source *os.File, path string) error {
	if err := makeMountPoint(source, path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	target, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer target.Close()
	return unix.Mount(handle(source), handle(target), "", unix.MS_BIND|unix.MS_REC, "")
}

// makeMountPoint makes an empty file or directory, whichever the source is.
func makeMountPoint(source *os.File, path string) error {
	if info, err := source.Stat(); err == nil && info.IsDir() {
		return os.Mkdir(path, 0o755)
	}
	return unix.Mknod(path, unix.S_IFREG|0o644, 0)
}

// handle returns a path that leads to an open file, whatever has become of its name.
func handle(file *os.File) string { return "/proc/thread-self/fd/" + strconv.Itoa(int(file.Fd())) }
