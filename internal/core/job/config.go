package job

import (
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Tier is how firmly a task holds its resources.
type Tier string

// The tiers, firmest first.
const (
	Production  Tier = "production"
	Preemptible Tier = "preemptible"
	Revocable   Tier = "revocable"
)

// APIAccess is what a task's own token may do. Unset, the task has none.
type APIAccess string

// The kinds of access.
const (
	APIRead   APIAccess = "read"   // all that a member of its role may see
	APISubmit APIAccess = "submit" // and the role's jobs
	// APIEntries is only for the entries that its job has in its driver.
	APIEntries APIAccess = "entries"
)

// DedicatedAttribute is the node attribute that sets a node aside for a role.
const DedicatedAttribute = "dedicated"

// What a task is counted as when it states no cpus or no mem.
const (
	DefaultCPUs = resource.One / 10
	DefaultMem  = 128 * resource.One
)

// Config is all that one task needs in order to be placed and run. Its two
// parts are stored as one map, so their fields share one series of numbers.
type Config struct {
	Scheduling
	Template
}

// Scheduling is what decides where and when a task runs. It can change while
// the task goes on.
type Scheduling struct {
	// Queue is as the user wrote it in a Spec, and a leaf's full path once admitted.
	Queue string `cbor:"1,keyasint,omitempty"`
	// Pool is the pool of nodes to run in; empty is the queue's default.
	Pool        string       `cbor:"2,keyasint,omitempty"`
	Tier        Tier         `cbor:"3,keyasint,omitempty"`
	Priority    int          `cbor:"4,keyasint,omitempty"`
	Constraints []Constraint `cbor:"11,keyasint,omitempty"`
	// TimeLimit, if set, fails a task that runs longer.
	TimeLimit time.Duration `cbor:"12,keyasint,omitempty"`
	// EveryNode gives a service one instance on each node that it could run on.
	EveryNode bool `cbor:"31,keyasint,omitempty"`
	// Nice puts a task behind those of its priority that have less. It gives nobody a right to evict.
	Nice int `cbor:"35,keyasint,omitempty"`
	// Leads says that the job ends when this task's group has.
	Leads    bool     `cbor:"36,keyasint,omitempty"`
	Topology Topology `cbor:"45,keyasint,omitzero"`
	// Reservation names booked room to run in. Once that has ended, the task is like any other.
	Reservation string `cbor:"46,keyasint,omitempty"`
	// Annotations are kept for their writer, and mean nothing to Stint.
	Annotations map[string]string `cbor:"25,keyasint,omitempty"`
}

// Template is what is launched. Only a new task can have another.
type Template struct {
	// Group is the name of the task's group; it is empty in a job that states none.
	Group string `cbor:"26,keyasint,omitempty"`
	// Resources are those stated, and so enforced. Demand adds the defaults.
	Resources resource.Quantities `cbor:"5,keyasint,omitempty"`
	// NoDefaultResources is set on jobs from traces, which count as recorded.
	NoDefaultResources bool     `cbor:"6,keyasint,omitempty"`
	Ports              []string `cbor:"7,keyasint,omitempty"`
	// FixedPorts are those of Ports that have a number, in the same order.
	FixedPorts []FixedPort `cbor:"32,keyasint,omitempty"`
	Volumes    []Volume    `cbor:"33,keyasint,omitempty"`
	// Command is empty only with an Image, whose entry point then runs.
	Command Command           `cbor:"8,keyasint,omitzero"`
	Env     map[string]string `cbor:"9,keyasint,omitempty"`
	Health  *Health           `cbor:"10,keyasint,omitempty"`
	// KillGrace is the time between SIGTERM and SIGKILL.
	KillGrace time.Duration `cbor:"13,keyasint,omitempty"`
	// Checkpoint, if set, is the warning before a time limit or an eviction.
	Checkpoint *Checkpoint `cbor:"37,keyasint,omitempty"`
	// LostAfter is how long a task stays PARTITIONED before it is replaced.
	// With AtMostOnce it is also the lease after which the node stops it.
	LostAfter  time.Duration `cbor:"14,keyasint,omitempty"`
	AtMostOnce bool          `cbor:"15,keyasint,omitempty"`
	Logs       Logs          `cbor:"16,keyasint,omitzero"`
	Image      string        `cbor:"17,keyasint,omitempty"`
	// ImageArgs, in place of a Command, replace those that the image gives its entry point.
	ImageArgs []string `cbor:"44,keyasint,omitempty"`
	// ImageSecret names the role's secret that holds user:password for the image's registry.
	ImageSecret string     `cbor:"18,keyasint,omitempty"`
	Mounts      []Mount    `cbor:"19,keyasint,omitempty"`
	Files       []File     `cbor:"20,keyasint,omitempty"`
	Downloads   []Download `cbor:"21,keyasint,omitempty"`
	Secrets     []Secret   `cbor:"22,keyasint,omitempty"`
	// SecretRevisions is filled in for a service, with those of its secrets that have been changed.
	SecretRevisions []SecretRevision `cbor:"34,keyasint,omitempty"`
	// CPUCap stops the task from using idle cpus beyond those it asked for.
	CPUCap bool `cbor:"23,keyasint,omitempty"`
	// MaxProcesses bounds its processes and threads; 0 is the node's default.
	MaxProcesses int `cbor:"24,keyasint,omitempty"`
	// LendsTo names a job of the same role and environment whose task, on the same
	// node, does this task's work, and so may use its cpus and mem in its place.
	LendsTo string `cbor:"43,keyasint,omitempty"`

	Stop StopPolicy `cbor:"27,keyasint,omitzero"`
	// Init runs in order before all else, and Sidecars beside the Command.
	Init     []NamedCommand `cbor:"28,keyasint,omitempty"`
	Sidecars []NamedCommand `cbor:"29,keyasint,omitempty"`
	API      APIAccess      `cbor:"30,keyasint,omitempty"`
	// Workdir, if set, is a pattern for where its processes start, in place of the sandbox.
	Workdir string `cbor:"38,keyasint,omitempty"`
	Output  Output `cbor:"39,keyasint,omitzero"`
	// Attached makes the command a step, which waits for a client and has its streams.
	Attached bool `cbor:"40,keyasint,omitempty"`
	// PlainEnv leaves out the variables by which PyTorch and MPI find a gang's members.
	PlainEnv bool `cbor:"41,keyasint,omitempty"`
	// Umask is in octal; empty is the node's.
	Umask string `cbor:"42,keyasint,omitempty"`
}

// Demand returns what a task is charged: its resources, defaults and ports.
func (c *Config) Demand() resource.Quantities {
	names := append(resource.KnownNames(), c.Resources.Names()...)
	return names.Quantities(c.DemandIn(names))
}

func (c *Config) demandOf(name string) resource.Amount {
	amount, stated := c.Resources[name]
	switch {
	case name == resource.Ports && len(c.Ports) > 0:
		return resource.Amount(len(c.Ports)) * resource.One
	case stated || c.NoDefaultResources:
	case name == resource.CPUs:
		return DefaultCPUs
	case name == resource.Mem:
		return DefaultMem
	}
	return amount
}

// DemandIn returns Demand by position.
func (c *Config) DemandIn(names resource.Names) resource.Vector {
	var demand resource.Vector
	for i, name := range slices.Backward(names) {
		if amount := c.demandOf(name); amount != 0 {
			demand.Set(i, amount)
		} else if name == resource.Lacking && names.Lacks(c.Resources) != nil {
			demand.Set(i, resource.One)
		}
	}
	return demand
}

// Precedence returns the priority that the scheduler goes by. With EveryNode it is above any that a job can state.
func (c *Config) Precedence() int {
	if c.EveryNode {
		return MaxPriority + 1
	}
	return c.Priority
}

// Dedicated reports whether the task asks for dedicated nodes.
func (c *Config) Dedicated() bool {
	return slices.ContainsFunc(c.Constraints, func(constraint Constraint) bool {
		return constraint.Attribute == DedicatedAttribute && len(constraint.In) > 0
	})
}

// Command is a line for the shell or a program with its arguments, never both.
type Command struct {
	Shell string   `cbor:"1,keyasint,omitempty"`
	Args  []string `cbor:"2,keyasint,omitempty"`
}

// IsZero reports whether there is nothing to run.
func (c Command) IsZero() bool { return c.Shell == "" && len(c.Args) == 0 }

// Argv returns the program and its arguments.
func (c Command) Argv() []string {
	if c.Shell != "" {
		return []string{"/bin/sh", "-c", c.Shell}
	}
	return c.Args
}

// Health is a check of a running task: HTTP if a path is set, a command if one
// is set, and otherwise a TCP connection to the port.
type Health struct {
	HTTP    string  `cbor:"1,keyasint,omitempty"`
	Port    string  `cbor:"2,keyasint,omitempty"`
	Command Command `cbor:"3,keyasint,omitzero"`
	// Grace is how long after the start failures are not counted.
	Grace    time.Duration `cbor:"4,keyasint,omitempty"`
	Interval time.Duration `cbor:"5,keyasint,omitempty"`
	Timeout  time.Duration `cbor:"6,keyasint,omitempty"`
	// Failures in a row fail the task; Successes in a row make it RUNNING.
	Failures  int `cbor:"7,keyasint,omitempty"`
	Successes int `cbor:"8,keyasint,omitempty"`
}

// NewHealth returns a check with the default timing and thresholds.
func NewHealth() *Health {
	return &Health{Grace: 15 * time.Second, Interval: 5 * time.Second, Timeout: 2 * time.Second, Failures: 3, Successes: 1}
}

// Constraint restricts a task's nodes by one attribute.
type Constraint struct {
	Attribute string   `cbor:"1,keyasint"`
	In        []string `cbor:"2,keyasint,omitempty"`
	NotIn     []string `cbor:"3,keyasint,omitempty"`
	// Limit, if set, caps the job's tasks for each value of the attribute.
	Limit int `cbor:"4,keyasint,omitempty"`
}

// Logs bounds what is kept of each of a task's two output streams.
type Logs struct {
	Files     int   `cbor:"1,keyasint,omitempty"`
	FileBytes int64 `cbor:"2,keyasint,omitempty"`
}

// Mount shows a path of the node inside a container.
type Mount struct {
	Source   string `cbor:"1,keyasint"`
	Target   string `cbor:"2,keyasint"`
	Writable bool   `cbor:"3,keyasint,omitempty"`
}

// File is written into the sandbox before the task starts.
type File struct {
	Path       string `cbor:"1,keyasint"`
	Content    string `cbor:"2,keyasint,omitempty"`
	Executable bool   `cbor:"3,keyasint,omitempty"`
	// Template, in place of Content, is rendered again while the task runs.
	Template string `cbor:"4,keyasint,omitempty"`
	// OnChange is a Signal for the main process, Restart, or empty for neither.
	OnChange string `cbor:"5,keyasint,omitempty"`
}

// Download is fetched into the sandbox before the task starts.
type Download struct {
	URL        string `cbor:"1,keyasint"`
	Path       string `cbor:"2,keyasint"`
	SHA256     string `cbor:"3,keyasint"`
	Executable bool   `cbor:"4,keyasint,omitempty"`
}

// Secret gives a task one of its role's secrets, as a variable, a file in the
// sandbox, or both.
type Secret struct {
	Name string `cbor:"1,keyasint"`
	Env  string `cbor:"2,keyasint,omitempty"`
	Path string `cbor:"3,keyasint,omitempty"`
}
