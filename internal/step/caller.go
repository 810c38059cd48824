package step

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// Environ returns the caller's variables, for a program that runs elsewhere in
// its name. If the caller is in a task, that leaves out what holds only there.
// A join token is always left out, since more people may read a job than add nodes.
func Environ() []string {
	if os.Getenv("STINT_TASK") == "" {
		return slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "STINT_JOIN_TOKEN=") })
	}
	taskDir := filepath.Dir(os.Getenv("STINT_SANDBOX")) + "/"
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return strings.HasPrefix(name, "STINT_") || strings.HasPrefix(name, "PMI_") || name == "CUDA_VISIBLE_DEVICES" ||
			(name == "HOME" || name == "TMPDIR" || name == "HYDRA_HOST_FILE") && strings.HasPrefix(value, taskDir)
	})
}

// Umask returns the caller's. No other goroutine may be creating a file.
func Umask() string {
	mask := syscall.Umask(0)
	syscall.Umask(mask)
	return fmt.Sprintf("%03o", mask)
}

// onLinux returns the number that a signal of the caller's system has on a node.
func onLinux(signal syscall.Signal) int {
	if named, err := job.ParseSignal(unix.SignalName(signal)); err == nil {
		return named.Number()
	}
	return int(signal)
}

// Terminal is the caller's keyboard and screen.
type Terminal struct{ keyboard, screen int }

// OpenTerminal returns nil unless both streams are a terminal.
func OpenTerminal(input io.Reader, output io.Writer) *Terminal {
	keyboard, _ := input.(*os.File)
	screen, _ := output.(*os.File)
	if keyboard == nil || screen == nil || !term.IsTerminal(int(keyboard.Fd())) || !term.IsTerminal(int(screen.Fd())) {
		return nil
	}
	return &Terminal{int(keyboard.Fd()), int(screen.Fd())}
}

func (t *Terminal) size() *stintv1.StepTerminal {
	columns, rows, _ := term.GetSize(t.screen) // 0 by 0 is a terminal of unknown size
	return &stintv1.StepTerminal{Rows: uint32(rows), Columns: uint32(columns)}
}

// take leaves every key to the rank, and tells of new sizes until ctx ends.
func (t *Terminal) take(ctx context.Context, resized func(*stintv1.StepTerminal)) (restore func(), err error) {
	before, err := term.MakeRaw(t.keyboard)
	if err != nil {
		return nil, err
	}
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(changes)
		for {
			select {
			case <-ctx.Done():
				return
			case <-changes:
				resized(t.size())
			}
		}
	}()
	return func() { _ = term.Restore(t.keyboard, before) }, nil
}

// Lines returns a writer that passes on whole lines, each after the prefix, so
// that those of several ranks do not mix. Close passes on an unfinished one.
func Lines(w io.Writer, prefix string) io.WriteCloser { return &lines{w: w, prefix: prefix} }

// maxHeldLine is how much of a line is held back until its end comes.
const maxHeldLine = 64 << 10

type lines struct {
	w      io.Writer
	prefix string
	held   []byte
	// begun is set while a part of the present line has been passed on.
	begun bool
}

func (l *lines) Write(data []byte) (int, error) {
	l.held = append(l.held, data...)
	whole := bytes.LastIndexByte(l.held, '\n') + 1
	if len(l.held)-whole > maxHeldLine {
		whole = len(l.held)
	}
	return len(data), l.pass(whole)
}

func (l *lines) Close() error { return l.pass(len(l.held)) }

func (l *lines) pass(size int) error {
	if size == 0 {
		return nil
	}
	var text []byte
	for line := range bytes.Lines(l.held[:size]) {
		if !l.begun {
			text = append(text, l.prefix...)
		}
		text, l.begun = append(text, line...), line[len(line)-1] != '\n'
	}
	l.held = l.held[size:]
	_, err := l.w.Write(text)
	return err
}
