package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

const (
	defaultLogFiles     = 5
	defaultLogFileBytes = 10 << 20
)

// stage makes ready all that the keeper needs in order to start the task.
func (r *Runner) stage(ctx context.Context, task Launch, prepared bool) (*protocol.Launch, error) {
	if len(task.Plan.Processes) == 0 {
		task.Plan = task.Config.Plan()
	}
	if err := r.enter(&task); err != nil {
		return nil, err
	}
	hasNUL := func(s string) bool { return strings.ContainsRune(s, 0) }
	if slices.ContainsFunc(task.Env, hasNUL) ||
		slices.ContainsFunc(task.Plan.Processes, func(p job.Process) bool { return slices.ContainsFunc(p.Command.Argv(), hasNUL) }) {
		return nil, errors.New("an argument or a variable holds a NUL byte, which no program can be given")
	}
	user, err := task.Account.user()
	if err != nil {
		return nil, err
	}
	if !prepared {
		err = r.makeSandbox(task.ID, user)
	}
	if err == nil {
		err = r.makePipes(task.ID, task.Logs(), user)
	}
	if err != nil {
		return nil, nodeFault(err)
	}
	launch := &protocol.Launch{Assignment: task.Assignment, Plan: task.Plan, Member: task.Member}
	launch.Spend()
	logs := &launch.Config.Logs
	logs.Files, logs.FileBytes = cmp.Or(logs.Files, defaultLogFiles), cmp.Or(logs.FileBytes, defaultLogFileBytes)
	if task.Config.Image != "" {
		launch.Container, err = r.stageContainer(ctx, task, user)
		return launch, err
	}
	env := task.withStint(task.Account.baseEnv(r.dir.Sandbox(task.ID)), r.options.Binary)
	if user != nil {
		if launch.View, err = r.makeView(task.ID, user); err != nil {
			return nil, nodeFault(err)
		}
		launch.View.Gang, launch.View.Binds = task.Gang, plainBinds(task, user)
		launch.View.Shared = task.sharedTemps()
		env = append(env, "TMPDIR="+r.dir.Temp(task.ID))
	}
	launch.Env, launch.User, launch.Denied = protocol.MergeEnv(env, task.Env), user, task.denied()
	return launch, nil
}

// makeView gives a task a temporary directory, and keeps its way to its sandbox
// and to the binary open where they lie in a shared one.
func (r *Runner) makeView(id string, user *protocol.User) (*protocol.View, error) {
	view := &protocol.View{}
	for _, temp := range protocol.TempDirs {
		for _, path := range []string{string(r.dir), r.options.Binary} {
			if rest, ok := strings.CutPrefix(path, temp+"/"); ok {
				entry, _, _ := strings.Cut(rest, "/")
				view.Kept = append(view.Kept, temp+"/"+entry)
			}
		}
	}
	view.Kept = slices.Compact(view.Kept)
	if err := os.Mkdir(r.dir.Temp(id), private); err != nil {
		return nil, err
	}
	return view, give(os.Lchown, r.dir.Temp(id), user)
}

// makePipes gives the FIFOs to the user, so that the task can open /dev/stdout.
func (r *Runner) makePipes(id string, logs []string, user *protocol.User) error {
	for _, stream := range logs {
		path := r.dir.Pipe(id, stream)
		if err := syscall.Mkfifo(path, 0o600); err != nil {
			return &os.PathError{Op: "mkfifo", Path: path, Err: err}
		}
		if err := give(os.Lchown, path, user); err != nil {
			return err
		}
	}
	return nil
}

// gpus returns the files of the task's own GPUs, and those of the node's others.
func (l *Launch) gpus() (own, others []string) {
	for number, device := range l.Devices {
		if slices.Contains(l.GPUs, number) {
			own = append(own, device)
		} else {
			others = append(others, device)
		}
	}
	return own, others
}

func (l *Launch) denied() (devices []cgroup.Device) {
	_, others := l.gpus()
	for _, path := range others {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFCHR {
			device := uint64(stat.Rdev) //nolint:unconvert // its type differs between systems
			devices = append(devices, cgroup.Device{Major: unix.Major(device), Minor: unix.Minor(device)})
		}
	}
	return devices
}

func checkID(id string) error {
	valid := id != "" && len(id) <= 128
	for i, c := range id {
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		valid = valid && (alphanumeric || i > 0 && strings.ContainsRune("-_.", c))
	}
	if !valid {
		return fmt.Errorf("%q is not a task's id", id)
	}
	return nil
}

// withStint lets a task that calls the API find the binary by name, if it finds no other.
func (l *Launch) withStint(env []string, binary string) []string {
	for i, pair := range env {
		if l.Config.API != "" && binary != "" && strings.HasPrefix(pair, "PATH=") {
			env[i] += ":" + filepath.Dir(binary)
		}
	}
	return env
}

// Environment returns the variables that a task will have, but for its image's.
func (r *Runner) Environment(task Launch) []string {
	return protocol.MergeEnv(task.Account.baseEnv(r.SandboxWithin(&task.Assignment)), task.Env)
}
