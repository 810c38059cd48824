package cgroup

import "strconv"

// A setting is a value for one of a controller's files.
type setting struct {
	controller, file, value string
	// optional marks a file that only some kernels have.
	optional bool
}

func required(controller, file string, value int64) setting {
	return setting{controller: controller, file: file, value: strconv.FormatInt(value, 10)}
}

func optional(controller, file string, value int64) setting {
	s := required(controller, file, value)
	s.optional = true
	return s
}

const (
	// cpuPeriod is the kernel's default, in microseconds, as is the least quota.
	cpuPeriod, leastCPUQuota = 100_000, 1000
	// mostProcesses is the highest limit that the kernel takes.
	mostProcesses = 1 << 22
)

func (l Limits) cpuQuota() int64 { return max(l.MilliCPUs*cpuPeriod/1000, leastCPUQuota) }

func v1Settings(l Limits) []setting {
	var s []setting
	if l.Revocable {
		s = append(s, required("cpu", "cpu.shares", 2), optional("cpu", "cpu.idle", 1))
	} else if l.MilliCPUs > 0 {
		s = append(s, required("cpu", "cpu.shares", min(max(l.MilliCPUs*1024/1000, 2), 1<<18)))
	}
	if l.CPUCap && l.MilliCPUs > 0 {
		s = append(s, required("cpu", "cpu.cfs_quota_us", l.cpuQuota()))
	}
	if l.MemoryBytes > 0 {
		s = append(s, required("memory", "memory.limit_in_bytes", l.MemoryBytes),
			optional("memory", "memory.memsw.limit_in_bytes", l.MemoryBytes))
	}
	if l.Processes > 0 {
		s = append(s, required("pids", "pids.max", int64(min(l.Processes, mostProcesses))))
	}
	return s
}

func v2Settings(l Limits) []setting {
	var s []setting
	if l.Revocable {
		s = append(s, required("cpu", "cpu.weight", 1), optional("cpu", "cpu.idle", 1))
	} else if l.MilliCPUs > 0 {
		s = append(s, required("cpu", "cpu.weight", min(max(l.MilliCPUs/10, 1), 10_000)))
	}
	if l.CPUCap && l.MilliCPUs > 0 {
		s = append(s, required("cpu", "cpu.max", l.cpuQuota()))
	}
	if l.MemoryBytes > 0 {
		s = append(s, required("memory", "memory.max", l.MemoryBytes),
			optional("memory", "memory.swap.max", 0))
	}
	s = append(s, optional("memory", "memory.oom.group", 1))
	if l.Processes > 0 {
		s = append(s, required("pids", "pids.max", int64(min(l.Processes, mostProcesses))))
	}
	return s
}
