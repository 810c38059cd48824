package runner

// This file is all that deals with a keeper of protocol version 1, the
// predecessor. It goes on serving the tasks that it has, beside the keeper that
// gets all new ones, and exits when it is empty. If it dies first, its records
// move to the new keeper.
//
// It cannot be told of a changed time limit, and would kill the task at the old
// one. Nor can it be killed, since its tasks' exit codes would go with it. So at
// the first such change it is frozen, and its records move. Its tasks then stay
// in the process table when they exit, where the new keeper reads their codes.
// Once they have all ended, it is killed. The freezing can go once no release
// that must be upgraded from has such a keeper.

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/node/runner/backlog"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// takeOverPatience bounds the wait for a moment at which the predecessor is idle.
const takeOverPatience = time.Second

type predecessor struct {
	// requests is nil if it has never been spoken to, and conn once it no longer is.
	requests *backlog.Backlog[protocol.Request]
	conn     *protocol.Conn
	// commands are the connections of those that it runs.
	commands   map[*protocol.Conn]bool
	takingOver bool
	frozen
}

// frozen is stored before the predecessor is frozen, and until it is killed.
type frozen struct {
	Keeper  proc.ID
	Cgroups cgroup.Tree
	// Tasks is nil until then.
	Tasks []string
}

func (r *Runner) frozenFile() string { return filepath.Join(r.dir.Keeper(), "frozen.json") }

// meetPredecessor connects to the predecessor if one serves, and else moves what
// records one has left.
func (r *Runner) meetPredecessor() error {
	dir := protocol.DirV1(r.dir)
	if stored, err := os.ReadFile(r.frozenFile()); err == nil {
		if err := json.Unmarshal(stored, &r.old.frozen); err != nil {
			return fmt.Errorf("%s is damaged: %w; drain the node and remove it", r.frozenFile(), err)
		}
	}
	for deadline := time.Now().Add(keeperTimeout); ; time.Sleep(5 * time.Millisecond) {
		if !r.predecessorLives() {
			r.old.Keeper = proc.ID{} // after a reboot it could name another
			return r.moveRecords()
		} else if r.old.Tasks != nil {
			r.old.Keeper.Freeze() // the last agent may not have come so far
			return r.moveRecords()
		}
		conn, welcome, err := r.greet(dir.Dial, deadline)
		switch {
		case err == nil && welcome.Refusal != "":
			return errors.Join(errors.New(welcome.Refusal), conn.Close())
		case err == nil:
			r.followPredecessor(conn, welcome)
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("the keeper of the last release does not answer (%w); see %s", err, r.keeperLog())
		}
	}
}

func (r *Runner) predecessorLives() bool {
	path := protocol.DirV1(r.dir).Lock()
	if _, err := os.Stat(path); err != nil {
		return false
	}
	lock, err := lockFile(path)
	if err == nil {
		_ = errors.Join(os.Remove(path), unlock(lock))
	}
	return errors.Is(err, errLocked)
}

func (r *Runner) followPredecessor(conn *protocol.Conn, welcome protocol.Welcome) {
	process, _ := proc.Read(welcome.PID)
	r.old = predecessor{
		requests: sender(conn), conn: conn, commands: map[*protocol.Conn]bool{},
		frozen: frozen{Keeper: process.ID, Cgroups: welcome.Cgroups},
	}
	for _, status := range welcome.Tasks {
		record, _ := protocol.DirV1(r.dir).ReadRecord(status.ID)
		r.find(record, status).old = true
	}
	r.attached.Go(func() {
		r.listen(conn)
		r.mu.Lock()
		defer r.mu.Unlock()
		// It hangs up only by exiting, or at Close.
		if r.old.requests.Close(); r.old.conn != nil && !r.closed {
			r.inherit()
		}
	})
}

// moveRecords makes the predecessor's records today's. It leaves those whose
// ends the Runner knows, since Forget may be at work on them.
func (r *Runner) moveRecords() error {
	dir := protocol.DirV1(r.dir)
	entries, err := os.ReadDir(dir.Records())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		id := entry.Name()
		if e := r.tasks[id]; e != nil && e.status.Exit != nil {
			continue
		}
		if moveErr := r.moveRecord(id); moveErr != nil {
			err = errors.Join(err, fmt.Errorf("take over task %s: %w", id, moveErr))
		}
	}
	_ = os.Remove(dir.Records()) // if it is empty
	return err
}

