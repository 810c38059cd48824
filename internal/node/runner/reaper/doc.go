// Package reaper is the keeper's parent, a process that does so little that it
// has no reason to fail. When the keeper dies its tasks fall to the reaper,
// which writes down how they exit and starts another keeper. It also wakes a
// keeper that has been stopped, and replaces one that hangs, and it
// ends the tasks whose leases run out meanwhile.
//
// Whoever is a process's parent writes its exit code down before waiting for
// it. So at any moment the code is in the process table or in a file, and the
// death of either reaper or keeper loses none.
//
// The package imports little, not even path/filepath. It is then set up before
// most others of the binary, and the reaper takes none of their memory.
package reaper

// Command, as the first argument of a binary that imports this package, makes
// it the reaper. The others are the keeper's.
const Command = "reaper"

// The descriptors that a keeper is started with. The reaper is given the first two.
const (
	LockFD   = 3
	SocketFD = 4
	// PulseFD is a pipe, to which the keeper writes a byte in each PulseInterval.
	PulseFD = 5
)

// Dirs are those that the reaper works in.
type Dirs struct {
	// Journals is where exits are written down. Records has a file, and Tasks a
	// directory, named for each task.
	Journals, Records, Tasks string
	// Leases is as for NewLeases.
	Leases string
}

// Env returns the variables that tell a reaper its directories.
func (d Dirs) Env() []string {
	return []string{"JOURNALS=" + d.Journals, "RECORDS=" + d.Records, "TASKS=" + d.Tasks, "LEASES=" + d.Leases}
}
