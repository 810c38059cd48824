package keeper

import (
	"time"

	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/progress"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// task is a task that has not ended. Its Record is kept up to date in memory.
type task struct {
	protocol.Record
	output *output
	timer  *time.Timer
	// share is what it has added to the keeper's pool.
	share share
	// branch is the one that it is counted in.
	branch string
	// parts counts those of its record on disk.
	parts int
	// launching and finishing are set while another goroutine works on the task.
	launching, finishing bool
	// inherited are the mounts of ended containers that it is to give back with its own,
	// and reclaimed is closed when it has.
	inherited []string
	reclaimed chan struct{}
	// edit came while it was launching, and is not yet on disk.
	edit *protocol.Edit
	// forking is set while a later process starts. They do so one at a time, and
	// none before the uptime nextFork.
	forking  bool
	nextFork time.Duration
	// adopted is set if an earlier keeper started it, so that it is not a descendant.
	adopted bool
	// unnoted is set while the record on disk lacks Ending or Code.
	unnoted bool
	// SIGTERM goes round at each stage of the end and when a run starts or ends,
	// but only once to each process. warned says that no round is due.
	warned     bool
	terminated map[proc.ID]bool
	// filters read the output of a main process that was asked to end, and are waited for until filtersBy.
	filters   []proc.ID
	filtersBy time.Duration
	// seen holds the processes found at the last look into its cgroup.
	seen []proc.ID
	// commands counts the further programs that run in it.
	commands int
	// patience is the time until the next look for processes that are slow to go.
	patience time.Duration
	use      use
	// stopPMI is set for a gang's member, and errPMI if that cannot be served.
	stopPMI func()
	errPMI  error
}

// A selection picks some of a plan's processes by their places.
type selection func(i int) bool

func anyProcess(int) bool { return true }

func (t *task) needed(i int) bool { return t.Progress().Needed(i) }

// running reports whether any of the selected processes runs.
func (t *task) running(selected selection) bool {
	for i, run := range t.Runs {
		if run.State == progress.Running && selected(i) {
			return true
		}
	}
	return false
}

// leaders returns the processes that the keeper started, and that may have left others.
func (t *task) leaders() (leaders []proc.ID) {
	if t.Start != nil && t.Launch.Anchored() {
		leaders = append(leaders, t.Start.Main)
	}
	for _, run := range t.Runs {
		if run.Leader.PID != 0 {
			leaders = append(leaders, run.Leader)
		}
	}
	return leaders
}

// ofRuns returns those of a task's processes that are in the process groups of
// the selected runs.
func (t *task) ofRuns(processes []proc.Process, selected selection) (members []proc.Process) {
	groups := map[int]bool{}
	for i, run := range t.Runs {
		if run.Leader.PID != 0 && selected(i) {
			groups[run.Leader.PID] = true
		}
	}
	for _, process := range processes {
		if groups[process.Group] {
			members = append(members, process)
		}
	}
	return members
}
