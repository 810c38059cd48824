package runner

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner/backlog"
	"github.com/stint-scheduler/stint/internal/node/runner/keeper"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
	"github.com/stint-scheduler/stint/internal/node/runner/reaper"
)

const (
	// keeperTimeout bounds the wait for a keeper to answer, or to make way for the next.
	keeperTimeout = 30 * time.Second
	// partingTimeout bounds how long Close waits for the keeper.
	partingTimeout = 10 * time.Second
	keeperLogBytes = 1 << 20
)

var errLocked = errors.New("locked by another process")

func lockFile(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return file, nil
	} else if errors.Is(err, syscall.EWOULDBLOCK) {
		err = errLocked
	}
	return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
}

// unlock frees the lock even if a child that is being forked shares the file.
func unlock(file *os.File) error {
	return errors.Join(syscall.Flock(int(file.Fd()), syscall.LOCK_UN), file.Close())
}

// connect greets the keeper, starting one if there is none.
func (r *Runner) connect() (*protocol.Conn, protocol.Welcome, error) {
	const mostLaunches = 3
	deadline := time.Now().Add(keeperTimeout)
	for launches := 0; ; {
		switch err := r.launchKeeper(); {
		case err == nil:
			launches++
		case !errors.Is(err, errLocked):
			return nil, protocol.Welcome{}, fmt.Errorf("start the keeper: %w", err)
		}
		conn, welcome, err := r.greet(r.dir.Dial, deadline)
		switch {
		case err == nil && welcome.Version > protocol.Version:
			_ = conn.Close()
			return nil, welcome, fmt.Errorf("the keeper of %s (pid %d) speaks protocol version %d, and this release only %d; run the newer release until the node is drained",
				r.dir, welcome.PID, welcome.Version, protocol.Version)
		case err == nil && welcome.Refusal != "":
			return nil, welcome, errors.Join(errors.New(welcome.Refusal), conn.Close())
		case err == nil:
			return conn, welcome, nil
		case launches == mostLaunches || time.Now().After(deadline):
			return nil, welcome, fmt.Errorf("the keeper does not answer (%w); see %s", err, r.keeperLog())
		}
		select { // the last keeper is on its way out
		case <-time.After(5 * time.Millisecond):
		case <-r.closing:
			return nil, welcome, ErrClosed
		}
	}
}

func (r *Runner) greet(dial func(protocol.Hello, ...*os.File) (*protocol.Conn, error), deadline time.Time) (conn *protocol.Conn, welcome protocol.Welcome, err error) {
	r.mu.Lock()
	hello := protocol.Hello{Build: r.build, LeasesFrom: r.leasesFrom, MemoryBytes: r.keepersMemory()}
	r.mu.Unlock()
	if conn, err = dial(hello); err != nil {
		return nil, welcome, err
	}
	_ = conn.SetReadDeadline(deadline)
	if err := conn.Receive(&welcome); err != nil {
		_ = conn.Close()
		return nil, welcome, err
	}
	_ = conn.SetReadDeadline(time.Time{})
	return conn, welcome, nil
}

// keepersMemory returns what the node offers, less what a predecessor's tasks
// have reserved, of which the keeper knows nothing. It needs the lock.
func (r *Runner) keepersMemory() int64 {
	left := r.options.MemoryBytes
	for _, e := range r.tasks {
		if config := &e.assignment.Config; left > 0 && e.old && e.status.Exit == nil && config.Tier != job.Revocable {
			left = max(left-config.Resources[resource.Mem].Bytes(), 1)
		}
	}
	return left
}

func (r *Runner) keeperLog() string { return filepath.Join(r.dir.Keeper(), "log") }

