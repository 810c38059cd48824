package keeper

// What a container's users own in its mounts goes back to the account when it
// ends, and to them again when the job's next one starts; see package idmap. Both
// walk a tree that may be large, so they run off the loop. What must hold is that
// no files are taken back beneath a container that runs: an end leaves a path to
// any container that shares it, and a start waits for the walks in its paths.

import (
	"slices"
	"strings"
)

// borrowed returns the paths that are to go back to the account after a task.
func (t *task) borrowed() []string { return slices.Concat(t.Launch.Container.Lent(), t.inherited) }

// shares reports whether a container of an account has borrowed a path, or one above or beneath it.
func (t *task) shares(path string, with *task) bool {
	return slices.ContainsFunc(t.borrowed(), func(own string) bool {
		return strings.HasPrefix(path+"/", own+"/") || strings.HasPrefix(own, path+"/")
	}) && t.Launch.Container.Owner == with.Launch.Container.Owner
}

// afterLending calls next on the loop, once a task's files have the owners that its job left them with.
func (k *keeper) afterLending(t *task, next func()) {
	container, job := t.Launch.Container, t.Launch.Job
	paths := container.Lent()
	if len(paths) == 0 {
		next()
		return
	}
	var walks []chan struct{}
	for _, other := range k.tasks {
		if other.reclaimed != nil && slices.ContainsFunc(paths, func(path string) bool { return other.shares(path, t) }) {
			walks = append(walks, other.reclaimed)
		}
	}
	go func() {
		for _, done := range walks {
			<-done
		}
		for _, path := range paths {
			container.Owner.Lend(path, job)
		}
		k.post(next)
	}()
}

// planReclaim returns what gives an ended task's files back, which must be called, off the loop.
func (k *keeper) planReclaim(t *task) func() {
	paths := t.borrowed()
	if len(paths) == 0 {
		return func() {}
	}
	for _, other := range k.tasks {
		paths = slices.DeleteFunc(paths, func(path string) bool {
			inUse := !other.finishing && other.shares(path, t)
			if inUse && !slices.Contains(other.borrowed(), path) {
				other.inherited = append(other.inherited, path)
			}
			return inUse
		})
	}
	owner, job, done := t.Launch.Container.Owner, t.Launch.Job, make(chan struct{})
	t.reclaimed = done
	return func() {
		defer close(done)
		for _, path := range paths {
			owner.Reclaim(path, job)
		}
	}
}
