package cgroup

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// instruction is the kernel's struct bpf_insn.
type instruction struct {
	code      uint8
	registers uint8
	offset    int16
	immediate int32
}

// The codes of instructions. Loads and stores are of 32 bits.
const (
	load          = unix.BPF_LDX | unix.BPF_MEM | unix.BPF_W
	store         = unix.BPF_STX | unix.BPF_MEM | unix.BPF_W
	set           = unix.BPF_ALU64 | unix.BPF_MOV | unix.BPF_K
	setWide       = unix.BPF_LD | unix.BPF_IMM | unix.BPF_DW
	move          = unix.BPF_ALU64 | unix.BPF_MOV | unix.BPF_X
	moveLow       = unix.BPF_ALU | unix.BPF_MOV | unix.BPF_X
	add           = unix.BPF_ALU64 | unix.BPF_ADD | unix.BPF_K
	and           = unix.BPF_ALU64 | unix.BPF_AND | unix.BPF_K
	shiftRight    = unix.BPF_ALU64 | unix.BPF_RSH | unix.BPF_K
	swapOrder     = unix.BPF_ALU | unix.BPF_END | unix.BPF_TO_BE
	skipIf        = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	skipUnless    = unix.BPF_JMP | unix.BPF_JNE | unix.BPF_K
	skipIfAtLeast = unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K
	skipIfOther   = unix.BPF_JMP | unix.BPF_JNE | unix.BPF_X
	call          = unix.BPF_JMP | unix.BPF_CALL
	exit          = unix.BPF_JMP | unix.BPF_EXIT
)

func op(code, destination, source uint8, offset int16, immediate uint32) instruction {
	if cpu.IsBigEndian {
		destination, source = source, destination
	}
	return instruction{code, source<<4 | destination, offset, int32(immediate)}
}

// attach has a program run at a hook, for as long as the group lasts.
func attach(dir string, hook uint32, program []instruction) error {
	return withProgram(dir, hook, program, func(group, loaded uint32) error {
		_, err := bpf(unix.BPF_PROG_ATTACH, struct{ target, program, hook, flags uint32 }{group, loaded, hook, unix.BPF_F_ALLOW_MULTI})
		return err
	})
}

// link is attach for as long as the descriptor that it returns is open.
func link(dir string, hook uint32, program []instruction) (fd int, err error) {
	err = withProgram(dir, hook, program, func(group, loaded uint32) error {
		fd, err = bpf(unix.BPF_LINK_CREATE, struct{ program, target, hook uint32 }{loaded, group, hook})
		return err
	})
	return fd, err
}

func withProgram(dir string, hook uint32, program []instruction, use func(group, loaded uint32) error) error {
	license := []byte("Apache-2.0\x00")
	var pinner runtime.Pinner
	defer pinner.Unpin()
	request := struct {
		kind, length          uint32
		instructions, license uint64
		_                     [44]byte
		hook                  uint32
	}{
		kind: unix.BPF_PROG_TYPE_CGROUP_SOCK_ADDR, length: uint32(len(program)),
		instructions: address(&pinner, &program[0]), license: address(&pinner, &license[0]), hook: hook,
	}
	if hook == unix.BPF_CGROUP_DEVICE {
		request.kind = unix.BPF_PROG_TYPE_CGROUP_DEVICE
	}
	loaded, err := bpf(unix.BPF_PROG_LOAD, request)
	if err != nil {
		return fmt.Errorf("load a BPF program: %w", err)
	}
	defer unix.Close(loaded)
	group, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer group.Close()
	if err := use(uint32(group.Fd()), uint32(loaded)); err != nil {
		return fmt.Errorf("attach a BPF program to %s: %w", dir, err)
	}
	return nil
}

// address returns a pointer as the kernel takes it, valid until the pinner lets go.
func address[T any](pinner *runtime.Pinner, pointer *T) uint64 {
	pinner.Pin(pointer)
	return uint64(uintptr(unsafe.Pointer(pointer)))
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
