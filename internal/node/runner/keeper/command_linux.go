package keeper

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// command is a further program in a task's context.
type command struct {
	// task is nil for a command that runs before the start.
	task *task
	// process is zero until the fork, and again after the exit.
	process proc.ID
	killed  bool
	// lasts is as in its request.
	lasts bool
}

func (k *keeper) serveCommand(conn *protocol.Conn, request protocol.Command, stdio [3]*os.File) {
	defer conn.Close()
	c := &command{lasts: request.Lasts}
	result := make(chan protocol.Result, 1)
	k.post(func() { k.runCommand(c, request, stdio, result) })
	go func() {
		_, _ = conn.Read(make([]byte, 1)) // returns when either side hangs up
		k.post(c.kill)
	}()
	_ = conn.Send(<-result)
}

func (k *keeper) runCommand(c *command, request protocol.Command, stdio [3]*os.File, result chan<- protocol.Result) {
	s := spawn{program: request.Program, dir: k.dir.Sandbox(request.Task), stdio: stdio, terminal: request.Terminal}
	if !request.BeforeStart {
		t := k.tasks[request.Task]
		if t == nil || t.Start == nil || t.Code != nil {
			closeAll(stdio[:])
			result <- protocol.Result{NotRunning: true}
			return
		}
		c.task = t
		t.commands++
		s = k.inside(&t.Launch, t.Group, t.Mark, s)
	}
	k.commands[c] = struct{}{}
	done := func(r protocol.Result) {
		c.process = proc.ID{}
		delete(k.commands, c)
		if t := c.task; t != nil {
			t.commands--
			k.due[t] = struct{}{}
		}
		result <- r
	}
	expected := k.children.expect()
	// Not on the spawner: the fork waits its turn for the CPU in the task's cgroup.
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		process, err := s.fork()
		closeAll(stdio[:])
		k.post(func() {
			defer expected.done()
			if err != nil {
				done(protocol.Result{Error: err.Error()})
				return
			}
			c.process = process
			expected.watch(process.PID, func(code int) { done(protocol.Result{Code: code}) })
			if c.killed {
				c.kill()
			}
		})
	}()
}

// kill ends the command and its descendants.
func (c *command) kill() {
	c.killed = true
	if c.process.PID == 0 {
		return
	}
	table, err := proc.Scan(os.Getpid())
	// Until the loop has waited for it, the pid cannot name another's group.
	_ = unix.Kill(-c.process.PID, unix.SIGKILL)
	if err == nil {
		for _, process := range table.Family(0, c.process) {
			process.Signal(unix.SIGKILL)
		}
	}
}
