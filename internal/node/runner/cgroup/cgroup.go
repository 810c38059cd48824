// Package cgroup gives each task a control group, under cgroup v1 or v2. Groups
// are made only beneath the one that the agent was started in, and a process
// that is forked through Group.Fork is in its group from its first instruction.
package cgroup

import (
	"path"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Tree is the parent of one node's task groups. The zero Tree has none.
type Tree struct {
	// Root is the parent group. It exists only while it is needed.
	Root Group `cbor:"1,keyasint,omitzero"`
	// Path is Root as an OCI runtime's cgroupsPath: relative to the keeper's
	// own group under v1, and from the top of the hierarchy under v2.
	Path string `cbor:"2,keyasint,omitempty"`
	// Unenforced says what the groups cannot do on this node, and why.
	Unenforced []string `cbor:"3,keyasint,omitempty"`
}

// Group is one control group. The zero Group stands for none.
type Group struct {
	// Dirs holds the group's directory for each controller that can be used.
	Dirs map[string]string `cbor:"1,keyasint,omitempty"`
	// Unified is its one directory under v2, and empty under v1.
	Unified string `cbor:"2,keyasint,omitempty"`
	// Others are its directories in the v1 hierarchies that only a container
	// runtime uses.
	Others []string `cbor:"3,keyasint,omitempty"`
	// Pooled says that it lies in its tree's Pool, not directly in the tree.
	Pooled bool `cbor:"4,keyasint,omitempty"`
	// Network is its directory in the v2 hierarchy, which alone can govern binds.
	// It is empty where there is none, or no right to do that.
	Network string `cbor:"5,keyasint,omitempty"`
	// Branch names the group within its tree that it shares with its role's other tasks, if any.
	Branch string `cbor:"6,keyasint,omitempty"`
}

// IsZero reports whether g stands for no group.
func (g Group) IsZero() bool { return g.Unified == "" && len(g.Dirs) == 0 }

// OmitDevices spares a group that will be denied no device its directory in that v1 hierarchy.
func (g Group) OmitDevices() {
	if len(g.Dirs) > 1 {
		delete(g.Dirs, "devices")
	}
}

// poolName is that of the group of all tasks that state no memory.
const poolName = "unreserved"

// Pool returns the parent of the tasks that state no memory, which holds them
// all to one limit. OpenTree has made it.
func (t Tree) Pool() Group { return t.child(poolName, false) }

// Group returns the group of a task with those limits, without creating it.
func (t Tree) Group(task string, limits Limits, container bool) Group {
	g := t.child(t.groupName(task, limits), container)
	g.Pooled, g.Branch = t.pools(limits), t.branchName(limits)
	return g
}

// Branch returns the group that a task's Branch names.
func (t Tree) Branch(name string) Group { return t.child(name, false) }

// branchName returns the parent of a task's group, by which its role is bounded.
// A role has up to three, since a parent's weight and memory are its children's too.
func (t Tree) branchName(limits Limits) string {
	switch {
	case limits.Role == "" || t.Root.Dirs["pids"] == "":
		return ""
	case t.pools(limits):
		return poolName + "/role-" + limits.Role
	case limits.Revocable:
		return "revocable-" + limits.Role
	}
	return "role-" + limits.Role
}

func (t Tree) pools(limits Limits) bool {
	return limits.MemoryBytes == 0 && t.Root.Dirs["memory"] != ""
}

func (t Tree) child(name string, container bool) Group {
	var g Group
	if t.Root.Unified != "" {
		g.Unified = path.Join(t.Root.Unified, name)
	}
	if t.Root.Network != "" {
		g.Network = path.Join(t.Root.Network, name)
	}
	g.Dirs = make(map[string]string, len(t.Root.Dirs))
	for controller, dir := range t.Root.Dirs {
		g.Dirs[controller] = path.Join(dir, name)
	}
	if container {
		for _, dir := range t.Root.Others {
			g.Others = append(g.Others, path.Join(dir, name))
		}
	}
	return g
}

// RuntimePath returns the cgroupsPath that puts a container in the task's group.
func (t Tree) RuntimePath(task string, limits Limits) string {
	return path.Join(t.Path, t.groupName(task, limits))
}

// taskPrefix keeps a task's id from colliding with a controller's files.
const taskPrefix = "task-"

func (t Tree) groupName(task string, limits Limits) string {
	if branch := t.branchName(limits); branch != "" {
		return branch + "/" + taskPrefix + task
	} else if t.pools(limits) {
		return poolName + "/" + taskPrefix + task
	}
	return taskPrefix + task
}

// Limits is what a group holds its processes to. A zero field sets no limit.
type Limits struct {
	MilliCPUs   int64 `cbor:"1,keyasint,omitempty"`
	CPUCap      bool  `cbor:"2,keyasint,omitempty"`
	Revocable   bool  `cbor:"3,keyasint,omitempty"`
	MemoryBytes int64 `cbor:"4,keyasint,omitempty"`
	Processes   int   `cbor:"5,keyasint,omitempty"`
	// Role, if set, is whose share of the node's processes it takes from.
	Role string `cbor:"6,keyasint,omitempty"`
}

// Binds is what becomes of a task's binds, beyond its account's rights.
type Binds struct {
	// Granted are privileged ports that it may bind.
	Granted []uint32 `cbor:"1,keyasint,omitempty"`
	// Aliases turn a bind of one port into that of another, and with Loopback
	// also a connection to that port of localhost.
	Aliases  []Alias `cbor:"2,keyasint,omitempty"`
	Loopback bool    `cbor:"3,keyasint,omitempty"`
	// AnyBelow lets the kernel choose a free port in place of any other below it.
	AnyBelow uint32 `cbor:"4,keyasint,omitempty"`
}

// Alias is a port that a program names, and the unprivileged one that it gets.
type Alias struct {
	From uint32 `cbor:"1,keyasint"`
	To   uint32 `cbor:"2,keyasint"`
}

// LimitsOf returns the limits that a task's configuration asks for.
func LimitsOf(c *job.Config) Limits {
	cpus := c.DemandIn(resource.Names{resource.CPUs})
	return Limits{
		MilliCPUs: int64(cpus.At(0)), CPUCap: c.CPUCap, Revocable: c.Tier == job.Revocable,
		MemoryBytes: c.Resources[resource.Mem].Bytes(), Processes: c.MaxProcesses,
	}
}

// Device is a character device.
type Device struct {
	Major uint32 `cbor:"1,keyasint"`
	Minor uint32 `cbor:"2,keyasint"`
}

// Usage is what a group has used. A field is zero without its controller.
type Usage struct {
	CPU         time.Duration
	MemoryBytes int64
}
