// Package protocol is all that an agent and a keeper of different releases must
// agree on: the files in their directory, the messages on the keeper's socket
// and the records of tasks. Within a version, fields are only ever added, and
// only such as an older reader may safely ignore.
package protocol

import (
	"slices"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/idmap"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/protocol/pmi"
)

// Version is that of the messages.
const Version = 2

// Hello opens a connection. With a Command the answer is one Result, and
// hanging up kills the command. Without, the connection is the agent's and
// replaces any earlier one: a Welcome comes back, and then Requests go in and
// Statuses come out.
type Hello struct {
	Version int      `cbor:"1,keyasint"`
	Command *Command `cbor:"2,keyasint,omitempty"`
	// Build identifies the agent's binary and its options for the keeper. A
	// keeper of another build exits as soon as it has no tasks.
	Build string `cbor:"3,keyasint,omitempty"`
	// LeasesFrom is as in a Request.
	LeasesFrom time.Duration `cbor:"4,keyasint,omitempty"`
	// MemoryBytes is what the node offers, or 0 if that is not known.
	MemoryBytes int64 `cbor:"5,keyasint,omitempty"`
	// Signal is answered by one Result, as a Command is.
	Signal *Signal `cbor:"6,keyasint,omitempty"`
}

// Welcome answers an agent's Hello.
type Welcome struct {
	Version int `cbor:"1,keyasint"`
	// Refusal, if set, says why the keeper will not serve this agent.
	Refusal string      `cbor:"2,keyasint,omitempty"`
	PID     int         `cbor:"3,keyasint,omitempty"`
	Cgroups cgroup.Tree `cbor:"4,keyasint,omitzero"`
	// Tasks has every task that has a record.
	Tasks []Status `cbor:"5,keyasint,omitempty"`
	// Unenforced is as in Cgroups, for all else.
	Unenforced []string `cbor:"6,keyasint,omitempty"`
}

// Request holds any of its fields. Repeating a request changes nothing.
type Request struct {
	Start *Launch `cbor:"1,keyasint,omitempty"`
	Stop  *Stop   `cbor:"2,keyasint,omitempty"`
	// LeasesFrom is the uptime from which all leases count.
	LeasesFrom time.Duration `cbor:"3,keyasint,omitempty"`
	Edit       *Edit         `cbor:"4,keyasint,omitempty"`
	// Adopt names a task whose record has appeared since the Welcome.
	Adopt string `cbor:"5,keyasint,omitempty"`
	// MemoryBytes, if set, replaces that of the Hello.
	MemoryBytes int64 `cbor:"6,keyasint,omitempty"`
}

// Assignment is a task as the cluster gave it to the node. It is stored with the
// task's record, so that agent and keeper can see to the task without a server.
type Assignment struct {
	// ID names the task on this node: at most 128 letters, digits, '-', '_'
	// and '.', the first a letter or digit.
	ID       string     `cbor:"1,keyasint"`
	Job      string     `cbor:"2,keyasint,omitempty"`
	Instance int        `cbor:"3,keyasint,omitempty"`
	Config   job.Config `cbor:"4,keyasint,omitzero"`
	// Ports are in the order of their names in Config.
	Ports []uint32 `cbor:"5,keyasint,omitempty"`
	// GPUs are the numbers of the devices that the task may open.
	GPUs []int `cbor:"6,keyasint,omitempty"`
	// Volumes are in the order of those in Config.
	Volumes []Volume `cbor:"14,keyasint,omitempty"`
	// Service is set if its job is one.
	Service bool `cbor:"15,keyasint,omitempty"`
	// MeetingPorts are where its job's other members call it. The scheduler does not know of them.
	MeetingPorts []uint32 `cbor:"16,keyasint,omitempty"`
	// LocalRank is its place among its job's members on the node.
	LocalRank int `cbor:"17,keyasint,omitempty"`
}

// Volume is a directory that outlasts tasks. Its ID names that directory.
type Volume struct {
	ID   string          `cbor:"1,keyasint"`
	Name string          `cbor:"2,keyasint,omitempty"`
	Size resource.Amount `cbor:"3,keyasint,omitempty"`
}

// AllPorts returns those that the node keeps for the task.
func (t *Assignment) AllPorts() []uint32 { return append(slices.Clip(t.Ports), t.MeetingPorts...) }

// Role returns that of the task's job.
func (t *Assignment) Role() string {
	role, _, _ := strings.Cut(t.Job, "/")
	return role
}

// Lease returns how long the task may run after leases were last renewed, or 0
// if it needs none. It is gone at most LeaseGrace later.
func (t *Assignment) Lease() time.Duration {
	if !t.Config.AtMostOnce {
		return 0
	}
	return t.Config.LostAfter
}

