package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"
)

// dirs returns the directories that Create makes. Controllers may share one.
func (g Group) dirs() []string {
	if g.Unified != "" {
		return []string{g.Unified}
	}
	return slices.Compact(slices.Sorted(maps.Values(g.Dirs)))
}

// allDirs adds the directory that a hybrid machine has beside those of v1.
func (g Group) allDirs() []string {
	if g.Unified == "" && g.Network != "" {
		return append(g.dirs(), g.Network)
	}
	return g.dirs()
}

func (g Group) makeDirs() error {
	for _, dir := range g.allDirs() {
		if err := makeDir(dir); err != nil {
			return fmt.Errorf("create cgroup %s: %w", dir, err)
		}
	}
	return nil
}

// Create makes the group, with the devices that it may not open and its limits,
// of which Tighten sets the rest.
func (g Group) Create(limits Limits, denied []Device) error {
	if err := g.makeDirs(); err != nil {
		return err
	}
	if g.Unified == "" && limits.Processes > 0 {
		limits.Processes++ // Fork's own thread takes a place while the child already runs
	}
	if err := g.set(limits, "memory", "pids"); err != nil {
		return err
	}
	return g.deny(denied)
}

// Tighten follows the first Fork, and sets the limits that would have hindered
// it: Fork waits for the child's exec, and would be starved of CPU along with it.
func (g Group) Tighten(limits Limits) error {
	return errors.Join(g.set(limits, "cpu"), g.set(limits, "pids"))
}

// Resize changes the cpus and memory of a group that has been tightened. Where it
// holds more memory, cgroup v2 kills its processes, and v1 answers ErrFull.
func (g Group) Resize(limits Limits) error {
	if dir := g.Dirs["memory"]; g.Unified == "" && dir != "" && limits.MemoryBytes > 0 {
		// The limit with swap may never be the lower, so it goes first when they rise.
		_ = writeFile(dir, "memory.memsw.limit_in_bytes", strconv.FormatInt(limits.MemoryBytes, 10))
	}
	return errors.Join(g.set(limits, "memory"), g.set(limits, "cpu"))
}

// ErrFull means that a group holds more memory than the limit that it was to get.
var ErrFull = unix.EBUSY

// LimitPool sets the memory that a Pool's tasks share. Where they hold more,
// cgroup v2 kills some of them, and v1 answers ErrFull. What ended tasks have
// left in memory file systems is still charged there, and comes on top.
func (g Group) LimitPool(bytes int64) error {
	file := "memory.limit_in_bytes"
	if g.Unified != "" {
		file = "memory.max"
	}
	return writeFile(g.Dirs["memory"], file, strconv.FormatInt(bytes+g.leftover(), 10))
}

// leftover returns the shared memory of a group that is in none of its tasks.
func (g Group) leftover() int64 {
	dir, key := g.Dirs["memory"], "total_shmem"
	if g.Unified != "" {
		key = "shmem"
	}
	left := readKey(dir, "memory.stat", key)
	if left == 0 {
		return 0
	}
	_ = filepath.WalkDir(dir, func(child string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !strings.HasPrefix(entry.Name(), taskPrefix) {
			return nil //nolint:nilerr // a task may end meanwhile
		}
		left -= readKey(child, "memory.stat", key)
		return fs.SkipDir
	})
	return max(left, 0)
}

// Weigh gives a Pool or a Branch the weight that its tasks would have side by side.
func (g Group) Weigh(milliCPUs int64, revocable bool) error {
	const mostCPUs = 100 // that a weight can stand for
	scale := int64(runtime.NumCPU()+mostCPUs-1) / mostCPUs
	return g.set(Limits{MilliCPUs: max(milliCPUs/scale, 1), Revocable: revocable}, "cpu")
}

func (g Group) set(limits Limits, controllers ...string) error {
	settings := v1Settings
	if g.Unified != "" {
		settings = v2Settings
	}
	for _, s := range settings(limits) {
		if dir := g.Dirs[s.controller]; dir != "" && slices.Contains(controllers, s.controller) {
			if err := writeFile(dir, s.file, s.value); err != nil && !s.optional {
				return err
			}
		}
	}
	return nil
}

