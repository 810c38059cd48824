package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// The modes of directories.
const (
	private    = 0o700
	searchable = 0o711
)

// Sandbox is the working directory of a task that has yet to start.
type Sandbox struct {
	Dir string

	runner  *Runner
	id      string
	account *Account
	user    *protocol.User
}

// Prepare makes an empty sandbox that only the account can enter, to be filled
// before Start. Whatever an interrupted attempt left there is deleted.
func (r *Runner) Prepare(id string, account *Account) (*Sandbox, error) {
	user, err := account.user()
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	err = r.checkUnstarted(id)
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if err := r.makeSandbox(id, user); err != nil {
		return nil, nodeFault(err)
	}
	r.mu.Lock()
	r.prepared[id] = true
	r.mu.Unlock()
	return &Sandbox{Dir: r.dir.Sandbox(id), runner: r, id: id, account: account, user: user}, nil
}

func (r *Runner) makeSandbox(id string, user *protocol.User) error {
	dir := r.dir.Task(id)
	err := os.Mkdir(dir, searchable)
	if errors.Is(err, fs.ErrExist) {
		err = errors.Join(removeTree(dir), os.Mkdir(dir, searchable))
	}
	if err == nil && user != nil {
		err = os.Chmod(dir, searchable) // whatever the agent's umask
	}
	if err == nil {
		err = os.Mkdir(r.dir.Sandbox(id), private)
	}
	if err != nil {
		return err
	}
	return give(os.Lchown, r.dir.Sandbox(id), user)
}

func give(chown func(string, int, int) error, path string, user *protocol.User) error {
	if user == nil {
		return nil
	}
	return chown(path, int(user.UID), int(user.GID))
}

// WriteFile puts a new file in the sandbox, with any directories above it.
func (s *Sandbox) WriteFile(path string, content io.Reader, executable bool) error {
	if !filepath.IsLocal(path) {
		return fmt.Errorf("path %q leads out of the sandbox", path)
	}
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	path = filepath.Clean(path)
	if err := root.MkdirAll(filepath.Dir(path), private); err != nil {
		return err
	}
	mode := os.FileMode(0o600)
	if executable {
		mode = 0o700
	}
	// Exclusive, so as never to write through a link that someone put there.
	file, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if s.user != nil {
		err = errors.Join(err, file.Chown(int(s.user.UID), int(s.user.GID)))
	}
	if executable {
		err = errors.Join(err, closeProgram(file))
	} else {
		err = errors.Join(err, file.Close())
	}
	for dir := filepath.Dir(path); dir != "." && err == nil; dir = filepath.Dir(dir) {
		err = give(root.Lchown, dir, s.user)
	}
	return err
}

// closeProgram closes a file that is to be run. A child that was forked meanwhile
// holds it open until its own exec, and so long it is "text file busy". A lock
// lasts as long as any copy of the descriptor, so it tells when they have gone.
func closeProgram(file *os.File) error {
	again, err := os.Open(fmt.Sprint("/proc/self/fd/", file.Fd()))
	if err != nil {
		return errors.Join(err, file.Close())
	}
	defer again.Close()
	locked := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
	if err := file.Close(); err != nil || !locked {
		return err
	}
	return syscall.Flock(int(again.Fd()), syscall.LOCK_SH)
}

// WriteSecrets puts files in the sandbox that are deleted when the task ends.
// It must come before any Run, which could put a link in their way.
func (s *Sandbox) WriteSecrets(files map[string][]byte) error {
	if len(files) == 0 {
		return nil
	}
	paths := slices.Sorted(maps.Keys(files))
	if err := s.runner.dir.ListSecrets(s.id, paths); err != nil {
		return nodeFault(err)
	}
	for i, path := range paths {
		if err := s.WriteFile(path, bytes.NewReader(files[path]), false); err != nil {
			return fmt.Errorf("write %s: %w", path, err)
		}
		if err := os.Link(filepath.Join(s.Dir, path), s.runner.dir.SecretLink(s.id, i)); err != nil {
			return nodeFault(err)
		}
	}
	return nil
}

// Run runs a program in the sandbox as its account, and returns its exit code.
// It is killed when the context ends.
func (s *Sandbox) Run(ctx context.Context, command Command) (int, error) {
	program := protocol.Program{Argv: command.Argv, Env: protocol.MergeEnv(s.account.baseEnv(s.Dir), command.Env), User: s.user}
	return s.runner.run(ctx, protocol.Command{Task: s.id, Program: program, BeforeStart: true}, command)
}

// SandboxDir returns the path of a task's sandbox on the node.
func (r *Runner) SandboxDir(id string) string { return r.dir.Sandbox(id) }

// SandboxWithin returns the path at which a task finds its sandbox.
func (r *Runner) SandboxWithin(task *Assignment) string {
	if task.Config.Image != "" {
		return containerSandbox
	}
	return r.dir.Sandbox(task.ID)
}

// Owner returns the number of the account that a task's sandbox belongs to.
func (r *Runner) Owner(id string) (uid uint32, ok bool) {
	info, err := os.Lstat(r.dir.Sandbox(id))
	if err != nil {
		return 0, false
	}
	return statOf(info).Uid, true
}

// DeleteSecrets deletes the secret files of a task that never started. The
// keeper does so for the others, as they end.
func (r *Runner) DeleteSecrets(id string) error { return r.dir.DeleteSecrets(id) }

func statOf(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }
