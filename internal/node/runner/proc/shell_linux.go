package proc

import (
	"bytes"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// IsShell reports whether the process is a shell, be it for a line or for a script.
func (id ID) IsShell() bool {
	var buffer [256]byte
	line, _ := readFile(id.PID, "cmdline", buffer[:])
	program, _, _ := bytes.Cut(line, []byte{0})
	return slices.Contains([]string{"sh", "dash", "bash", "ash", "ksh", "zsh"}, path.Base(string(program)))
}

// FirstArgument returns the word after the process's program, if that is short.
func (id ID) FirstArgument() string {
	var buffer [256]byte
	line, _ := readFile(id.PID, "cmdline", buffer[:])
	_, arguments, _ := bytes.Cut(line, []byte{0})
	first, _, _ := bytes.Cut(arguments, []byte{0})
	return string(first)
}

// Catches reports whether the process has a handler for a signal.
func (id ID) Catches(signal unix.Signal) bool { return id.inMask("SigCgt", signal) }

// Ignores reports whether the process has a signal ignored.
func (id ID) Ignores(signal unix.Signal) bool { return id.inMask("SigIgn", signal) }

func (id ID) inMask(name string, signal unix.Signal) bool {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(id.PID) + "/status")
	_, rest, _ := strings.Cut(string(status), "\n"+name+":\t")
	digits, _, _ := strings.Cut(rest, "\n")
	mask, _ := strconv.ParseUint(digits, 16, 64)
	return mask>>(signal-1)&1 != 0
}

// ReadsPipe reports whether the process's standard input is an unnamed pipe.
func (id ID) ReadsPipe() bool {
	input, _ := os.Readlink("/proc/" + strconv.Itoa(id.PID) + "/fd/0")
	return strings.HasPrefix(input, "pipe:")
}

// Sockets returns the inodes of the sockets that the process has open.
func (id ID) Sockets() (inodes []uint32) {
	dir := "/proc/" + strconv.Itoa(id.PID) + "/fd/"
	descriptors, _ := os.ReadDir(dir)
	for _, descriptor := range descriptors {
		name, _ := os.Readlink(dir + descriptor.Name())
		if number, ok := strings.CutPrefix(name, "socket:["); ok {
			inode, _ := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 32)
			inodes = append(inodes, uint32(inode))
		}
	}
	return inodes
}
