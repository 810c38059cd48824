package agent

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

// The values of Config.Isolation.
const (
	IsolationAuto = "auto"
	IsolationNone = "none"
)

// The defaults for ended tasks' sandboxes.
const (
	DefaultSandboxAge = 72 * time.Hour
	DefaultSandboxes  = 10_000
)

// Config is what the operator decides about a node. Only Name, DataDir and
// Dial are needed.
type Config struct {
	Name string
	// DataDir and the directories above it must be searchable by the accounts
	// that tasks run as.
	DataDir string
	// Dial gives the way to the leader for one session. Called again, it
	// should try another server.
	Dial func(context.Context) (connect.Transport, error)
	// Remember is given the servers' addresses whenever the leader sends them.
	Remember func(addresses []string)
	// Dev runs every role's tasks as the agent's own user, and stops them when
	// the agent stops, so that they run again at its next start.
	Dev bool
	// LeaveTasks makes a Dev agent leave its tasks running, as any other does.
	LeaveTasks bool
	Log        *slog.Logger
	// Rewrite, if set, fills in what another system's task can be told only once it
	// is placed. The configuration's maps and lists are shared, and must be replaced.
	Rewrite func(config *job.Config, placement Placement) error
	// Plan, if set, translates a task whose processes are stated in another
	// system's format, given its variables. For any other it returns none.
	Plan func(template *job.Template, getenv func(string) string) (job.Plan, error)

	// Address is where the node's tasks are reached; empty detects it.
	Address string
	Pool    string
	// Resources, in text form, replace those detected of the same names.
	Resources string
	// Attributes replace those detected of the same names.
	Attributes map[string]string
	// GPUs are device files, in the order of their numbers; nil detects them.
	GPUs []string
	// RevocableMem offers unused memory as revocable, as unused cpus always are.
	RevocableMem bool

	// Isolation is IsolationAuto, the default, or IsolationNone.
	Isolation string
	// SystemdScope gives the keeper and the tasks a unit apart from the agent's.
	SystemdScope bool
	// Role is the only role that the node serves. An agent that is not root needs one.
	Role string
	// AllowRoot are the roles that may have an account with user id 0.
	AllowRoot []string

	// Runtime is runc's name or path.
	Runtime string
	// Mounts are the paths that containers may mount, each with ":rw" if writable.
	Mounts          []string
	ImageCacheBytes int64

	// SandboxAge and Sandboxes bound the ended tasks whose files are kept.
	SandboxAge time.Duration
	Sandboxes  int

	// Tests replace the machine's root directory and its disk's space, and the default intervals.
	space                         func(dir string) (size, free int64)
	root                          fs.FS
	progressInterval, gpuInterval time.Duration
}

func (c *Config) runnerOptions(n *node) (runner.Options, error) {
	options := runner.Options{
		Dir:         c.DataDir,
		NoCgroups:   c.Isolation == IsolationNone,
		Scope:       c.SystemdScope,
		MemoryBytes: n.resources.Quantities()[resource.Mem].Bytes(),
		Containers:  runner.ContainerOptions{Runtime: c.Runtime, CacheBytes: c.ImageCacheBytes},
	}
	if c.Isolation != "" && c.Isolation != IsolationAuto && c.Isolation != IsolationNone {
		return options, fmt.Errorf("--isolation %q is not known; use %s or %s", c.Isolation, IsolationAuto, IsolationNone)
	}
	if c.SandboxAge < 0 || c.Sandboxes < 0 {
		return options, fmt.Errorf("--sandbox-age %v and --sandboxes %d may not be negative", c.SandboxAge, c.Sandboxes)
	}
	for _, mount := range c.Mounts {
		path, writable := strings.CutSuffix(strings.TrimSuffix(mount, ":ro"), ":rw")
		if !filepath.IsAbs(path) {
			return options, fmt.Errorf("--allow-mount %q is not an absolute path; write it as /data or /data:rw", mount)
		}
		options.Containers.Mounts = append(options.Containers.Mounts, runner.MountRule{Path: filepath.Clean(path), Writable: writable})
	}
	return options, nil
}
