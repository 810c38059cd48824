package runner

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/node/output"
)

// streams joins a command's descriptors to the caller's readers and writers.
type streams struct {
	theirs  [3]*os.File
	input   *os.File
	outputs []*os.File
	readers output.Readers
	// writing keeps the two outputs apart, since they may share a writer.
	writing sync.Mutex
	done    chan struct{}
}

func (s *streams) openPipes(command Command) (err error) {
	if command.Stdin == nil {
		s.theirs[0], err = os.Open(os.DevNull)
	} else if s.theirs[0], s.input, err = os.Pipe(); err == nil {
		go func() {
			_, _ = io.Copy(s.input, command.Stdin)
			_ = s.input.Close()
		}()
	}
	for i, to := range []io.Writer{command.Stdout, command.Stderr} {
		var ours *os.File
		if err != nil {
			break
		} else if to == nil {
			s.theirs[1+i], err = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		} else if i == 1 && reflect.ValueOf(to).Comparable() && to == command.Stdout {
			s.theirs[2] = s.theirs[1] // so that the writer gets it all in order
		} else if ours, s.theirs[1+i], err = os.Pipe(); err == nil {
			s.copyOut(to, ours)
		}
	}
	return err
}

func (s *streams) openTerminal(command Command) error {
	blocking, terminal, err := pty.Open()
	if err != nil {
		return fmt.Errorf("open a terminal: %w", err)
	}
	defer blocking.Close()
	s.theirs = [3]*os.File{terminal, terminal, terminal}
	// A copy that does not block, so that reads of it can have deadlines.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	_ = unix.SetNonblock(fd, true)
	ours := os.NewFile(uintptr(fd), "terminal")
	resize(ours, *command.Terminal)
	if command.Stdout == nil {
		command.Stdout = io.Discard
	}
	s.copyOut(command.Stdout, ours)
	if command.Stdin != nil {
		go func() { _, _ = io.Copy(ours, command.Stdin) }()
	}
	s.done = make(chan struct{})
	go func() {
		for {
			select {
			case size, ok := <-command.Resize:
				if !ok {
					return
				}
				resize(ours, size)
			case <-s.done:
				return
			}
		}
	}()
	return nil
}

func resize(terminal *os.File, size WindowSize) {
	if raw, err := terminal.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), syscall.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
		})
	}
}

// giveTo hands the pipes or the terminal to the sandbox's owner, who could not
// otherwise open them again by such names as /dev/stdout.
func (s *streams) giveTo(sandbox string) {
	owner, err := os.Lstat(sandbox)
	for _, file := range s.theirs {
		if err == nil && file.Name() != os.DevNull {
			_ = file.Chown(int(statOf(owner).Uid), -1)
		}
	}
}

func (s *streams) copyOut(to io.Writer, from *os.File) {
	s.outputs = append(s.outputs, from)
	s.readers.Start(from, 32<<10, func(piece []byte) error {
		s.writing.Lock()
		defer s.writing.Unlock()
		_, err := to.Write(piece)
		if err != nil {
			_ = from.Close() // or the command would wait for a reader for ever
		}
		return err
	})
}

func (s *streams) closeTheirs() {
	for _, file := range s.theirs {
		_ = file.Close()
	}
}

// close returns once the last of the output has been written.
func (s *streams) close() {
	s.closeTheirs()
	_ = s.input.Close()
	if s.done != nil {
		close(s.done)
	}
	s.readers.Finish()
	for _, file := range s.outputs {
		_ = file.Close()
	}
}
