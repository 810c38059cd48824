package runner

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
	"github.com/stint-scheduler/stint/internal/protocol/pmi"
)

// Options configures a Runner.
type Options struct {
	// Dir holds the keeper's files, sandboxes, logs and images. Accounts that
	// tasks run as must be able to search every directory above it.
	Dir string
	// NoCgroups leaves cgroups alone, and so enforces no limits.
	NoCgroups bool
	// Scope starts the keeper, and so all tasks, in a scope unit of systemd.
	Scope bool
	// MemoryBytes is what the node offers, or 0 if that is not known. Tasks that
	// state no memory share what others have not reserved of it.
	MemoryBytes int64
	// Binary, if set, is a file that tasks must be able to run. A container has it as ContainerBinary.
	Binary string
	// Containers configures tasks that have an image.
	Containers ContainerOptions
}

// ContainerOptions is what the operator decides about containers.
type ContainerOptions struct {
	// Runtime is runc's name or path; empty is "runc".
	Runtime string
	// Mounts are the paths from which, or from beneath which, tasks may mount.
	Mounts []MountRule
	// CacheBytes bounds the unpacked images that are kept; 0 is 20 GiB.
	CacheBytes int64
	// CDIDirs hold the specifications of GPUs; nil is /etc/cdi and /var/run/cdi.
	CDIDirs []string
}

// MountRule allows mounts from one path of the node.
type MountRule struct {
	Path     string
	Writable bool
}

// Assignment is a task as the cluster gave it to the node.
type Assignment = protocol.Assignment

// Launch is an assignment with what the agent has worked out for it.
type Launch struct {
	Assignment
	// Plan is the task's processes; if it has none, they are the configuration's.
	Plan job.Plan
	// Env is NAME=value pairs, over defaults for PATH, HOME, USER, LOGNAME and
	// STINT_SANDBOX. The last of a name wins.
	Env []string
	// Account is whom to run as; nil is the agent's own user.
	Account *Account
	// Gang says that it is a member of one, and shares memory with the others on its node.
	Gang bool
	// Devices are the files of all the node's GPUs, by their numbers.
	Devices []string
	// Credentials is user:password for the registry of the task's image, or empty.
	Credentials string
	// Digest, if set, is the image that the task's tag stands for. Otherwise Pin,
	// if set, is told the digest that the tag has now, and returns the one to run.
	Digest string
	Pin    func(ctx context.Context, digest string) (string, error)
	// Member, if set, makes the task a rank of its gang's MPI.
	Member *pmi.Member

	// entry is the words that go before its command.
	entry []string
}

// LeaseGrace caps the kill grace of a task whose lease has run out.
const LeaseGrace = protocol.LeaseGrace

// ContainerBinary is where a container finds stint.
const ContainerBinary = "/.stint/stint"

// Status is what is known of a task that was started and not yet forgotten.
type Status struct {
	// Assignment is spent (see its Spend), and has the time limit that the task
	// had when the Runner first knew of it.
	*Assignment
	// PID is the first process, for display only.
	PID     int
	Started time.Time
	// MainStarted is zero while the init steps run.
	MainStarted time.Time
	// Leaving is set while a task with ports is ending without the leader's word.
	Leaving *protocol.Leaving
	// Exit is nil until every process is gone and the logs are complete.
	Exit *Exit
}

// Exit is how a task ended.
type Exit struct {
	// Reason is the one given to Stop, if that came first. Otherwise it is
	// ReasonExited, ReasonTimeLimit, ReasonOutOfMemory, ReasonLeaseExpired, or
	// ReasonMissing when the outcome was lost with a keeper or a reboot.
	Reason job.Reason
	// Code is the task's exit code, 128+n for signal n, or -1 if unknown.
	Code    int
	Message string
	At      time.Time
	// CPU and PeakBytes are what it used. Signal is the one that killed its command, if any did.
	CPU       time.Duration
	PeakBytes int64
	Signal    int
}

// Usage is a running task's measured use.
type Usage struct {
	// CPU is the total since the task started.
	CPU time.Duration
	// MemoryBytes leaves out file cache that the kernel can readily drop.
	MemoryBytes int64
	Processes   int
}

// Stream is one of a task's two outputs.
type Stream string

// The streams.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// LogQuery selects part of a task's output.
type LogQuery struct {
	Stream Stream
	// Process is an init step or a sidecar, or empty for the main process.
	Process string
	// Offset counts from the first byte ever written. What rotation has
	// dropped is skipped.
	Offset int64
	// TailLines, if positive, starts that many lines before the end instead.
	TailLines int
	// Follow waits for more until the task has ended.
	Follow bool
}

// Self, as a Command's program outside a container, is Stint's own binary.
const Self = "/proc/self/exe"

// Command is a further program to run in a task's context.
type Command struct {
	Argv []string
	// Env is added to the task's.
	Env []string
	// Nil streams are /dev/null. Exec does not wait for a blocked read of Stdin.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal, if set, runs the program on a terminal of that size, whose
	// output all goes to Stdout. Resize brings later sizes.
	Terminal *WindowSize
	Resize   <-chan WindowSize
}

// WindowSize is a terminal's size in characters.
type WindowSize struct{ Rows, Columns uint16 }

var (
	// ErrStarted means that a task of that id has been started here before.
	ErrStarted = errors.New("the task has already been started on this node")
	// ErrNotRunning means that the task has ended, or never started here.
	ErrNotRunning = errors.New("the task is not running on this node")
	// ErrClosed means that the Runner has been closed.
	ErrClosed = errors.New("the runner is closed")
	// ErrNodeFault is in the chain of a failure to start that is the node's
	// fault and not the job's, such as a full disk.
	ErrNodeFault = errors.New("node fault")
)
