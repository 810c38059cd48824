package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/node/runner/proc"
)

const (
	unifiedMount = "/sys/fs/cgroup"
	// daemonsGroup holds the agent and the keeper under v2, where a group that
	// hands controllers down may hold no processes itself.
	daemonsGroup = "stint-daemons"

	delegationAdvice = "give the agent a cgroup of its own, as with systemd's Delegate=yes or `systemd-run --scope -p Delegate=yes`"
)

// openV2 returns an error only along with a tree that has no controllers. Such
// a tree may still have a directory, which serves to find a task's processes.
func openV2(name string, own map[string]string) (Tree, error) {
	if !canCloneIntoGroup() {
		return Tree{}, errors.New("cgroup v2 needs Linux 5.7 or later, with clone3 allowed")
	}
	base := own[""]
	if path.Base(base) == daemonsGroup {
		base = path.Dir(base)
	}
	parent := path.Join(unifiedMount, base)
	defer lock(parent)()
	dir := path.Join(parent, name)
	err := unix.Access(path.Join(parent, "cgroup.procs"), unix.W_OK)
	if err == nil {
		err = makeDir(dir)
	}
	if err != nil {
		return Tree{}, fmt.Errorf("cannot create cgroups in %s (%w); %s", parent, err, delegationAdvice)
	}
	tree := Tree{Path: path.Join(base, name), Root: Group{Unified: dir, Dirs: map[string]string{}}}
	if os.Geteuid() == 0 {
		tree.Root.Network = dir
	}
	if err := vacate(parent); err != nil {
		return tree, err
	}
	for _, controller := range controllers {
		if handDown(parent, controller.name) == nil && handDown(dir, controller.name) == nil {
			tree.Root.Dirs[controller.name] = dir
		}
	}
	if len(tree.Root.Dirs) == 0 {
		return tree, fmt.Errorf("%s offers no controllers; %s", parent, delegationAdvice)
	}
	return tree, nil
}

// handDown enables a controller for a group's children. It waits out threads that
// are exiting, which keep a vacated group busy though it lists no process.
func handDown(dir, controller string) (err error) {
	for round := range 50 {
		time.Sleep(time.Duration(round) * time.Millisecond)
		if err = writeFile(dir, "cgroup.subtree_control", "+"+controller); !errors.Is(err, unix.EBUSY) {
			break
		}
	}
	return err
}

// canCloneIntoGroup asks for a clone into a group that cannot exist. Only a
// kernel that knows the flag gets as far as complaining of the descriptor.
func canCloneIntoGroup() bool {
	_, err := syscall.ForkExec("/", nil, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: math.MaxInt32}})
	return errors.Is(err, unix.EBADF)
}

// lock keeps agents that share a group from rearranging it at the same time.
// Anyone can hold the lock, so it is not waited for long.
func lock(dir string) (unlock func()) {
	file, err := os.Open(dir)
	if err != nil {
		return func() {}
	}
	for range 500 {
		if !errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return func() { _ = file.Close() }
}

// vacate moves Stint's processes and the caller's ancestors, such as `go run`,
// out of a group and into its daemonsGroup. It moves nobody else.
func vacate(dir string) error {
	if !cgroups.PathExists(path.Join(dir, "cgroup.type")) {
		return nil // the machine's root group is exempt from the rule
	}
	var lineage []int
	for process, err := proc.Read(os.Getpid()); err == nil; process, err = proc.Read(process.Parent) {
		lineage = append(lineage, process.PID)
	}
	own, _ := os.Stat("/proc/self/exe")
	return moveAll(dir, path.Join(dir, daemonsGroup), func(pid int) error {
		binary, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
		if slices.Contains(lineage, pid) || os.SameFile(own, binary) || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return fmt.Errorf("other processes share the agent's cgroup %s; %s", dir, delegationAdvice)
	})
}

// moveAll empties one group into another, if check allows every process. It
// takes several rounds when they fork or are exiting meanwhile.
func moveAll(from, to string, check func(pid int) error) error {
	for round := range 100 {
		pids, err := cgroups.GetPids(from)
		if err != nil || len(pids) == 0 {
			return err
		}
		for _, pid := range pids {
			if err := check(pid); err != nil {
				return err
			}
		}
		if err := makeDir(to); err != nil {
			return err
		}
		for _, pid := range pids {
			if err := writeFile(to, "cgroup.procs", strconv.Itoa(pid)); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
		time.Sleep(time.Duration(round) * time.Millisecond)
	}
	return fmt.Errorf("cgroup %s does not empty", from)
}

// closeV2 removes the tree and, if it was the last, undoes vacate.
func (t Tree) closeV2() error {
	parent := path.Dir(t.Root.Unified)
	defer lock(parent)()
	if err := t.Root.Remove(); err != nil {
		return err
	}
	daemons := path.Join(parent, daemonsGroup)
	entries, err := os.ReadDir(parent)
	inUse := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.IsDir() && entry.Name() != daemonsGroup })
	if err != nil || inUse || !cgroups.PathExists(daemons) {
		return err
	}
	// A container runtime enables more controllers than the tree asked for.
	enabled, err := cgroups.ReadFile(parent, "cgroup.subtree_control")
	if err != nil {
		return err
	}
	for controller := range strings.FieldsSeq(enabled) {
		if err := writeFile(parent, "cgroup.subtree_control", "-"+controller); err != nil {
			return err
		}
	}
	return errors.Join(moveAll(daemons, parent, func(int) error { return nil }), cgroups.RemovePath(daemons))
}