func (r *Runner) moveRecord(id string) error {
	dir := protocol.DirV1(r.dir)
	record, err := dir.ReadRecord(id)
	// One that is there was moved by an agent that died just then.
	if _, absent := os.Stat(r.dir.Record(id)); err == nil && absent != nil {
		err = r.dir.ReplaceRecord(record)
	}
	if err != nil {
		return err
	}
	return os.Remove(dir.Record(id))
}

// inherit gives the keeper the tasks of a predecessor that is dead or frozen.
// It needs the lock.
func (r *Runner) inherit() {
	for conn := range r.old.commands {
		_ = conn.Close()
	}
	_, r.old.conn = r.old.conn.Close(), nil
	if err := r.moveRecords(); err != nil {
		slog.Error("cannot move the records of the last release's keeper", "error", err)
	}
	for _, e := range r.tasks {
		if e.old && e.status.Exit == nil {
			e.old = false
			r.handOver(e)
		}
	}
	r.requests.Add(protocol.Request{MemoryBytes: r.keepersMemory()})
}

// takeOverSoon freezes the predecessor at its next idle moment. It needs the lock.
func (r *Runner) takeOverSoon() {
	if r.old.takingOver || r.closed {
		return
	}
	r.old.takingOver = true
	r.attached.Go(func() {
		for deadline := time.Now().Add(takeOverPatience); !r.takeOver(time.Now().After(deadline)); {
			time.Sleep(10 * time.Millisecond)
		}
	})
}

// takeOver reports whether there is no more to try. Unless it is urgent, it
// leaves alone a predecessor that is running a command or is about to record an exit.
func (r *Runner) takeOver(urgent bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.old.conn == nil || r.closed {
		return true
	} else if len(r.old.commands) > 0 && !urgent {
		return false
	}
	ice := r.old.frozen
	ice.Tasks = []string{}
	for id, e := range r.tasks {
		if e.old && e.status.Exit == nil {
			ice.Tasks = append(ice.Tasks, id)
		}
	}
	stored, _ := json.Marshal(ice)
	if err := durable.WriteFile(r.frozenFile(), stored); err != nil {
		slog.Error("cannot change the time limit of a task that the last release started", "error", err)
		r.old.takingOver = false
		return true
	}
	ice.Keeper.Freeze()
	if slices.ContainsFunc(ice.Tasks, r.exitIsUnrecorded) && !urgent {
		ice.Keeper.Signal(unix.SIGCONT)
		_ = os.Remove(r.frozenFile())
		return false
	}
	r.old.frozen = ice
	r.inherit()
	return true
}

// exitIsUnrecorded reports whether only the predecessor's memory has a task's code.
func (r *Runner) exitIsUnrecorded(id string) bool {
	record, _ := protocol.DirV1(r.dir).ReadRecord(id)
	if record.Exit != nil || record.Code != nil {
		return false
	} else if record.Start == nil {
		return true
	}
	process, _ := proc.Read(record.Start.Main.PID)
	return process.ID != record.Start.Main
}

// dismissPredecessor kills a frozen predecessor whose tasks have all ended. It
// needs the lock.
func (r *Runner) dismissPredecessor() {
	runs := func(id string) bool { return r.tasks[id] != nil && r.tasks[id].status.Exit == nil }
	if r.old.Tasks == nil || slices.ContainsFunc(r.old.Tasks, runs) {
		return
	}
	ice := r.old.frozen
	r.old.frozen = frozen{}
	ice.Keeper.Signal(unix.SIGKILL)
	if err := errors.Join(ice.Cgroups.Close(), os.Remove(r.frozenFile())); err != nil {
		slog.Warn("cannot clear up after the last release's keeper", "error", err)
	}
}

// dialFor sends a command to the keeper of its task.
func (r *Runner) dialFor(command *protocol.Command, stdio []*os.File) (conn *protocol.Conn, hangUp func(), err error) {
	hello := protocol.Hello{Command: command}
	r.mu.Lock()
	if e := r.tasks[command.Task]; e == nil || !e.old {
		r.mu.Unlock()
		conn, err = r.dir.Dial(hello, stdio...)
		return conn, func() { _ = conn.Close() }, err
	}
	defer r.mu.Unlock()
	if r.old.conn == nil {
		return nil, nil, ErrNotRunning
	} else if conn, err = protocol.DirV1(r.dir).Dial(hello, stdio...); err != nil {
		return nil, nil, err
	}
	r.old.commands[conn] = true
	return conn, func() {
		_ = conn.Close()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.old.commands, conn)
	}, nil
}