// launchKeeper starts a keeper, by way of its reaper, unless one holds the lock.
// They inherit the lock and a socket that already listens, so there is no moment
// at which the keeper runs but cannot be reached.
func (r *Runner) launchKeeper() error {
	lock, err := lockFile(r.dir.Lock())
	if err != nil {
		return err
	}
	defer lock.Close()
	socket, err := r.dir.Listen()
	if err != nil {
		return err
	}
	defer socket.Close()
	if info, err := os.Stat(r.keeperLog()); err == nil && info.Size() > keeperLogBytes {
		_ = os.Rename(r.keeperLog(), r.keeperLog()+".old")
	}
	log, err := os.OpenFile(r.keeperLog(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	isolation := "cgroups"
	if r.options.NoCgroups {
		isolation = "no-cgroups"
	}
	cmd := &exec.Cmd{
		Path: Self, // works even if the binary has been deleted or replaced
		Args: []string{"stint", reaper.Command, keeper.Command, string(r.dir), r.build, isolation},
		Env:  append(reaper.Dirs{Journals: r.dir.Keeper(), Records: r.dir.Records(), Tasks: r.dir.Tasks(), Leases: r.dir.Leases()}.Env(), "GOMAXPROCS=1"),
		Dir:  "/", Stdout: log, Stderr: log,
		ExtraFiles:  []*os.File{reaper.LockFD - 3: lock, reaper.SocketFD - 3: socket},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if r.options.Scope {
		if err := inScope(cmd); err != nil {
			return err
		}
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return nil
}

// inScope has systemd move a command to a unit of its own before it runs. Tasks'
// cgroups beneath the agent's unit would keep systemd from starting the agent
// there again, since a group that hands controllers down can hold no process.
func inScope(cmd *exec.Cmd) (err error) {
	if cmd.Path, err = exec.LookPath("systemd-run"); err != nil {
		return err
	}
	// It becomes the command, with its descriptors, so Self would name systemd-run.
	cmd.Args = append([]string{
		"systemd-run", "--scope", "--quiet", "--collect", "--unit", "stint-tasks-" + strings.ToLower(rand.Text()[:8]), "--description", "Stint's tasks",
		"--property", "Delegate=yes", "--property", "TasksMax=infinity", fmt.Sprintf("/proc/%d/exe", os.Getpid()),
	}, cmd.Args[1:]...)
	return nil
}

// sender returns a backlog whose requests go to a keeper. Closing it hangs up.
func sender(conn *protocol.Conn) *backlog.Backlog[protocol.Request] {
	requests := backlog.New[protocol.Request]()
	go func() {
		for batch := range requests.Batches() {
			if protocol.SendAll(conn, batch) != nil {
				break
			}
		}
		_ = conn.CloseWrite()
	}()
	return requests
}

// attach makes conn the way to the keeper, and repeats what it may have missed.
func (r *Runner) attach(conn *protocol.Conn, welcome protocol.Welcome) {
	requests := sender(conn)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests, r.keeperPID, r.cgroups, r.unenforced = requests, welcome.PID, welcome.Cgroups, welcome.Unenforced
	requests.Add(protocol.Request{LeasesFrom: r.leasesFrom})
	listed := map[string]bool{}
	for _, status := range welcome.Tasks {
		listed[status.ID] = true
		r.observe(status)
	}
	for id, e := range r.tasks {
		switch {
		case e.status.Exit != nil || e.old:
		case e.known && !listed[id]:
			r.handOver(e)
		case e.launch != nil || e.edit != nil || e.stop != nil:
			requests.Add(protocol.Request{Start: e.launch, Edit: e.edit, Stop: e.stop})
		}
	}
	if r.closed {
		requests.Close()
	}
}

// handOver has the keeper adopt a task that it does not know. It needs the lock.
func (r *Runner) handOver(e *entry) {
	status := e.status
	if _, err := os.Stat(r.dir.Record(status.ID)); err == nil {
		r.requests.Add(protocol.Request{Adopt: status.ID, Edit: e.edit, Stop: e.stop})
		return
	}
	status.Exit = &protocol.Exit{
		Reason: job.ReasonMissing, Code: protocol.UnknownCode,
		Message: "its record was deleted from the node", UnixMilli: time.Now().UnixMilli(),
	}
	r.observe(status)
}

// stayAttached listens to the keeper, and replaces it when it goes, until Close.
func (r *Runner) stayAttached(conn *protocol.Conn) {
	for {
		r.listen(conn)
		r.mu.Lock()
		r.requests.Close()
		r.mu.Unlock()
		var welcome protocol.Welcome
		for pause := time.Duration(0); ; pause = min(2*pause+100*time.Millisecond, 10*time.Second) {
			select {
			case <-r.closing:
				return
			default:
			}
			select {
			case <-r.closing:
				return
			case <-time.After(pause):
			}
			var err error
			if conn, welcome, err = r.connect(); err == nil {
				break
			} else if !errors.Is(err, ErrClosed) {
				slog.Error("cannot reach the keeper", "error", err)
			}
		}
		r.attach(conn, welcome)
	}
}

// listen returns when the keeper hangs up, or fails to after Close.
func (r *Runner) listen(conn *protocol.Conn) {
	done := make(chan struct{})
	go func() {
		select {
		case <-r.closing:
			_ = conn.SetDeadline(time.Now().Add(partingTimeout))
		case <-done:
		}
	}()
	for {
		var status protocol.Status
		if conn.Receive(&status) != nil {
			break
		}
		r.mu.Lock()
		r.observe(status)
		r.mu.Unlock()
	}
	close(done)
	_ = conn.Close()
}
