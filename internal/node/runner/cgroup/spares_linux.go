package cgroup

// Under v1 a group is a directory in each of several hierarchies, and to make and
// remove them all costs more than to run a short task. So a task that ends can
// leave some to one that is about to start, which gets them under its own name.
// Only those pass on that can be made as good as new. That of memory cannot, since
// files in the cache and in memory file systems stay charged to it.

import (
	"errors"
	"path"
	"sync"

	"golang.org/x/sys/unix"
)

// Spares holds directories between two tasks. It is safe for concurrent use.
type Spares struct {
	mu       sync.Mutex
	byParent map[string][]string
}

// reusable returns those of a group's directories that another group could have.
func (g Group) reusable() (dirs []string) {
	if g.Unified != "" || len(g.Others) > 0 { // v2 cannot rename a group, and a container's runtime sets much else
		return nil
	}
	for _, dir := range g.dirs() {
		if dir != g.Dirs["memory"] && dir != g.Dirs["devices"] {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Keep takes what it can of a group that had those limits. Remove must follow, for the rest.
func (s *Spares) Keep(g Group, limits Limits) {
	dirs := g.reusable()
	if len(dirs) == 0 || limits.CPUCap || limits.Revocable || !g.isEmpty() {
		return
	}
	for _, dir := range dirs {
		const linksOfLeaf = 2
		var stat unix.Stat_t
		parent := path.Dir(dir)
		spare := parent + "/spare-" + path.Base(dir)[len(taskPrefix):]
		if unix.Stat(dir, &stat) != nil || stat.Nlink != linksOfLeaf || unix.Rename(dir, spare) != nil {
			continue
		}
		s.mu.Lock()
		if s.byParent == nil {
			s.byParent = map[string][]string{}
		}
		s.byParent[parent] = append(s.byParent[parent], spare)
		s.mu.Unlock()
	}
}

// Give puts spares in the places of a group that is about to be created, with a limit on its processes.
func (s *Spares) Give(g Group) {
	for _, dir := range g.reusable() {
		spare := s.take(path.Dir(dir))
		if spare == "" {
			continue
		}
		var err error
		if dir == g.Dirs["cpu"] {
			err = writeFile(spare, "cpu.shares", "1024")
		}
		if dir == g.Dirs["cpuacct"] {
			err = errors.Join(err, writeFile(spare, "cpuacct.usage", "0"))
		}
		if err != nil || unix.Rename(spare, dir) != nil {
			_ = unix.Rmdir(spare) // or else it goes with the tree
		}
	}
}

func (s *Spares) take(parent string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	spares := s.byParent[parent]
	if len(spares) == 0 {
		return ""
	}
	s.byParent[parent] = spares[:len(spares)-1]
	return spares[len(spares)-1]
}

// Drop returns a function that removes the spares, or nil if there are none.
func (s *Spares) Drop() (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	dropped := s.byParent
	if s.byParent = nil; dropped == nil {
		return nil
	}
	return func() {
		for _, spares := range dropped {
			for _, spare := range spares {
				_ = unix.Rmdir(spare) // or else it goes with the tree
			}
		}
	}
}
