package keeper

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/progress"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
	"github.com/stint-scheduler/stint/internal/node/runner/reaper"
)

// reportOrAdopt sees to a task that has a record and that the keeper does not hold.
func (k *keeper) reportOrAdopt(id string) {
	switch record, err := k.dir.RecoverRecord(id); {
	case err != nil:
		slog.Error("cannot read a task's record", "task", id, "error", err)
	case record.Exit != nil:
		k.report(&task{Record: record})
	default:
		k.adopt(record)
	}
}

// estate is what an earlier keeper has left. Each part is read at most once.
type estate struct {
	table func() (*proc.Table, error)
	exits func() []reaper.Exit
}

// adopt takes over tasks from a keeper that is gone. Their processes are now
// another's children, most often the reaper's.
func (k *keeper) adopt(records ...protocol.Record) {
	// The table comes first, since a process that leaves it has been noted.
	table := sync.OnceValues(func() (*proc.Table, error) { return proc.Scan(os.Getpid()) })
	left := estate{table, sync.OnceValue(func() []reaper.Exit {
		_, _ = table()
		return k.children.journal.Exits()
	})}
	for _, record := range records {
		t := &task{Record: record, adopted: true}
		k.add(t)
		k.due[t] = struct{}{}
		if t.Boot == k.boot {
			k.resume(t, left)
			continue
		}
		// Pids, start times and groups may all name something else by now.
		k.judge(t)
		t.Group, t.Mark = cgroup.Group{}, 0
		t.Code = cmp.Or(t.Code, new(protocol.UnknownCode))
		if t.Ending == nil {
			t.Ending = &protocol.Ending{Reason: job.ReasonMissing, Message: "the node restarted while the task ran"}
		}
		k.finish(t)
	}
}

func (k *keeper) resume(t *task, left estate) {
	var err error
	if t.output, err = k.carryOutput(&t.Launch); err != nil && !errors.Is(err, os.ErrNotExist) {
		slog.Error("cannot carry a task's output", "task", t.Launch.ID, "error", err)
	}
	begun := func(process proc.ID) {
		if t.launching = false; process.PID == 0 {
			k.conclude(t, protocol.UnknownCode)
		} else {
			k.follow(t, k.started(t, process), process, left)
		}
	}
	switch {
	case t.Start == nil && t.Launch.Container != nil && t.Code == nil:
		t.launching = true
		k.findStarted(t, begun)
		return
	case t.Start == nil:
		begun(left.firstProcess(t.Mark))
		return
	case t.Launch.Anchored():
		k.follow(t, -1, t.Start.Main, left)
	}
	for i, run := range t.Runs {
		switch {
		case run.State != progress.Running:
		case run.Leader.PID == 0 && t.Launch.Container != nil:
			t.forking = true
			k.findStarted(t, func(process proc.ID) {
				t.forking, t.Runs[i].Leader = false, process
				k.noteRun(t, i)
				k.follow(t, i, process, left)
			})
		default:
			k.follow(t, i, run.Leader, left)
		}
	}
}

// firstProcess finds a task's first process, which a keeper forked and did not
// live to record: the oldest that leads a session and carries the task's mark.
func (e estate) firstProcess(mark proc.Mark) proc.ID {
	table, err := e.table()
	if err != nil || mark == 0 {
		return proc.ID{}
	}
	var leaders []proc.ID
	for _, process := range table.Marked(mark) {
		if process.Session == process.PID && process.Parent == os.Getppid() {
			leaders = append(leaders, process.ID)
		}
	}
	for _, exit := range e.exits() {
		if exit.Mark == mark {
			leaders = append(leaders, exit.ID())
		}
	}
	if len(leaders) == 0 {
		return proc.ID{}
	}
	return slices.MinFunc(leaders, func(a, b proc.ID) int { return cmp.Or(cmp.Compare(a.Start, b.Start), a.PID-b.PID) })
}

// follow waits for a process that is not the keeper's child.
func (k *keeper) follow(t *task, i int, process proc.ID, left estate) {
	k.noteMain(t, i)
	mark, leased := t.Mark, t.Launch.Lease() > 0
	exited := func(code int) { k.exited(t, i, code) }
	// Now, before this keeper's journal is written over.
	if code, ok := notedCode(left.exits(), process, mark); ok {
		exited(code)
		return
	}
	await := func() int {
		process.Wait()
		code, ok := process.DeadCode()
		if !ok {
			code, _ = notedCode(k.children.journal.Exits(), process, mark)
		} else if dead, err := proc.Read(process.PID); leased && code == 128+int(unix.SIGKILL) && (err != nil || dead.Parent != os.Getppid()) {
			code, _ = notedCode(k.children.journal.Exits(), process, mark) // unknown, if it died with keeper and reaper
		}
		return code
	}
	if !process.Alive() {
		exited(await())
		return
	}
	go func() {
		code := await()
		k.post(func() { exited(code) })
	}()
}

// notedCode looks a process up. One that was gone before its start could be
// read is known by its mark.
func notedCode(exits []reaper.Exit, process proc.ID, mark proc.Mark) (code int, ok bool) {
	for _, exit := range exits {
		if int(exit.PID) == process.PID && (exit.Start == process.Start || process.Start == 0 && exit.Mark == mark) {
			return int(exit.Code), true
		}
	}
	return protocol.UnknownCode, false
}