// Spend drops the bulky parts of the configuration, of which nothing is needed
// once the task's sandbox, variables and plan have been made.
func (t *Assignment) Spend() {
	c := &t.Config
	c.Command, c.Env, c.Files, c.Downloads, c.Constraints, c.Annotations = job.Command{}, nil, nil, nil, nil, nil
	c.Init, c.Sidecars = namesOnly(c.Init), namesOnly(c.Sidecars)
}

func namesOnly(processes []job.NamedCommand) (names []job.NamedCommand) {
	for _, process := range processes {
		names = append(names, job.NamedCommand{Name: process.Name})
	}
	return names
}

// Logs returns the names of all the task's streams, its own two first.
func (t *Assignment) Logs() []string {
	names := slices.Clone(Streams[:])
	for _, process := range slices.Concat(t.Config.Init, t.Config.Sidecars) {
		names = append(names, LogName(process.Name, Streams[0]), LogName(process.Name, Streams[1]))
	}
	return names
}

// Launch is a task whose directory is ready, with what the node has made of it.
// Its fields share their numbers with the Assignment's.
type Launch struct {
	Assignment
	Plan job.Plan `cbor:"7,keyasint,omitzero"`
	// Env and User are those of every process. A Container has them in its bundle.
	Env       []string        `cbor:"8,keyasint,omitempty"`
	User      *User           `cbor:"9,keyasint,omitempty"`
	Container *Container      `cbor:"10,keyasint,omitempty"`
	Denied    []cgroup.Device `cbor:"11,keyasint,omitempty"`
	// View, if set, keeps the task apart from other accounts.
	View *View `cbor:"12,keyasint,omitempty"`
	// Member, if set, makes the task a rank of its gang's MPI.
	Member *pmi.Member `cbor:"13,keyasint,omitempty"`
}

// TempDirs are the directories that all of a machine's accounts share.
var TempDirs = []string{"/tmp", "/var/tmp"}

// View is what a task that is no container sees of the node: only its own
// account's processes, its own Temp in place of each of the TempDirs, and a
// /dev/shm of its own.
type View struct {
	// Kept are entries of the TempDirs that it needs, and sees all the same.
	Kept []string `cbor:"1,keyasint,omitempty"`
	// Gang shares its /dev/shm with its job's other tasks.
	Gang  bool         `cbor:"2,keyasint,omitempty"`
	Binds cgroup.Binds `cbor:"3,keyasint,omitzero"`
	// Shared are those of the TempDirs that it sees as they are.
	Shared []string `cbor:"4,keyasint,omitempty"`
}

// Limits returns what the task's cgroup holds it to.
func (l *Launch) Limits() cgroup.Limits {
	limits := cgroup.LimitsOf(&l.Config)
	limits.Role = l.Role()
	if limits.MemoryBytes > 0 {
		limits.MemoryBytes += l.Plan.HelperBytes
	}
	return limits
}

// Anchored reports whether the task's first process only holds its container
// open, for the plan's processes to come and go in.
func (l *Launch) Anchored() bool { return l.Container != nil && !l.Plan.IsPlain() }

// Edit gives a task that has started another time limit, or with 0 none.
type Edit struct {
	ID        string        `cbor:"1,keyasint"`
	TimeLimit time.Duration `cbor:"2,keyasint,omitempty"`
}

// LeaseGrace caps the kill grace of a task whose lease has run out.
const LeaseGrace = 5 * time.Second

// Program is what to run in a sandbox, and as whom.
type Program struct {
	Argv []string `cbor:"1,keyasint,omitempty"`
	Env  []string `cbor:"2,keyasint,omitempty"`
	// User is nil for the keeper's own.
	User *User `cbor:"3,keyasint,omitempty"`
}

// User is a Unix account's numbers.
type User struct {
	UID    uint32   `cbor:"1,keyasint"`
	GID    uint32   `cbor:"2,keyasint"`
	Groups []uint32 `cbor:"3,keyasint,omitempty"`
}

// Container runs the task's processes in its bundle.
type Container struct {
	Runtime string `cbor:"1,keyasint"`
	// Image is the directory of the unpacked image, which is never written to.
	Image string `cbor:"2,keyasint"`
	Pins  []Pin  `cbor:"4,keyasint,omitempty"`
	// Root is whom the container's own root is on the node.
	Root User `cbor:"5,keyasint,omitzero"`
	// StopSignal, if set, replaces SIGTERM.
	StopSignal int `cbor:"6,keyasint,omitempty"`
	// MainDir, if set, is where the main process of an anchored container starts.
	MainDir string `cbor:"9,keyasint,omitempty"`
	// Owner is zero for a container without a user namespace.
	Owner idmap.Owner  `cbor:"7,keyasint,omitzero"`
	Binds cgroup.Binds `cbor:"8,keyasint,omitzero"`
}

