package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of the times in /proc, the same on every architecture.
const tick = 10 * time.Millisecond

const kernelThreadFlag = 0x00200000

// Process is what /proc says of one process.
type Process struct {
	ID
	Parent, Group, Session int
	// Dead is set for a process that has exited but has not been waited for.
	Dead bool
	// Code is a dead process's exit code. It reads as 0 to one who may not trace it.
	Code int
	// Stopped is set while a signal keeps it from running, and Blocked while it
	// waits in the kernel, as for a disk.
	Stopped, Blocked bool
	// CPU includes that of the children that it has waited for.
	CPU           time.Duration
	ResidentBytes int64
	kernel        bool
}

// Read describes the process that has the pid now.
func Read(pid int) (Process, error) {
	var buffer [1024]byte
	stat, err := readFile(pid, "stat", buffer[:])
	if err != nil {
		return Process{}, err
	}
	// The second field is a name, which may hold spaces and parentheses.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 50 {
		return Process{}, fmt.Errorf("/proc/%d/stat is too short", pid)
	}
	field := func(number int) int64 { // numbered as in proc_pid_stat(5)
		value, _ := strconv.ParseInt(fields[number-3], 10, 64)
		return value
	}
	return Process{
		ID:      ID{PID: pid, Start: uint64(field(22))},
		Parent:  int(field(4)),
		Group:   int(field(5)),
		Session: int(field(6)),
		Code:    CodeOf(unix.WaitStatus(field(52))),
		Stopped: fields[0] == "T",
		Blocked: fields[0] == "D",
		// A first thread that exits before the others also shows as a zombie.
		Dead:          (fields[0] == "Z" || fields[0] == "X") && field(20) <= 1,
		CPU:           time.Duration(field(14)+field(15)+field(16)+field(17)) * tick,
		ResidentBytes: field(24) * int64(os.Getpagesize()),
		kernel:        field(9)&kernelThreadFlag != 0,
	}, nil
}

// CodeOf returns an exit code as a shell gives it: 128+n for signal n.
func CodeOf(status unix.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// readFile makes half the system calls of os.ReadFile, which counts in a scan.
func readFile(pid int, name string, buffer []byte) ([]byte, error) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	n, err := unix.Read(fd, buffer)
	return buffer[:max(n, 0)], err
}

// Alive reports whether the process has yet to exit.
func (id ID) Alive() bool {
	process, err := Read(id.PID)
	return err == nil && process.ID == id && !process.Dead
}

// DeadCode returns the exit code of a process that has exited and that its
// parent has yet to wait for.
func (id ID) DeadCode() (code int, ok bool) {
	process, err := Read(id.PID)
	// The kernel hides the code from the same readers as it does this link.
	_, linkErr := os.Readlink("/proc/" + strconv.Itoa(id.PID) + "/exe")
	return process.Code, err == nil && process.ID == id && process.Dead && !errors.Is(linkErr, os.ErrPermission)
}

// Replaced reports whether another process has the pid now.
func (id ID) Replaced() bool {
	process, err := Read(id.PID)
	return err == nil && process.ID != id
}

// Freeze stops the process, and returns once all its threads have stopped or it is gone.
func (id ID) Freeze() {
	id.Signal(unix.SIGSTOP)
	running := func(thread os.DirEntry) bool {
		tid, _ := strconv.Atoi(thread.Name())
		process, err := Read(tid)
		return err == nil && !process.Stopped
	}
	for range 1000 {
		if threads, _ := os.ReadDir("/proc/" + strconv.Itoa(id.PID) + "/task"); !id.Alive() || !slices.ContainsFunc(threads, running) {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// Signal signals the process, and not another that has taken over its pid.
func (id ID) Signal(signal unix.Signal) {
	// The descriptor pins whichever process is checked next.
	fd, err := unix.PidfdOpen(id.PID, 0)
	if err == nil {
		defer unix.Close(fd)
	}
	switch {
	case errors.Is(err, unix.ESRCH) || !id.Alive():
	case err == nil:
		_ = unix.PidfdSendSignal(fd, signal, nil, 0)
	default: // before Linux 5.3
		_ = unix.Kill(id.PID, signal)
	}
}

// Wait returns once the process, which need not be a child, has exited.
func (id ID) Wait() {
	if fd, err := unix.PidfdOpen(id.PID, 0); err == nil {
		_ = unix.SetNonblock(fd, true) // so that the wait takes no thread
		file := os.NewFile(uintptr(fd), "pidfd")
		defer file.Close()
		if raw, err := file.SyscallConn(); err == nil {
			_ = raw.Read(func(uintptr) bool { return !id.Alive() })
		}
	}
	for id.Alive() { // before Linux 5.3
		time.Sleep(time.Second)
	}
}

// BootID returns a name for this boot of the machine.
func BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

// Uptime reads a clock that all processes share and that nobody can set.
func Uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return time.Duration(now.Nano())
}
