package thermos

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// profileFile, once some process has written it, is read by each that starts.
	profileFile = ".thermos_profile"
	// codeCannotRun is what a shell answers for a command that it cannot start.
	codeCannotRun = 126
)

// children are the runs of a task's processes, each in a process group of its own.
type children struct {
	// groups holds each run by the id of its group, until nothing of it is left.
	groups map[int]*process
	// changed tells that there may be something to reap.
	changed chan os.Signal
}

type exit struct {
	process *process
	code    int
}

// adoptChildren makes this process the parent of its orphaned descendants, as
// it is anyway in a container, so that it learns of every end without polling.
func adoptChildren() (*children, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("cannot adopt the task's processes: %w", err)
	}
	c := &children{groups: map[int]*process{}, changed: make(chan os.Signal, 1)}
	signal.Notify(c.changed, unix.SIGCHLD)
	return c, nil
}

// shell prepares a line for bash, or for sh where there is none, as in small images.
func shell(line string) *exec.Cmd {
	program, err := exec.LookPath("bash")
	if err != nil {
		program = "/bin/sh"
	}
	if _, err := os.Stat(inSandbox(profileFile)); err == nil {
		line = ". ./" + profileFile + "; " + line
	}
	cmd := exec.Command(program, "-c", line)
	cmd.Dir, cmd.SysProcAttr = inSandbox(""), &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func (c *children) start(p *process, line string) error {
	cmd := shell(line)
	if !p.silent {
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.groups[cmd.Process.Pid] = p
	return cmd.Process.Release()
}

// reap returns the runs whose shells have exited. With sweep, what they left in
// their groups is killed; without, it has time to act on a signal.
func (c *children) reap(sweep bool) []exit {
	var exits []exit
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if pid <= 0 {
			break
		}
		ran := c.groups[pid]
		if ran == nil {
			continue
		}
		code := status.ExitStatus()
		if status.Signaled() {
			code = 128 + int(status.Signal())
		}
		exits = append(exits, exit{ran, code})
		if sweep {
			_ = unix.Kill(-pid, unix.SIGKILL)
			delete(c.groups, pid)
		}
	}
	if !sweep {
		for group := range c.groups {
			if errors.Is(unix.Kill(-group, 0), unix.ESRCH) {
				delete(c.groups, group)
			}
		}
	}
	return exits
}

// anyNeeded reports whether anything is left of a process that is not ephemeral.
func (c *children) anyNeeded() bool {
	for _, p := range c.groups {
		if !p.ephemeral {
			return true
		}
	}
	return false
}

func (c *children) signal(number unix.Signal) {
	for group := range c.groups {
		_ = unix.Kill(-group, number)
	}
}