// Fork calls fork such that the child, if started with attr, begins its life in
// the group. The caller must be locked to a thread other than the first: under
// v1 that thread joins the group for the length of the call, and it is the first
// thread's group that is charged for the caller's memory.
func (g Group) Fork(attr *syscall.SysProcAttr, fork func()) error {
	if unified := cmp.Or(g.Unified, g.Network); unified != "" {
		dir, err := os.Open(unified)
		if err != nil {
			return err
		}
		defer dir.Close()
		attr.UseCgroupFD, attr.CgroupFD = true, int(dir.Fd())
	}
	if g.Unified != "" {
		fork()
		return nil
	}
	const thisThread = "0"
	for _, dir := range g.dirs() {
		home := path.Dir(path.Dir(dir))
		if g.Pooled {
			home = path.Dir(home)
		}
		if g.Branch != "" {
			home = path.Dir(home)
		}
		back, err := wayHome(home)
		if err == nil {
			err = writeFile(dir, "tasks", thisThread)
		}
		if err != nil {
			return err
		}
		defer func() { _ = write(back, thisThread) }()
	}
	fork()
	return nil
}

// homes holds the open `tasks` file of each of this process's own v1 groups.
var homes struct {
	sync.Mutex
	files map[string]int
}

func wayHome(dir string) (fd int, err error) {
	homes.Lock()
	defer homes.Unlock()
	fd, ok := homes.files[dir]
	if ok {
		return fd, nil
	} else if fd, err = openFile(dir, "tasks", unix.O_WRONLY); err != nil {
		return fd, err
	}
	if homes.files == nil {
		homes.files = map[string]int{}
	}
	homes.files[dir] = fd
	return fd, nil
}

// isEmpty reports whether the group is known to have no process, living or dead, in it or beneath it.
func (g Group) isEmpty() bool { return readFile(g.Dirs["pids"], "pids.current") == "0\n" }

// PIDs returns the processes in the group and beneath it.
func (g Group) PIDs() ([]int, error) {
	if g.isEmpty() {
		return nil, nil
	}
	dir := cmp.Or(g.Dirs["pids"], g.dirs()[0])
	pids, err := cgroups.GetAllPids(dir)
	if errors.Is(err, fs.ErrNotExist) && !cgroups.PathExists(dir) {
		return nil, nil // it is not whole, so nothing has been forked into it
	}
	// Under v1, Fork passes through.
	return slices.DeleteFunc(pids, func(pid int) bool { return pid == os.Getpid() }), err
}

// Doom keeps the group's processes from forking faster than they can be
// killed, and where the kernel can, kills them all at once.
func (g Group) Doom() {
	if dir := g.Dirs["pids"]; dir != "" {
		_ = writeFile(dir, "pids.max", "0")
	}
	if g.Unified != "" {
		_ = writeFile(g.Unified, "cgroup.kill", "1")
	}
}

// OutOfMemory reports whether the kernel has killed any of the group's
// processes for want of memory, and if so the most that the group has used, or
// 0 where the kernel does not say.
func (g Group) OutOfMemory() (killed bool, peakBytes int64) {
	dir, events, peak := g.Dirs["memory"], "memory.oom_control", "memory.max_usage_in_bytes"
	if g.Unified != "" {
		events, peak = "memory.events", "memory.peak"
	}
	if readKey(dir, events, "oom_kill") == 0 {
		return false, 0
	}
	return true, readNumber(dir, peak)
}

// Measures reports whether Usage knows both CPU and memory.
func (g Group) Measures() bool {
	return g.Dirs["memory"] != "" && (g.Unified != "" || g.Dirs["cpuacct"] != "")
}

// Usage reads the group's counters.
func (g Group) Usage() Usage {
	memory := g.Dirs["memory"]
	if g.Unified != "" {
		return Usage{
			CPU:         g.CPU(),
			MemoryBytes: max(0, readNumber(memory, "memory.current")-readKey(memory, "memory.stat", "inactive_file")),
		}
	}
	return Usage{
		CPU:         g.CPU(),
		MemoryBytes: max(0, readNumber(memory, "memory.usage_in_bytes")-readKey(memory, "memory.stat", "total_inactive_file")),
	}
}

// Remove deletes the group, which must hold no processes.
func (g Group) Remove() error {
	var errs []error
	for _, dir := range append(g.allDirs(), g.Others...) {
		if err := cgroups.RemovePath(dir); !errors.Is(err, unix.EROFS) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
