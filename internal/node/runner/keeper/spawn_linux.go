package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// jobFault is a failure to start that would happen on any node like this one.
type jobFault struct{ error }

// inside completes a spawn so that its program runs in a task: as its user, over
// its variables, and in its cgroup or its container. The options are the runtime's.
func (k *keeper) inside(launch *protocol.Launch, group cgroup.Group, mark proc.Mark, s spawn, options ...string) spawn {
	if s.oomScore = oomScore(launch); launch.Container != nil {
		s.program, s.dir = k.containerCommand(launch, s, options), "/"
		return s
	}
	s.program.User, s.program.Env = launch.User, protocol.MergeEnv(launch.Env, s.program.Env)
	if k.viewErr == nil && launch.View != nil {
		s.view = view{launch.View, k.dir.Temp(launch.ID), k.shm.dir(launch)}
	}
	if s.dir, s.group = k.dir.Sandbox(launch.ID), group; !group.Measures() {
		s.bequeath = mark.Bequeath
	}
	return s
}

// spawn describes a process. It gets a session of its own, and nothing of the
// keeper's but what is listed here.
type spawn struct {
	program  protocol.Program
	dir      string
	stdio    [3]*os.File
	terminal bool
	group    cgroup.Group
	view     view
	oomScore int
	// bequeath, if set, gives it a mark.
	bequeath func(fork func())
}

// fork starts the process. The caller must be locked to a thread other than the first.
func (s spawn) fork() (process proc.ID, err error) {
	viewErr := s.view.during(func() { process, err = s.forkInView() })
	return process, cmp.Or(viewErr, err)
}

func (s spawn) forkInView() (proc.ID, error) {
	path, err := s.findProgram()
	if err != nil {
		return proc.ID{}, jobFault{err}
	}
	attr := &syscall.ProcAttr{Dir: s.dir, Env: s.program.Env, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: s.terminal}}
	for _, file := range s.stdio {
		attr.Files = append(attr.Files, file.Fd())
	}
	if user := s.program.User; user != nil {
		attr.Sys.Credential = &syscall.Credential{Uid: user.UID, Gid: user.GID, Groups: user.Groups}
	}
	if s.bequeath == nil {
		s.bequeath = proc.Mark(0).Bequeath
	}
	var pid int
	if groupErr := s.group.Fork(attr.Sys, func() {
		s.bequeath(func() {
			withScore(s.oomScore, func() int {
				pid, err = syscall.ForkExec(path, s.program.Argv, attr)
				return pid
			})
		})
	}); groupErr != nil {
		return proc.ID{}, groupErr
	}
	if err != nil {
		return proc.ID{}, s.explain(path, err)
	}
	process, _ := proc.Read(pid) // fails only if it is gone already
	return proc.ID{PID: pid, Start: process.Start}, nil
}

// findProgram searches the task's PATH, not the keeper's.
func (s spawn) findProgram() (string, error) {
	if len(s.program.Argv) == 0 {
		return "", errors.New("there is no command to run")
	}
	name := s.program.Argv[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	var search string
	if i := slices.IndexFunc(s.program.Env, func(pair string) bool { return strings.HasPrefix(pair, "PATH=") }); i >= 0 {
		search = strings.TrimPrefix(s.program.Env[i], "PATH=")
	}
	for _, dir := range filepath.SplitList(search) {
		path := s.resolve(filepath.Join(dir, name))
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", fmt.Errorf("command %q not found in PATH (%s); give its full path, or set PATH in env", name, search)
}

func (s spawn) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.dir, path)
}

// explain says why a fork or exec failed, and whose fault that is.
func (s spawn) explain(path string, err error) error {
	name := s.program.Argv[0]
	if _, dirErr := os.Stat(s.dir); dirErr != nil {
		return fmt.Errorf("the sandbox is gone: %w", dirErr)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if _, statErr := os.Stat(s.resolve(path)); statErr == nil {
			return jobFault{fmt.Errorf("cannot run %q: its interpreter was not found; check its #! line, and that lines do not end in CRLF", name)}
		}
		return jobFault{fmt.Errorf("command %q not found", name)}
	case errors.Is(err, syscall.ENOEXEC):
		return jobFault{fmt.Errorf("cannot run %q: it is not a program for this machine, nor a script with a #! line", name)}
	case errors.Is(err, syscall.EACCES):
		if dir := s.closedAncestor(); dir != "" {
			return fmt.Errorf("user %d cannot reach the sandbox through %s; run `chmod o+x` on that, or move the data directory", s.program.User.UID, dir)
		}
	case errors.Is(err, syscall.EAGAIN) && s.group.RoleIsFull():
		return jobFault{errors.New("cannot start a process: its role has all the processes and threads that one role may have on this node")}
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.EIO):
		return fmt.Errorf("cannot start a process: %w", err)
	}
	return jobFault{fmt.Errorf("cannot run %q: %w", name, err)}
}

// closedAncestor returns a directory above the sandbox that its user may not search.
func (s spawn) closedAncestor() string {
	user := s.program.User
	for dir := filepath.Dir(s.dir); user != nil && user.UID != 0 && dir != "/"; dir = filepath.Dir(dir) {
		var stat syscall.Stat_t
		search := uint32(0o001)
		switch {
		case syscall.Stat(dir, &stat) != nil:
			continue
		case stat.Uid == user.UID:
			search = 0o100
		case stat.Gid == user.GID || slices.Contains(user.Groups, stat.Gid):
			search = 0o010
		}
		if stat.Mode&search == 0 {
			return dir
		}
	}
	return ""
}
