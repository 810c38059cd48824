package keeper

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/logfile"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// buffers are borrowed only while there is output, so a quiet task holds none.
var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// output carries a task's streams from their FIFOs to their logs.
type output struct {
	pipes    []*os.File
	carrying sync.WaitGroup
	// unmarked counts the bytes lost at the ends of the logs, once they are drained.
	unmarked atomic.Int64
}

func (k *keeper) carryOutput(launch *protocol.Launch) (*output, error) {
	o, dir := &output{}, k.dir
	for _, stream := range launch.Logs() {
		// Open for writing too, so that there is never an end of file.
		pipe, err := os.OpenFile(dir.Pipe(launch.ID, stream), os.O_RDWR|unix.O_NONBLOCK, 0)
		if err != nil {
			o.drain()
			return nil, err
		}
		o.pipes = append(o.pipes, pipe)
		log := logfile.Log{Dir: dir.Task(launch.ID), Name: stream}
		c := &carrier{log: log.NewWriter(launch.Config.Logs.Files, launch.Config.Logs.FileBytes, k.logs.Share(launch.Role()))}
		o.carrying.Go(func() {
			c.run(pipe)
			o.unmarked.Add(c.log.Finish())
		})
	}
	return o, nil
}

// openStdio opens a process's ends of its streams. It holds its FIFOs open for
// reading too: if the keeper dies, writes wait for the next one and do not fail.
func openStdio(dir protocol.Dir, id string, process job.Process) (stdio [3]*os.File, err error) {
	pipe := func(stream string) string {
		if process.OwnLog {
			stream = protocol.LogName(process.Name, stream)
		}
		return dir.Pipe(id, stream)
	}
	for i, path := range []string{os.DevNull, pipe(protocol.Streams[0]), pipe(protocol.Streams[1])} {
		if process.Silent {
			path = os.DevNull
		}
		fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0) // blocking, unlike os.OpenFile's
		if err != nil {
			return stdio, &os.PathError{Op: "open", Path: path, Err: err}
		}
		stdio[i] = os.NewFile(uintptr(fd), path)
	}
	return stdio, nil
}

// say adds a line of the keeper's own to a task's standard error, after what the
// task has written. If the FIFO is full, the line waits and the keeper does not.
func (o *output) say(format string, args ...any) {
	if o == nil {
		return
	}
	line, stderr := fmt.Appendf(nil, "stint: "+format+"\n", args...), o.pipes[1]
	raw, err := stderr.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) { _, err = unix.Write(int(fd), line) })
	if errors.Is(err, unix.EAGAIN) {
		go func() { _, _ = stderr.Write(line) }()
	}
}

// drain returns once what the FIFOs hold is in the logs, and all are closed.
func (o *output) drain() {
	if o == nil {
		return
	}
	for _, pipe := range o.pipes {
		_ = pipe.SetReadDeadline(time.Unix(0, 1))
	}
	o.carrying.Wait()
}

// carrier moves one stream.
type carrier struct {
	log        *logfile.Writer
	complained bool
}

func (c *carrier) run(pipe *os.File) {
	defer pipe.Close()
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	// Each turn notices the deadline that drain sets.
	for raw.Read(func(fd uintptr) bool { return c.move(fd) > 0 }) == nil {
	}
	_ = raw.Control(func(fd uintptr) {
		// No more than is there now, lest a writer from outside the task hold up its end.
		left, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		for moved := 1; left > 0 && moved > 0; left -= moved {
			moved = c.move(fd)
		}
	})
}

// move carries one buffer's worth. What the disk will not take is dropped, so
// that a full disk does not freeze the task.
func (c *carrier) move(fd uintptr) int {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	n, err := unix.Read(int(fd), buffer[:])
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Read(int(fd), buffer[:])
	}
	if n <= 0 {
		return 0
	}
	if _, err := c.log.Write(buffer[:n]); err != nil && !c.complained {
		c.complained = true
		slog.Error("dropping a task's output", "error", err)
	}
	return n
}
