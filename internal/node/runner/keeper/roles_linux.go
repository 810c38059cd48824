package keeper

// A role's tasks lie in cgroups of its own, its branches, so that it cannot use
// up the node's processes however many tasks it has. A branch has the CPU weight
// of all its tasks, and lasts as long as the keeper.

import (
	"log/slog"

	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
)

type branches struct {
	// active holds those that have tasks, by name.
	active map[string]*branch
	// changed is set while the limits are not those of the active ones.
	changed bool
}

type branch struct {
	role      string
	group     cgroup.Group
	revocable bool
	members   int
	// weight is its tasks' milli-cpus, and weighed what its cgroup was last given.
	weight, weighed int64
}

// postToBranch counts a task in, or with -1 out.
func (k *keeper) postToBranch(t *task, sign int) {
	name, limits := t.branch, t.Launch.Limits()
	if name == "" {
		return
	}
	b := k.branches.active[name]
	if b == nil {
		b = &branch{role: limits.Role, group: k.cgroups.Branch(name), revocable: limits.Revocable && !t.Group.Pooled, weighed: -1}
		k.branches.active[name], k.branches.changed = b, true
		k.spawner.do(func() { _ = b.group.MakeParent() }) // if it fails, so does the task's start
	}
	if !limits.Revocable {
		b.weight += int64(sign) * limits.MilliCPUs
	}
	if b.members += sign; b.members == 0 {
		delete(k.branches.active, name)
		k.branches.changed = true
	}
}

// fitBranches is fitPool for the branches.
func (k *keeper) fitBranches(exact bool) {
	for _, b := range k.branches.active {
		if weight := b.weight; needsWeighing(weight, b.weighed, exact) {
			b.weighed = weight
			k.spawner.do(func() { _ = b.group.Weigh(weight, b.revocable) })
		}
	}
	// The limit of one depends on what the others use.
	if !k.branches.changed && (!exact || len(k.branches.active) < 2) {
		return
	}
	k.branches.changed = false
	roles := map[string][]cgroup.Group{}
	for _, b := range k.branches.active {
		roles[b.role] = append(roles[b.role], b.group)
	}
	k.spawner.do(func() {
		if err := cgroup.ShareProcesses(roles); err != nil {
			slog.Error("cannot limit the roles' processes", "error", err)
		}
	})
}

// needsWeighing leaves a weight that is nearly right, unless it is to be exact.
func needsWeighing(weight, weighed int64, exact bool) bool {
	return weight != weighed && (exact || weight > 2*weighed || 2*weight < weighed)
}
