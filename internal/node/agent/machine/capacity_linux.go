package machine

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

func capacity() (cpus resource.Amount, memory int64, err error) {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return 0, 0, fmt.Errorf("measure the machine's memory: %w", err)
	}
	cpus, memory = withinCgroups(os.DirFS("/"), resource.Amount(runtime.NumCPU())*resource.One, int64(info.Totalram)*int64(info.Unit))
	return cpus, memory, nil
}

// withinCgroups lowers a machine's capacity to the limits of this process's
// cgroups and their ancestors, which bind its tasks too.
func withinCgroups(root fs.FS, cpus resource.Amount, memory int64) (resource.Amount, int64) {
	limitCPUs := func(quota, period int64) {
		if quota > 0 && period > 0 {
			cpus = min(cpus, resource.Amount(quota)*resource.One/resource.Amount(period))
		}
	}
	limitMemory := func(bytes int64) {
		if bytes > 0 {
			memory = min(memory, bytes)
		}
	}
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup") // no cgroups, no limits
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		controllers := strings.Split(fields[1], ",")
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			number := func(file string, field int) int64 {
				return readNumber(root, path.Join("sys/fs/cgroup", fields[1], group, file), field)
			}
			switch {
			case fields[1] == "":
				limitCPUs(number("cpu.max", 0), number("cpu.max", 1))
				limitMemory(number("memory.max", 0))
			case slices.Contains(controllers, "cpu"):
				limitCPUs(number("cpu.cfs_quota_us", 0), number("cpu.cfs_period_us", 0))
			case slices.Contains(controllers, "memory"):
				limitMemory(number("memory.limit_in_bytes", 0))
			}
			if group == "/" {
				break
			}
		}
	}
	return cpus, memory
}

// readNumber returns one field of a file, or 0 if it is absent or "max".
func readNumber(root fs.FS, name string, field int) int64 {
	content, _ := fs.ReadFile(root, name)
	fields := strings.Fields(string(content))
	if field >= len(fields) {
		return 0
	}
	number, _ := strconv.ParseInt(fields[field], 10, 64)
	return number
}

// diskSize returns the bytes of the file system that holds dir.
func diskSize(dir string) (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, fmt.Errorf("measure the disk of %s: %w", dir, err)
	}
	return int64(stat.Blocks * uint64(stat.Bsize)), nil
}
