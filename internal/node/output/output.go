// Package output reads what a process writes to its pipes or its terminal, and
// knows when to stop.
package output

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// After a process's exit, what it has left behind may hold its output open, as a
// tee does. That is read until it pauses for so long, and up to so many bytes.
const lastPause, lastBytes = 250 * time.Millisecond, 2 << 20

// Readers reads the outputs of one process. The files stay the caller's to close.
type Readers struct {
	files   []*os.File
	reading sync.WaitGroup
	exited  atomic.Bool
}

// Start passes what comes from a file to take, in pieces of at most size bytes,
// until take fails. A piece is valid only during the call.
func (r *Readers) Start(from *os.File, size int, take func(piece []byte) error) {
	r.files = append(r.files, from)
	r.reading.Go(func() {
		buffer := make([]byte, size)
		for left := lastBytes; left > 0; {
			exited := r.exited.Load()
			if exited {
				_ = from.SetReadDeadline(time.Now().Add(lastPause))
			}
			n, err := from.Read(buffer)
			switch {
			case errors.Is(err, os.ErrDeadlineExceeded) && (!exited || readable(from)):
			case err != nil || take(buffer[:n]) != nil:
				return
			case exited:
				left -= n
			}
		}
	})
}

// Finish is called once the process has exited, and returns when the last of its output has been taken.
func (r *Readers) Finish() {
	r.exited.Store(true)
	for _, file := range r.files {
		_ = file.SetReadDeadline(time.Now().Add(lastPause))
	}
	r.reading.Wait()
}

// readable guards against a deadline that passed before the read was even tried.
func readable(file *os.File) (ready bool) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			ready = n > 0
		})
	}
	return ready
}
