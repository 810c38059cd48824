package cgroup

import "time"

// CPU returns the processor time of all that has run in the group.
func (g Group) CPU() time.Duration {
	if g.Unified != "" {
		return time.Duration(readKey(g.Unified, "cpu.stat", "usage_usec")) * time.Microsecond
	}
	return time.Duration(readNumber(g.Dirs["cpuacct"], "cpuacct.usage"))
}

// Peak returns the most memory that the group has been charged, file cache
// included, or 0 where the kernel does not say.
func (g Group) Peak() int64 {
	if g.Unified != "" {
		return readNumber(g.Dirs["memory"], "memory.peak")
	}
	return readNumber(g.Dirs["memory"], "memory.max_usage_in_bytes")
}

// Cached returns the group's cache of files on disks, which the kernel can drop.
func (g Group) Cached() int64 {
	dir, cache, shared := g.Dirs["memory"], "total_cache", "total_shmem"
	if g.Unified != "" {
		cache, shared = "file", "shmem"
	}
	return readKey(dir, "memory.stat", cache) - readKey(dir, "memory.stat", shared)
}

// Held returns the group's memory, but for what is Cached, and that.
func (g Group) Held() (held, cached int64) {
	file := "memory.usage_in_bytes"
	if g.Unified != "" {
		file = "memory.current"
	}
	// The cache is read on both sides, lest some that comes or goes meanwhile count as held.
	before, all := g.Cached(), readNumber(g.Dirs["memory"], file)
	cached = max(before, g.Cached())
	return all - cached, cached
}
