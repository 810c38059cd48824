package cgroup

// A short task's groups take some twenty reads and writes. These make three or
// four system calls each, where an os.File also joins and leaves Go's poller.

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func openFile(dir, file string, flags int) (int, error) {
	if dir == "" { // the group lacks the controller
		return -1, &fs.PathError{Op: "open", Path: file, Err: unix.ENOENT}
	}
	fd, err := unix.Open(dir+"/"+file, flags|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: dir + "/" + file, Err: err}
	}
	return fd, nil
}

func writeFile(dir, file, value string) error {
	fd, err := openFile(dir, file, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := write(fd, value); err != nil {
		return fmt.Errorf("write %q to %s/%s: %w", value, dir, file, err)
	}
	return nil
}

// write goes on after a signal, which interrupts the setting of a memory limit.
func write(fd int, value string) error {
	for {
		if _, err := unix.Write(fd, []byte(value)); err != unix.EINTR {
			return err
		}
	}
}

// readFile returns the text of a file of counters, or "" if it cannot be read.
func readFile(dir, file string) string {
	fd, err := openFile(dir, file, unix.O_RDONLY)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	// The kernel makes such a file in one piece, so a read that is short is the last.
	var text string
	for buffer := make([]byte, 512); ; {
		n, _ := unix.Read(fd, buffer)
		if text += string(buffer[:max(n, 0)]); n < len(buffer) {
			return text
		}
	}
}

// readNumber and readKey return 0 for what is not there.

func readNumber(dir, file string) int64 {
	text := strings.TrimSpace(readFile(dir, file))
	if text == "max" {
		return 1<<63 - 1
	}
	value, _ := strconv.ParseInt(text, 10, 64)
	return value
}

func readKey(dir, file, key string) int64 {
	for line := range strings.Lines(readFile(dir, file)) {
		if name, text, _ := strings.Cut(line, " "); name == key {
			value, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
			return value
		}
	}
	return 0
}
