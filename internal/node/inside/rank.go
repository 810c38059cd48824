package inside

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/output"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
	"github.com/stint-scheduler/stint/internal/protocol/steplink"
)

const codeNotFound = 127

// rank is one process of a step. It leads a session, and signals go to its process group.
type rank struct {
	wanted    *stintv1.StepRank
	place     Place
	argv, env []string
	withPMI   bool
	send      func(*stintv1.StepMessage)
	// stdin and pmi hold what the client has sent, which its windows bound.
	stdin, pmi chan []byte

	// ours are this end of its streams.
	ours    []*os.File
	readers output.Readers

	mu       sync.Mutex
	terminal *os.File
	pid      int
	// early holds the signals that came before the process.
	early []syscall.Signal
	exit  *stintv1.StepExit
}

func newRank(start *stintv1.StepStart, wanted *stintv1.StepRank, command []string, send func(*stintv1.StepMessage)) *rank {
	files := wanted.GetOutput()
	r := &rank{
		wanted: wanted, argv: command, withPMI: start.GetPmi(), send: send,
		stdin: make(chan []byte, steplink.InputWindow), pmi: make(chan []byte, steplink.Window),
		place: Place{
			Dir:    cmp.Or(start.GetDir(), os.Getenv(WorkdirVariable), os.Getenv("STINT_SANDBOX")),
			Output: job.Output{Stdin: files.GetStdin(), Stdout: files.GetStdout(), Stderr: files.GetStderr(), Truncate: files.GetTruncate()},
		},
	}
	for _, words := range [][][]byte{wanted.GetCommand(), start.GetCommand()} {
		if len(r.argv) == 0 {
			r.argv = texts(words)
		}
	}
	r.env = protocol.MergeEnv(os.Environ(), texts(start.GetEnv()), texts(wanted.GetEnv()), []string{"PWD=" + r.place.Dir})
	r.env = slices.DeleteFunc(r.env, func(pair string) bool { return !strings.Contains(pair, "=") })
	return r
}

func texts(words [][]byte) (all []string) {
	for _, word := range words {
		all = append(all, string(word))
	}
	return all
}

// run is given the count of the step's ranks that have yet to open their files.
func (r *rank) run(opening *sync.WaitGroup) {
	exit := &stintv1.StepExit{}
	cmd, err := r.start(opening)
	if err != nil {
		if exit.Code, exit.Error = CodeCannotStart, strings.ToValidUTF8(err.Error(), "?"); errors.As(err, new(notFound)) {
			exit.Code = codeNotFound
		}
	} else {
		_ = cmd.Wait() // its state tells
		status := cmd.ProcessState.Sys().(syscall.WaitStatus)
		if exit.Code = int32(status.ExitStatus()); status.Signaled() {
			exit.Code, exit.Signal = 128+int32(status.Signal()), uint32(status.Signal())
		}
	}
	r.mu.Lock()
	r.exit = exit
	r.mu.Unlock()
	r.readers.Finish()
	closeAll(r.ours)
	r.send(&stintv1.StepMessage{Body: &stintv1.StepMessage_Exit{Exit: exit}})
}

func (r *rank) start(opening *sync.WaitGroup) (cmd *exec.Cmd, err error) {
	files, err := r.place.open()
	if opening.Done(); err != nil {
		return nil, err
	}
	if r.place.Truncate {
		opening.Wait() // ranks may share a file, and the last to open it would empty it of the others' lines
	}
	theirs := append(files[:], nil)
	defer closeAll(theirs)
	if r.wanted.GetTerminal() != nil {
		err = r.openTerminal(theirs)
	} else {
		err = r.openPipes(theirs)
	}
	if err == nil && r.withPMI {
		theirs[3], err = r.openPMI()
	}
	if err != nil {
		return nil, err
	}
	if err := r.place.execute(r.argv, r.env, func(path string, argv []string) error {
		cmd = &exec.Cmd{
			Path: path, Args: argv, Env: r.env, Dir: r.place.Dir, Stdin: theirs[0], Stdout: theirs[1], Stderr: theirs[2], ExtraFiles: theirs[3:],
			SysProcAttr: &syscall.SysProcAttr{Setsid: true, Setctty: r.wanted.GetTerminal() != nil},
		}
		return cmd.Start()
	}); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pid = cmd.Process.Pid
	for _, signal := range r.early {
		_ = syscall.Kill(-r.pid, signal)
	}
	return cmd, nil
}

