package cgroup

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/cpu"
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
		return attachDeviceFilter(g.Unified, deviceFilter(devices))
	}
	for _, d := range devices {
		if err := cgroups.WriteFile(g.Dirs["devices"], "devices.deny", fmt.Sprintf("c %d:%d rwm", d.Major, d.Minor)); err != nil {
			return err
		}
	}
	return nil
}

// instruction is the kernel's struct bpf_insn.
type instruction struct {
	code      uint8
	registers uint8
	offset    int16
	immediate int32
}

// deviceFilter returns a BPF program that refuses the devices. It is given a
// struct bpf_cgroup_dev_ctx in register 1 and answers in register 0.
func deviceFilter(devices []Device) []instruction {
	const answer, context, kind, major, minor = 0, 1, 2, 3, 4
	op := func(code, destination, source uint8, offset int16, immediate uint32) instruction {
		if cpu.IsBigEndian {
			destination, source = source, destination
		}
		return instruction{code, source<<4 | destination, offset, int32(immediate)}
	}
	const (
		load       = unix.BPF_LDX | unix.BPF_MEM | unix.BPF_W
		and        = unix.BPF_ALU64 | unix.BPF_AND | unix.BPF_K
		set        = unix.BPF_ALU64 | unix.BPF_MOV | unix.BPF_K
		skipUnless = unix.BPF_JMP | unix.BPF_JNE | unix.BPF_K
		exit       = unix.BPF_JMP | unix.BPF_EXIT
	)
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

func attachDeviceFilter(dir string, program []instruction) error {
	license := []byte("Apache-2.0\x00")
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&program[0])
	pinner.Pin(&license[0])
	programFD, err := bpf(unix.BPF_PROG_LOAD, struct {
		kind, length          uint32
		instructions, license uint64
	}{
		unix.BPF_PROG_TYPE_CGROUP_DEVICE, uint32(len(program)),
		uint64(uintptr(unsafe.Pointer(&program[0]))), uint64(uintptr(unsafe.Pointer(&license[0]))),
	})
	if err != nil {
		return fmt.Errorf("load a device filter: %w", err)
	}
	defer unix.Close(programFD)
	group, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer group.Close()
	if _, err := bpf(unix.BPF_PROG_ATTACH, struct{ target, program, kind, flags uint32 }{
		uint32(group.Fd()), uint32(programFD), unix.BPF_CGROUP_DEVICE, unix.BPF_F_ALLOW_MULTI,
	}); err != nil {
		return fmt.Errorf("attach a device filter to %s: %w", dir, err)
	}
	return nil
}

func bpf[Attributes any](command uintptr, attributes Attributes) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes))
		switch errno {
		case 0:
			return int(result), nil
		case unix.EAGAIN: // a signal interrupted the verifier
		default:
			return 0, errno
		}
	}
}
