package proc

import (
	"os"
	"slices"
	"strconv"
)

// Table is one look at all the machine's processes.
type Table struct {
	byPID    map[int]Process
	children map[int][]int
	marked   map[Mark][]int
	// unmarked holds the keeper's children that carry no mark, by session.
	unmarked map[int][]int
	keeper   int
}

// Scan reads the table. keeper is the pid of the tasks' subreaper.
func Scan(keeper int) (*Table, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	t := &Table{
		byPID: map[int]Process{}, children: map[int][]int{},
		marked: map[Mark][]int{}, unmarked: map[int][]int{}, keeper: keeper,
	}
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil || pid == keeper { // the keeper wears each mark while it forks
			continue
		}
		process, err := Read(pid)
		if err != nil || process.kernel {
			continue
		}
		t.byPID[pid] = process
		t.children[process.Parent] = append(t.children[process.Parent], pid)
		if mark := MarkOf(pid); mark != 0 {
			t.marked[mark] = append(t.marked[mark], pid)
		} else if process.Parent == keeper {
			t.unmarked[process.Session] = append(t.unmarked[process.Session], pid)
		}
	}
	return t, nil
}

// Marked returns the processes that carry a mark, the dead among them.
func (t *Table) Marked(mark Mark) (marked []Process) {
	for _, pid := range t.marked[mark] {
		marked = append(marked, t.byPID[pid])
	}
	return marked
}

// Family returns the leaders of a task's runs, those that carry its mark, the
// keeper's unmarked children in the leaders' sessions, and all their descendants.
//
// The dead are left out, unless they are the keeper's children: one of those may
// have forked after the scan began. So as long as the keeper does not wait for
// children during a scan, an empty family is really empty.
func (t *Table) Family(mark Mark, leaders ...ID) []Process {
	pending := slices.Clone(t.marked[mark])
	for _, leader := range leaders {
		switch holder, taken := t.byPID[leader.PID]; {
		case leader.PID == 0: // it never started, and 0 is the session of init
		case holder.ID == leader:
			pending = append(append(pending, leader.PID), t.unmarked[leader.PID]...)
		case !taken:
			pending = append(pending, t.unmarked[leader.PID]...)
		}
	}
	var family []Process
	seen := map[int]bool{}
	for i := 0; i < len(pending); i++ {
		process, ok := t.byPID[pending[i]]
		if !ok || seen[process.PID] {
			continue
		}
		seen[process.PID] = true
		pending = append(pending, t.children[process.PID]...)
		if !process.Dead || process.Parent == t.keeper {
			family = append(family, process)
		}
	}
	return family
}