// Lent returns the paths whose files a container can give to its other users.
func (c *Container) Lent() (paths []string) {
	if c == nil || c.Owner.Block == 0 || c.Root.UID != c.Owner.UID {
		return nil // it does not start as root, or its users are the node's
	}
	for _, pin := range c.Pins {
		if pin.Writable {
			paths = append(paths, pin.Source)
		}
	}
	return paths
}

// Pin is a path without links, which the keeper binds to a Dir's Pin with all
// that is mounted beneath it. So a link swapped in after it was checked leads
// nowhere, and the runtime needs no right to the directories above it.
type Pin struct {
	Source   string `cbor:"1,keyasint"`
	Writable bool   `cbor:"2,keyasint,omitempty"`
}

// Stop asks for a task's end.
type Stop struct {
	ID      string        `cbor:"1,keyasint"`
	Grace   time.Duration `cbor:"2,keyasint,omitempty"`
	Reason  job.Reason    `cbor:"3,keyasint,omitempty"`
	Message string        `cbor:"4,keyasint,omitempty"`
	// Warn first gives it the warning that its checkpoint asks for.
	Warn bool `cbor:"5,keyasint,omitempty"`
}

// Signal asks for a signal to be sent to a task whose main process runs.
type Signal struct {
	Task   string     `cbor:"1,keyasint"`
	Number int        `cbor:"2,keyasint"`
	To     job.Target `cbor:"3,keyasint,omitempty"`
	// OnceCaught gives a process that has just started time to set up a handler.
	OnceCaught bool `cbor:"4,keyasint,omitempty"`
}

// Status is sent when a task has started, when its main process has if that is
// later, when it is Leaving, and when it has ended or failed to start.
type Status struct {
	ID string `cbor:"1,keyasint"`
	// Start is nil until the first process runs.
	Start *Start       `cbor:"3,keyasint,omitempty"`
	Exit  *Exit        `cbor:"4,keyasint,omitempty"`
	Group cgroup.Group `cbor:"5,keyasint,omitzero"`
	Mark  proc.Mark    `cbor:"6,keyasint,omitempty"`
	// Image is that of the task's Container.
	Image string `cbor:"7,keyasint,omitempty"`
	// Leaving is set while a task with ports is ending without the leader's word,
	// so that it can leave discovery.
	Leaving *Leaving `cbor:"8,keyasint,omitempty"`
}

// Leaving is why a task is ending.
type Leaving struct {
	Reason  job.Reason `cbor:"1,keyasint"`
	Message string     `cbor:"2,keyasint,omitempty"`
	// Succeeded is set if its work is done, and only what that has left still runs.
	Succeeded bool `cbor:"3,keyasint,omitempty"`
}

// Start tells of a task's first process.
type Start struct {
	Main      proc.ID       `cbor:"1,keyasint"`
	UnixMilli int64         `cbor:"2,keyasint"`
	Uptime    time.Duration `cbor:"3,keyasint"`
	// Preparing is set until the main process starts, where others come before it.
	// MainMilli is then the time of that.
	Preparing bool  `cbor:"4,keyasint,omitempty"`
	MainMilli int64 `cbor:"5,keyasint,omitempty"`
}

// UnknownCode stands for an exit code that nobody saw.
const UnknownCode = -1

// Exit is how a task ended.
type Exit struct {
	Reason    job.Reason `cbor:"1,keyasint"`
	Code      int        `cbor:"2,keyasint"`
	Message   string     `cbor:"3,keyasint,omitempty"`
	UnixMilli int64      `cbor:"4,keyasint"`
	// CPU and PeakBytes are what it used. Signal is the one that killed its command, if any did.
	CPU       time.Duration `cbor:"5,keyasint,omitempty"`
	PeakBytes int64         `cbor:"6,keyasint,omitempty"`
	Signal    int           `cbor:"7,keyasint,omitempty"`
}

// Command runs a further program in a task's sandbox. Its three standard
// descriptors come with the connection.
type Command struct {
	Task string `cbor:"1,keyasint"`
	// Program takes its user, and the base of its environment, from the
	// running task, unless BeforeStart is set.
	Program     Program `cbor:"2,keyasint"`
	BeforeStart bool    `cbor:"3,keyasint,omitempty"`
	// Terminal says that the descriptors are a terminal for the program to control.
	Terminal bool `cbor:"4,keyasint,omitempty"`
	// Lasts lets it go on when the task's own command has ended, for as long as the task's other processes may.
	Lasts bool `cbor:"5,keyasint,omitempty"`
}

// Result is how a Command ended.
type Result struct {
	Code       int    `cbor:"1,keyasint"`
	NotRunning bool   `cbor:"2,keyasint,omitempty"`
	Error      string `cbor:"3,keyasint,omitempty"`
}
