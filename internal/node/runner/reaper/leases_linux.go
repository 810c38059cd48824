package reaper

// A task with a lease must end when that runs out, and not before, whichever of
// the node's processes have died or hang. So the agent stores each renewal in a
// file, where a new keeper finds it, and the reaper kills what the keeper has
// failed to end in time.
//
// If both are dead, nothing would. For that each leased process has a fuse: a
// FIFO of which keeper and reaper both hold both ends, and that is set to send
// SIGKILL to the process's group when anything happens to it. When the last of
// the two dies, one end closes before the other, and the kernel sends the signal.

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/node/runner/proc"
)

// fuseName has the boot, the process, and how long it may outlast a renewal.
const fuseName = "%s %d %d %d"

// Leases is one process's hold on the directory of the last renewal and the fuses.
type Leases struct {
	dir, boot string
	held      map[string]fuse
}

type fuse struct {
	ends   [2]int
	length time.Duration
}

// NewLeases returns a hold on a directory that exists.
func NewLeases(dir string) *Leases {
	boot, _ := proc.BootID() // no keeper starts without one
	return &Leases{dir: dir, boot: boot, held: map[string]fuse{}}
}

func (l *Leases) renewal() string { return path.Join(l.dir, "renewed") }

// Renew makes leases count from an uptime, unless they do from a later one. It
// writes in place, which a full disk allows.
func (l *Leases) Renew(from time.Duration) error {
	file, err := os.OpenFile(l.renewal(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(binary.BigEndian.AppendUint64(nil, uint64(max(from, l.From()))), l.boot...))
	return errors.Join(err, file.Close())
}

// From returns the uptime from which leases count, or 0 if none has been granted in this boot.
func (l *Leases) From() time.Duration {
	data, _ := os.ReadFile(l.renewal())
	if len(data) < 8 || string(data[8:]) != l.boot {
		return 0
	}
	return time.Duration(binary.BigEndian.Uint64(data))
}

// Add gives a process that leads a group a fuse, if it has none, and has the caller's parent hold it.
func (l *Leases) Add(process proc.ID, length time.Duration) error {
	err := unix.Mkfifo(path.Join(l.dir, fmt.Sprintf(fuseName, l.boot, process.PID, process.Start, length)), 0o600)
	if err == nil {
		_ = unix.Kill(os.Getppid(), unix.SIGCHLD)
	} else if !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("make a FIFO in %s: %w", l.dir, err)
	}
	return nil
}

// Hold takes hold of all fuses, and deletes those whose groups have gone.
func (l *Leases) Hold() {
	entries, err := os.ReadDir(l.dir)
	if err != nil {
		return
	}
	held := make(map[string]fuse, len(l.held))
	for _, entry := range entries {
		var boot string
		var process proc.ID
		var length time.Duration
		name := entry.Name()
		if _, err := fmt.Sscanf(name, fuseName, &boot, &process.PID, &process.Start, &length); err != nil {
			continue
		}
		if boot != l.boot || process.PID <= 1 || process.Replaced() || errors.Is(unix.Kill(-process.PID, 0), unix.ESRCH) {
			_ = os.Remove(path.Join(l.dir, name))
		} else if f, ok := l.held[name]; ok {
			held[name] = f
			delete(l.held, name)
		} else if ends, err := arm(path.Join(l.dir, name), process.PID); err == nil {
			held[name] = fuse{ends, length}
		}
	}
	for _, f := range l.held {
		_, _ = unix.Close(f.ends[0]), unix.Close(f.ends[1])
	}
	l.held = held
}

func arm(name string, group int) (ends [2]int, err error) {
	const flags = unix.O_NONBLOCK | unix.O_CLOEXEC
	if ends[0], err = unix.Open(name, unix.O_RDONLY|flags, 0); err != nil {
		return ends, err
	}
	if ends[1], err = unix.Open(name, unix.O_WRONLY|flags, 0); err != nil {
		return ends, errors.Join(err, unix.Close(ends[0]))
	}
	for _, end := range ends {
		// These fail only for a group that has just gone.
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETOWN, -group)
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETSIG, int(unix.SIGKILL))
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETFL, unix.O_NONBLOCK|unix.O_ASYNC)
	}
	return ends, nil
}

// Enforce blows the fuses whose time is over.
func (l *Leases) Enforce() {
	if len(l.held) == 0 {
		return
	}
	since := proc.Uptime() - l.From()
	for _, f := range l.held {
		if since > f.length {
			_, _ = unix.Write(f.ends[1], []byte{0})
		}
	}
}