func stdout(data []byte) *stintv1.StepMessage {
	return &stintv1.StepMessage{Body: &stintv1.StepMessage_Stdout{Stdout: data}}
}

func stderr(data []byte) *stintv1.StepMessage {
	return &stintv1.StepMessage{Body: &stintv1.StepMessage_Stderr{Stderr: data}}
}

// openPipes fills in the streams that have no file.
func (r *rank) openPipes(theirs []*os.File) (err error) {
	var ours *os.File
	if theirs[0] == nil && r.wanted.GetStdin() {
		if theirs[0], ours, err = os.Pipe(); err == nil {
			go r.feed(ours, func() { _ = ours.Close() })
			r.ours = append(r.ours, ours)
		}
	} else if theirs[0] == nil {
		theirs[0], err = os.Open(os.DevNull)
	}
	for i, wrap := range []func([]byte) *stintv1.StepMessage{stdout, stderr} {
		if err == nil && theirs[1+i] == nil {
			var output *os.File
			if output, theirs[1+i], err = os.Pipe(); err == nil {
				r.copyOut(output, wrap)
			}
		}
	}
	return err
}

func (r *rank) openTerminal(theirs []*os.File) error {
	blocking, terminal, err := pty.Open()
	if err != nil {
		return err
	}
	defer blocking.Close()
	closeAll(theirs)
	theirs[0], theirs[1], theirs[2] = terminal, terminal, terminal
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours := pollable(fd)
	r.mu.Lock()
	r.terminal = ours
	r.mu.Unlock()
	r.resize(r.wanted.GetTerminal())
	r.copyOut(ours, stdout)
	go r.feed(ours, func() {})
	return nil
}

// pollable returns a file whose reads can have deadlines.
func pollable(fd int) *os.File {
	_ = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "stream")
}

func (r *rank) openPMI() (*os.File, error) {
	syscall.ForkLock.RLock() // lest another rank inherit the pair
	defer syscall.ForkLock.RUnlock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	unix.CloseOnExec(pair[0])
	unix.CloseOnExec(pair[1])
	ours := pollable(pair[0])
	r.copyOut(ours, func(data []byte) *stintv1.StepMessage {
		return &stintv1.StepMessage{Body: &stintv1.StepMessage_Pmi{Pmi: data}}
	})
	go func() {
		for data := range r.pmi {
			_, _ = ours.Write(data) // fails only if the rank has closed its end
		}
	}()
	return os.NewFile(uintptr(pair[1]), "pmi"), nil
}

// feed passes the client's input on. What the rank no longer reads is dropped.
func (r *rank) feed(to *os.File, end func()) {
	for data := range r.stdin {
		if len(data) == 0 {
			end()
			return
		}
		_, _ = to.Write(data)
		if _, exited := r.outcome(); !exited {
			r.send(&stintv1.StepMessage{Body: &stintv1.StepMessage_Taken{Taken: true}})
		}
	}
}

func (r *rank) copyOut(from *os.File, wrap func([]byte) *stintv1.StepMessage) {
	r.ours = append(r.ours, from)
	r.readers.Start(from, steplink.MaxData, func(piece []byte) error {
		r.send(wrap(bytes.Clone(piece)))
		return nil
	})
}

// control uses a file's descriptor without making it block, as Fd would.
func control(file *os.File, use func(fd int)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

// take acts on a message for this rank, without waiting.
func (r *rank) take(message *stintv1.StepMessage) {
	offer := func(queue chan []byte, data []byte) {
		select {
		case queue <- data:
		default: // the client has overstepped its window
		}
	}
	switch body := message.GetBody().(type) {
	case *stintv1.StepMessage_Stdin:
		offer(r.stdin, body.Stdin)
	case *stintv1.StepMessage_Pmi:
		offer(r.pmi, body.Pmi)
	case *stintv1.StepMessage_Resize:
		r.resize(body.Resize)
	}
}

func (r *rank) resize(size *stintv1.StepTerminal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	control(r.terminal, func(fd int) {
		_ = unix.IoctlSetWinsize(fd, syscall.TIOCSWINSZ, &unix.Winsize{Row: uint16(size.GetRows()), Col: uint16(size.GetColumns())})
	})
}

func (r *rank) signal(signal syscall.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.exit != nil:
	case r.pid != 0:
		_ = syscall.Kill(-r.pid, signal)
	case !slices.Contains(r.early, signal):
		r.early = append(r.early, signal)
	}
}

func (r *rank) outcome() (code int, exited bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return int(r.exit.GetCode()), r.exit != nil
}
