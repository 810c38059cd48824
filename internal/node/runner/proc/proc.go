// Package proc finds and signals a task's processes through /proc. A process is
// always named by its pid and its start time together, never by pid alone.
package proc

// ID names one process for the length of a boot.
type ID struct {
	PID int `cbor:"1,keyasint"`
	// Start is in clock ticks since boot.
	Start uint64 `cbor:"2,keyasint"`
}

// A Mark tells which task a process belongs to, where no cgroup does. It is
// carried as the soft RLIMIT_LOCKS, which Linux has not enforced since 2.4 but
// still hands down through fork, exec and setsid. Zero is no mark.
type Mark uint64
