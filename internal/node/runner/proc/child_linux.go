package proc

import (
	"errors"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// childInfo is the start of a siginfo_t, as waitid fills it in.
type childInfo struct {
	_                 [3]int32
	_                 [0]uintptr // the union that follows is aligned for a pointer
	pid, uid, outcome int32
}

// cldExited is the si_code of a child that no signal has killed.
const cldExited = 1

// Exited returns a child that has exited, with its code, or else 0. It leaves
// the child dead in the process table until Reap, so that a parent which is
// killed before it has written the code down hands it on with the child.
func Exited() (pid, code int) {
	var info unix.Siginfo
	for errors.Is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil), unix.EINTR) {
	}
	child := (*childInfo)(unsafe.Pointer(&info))
	if info.Code == cldExited {
		return int(child.pid), int(child.outcome)
	}
	return int(child.pid), 128 + int(child.outcome)
}

// Spent is what a child has used, with the children that it has waited for.
type Spent struct {
	CPU time.Duration
	// PeakBytes is that of the largest one of them.
	PeakBytes int64
	// DiskBytes is what they have read from disks and written for them.
	DiskBytes int64
	// Signal is the one that killed it, or 0.
	Signal int
}

// SpentBy measures a child that Exited returned.
func SpentBy(pid int) Spent {
	var info unix.Siginfo
	var usage unix.Rusage
	if unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, &usage) != nil {
		return Spent{}
	}
	spent := Spent{CPU: time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), PeakBytes: int64(usage.Maxrss) << 10} //nolint:unconvert // its type differs between machines
	const blockBytes = 512
	spent.DiskBytes = blockBytes * (int64(usage.Inblock) + int64(usage.Oublock)) //nolint:unconvert // likewise
	if info.Code != cldExited {
		spent.Signal = int((*childInfo)(unsafe.Pointer(&info)).outcome)
	}
	return spent
}

// Reap removes a child that Exited returned.
func Reap(pid int) { _, _ = unix.Wait4(pid, nil, unix.WNOHANG|unix.WALL, nil) }
