package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/stint-scheduler/stint/internal/node/runner/backlog"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// agent is the connection to the agent. One that is stopped or slow never holds
// up the keeper.
type agent struct {
	conn   *protocol.Conn
	outbox *backlog.Backlog[any]
	sent   chan struct{}
}

func (k *keeper) accept(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			slog.Error("cannot accept a connection", "error", err)
			time.Sleep(time.Second) // out of descriptors, until some task ends
			continue
		}
		go k.serve(&protocol.Conn{UnixConn: conn})
	}
}

func (k *keeper) serve(conn *protocol.Conn) {
	hello, files, err := conn.Greeting()
	switch {
	case err != nil:
	case hello.Signal != nil:
		k.serveSignal(conn, *hello.Signal)
		return
	case hello.Command != nil && len(files) == 3:
		k.serveCommand(conn, *hello.Command, [3]*os.File(files))
		return
	case hello.Command == nil:
		// An agent of a later version decides from the Welcome whether it can go on.
		k.serveAgent(conn, hello)
		return
	}
	closeAll(files)
	_ = conn.Close()
}

func (k *keeper) serveAgent(conn *protocol.Conn, hello protocol.Hello) {
	a := &agent{conn: conn, outbox: backlog.New[any](), sent: make(chan struct{})}
	go func() {
		defer close(a.sent)
		for batch := range a.outbox.Batches() {
			if protocol.SendAll(conn, batch) != nil {
				return
			}
		}
	}()
	k.post(func() { k.welcome(a, hello) })
	for {
		var request protocol.Request
		if conn.Receive(&request) != nil {
			break
		}
		k.post(func() {
			if k.agent == a {
				k.handle(request)
			}
		})
	}
	k.post(func() {
		if k.agent == a {
			k.agent, k.wanted = nil, false
		}
		a.outbox.Close()
		// An agent that is closing waits for the hang-up, which an empty keeper
		// leaves to its exit.
		if k.agent != nil || len(k.tasks) > 0 || len(k.commands) > 0 {
			_ = conn.Close()
		} else {
			k.parting = conn
		}
	})
}

func (k *keeper) welcome(a *agent, hello protocol.Hello) {
	if k.agent != nil {
		_ = k.agent.conn.Close()
	}
	k.agent, k.wanted = a, hello.Build == k.build
	k.leasesFrom = max(k.leasesFrom, hello.LeasesFrom)
	welcome := protocol.Welcome{Version: protocol.Version, PID: os.Getpid(), Cgroups: k.cgroups}
	if k.viewErr != nil && os.Geteuid() == 0 {
		welcome.Unenforced = []string{fmt.Sprintf("tasks share /tmp and see each other's processes: %v; that needs Linux 5.8 and the right to mount", k.viewErr)}
	}
	if root := k.cgroups.Root; !root.IsZero() && root.Network == "" && os.Geteuid() == 0 {
		welcome.Unenforced = append(welcome.Unenforced,
			"tasks cannot bind ports below 1024, and are not kept from each other's: that needs Linux 5.12, with cgroup v2 mounted at least beside v1")
	}
	k.pool.node = hello.MemoryBytes
	var err error
	if welcome.Tasks, err = k.inventory(); err != nil {
		welcome.Refusal = err.Error()
	}
	a.outbox.Add(welcome)
}

// inventory lists all tasks, and adopts those that an earlier keeper left running.
func (k *keeper) inventory() ([]protocol.Status, error) {
	entries, err := os.ReadDir(k.dir.Records())
	if err != nil {
		return nil, err
	}
	var statuses []protocol.Status
	var abandoned []protocol.Record
	for _, entry := range entries {
		if k.tasks[entry.Name()] != nil {
			continue
		}
		switch record, err := k.dir.RecoverRecord(entry.Name()); {
		case errors.Is(err, fs.ErrNotExist): // forgotten just now
		case err != nil:
			return nil, fmt.Errorf("read a task's record: %w", err)
		case record.Exit != nil:
			statuses = append(statuses, record.Status())
		default:
			abandoned = append(abandoned, record)
		}
	}
	k.adopt(abandoned...)
	for _, t := range k.tasks {
		statuses = append(statuses, t.Status())
	}
	return statuses, nil
}

func (k *keeper) handle(request protocol.Request) {
	k.leasesFrom = max(k.leasesFrom, request.LeasesFrom)
	if request.MemoryBytes > 0 {
		k.pool.node = request.MemoryBytes
	}
	if request.Start != nil {
		k.start(*request.Start)
	}
	if id := request.Adopt; id != "" && k.tasks[id] == nil {
		k.reportOrAdopt(id)
	}
	if edit := request.Edit; edit != nil && k.tasks[edit.ID] != nil {
		k.edit(k.tasks[edit.ID], edit)
	}
	if stop := request.Stop; stop != nil && k.tasks[stop.ID] != nil {
		if stop.Warn {
			k.evict(k.tasks[stop.ID], stop)
		} else {
			k.end(k.tasks[stop.ID], stop.Reason, stop.Message, stop.Grace)
		}
	}
}

// edit changes a task's time limit. One that is already ending goes on doing so.
func (k *keeper) edit(t *task, edit *protocol.Edit) {
	if t.Ending != nil || t.Launch.Config.TimeLimit == edit.TimeLimit {
		return
	}
	t.Launch.Config.TimeLimit, k.due[t] = edit.TimeLimit, struct{}{}
	if t.launching {
		t.edit = edit
	} else {
		k.note(t, protocol.Record{Edit: edit})
	}
}

func (k *keeper) report(t *task) {
	if k.agent != nil {
		k.agent.outbox.Add(t.Status())
	}
}

// flush gives the last messages a moment to leave. The records have them anyway.
func (a *agent) flush() {
	_ = a.conn.SetWriteDeadline(time.Now().Add(time.Second))
	a.outbox.Close()
	<-a.sent
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
