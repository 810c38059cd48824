package reaper

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/node/runner/proc"
)

const (
	// PulseInterval is the longest that a keeper goes without showing that it is awake.
	PulseInterval = 2 * time.Second
	// A keeper that has missed so many pulses is sent SIGCONT, and then SIGKILL.
	// They are counted and not timed, so a machine that was frozen whole misses none.
	pulsesUntilWoken, pulsesUntilKilled = 2, 8
	// A keeper that keeps dying is started again after a pause that grows to this.
	mostPause = 5 * time.Second
)

func init() {
	if len(os.Args) > 1 && os.Args[1] == Command {
		Exec(run)
	}
}

// Exec makes a function the whole life of one of the node's own processes.
func Exec(life func(args []string) error) {
	if err := life(os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "stint:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Detach makes the process independent of whatever started the agent, and the
// parent of its orphaned descendants. The name is what ps shows.
func Detach(name string) error {
	if _, err := unix.GetsockoptInt(SocketFD, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); err != nil {
		return errors.New("this process is started by the agent, not by hand")
	}
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > unix.Stderr {
			unix.CloseOnExec(fd)
		}
	}
	// Caught rather than ignored, since tasks would inherit the ignoring.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGTERM, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
	unix.Umask(0o022)
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0)
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// closeInherited closes what came down from the agent's own parent, which is
// all that would outlast an exec but the reaper's own descriptors.
func closeInherited() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > SocketFD && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}

func run(args []string) error {
	closeInherited()
	if err := Detach("stint-reaper"); err != nil {
		return err
	}
	dirs := Dirs{Journals: os.Getenv("JOURNALS"), Records: os.Getenv("RECORDS"), Tasks: os.Getenv("TASKS")}
	journal, err := OpenJournal(dirs.Journals, Command)
	if err != nil {
		return err
	}
	r := &reaper{pipes: pipes{dirs: dirs}, leases: NewLeases(os.Getenv("LEASES")), journal: journal, interval: PulseInterval, start: func(pulse int) (int, error) {
		return syscall.ForkExec("/proc/self/exe", append([]string{"stint"}, args...), &syscall.ProcAttr{
			// A fork holds a processor until the exec, so one would be too few.
			Env:   []string{"GOMAXPROCS=4"},
			Files: []uintptr{0, 1, 2, LockFD: LockFD, SocketFD: SocketFD, PulseFD: uintptr(pulse)},
			Sys:   &syscall.SysProcAttr{Setsid: true},
		})
	}}
	return r.run()
}

type reaper struct {
	journal  *Journal
	pipes    pipes
	leases   *Leases
	interval time.Duration
	// start starts a keeper that writes its pulse to the descriptor.
	start func(pulse int) (pid int, err error)

	// keeper is 0 during the pause before the next.
	keeper int
	missed int
}

// run returns when a keeper has exited of its own accord.
func (r *reaper) run() error {
	var pulse [2]int
	if err := unix.Pipe2(pulse[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return err
	}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	ticks, restart := time.Tick(r.interval), time.After(0)
	var pause time.Duration
	var started time.Time
	for {
		select {
		case <-restart:
			var err error
			if r.keeper, err = r.start(pulse[1]); err != nil {
				complain("cannot start the keeper: %v", err)
				restart = time.After(mostPause)
			}
			r.missed, started = 0, time.Now()
		case <-ticks:
			n, _ := unix.Read(pulse[0], make([]byte, 64))
			r.feel(n > 0)
			r.leases.Hold()
			r.leases.Enforce()
			r.pipes.hold()
		case <-exits:
			r.leases.Hold() // the keeper also sends this signal when it has added one
			switch code, exited := r.reap(); {
			case exited && code <= 1: // a panic is 2
				return nil
			case exited:
				r.pipes.hold()
				complain("the keeper died with code %d; starting another", code)
				if time.Since(started) > mostPause {
					pause = 0
				}
				restart, pause = time.After(pause), min(2*pause+10*time.Millisecond, mostPause)
			}
		}
	}
}

// reap collects the children that have exited, and tells if the keeper was one.
func (r *reaper) reap() (keepersCode int, keeperExited bool) {
	for pid, code := proc.Exited(); pid != 0; pid, code = proc.Exited() {
		if pid == r.keeper {
			r.keeper, keepersCode, keeperExited = 0, code, true
		} else {
			r.journal.Note(pid, code)
		}
		proc.Reap(pid)
	}
	return keepersCode, keeperExited
}

// feel acts on whether the keeper had a pulse in the last interval.
func (r *reaper) feel(pulse bool) {
	if r.missed++; pulse || r.keeper == 0 {
		r.missed = 0
	}
	switch r.missed {
	case pulsesUntilWoken:
		if process, _ := proc.Read(r.keeper); process.Stopped {
			complain("the keeper was stopped by a signal; waking it")
			_ = unix.Kill(r.keeper, unix.SIGCONT)
		}
	case pulsesUntilKilled:
		// Another would wait for the same disk.
		if process, _ := proc.Read(r.keeper); process.Blocked {
			complain("the keeper has waited in the kernel for %v; check the node's disk", pulsesUntilKilled*r.interval)
			r.missed = 0
			return
		}
		complain("the keeper has hung for %v; killing it", pulsesUntilKilled*r.interval)
		_ = unix.Kill(r.keeper, unix.SIGKILL)
	}
}

func complain(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s reaper: %s\n", time.Now().Format(time.DateTime), fmt.Sprintf(format, args...))
}
