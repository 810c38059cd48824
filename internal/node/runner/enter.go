package runner

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/inside"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// place returns the task's workdir and output, with their patterns filled in.
func (l *Launch) place() (inside.Place, error) {
	key, _ := job.ParseKey(l.Job) // without one, its parts are empty
	values := job.PathValues{Job: key, Instance: l.Instance, Task: l.ID, Node: l.Getenv("STINT_NODE")}
	place := inside.Place{Dir: l.Config.Workdir, Output: l.Config.Output, Umask: l.Config.Umask}
	var errs [4]error
	for i, path := range []*string{&place.Dir, &place.Stdin, &place.Stdout, &place.Stderr} {
		*path, errs[i] = values.Expand(*path)
	}
	return place, errors.Join(errs[:]...)
}

// enter puts before each of a task's commands the program that takes it to its
// place. Neither agent nor keeper ever touches those paths, nor looks for the
// command: both could hang there, and both have more rights than the task.
func (r *Runner) enter(task *Launch) error {
	if !task.Config.Enters() {
		return nil
	}
	place, err := task.place()
	if err != nil {
		return err
	}
	if place.Dir != "" {
		task.Env = append(slices.Clip(task.Env), inside.WorkdirVariable+"="+place.Dir)
	}
	binary := selfIn(&task.Config)
	byShell := task.Config.Image == "" && r.options.Binary != ""
	entry := func(place inside.Place) []string {
		if shell := place.Shell(task.Env); byShell && shell != nil {
			return place.EnterByShell(shell, r.options.Binary)
		}
		return place.Enter(binary)
	}
	if task.entry = entry(place); task.Config.Attached {
		task.entry = inside.Attach(binary, place.Umask)
	}
	others := entry(inside.Place{Dir: place.Dir, Umask: place.Umask})
	task.Plan.Processes = slices.Clone(task.Plan.Processes)
	for i, process := range task.Plan.Processes {
		before := others
		if i == task.Plan.Main() {
			before = task.entry
		}
		if !process.Command.IsZero() { // an image's own is not known yet
			task.Plan.Processes[i].Command = job.Command{Args: slices.Concat(before, process.Command.Argv())}
		}
	}
	return nil
}

// entered returns an image's own command as enter would have left it.
func (l *Launch) entered(argv []string) []string {
	if len(argv) == 0 {
		return nil
	}
	return slices.Concat(l.entry, argv)
}

// sharedTemps returns the node's temporary directories that the task's paths lie
// in. It must see those as they are, or its results would go with its own.
func (l *Launch) sharedTemps() []string {
	if !l.Config.Enters() {
		return nil
	}
	place, _ := l.place()
	return slices.DeleteFunc(slices.Clone(protocol.TempDirs), func(temp string) bool {
		return !slices.ContainsFunc([]string{place.Dir, place.Stdin, place.Stdout, place.Stderr}, func(path string) bool {
			if !filepath.IsAbs(path) {
				path = filepath.Join(cmp.Or(place.Dir, "."), path)
			}
			relative, err := filepath.Rel(temp, path)
			return err == nil && filepath.IsLocal(relative)
		})
	})
}

// selfIn returns the path of Stint's binary for a process that the keeper starts in a task.
func selfIn(config *job.Config) string {
	if config.Image != "" {
		return ContainerBinary
	}
	return Self
}

// Attach is Exec for the relay to one of a task's steps, which it makes if create is set.
func (r *Runner) Attach(ctx context.Context, id, step string, create bool, streams Command) (int, error) {
	r.mu.Lock()
	e := r.tasks[id]
	r.mu.Unlock()
	if e == nil {
		return 0, ErrNotRunning
	}
	streams.Argv = inside.Relay(selfIn(&e.assignment.Config), step, create)
	// Ranks have their grace after the script has ended, and their client must hear the last of them.
	return r.run(ctx, protocol.Command{Task: id, Program: protocol.Program{Argv: streams.Argv}, Lasts: true}, streams)
}
