// Package bundle describes a task's container to an OCI runtime. A container
// shares the node's network, gains no privileges, and sees no file or device of
// the node but those that are listed for it.
package bundle

import (
	"cmp"
	"path"
	"slices"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/stint-scheduler/stint/internal/node/runner/idmap"
)

// Sandbox is where a container sees the task's sandbox.
const Sandbox = "/sandbox"

// Container is what differs between containers.
type Container struct {
	Root        string
	Argv, Env   []string
	WorkingDir  string
	CgroupsPath string
	// IDs has the user that it runs as. Groups are that user's further ones in
	// the image, and NodeGroups the account's.
	IDs                idmap.Map
	Groups, NodeGroups []uint32
	// Binds are the node's files that it sees.
	Binds []Bind
}

// Bind shows one path of the node as it is mounted there, with all beneath it.
type Bind struct{ Source, Target string }

// rootCapabilities let a container's root manage its own files and processes,
// and change to another of its users. Other users get none.
var rootCapabilities = []string{
	"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL", "CAP_NET_BIND_SERVICE",
	"CAP_SETGID", "CAP_SETPCAP", "CAP_SETUID", "CAP_SYS_CHROOT",
}

// Spec returns the container's config.json. It sets no limits: those are on
// the cgroup already.
func (c Container) Spec() (spec *specs.Spec, err error) {
	capabilities := &specs.LinuxCapabilities{}
	if c.IDs.User == 0 {
		capabilities = &specs.LinuxCapabilities{Bounding: rootCapabilities, Effective: rootCapabilities, Permitted: rootCapabilities}
	}
	spec = &specs.Spec{
		Version: "1.0.2",
		Root:    &specs.Root{Path: c.Root},
		Process: &specs.Process{
			Args: c.Argv, Env: c.Env, Cwd: c.WorkingDir, User: specs.User{UID: c.IDs.User, GID: c.IDs.Group},
			Capabilities: capabilities, NoNewPrivileges: true,
		},
		Mounts: c.mounts(),
		Linux: &specs.Linux{
			CgroupsPath: c.CgroupsPath,
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace}, {Type: specs.MountNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
				{Type: specs.CgroupNamespace},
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
	if c.IDs.Block != 0 {
		spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: specs.UserNamespace})
		spec.Linux.UIDMappings, spec.Linux.GIDMappings = c.IDs.Mappings()
	}
	spec.Process.User.AdditionalGids = slices.Clone(c.Groups)
	for _, group := range c.NodeGroups {
		addNodeGroup(spec, group)
	}
	spec.Linux.Seccomp, err = seccomp.GetDefaultProfile(spec) // Docker's, which images are made for
	return spec, err
}

func (c Container) mounts() []specs.Mount {
	virtual := func(kind, target string, options ...string) specs.Mount {
		return specs.Mount{Type: kind, Source: kind, Destination: target, Options: append(options, "nosuid")}
	}
	sys := virtual("sysfs", "/sys", "nodev", "noexec", "ro")
	if c.IDs.Block != 0 {
		// Only the owner of the network may mount another. No user of the container can write there.
		sys = specs.Mount{Type: "bind", Source: "/sys", Destination: "/sys", Options: []string{"rbind", "nosuid", "nodev", "noexec", "ro"}}
	}
	mounts := []specs.Mount{
		virtual("proc", "/proc", "nodev", "noexec"),
		virtual("tmpfs", "/dev", "mode=755", "size=64m"),
		virtual("devpts", "/dev/pts", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"),
		virtual("tmpfs", "/dev/shm", "nodev", "mode=1777"),
		sys,
		// Language runtimes size themselves by the limits that they find here.
		virtual("cgroup", "/sys/fs/cgroup", "nodev", "noexec", "ro"),
	}
	// One that lay beneath a later one would be hidden, and what is written there would go elsewhere.
	outerFirst := func(a, b Bind) int { return cmp.Compare(len(path.Clean(a.Target)), len(path.Clean(b.Target))) }
	for _, bind := range slices.SortedStableFunc(slices.Values(c.Binds), outerFirst) {
		mounts = append(mounts, specs.Mount{Type: "bind", Source: bind.Source, Destination: bind.Target, Options: []string{"rbind"}})
	}
	return mounts
}
