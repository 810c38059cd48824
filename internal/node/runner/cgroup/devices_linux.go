package cgroup

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ControlsDevices reports whether the tree's groups can be denied devices.
func (t Tree) ControlsDevices() bool { return t.Root.controlsDevices() }

func (g Group) controlsDevices() bool {
	return os.Geteuid() == 0 && (g.Unified != "" || g.Dirs["devices"] != "")
}

// deny keeps the group from the devices, and leaves it all others.
func (g Group) deny(devices []Device) error {
	if len(devices) == 0 || !g.controlsDevices() {
		return nil
	}
	if g.Unified != "" {
		return attach(g.Unified, unix.BPF_CGROUP_DEVICE, deviceFilter(devices))
	}
	for _, d := range devices {
		if err := writeFile(g.Dirs["devices"], "devices.deny", fmt.Sprintf("c %d:%d rwm", d.Major, d.Minor)); err != nil {
			return err
		}
	}
	return nil
}

// deviceFilter returns a BPF program that refuses the devices. It is given a
// struct bpf_cgroup_dev_ctx in register 1 and answers in register 0.
func deviceFilter(devices []Device) []instruction {
	const answer, context, kind, major, minor = 0, 1, 2, 3, 4
	program := []instruction{
		op(load, kind, context, 0, 0), op(and, kind, 0, 0, 0xffff),
		op(load, major, context, 4, 0), op(load, minor, context, 8, 0),
	}
	for _, d := range devices {
		program = append(program,
			op(skipUnless, kind, 0, 4, unix.BPF_DEVCG_DEV_CHAR),
			op(skipUnless, major, 0, 3, d.Major),
			op(skipUnless, minor, 0, 2, d.Minor),
			op(set, answer, 0, 0, 0), op(exit, 0, 0, 0, 0))
	}
	return append(program, op(set, answer, 0, 0, 1), op(exit, 0, 0, 0, 0))
}
