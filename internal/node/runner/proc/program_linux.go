package proc

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// UnmapStartup takes the program's code and constants out of this process's
// resident set. Starting runs a little of every package, and the kernel maps the
// neighbours of each page that is touched, so by then most of the binary is resident.
// The pages stay in the file cache, and those that are used again come back from there.
func UnmapStartup() {
	program, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return
	}
	maps, _ := os.ReadFile("/proc/self/smaps")
	var from, to uintptr
	for line := range strings.Lines(string(maps)) {
		if strings.HasSuffix(line, " "+program+"\n") {
			var rights string
			if _, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &rights); err != nil || strings.Contains(rights, "w") {
				to = 0
			}
		} else if size, ok := strings.CutPrefix(line, "Anonymous:"); ok {
			// What a loader or a debugger has changed would be lost.
			if to != 0 && strings.TrimSpace(size) == "0 kB" {
				_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, to-from, unix.MADV_DONTNEED)
			}
			to = 0
		}
	}
}
