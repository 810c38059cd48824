// Package bundle describes a task's container to an OCI runtime. A container
// shares the node's network, gains no privileges, and sees no file or device of
// the node but those that are listed for it.
package bundle

import (
	"os"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// Sandbox is where a container sees the task's sandbox.
const Sandbox = "/sandbox"

// Container is what differs between containers.
type Container struct {
	// Program's User must be set.
	Program     protocol.Program
	WorkingDir  string
	CgroupsPath string
	// Binds are the node's files that it sees, the sandbox first.
	Binds []Bind
}

// Bind shows one path of the node, without what is mounted beneath it.
type Bind struct {
	Source, Target string
	Writable       bool
}

// rootCapabilities let a container that runs as root manage its own files and
// processes. Other accounts get none.
var rootCapabilities = []string{
	"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_KILL", "CAP_NET_BIND_SERVICE",
	"CAP_SETGID", "CAP_SETUID", "CAP_SYS_CHROOT",
}

// Spec returns the container's config.json. It sets no limits: those are on
// the cgroup already.
func (c Container) Spec() *specs.Spec {
	user := c.Program.User
	capabilities := &specs.LinuxCapabilities{}
	if user.UID == 0 {
		capabilities = &specs.LinuxCapabilities{Bounding: rootCapabilities, Effective: rootCapabilities, Permitted: rootCapabilities}
	}
	return &specs.Spec{
		Version: "1.0.2",
		Root:    &specs.Root{Path: protocol.BundleRoot},
		Process: &specs.Process{
			Args: c.Program.Argv, Env: c.Program.Env, Cwd: c.WorkingDir,
			User:         specs.User{UID: user.UID, GID: user.GID, AdditionalGids: slices.Clone(user.Groups)},
			Capabilities: capabilities, NoNewPrivileges: true,
		},
		Mounts: c.mounts(),
		Linux: &specs.Linux{
			CgroupsPath: c.CgroupsPath,
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace}, {Type: specs.MountNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
			},
			// The runtime adds null, zero, random and the terminals.
			Resources: &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: false, Access: "rwm"}}},
			MaskedPaths: []string{
				"/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/sched_debug", "/proc/scsi",
				"/proc/timer_list", "/sys/devices/virtual/powercap", "/sys/firmware",
			},
			ReadonlyPaths: []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"},
		},
	}
}

func (c Container) mounts() []specs.Mount {
	virtual := func(kind, target string, options ...string) specs.Mount {
		return specs.Mount{Type: kind, Source: kind, Destination: target, Options: append(options, "nosuid")}
	}
	mounts := []specs.Mount{
		virtual("proc", "/proc", "nodev", "noexec"),
		virtual("tmpfs", "/dev", "mode=755", "size=64m"),
		virtual("devpts", "/dev/pts", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"),
		virtual("tmpfs", "/dev/shm", "nodev", "mode=1777"),
		virtual("sysfs", "/sys", "nodev", "noexec", "ro"),
		// Language runtimes size themselves by the limits that they find here.
		virtual("cgroup", "/sys/fs/cgroup", "nodev", "noexec", "ro"),
	}
	var binds []Bind
	for _, file := range []string{"/etc/resolv.conf", "/etc/hosts"} {
		if _, err := os.Stat(file); err == nil {
			binds = append(binds, Bind{Source: file, Target: file})
		}
	}
	for _, bind := range append(binds, c.Binds...) {
		access := "ro"
		if bind.Writable {
			access = "rw"
		}
		mounts = append(mounts, specs.Mount{
			Type: "bind", Source: bind.Source, Destination: bind.Target, Options: []string{"bind", "nosuid", "nodev", access},
		})
	}
	return mounts
}
