package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"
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
	// The rest is for the agent, and for whoever must log in.
	if err := errors.Join(tree.makePool(), tree.Root.set(Limits{Processes: kernelProcesses() * treeShare / 100}, "pids")); err != nil {
		return NoTree(errors.Join(err, tree.Close()).Error())
	}
	for _, controller := range controllers {
		if tree.Root.Dirs[controller.name] == "" {
			tree.Unenforced = append(tree.Unenforced,
				fmt.Sprintf("%s are not enforced: the agent's cgroup does not offer it the %s controller", controller.enforces, controller.name))
		}
	}
	return tree
}

func (t Tree) makePool() error {
	if t.Root.Dirs["memory"] == "" {
		return nil
	}
	return t.Pool().MakeParent()
}

// MakeParent makes a group that is to hold other groups.
func (g Group) MakeParent() error {
	if err := g.makeDirs(); err != nil {
		return err
	} else if g.Unified == "" {
		_ = writeFile(g.Dirs["memory"], "memory.use_hierarchy", "1") // which it is anyway from Linux 5.11
		return nil
	}
	for controller := range g.Dirs {
		if err := handDown(g.Unified, controller); err != nil {
			return err
		}
	}
	return nil
}

// The percentages of the kernel's processes that a task gets if it states no
// limit, as a service of systemd does, that it can ask for, and that all get together.
const defaultShare, largestShare, treeShare = 15, 50, 85

// ProcessLimit returns the limit of a task that states the given one, or with 0 none.
func ProcessLimit(stated int) int {
	if stated == 0 {
		return kernelProcesses() * defaultShare / 100
	}
	return min(stated, kernelProcesses()*largestShare/100)
}

// roleShare is the percentage that a role may have of the tree's processes that
// other roles do not have. Alone, that is enough for one task of the largest share.
const roleShare = 60

// ShareProcesses limits the Branches of each role that has tasks. Those of one
// role divide what it has yet to use, so their limits never add up to more than its own.
func ShareProcesses(roles map[string][]Group) (err error) {
	used, byRole, all := map[string]int64{}, map[string]int64{}, int64(0)
	for role, branches := range roles {
		for _, branch := range branches {
			dir := branch.Dirs["pids"]
			used[dir] = readNumber(dir, "pids.current")
			byRole[role], all = byRole[role]+used[dir], all+used[dir]
		}
	}
	for role, branches := range roles {
		limit := (int64(kernelProcesses())*treeShare/100 - (all - byRole[role])) * roleShare / 100
		for _, branch := range branches {
			own := used[branch.Dirs["pids"]] + (limit-byRole[role])/int64(len(branches))
			err = errors.Join(err, branch.set(Limits{Processes: int(max(own, 1))}, "pids"))
		}
	}
	return err
}

// RoleIsFull reports whether a task's role has no process to spare for its start.
func (g Group) RoleIsFull() bool {
	branch := path.Dir(g.Dirs["pids"])
	return g.Branch != "" && readNumber(branch, "pids.current")+1 >= readNumber(branch, "pids.max")
}

var kernelProcesses = sync.OnceValue(func() int {
	most := mostProcesses
	for _, name := range []string{"pid_max", "threads-max"} {
		text, _ := os.ReadFile("/proc/sys/kernel/" + name)
		if limit, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			most = min(most, limit)
		}
	}
	return most
})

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
		dir := path.Join(unifiedMount, "unified", own[""], name)
		tree.Root.Others = append(tree.Root.Others, dir)
		if os.Geteuid() == 0 && canCloneIntoGroup() && makeDir(dir) == nil {
			tree.Root.Network = dir
		}
	}
	return tree, nil
}

// Close removes the tree, which must hold no processes.
func (t Tree) Close() error {
	if t.Root.Unified != "" {
		return t.closeV2()
	}
	return t.Root.Remove()
}

func makeDir(dir string) error {
	if err := unix.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
