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

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/runner/proc"
)

const (
	unifiedMount = "/sys/fs/cgroup"
	// daemonsGroup holds the agent and the keeper under v2, where a group that
	// hands controllers down may hold no processes itself.
	daemonsGroup = "stint-daemons"

	delegationAdvice = "give the agent a cgroup of its own, as with systemd's Delegate=yes or `systemd-run --scope -p Delegate=yes`"
)

// controllers lists what each controller enforces.
var controllers = []struct{ name, enforces string }{
	{"cpu", "CPU weights and caps"},
	{"memory", "memory limits"},
	{"pids", "process limits"},
}

// NoTree returns a tree without groups, for the given reason.
func NoTree(reason string) Tree {
	return Tree{Unenforced: []string{"CPU, memory and process limits are not enforced: " + reason}}
}

// OpenTree prepares a tree of the given name beneath the caller's own group,
// with whichever controllers it has the right to use. Under v2 it may move the
// caller and its parent, the agent, into a group beside the tree.
func OpenTree(name string) Tree {
	open := openV1
	if cgroups.IsCgroup2UnifiedMode() {
		open = openV2
	}
	own, err := cgroups.ParseCgroupFile("/proc/self/cgroup")
	if err != nil {
		return NoTree(err.Error())
	}
	tree, err := open(name, own)
	if len(tree.Root.Dirs) == 0 {
		tree.Unenforced = NoTree(err.Error()).Unenforced
		return tree
	}
	for _, controller := range controllers {
		if tree.Root.Dirs[controller.name] == "" {
			tree.Unenforced = append(tree.Unenforced,
				fmt.Sprintf("%s are not enforced: the agent's cgroup does not offer it the %s controller", controller.enforces, controller.name))
		}
	}
	return tree
}

// openV1 returns an error only along with a tree that has no controllers.
func openV1(name string, own map[string]string) (Tree, error) {
	mounts, err := cgroups.GetCgroupMounts(false)
	if err != nil {
		return Tree{}, err
	}
	tree := Tree{Path: name, Root: Group{Dirs: map[string]string{}}}
	cause := errors.New("no cgroup controller is mounted")
	for _, mount := range mounts {
		if len(mount.Subsystems) == 0 {
			continue
		}
		group, err := mount.GetOwnCgroup(own)
		if err != nil {
			continue
		}
		parent := path.Join(mount.Mountpoint, strings.TrimPrefix(group, mount.Root))
		dir, used := path.Join(parent, name), false
		for _, controller := range mount.Subsystems {
			if !slices.Contains([]string{"cpu", "cpuacct", "memory", "pids", "devices"}, controller) {
				continue
			}
			// A fork needs to enter the group and to come back.
			err := unix.Access(path.Join(parent, "tasks"), unix.W_OK)
			if err == nil {
				err = makeDir(dir)
			}
			if err != nil {
				cause = fmt.Errorf("cannot create cgroups in %s (%w); run the agent as root", parent, err)
				continue
			}
			tree.Root.Dirs[controller], used = dir, true
		}
		if !used {
			tree.Root.Others = append(tree.Root.Others, dir)
		}
	}
	if len(tree.Root.Dirs) == 0 {
		return Tree{}, cause
	}
	if cgroups.IsCgroup2HybridMode() {
		tree.Root.Others = append(tree.Root.Others, path.Join(unifiedMount, "unified", own[""], name))
	}
	return tree, nil
}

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
	dir := path.Join(parent, name)
	err := unix.Access(path.Join(parent, "cgroup.procs"), unix.W_OK)
	if err == nil {
		err = makeDir(dir)
	}
	if err != nil {
		return Tree{}, fmt.Errorf("cannot create cgroups in %s (%w); %s", parent, err, delegationAdvice)
	}
	tree := Tree{Path: path.Join(base, name), Root: Group{Unified: dir, Dirs: map[string]string{}}}
	if err := vacate(parent); err != nil {
		return tree, err
	}
	for _, controller := range controllers {
		enable := "+" + controller.name
		if cgroups.WriteFile(parent, "cgroup.subtree_control", enable) == nil &&
			cgroups.WriteFile(dir, "cgroup.subtree_control", enable) == nil {
			tree.Root.Dirs[controller.name] = dir
		}
	}
	if len(tree.Root.Dirs) == 0 {
		return tree, fmt.Errorf("%s offers no controllers; %s", parent, delegationAdvice)
	}
	return tree, nil
}

// canCloneIntoGroup asks for a clone into a group that cannot exist. Only a
// kernel that knows the flag gets as far as complaining of the descriptor.
func canCloneIntoGroup() bool {
	_, err := syscall.ForkExec("/", nil, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: math.MaxInt32}})
	return errors.Is(err, unix.EBADF)
}

// vacate moves the caller and its ancestors, such as the agent and `go run`,
// out of a group and into its daemonsGroup. It moves nobody else.
func vacate(dir string) error {
	if !cgroups.PathExists(path.Join(dir, "cgroup.type")) {
		return nil // the machine's root group is exempt from the rule
	}
	pids, err := cgroups.GetPids(dir)
	if err != nil || len(pids) == 0 {
		return err
	}
	var lineage []int
	for process, err := proc.Read(os.Getpid()); err == nil; process, err = proc.Read(process.Parent) {
		lineage = append(lineage, process.PID)
	}
	for _, pid := range pids {
		if !slices.Contains(lineage, pid) {
			return fmt.Errorf("other processes share the agent's cgroup %s; %s", dir, delegationAdvice)
		}
	}
	daemons := path.Join(dir, daemonsGroup)
	if err := makeDir(daemons); err != nil {
		return err
	}
	return move(pids, daemons)
}

func move(pids []int, dir string) error {
	for _, pid := range pids {
		if err := cgroups.WriteFile(dir, "cgroup.procs", strconv.Itoa(pid)); err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return nil
}

// Close removes the tree, which must hold no processes, and undoes vacate.
func (t Tree) Close() error {
	if err := t.Root.Remove(); err != nil || t.Root.Unified == "" {
		return err
	}
	parent := path.Dir(t.Root.Unified)
	daemons := path.Join(parent, daemonsGroup)
	entries, err := os.ReadDir(parent)
	inUse := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.IsDir() && entry.Name() != daemonsGroup })
	if err != nil || inUse || !cgroups.PathExists(daemons) {
		return err
	}
	for controller := range t.Root.Dirs {
		if err := cgroups.WriteFile(parent, "cgroup.subtree_control", "-"+controller); err != nil {
			return err
		}
	}
	pids, err := cgroups.GetPids(daemons)
	return errors.Join(err, move(pids, parent), cgroups.RemovePath(daemons))
}

func makeDir(dir string) error {
	if err := unix.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
