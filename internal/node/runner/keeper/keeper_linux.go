package keeper

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// firstAgentWait is how long a new keeper waits for the agent that started it.
const firstAgentWait = 30 * time.Second

// The keeper's loop needs the first thread (see children.orphans), which only
// an init function can claim.
func init() {
	if len(os.Args) > 1 && os.Args[1] == Command {
		runtime.LockOSThread()
	}
}

type keeper struct {
	dir     protocol.Dir
	build   string
	boot    string
	cgroups cgroup.Tree

	work     chan func()
	spawner  *spawner
	children children

	// tasks holds those that have not ended; due, those to advance next.
	tasks    map[string]*task
	due      map[*task]struct{}
	commands map[*command]struct{}
	// leasesFrom is the uptime from which leases count.
	leasesFrom time.Duration

	agent *agent
	// parting is the last agent's connection, held open until the keeper exits.
	parting *protocol.Conn
	// wanted is set while there is, or is about to be, an agent of the same build.
	wanted bool
}

// Run is the keeper's whole life, and must be called from the main goroutine of
// a process that an agent started. The arguments are those after Command: the
// directory, the build, and "cgroups" or "no-cgroups".
func Run(args []string) error {
	if len(args) != 3 {
		return errors.New("the keeper is started by the agent, not by hand")
	}
	listener, err := detach()
	if err != nil {
		return err
	}
	defer listener.Close()
	k := &keeper{
		dir: protocol.Dir(args[0]), build: args[1], wanted: true,
		work: make(chan func(), 256), spawner: newSpawner(), children: newChildren(),
		tasks: map[string]*task{}, due: map[*task]struct{}{}, commands: map[*command]struct{}{},
		cgroups: cgroup.NoTree("isolation is switched off"),
	}
	if k.boot, err = proc.BootID(); err != nil {
		return err
	}
	if args[2] == "cgroups" {
		k.cgroups = cgroup.OpenTree(fmt.Sprintf("stint-%.6x", sha256.Sum256([]byte(k.dir))))
	}
	go k.accept(listener)
	time.AfterFunc(firstAgentWait, func() { k.post(func() { k.wanted = k.wanted && k.agent != nil }) })
	k.loop()
	if k.agent != nil {
		k.agent.flush()
	}
	return k.cgroups.Close()
}

// detach makes the process independent of whatever started the agent, and
// returns the socket that it inherited.
func detach() (*net.UnixListener, error) {
	socket := os.NewFile(protocol.SocketFD, "socket")
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, fmt.Errorf("the keeper is started by the agent, not by hand: %w", err)
	}
	unixListener, ok := listener.(*net.UnixListener)
	if !ok {
		return nil, errors.New("the keeper was not given a Unix socket")
	}
	unix.CloseOnExec(protocol.LockFD)
	entries, err := os.ReadDir("/proc/self/fd")
	if err := errors.Join(err, socket.Close()); err != nil {
		return nil, err
	}
	for _, entry := range entries {
		// What lacks the flag came down from the agent's own parent.
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > unix.Stderr && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	// Caught rather than ignored, since tasks would inherit the ignoring.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGTERM, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
	unix.Umask(0o022)
	_ = os.WriteFile("/proc/self/comm", []byte("stint-keeper"), 0)
	return unixListener, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// post has the loop call f. The loop itself must not post.
func (k *keeper) post(f func()) { k.work <- f }

func (k *keeper) loop() {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	for k.wanted || len(k.tasks) > 0 || len(k.commands) > 0 {
		select {
		case f := <-k.work:
			f()
			// All that is waiting shares one look at the processes.
			for range len(k.work) {
				(<-k.work)()
			}
		case <-exits:
			k.reap()
		}
		census := census{children: &k.children}
		for t := range k.due {
			k.advance(t, &census)
		}
		clear(k.due)
	}
}

func (k *keeper) reap() {
	if strangers := k.children.reap(); !strangers {
		return
	}
	for _, t := range k.tasks {
		if t.Code != nil {
			k.due[t] = struct{}{} // that may have been its last process
		}
	}
}

// note adds to a task's record. The keeper goes on from memory if it cannot.
func (k *keeper) note(t *task, part protocol.Record) {
	if err := k.dir.AppendRecord(t.Launch.ID, part); err != nil {
		slog.Error("cannot write a task's record", "task", t.Launch.ID, "error", err)
	}
}
