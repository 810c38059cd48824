package keeper

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// task is a task that has not ended. Its Record is kept up to date in memory.
type task struct {
	protocol.Record
	output *output
	timer  *time.Timer
	// launching and finishing are set while another goroutine works on the task.
	launching, finishing bool
	// adopted is set if an earlier keeper started it, so that it is not a descendant.
	adopted bool
	// unnoted is set while the record on disk lacks Ending or Code.
	unnoted bool
	// SIGTERM goes round when the end begins and when the main process exits,
	// but only once to each process. warned says that no round is due.
	warned     bool
	terminated map[proc.ID]bool
	// seen holds the processes found at the last look into its cgroup.
	seen []proc.ID
	// commands counts the further programs that run in it.
	commands int
	// patience is the time until the next look for processes that are slow to go.
	patience time.Duration
}

func (t *task) main() proc.ID {
	if t.Start == nil {
		return proc.ID{}
	}
	return t.Start.Main
}

func (k *keeper) start(launch protocol.Launch) {
	if k.tasks[launch.ID] != nil {
		return
	}
	t := &task{launching: true, Record: protocol.Record{
		Launch: launch, Boot: k.boot, Group: k.cgroups.Group(launch.ID, launch.Container != nil),
	}}
	if !t.Group.Measures() {
		t.Mark = proc.NewMark()
	}
	k.tasks[launch.ID] = t
	first, expired := t.Record, k.leaseLeft(t) <= 0
	expected := k.children.expect()
	k.spawner.do(func() {
		var output *output
		var main proc.ID
		err := k.dir.CreateRecord(first)
		repeated := errors.Is(err, fs.ErrExist)
		if err == nil && expired {
			err = errLeaseExpired
		} else if err == nil {
			output, main, err = k.launch(first)
		}
		k.post(func() {
			t.output = output
			switch {
			case repeated:
				expected.done()
				k.reportRepeat(t)
			case err != nil:
				expected.done()
				k.failStart(t, err)
			case launch.Container != nil:
				k.awaitContainer(t, main.PID, expected)
			default:
				k.started(t, main, expected)
			}
		})
	})
}

// launch runs on the spawner. For a container, the process is the runtime's.
func (k *keeper) launch(r protocol.Record) (*output, proc.ID, error) {
	if err := r.Group.Create(r.Launch.Limits, r.Launch.Denied); err != nil {
		return nil, proc.ID{}, err
	}
	output, err := carryOutput(k.dir, r.Launch)
	if err != nil {
		return nil, proc.ID{}, err
	}
	stdio, err := openStdio(k.dir, r.Launch.ID)
	defer closeAll(stdio[:])
	if err != nil {
		return output, proc.ID{}, err
	}
	var main proc.ID
	if r.Launch.Container != nil {
		main, err = k.runContainer(r.Launch, stdio)
	} else {
		main, err = spawn{
			program: r.Launch.Program, dir: k.dir.Sandbox(r.Launch.ID), stdio: stdio, group: r.Group, mark: r.Mark,
			// Without a keeper nothing would enforce the lease.
			diesWithKeeper: r.Launch.Lease > 0,
		}.fork()
	}
	if err == nil {
		// Under v1 this fails for a cap above the agent's own, which then applies.
		if err := r.Group.Tighten(r.Launch.Limits); err != nil {
			slog.Error("cannot set all of a task's limits", "task", r.Launch.ID, "error", err)
		}
	}
	return output, main, err
}

func (k *keeper) started(t *task, main proc.ID, expected expectation) {
	t.launching = false
	t.Start = &protocol.Start{Main: main, UnixMilli: time.Now().UnixMilli(), Uptime: proc.Uptime()}
	k.note(t, protocol.Record{Start: t.Start})
	k.report(t)
	k.due[t] = struct{}{}
	expected.watch(main.PID, func(code int) { k.mainExited(t, code) })
	expected.done()
}

func (k *keeper) failStart(t *task, err error) {
	reason := job.ReasonNodeFault
	if errors.Is(err, errLeaseExpired) {
		reason = job.ReasonLeaseExpired
	} else if errors.As(err, new(jobFault)) {
		reason = job.ReasonStartFailed
	}
	t.launching = false
	t.Ending = &protocol.Ending{Reason: reason, Message: err.Error()}
	k.mainExited(t, protocol.UnknownCode)
}

// reportRepeat answers a request to start a task that has already ended.
func (k *keeper) reportRepeat(t *task) {
	delete(k.tasks, t.Launch.ID)
	if t.Record, _ = k.dir.RecoverRecord(t.Launch.ID); t.Exit != nil {
		k.report(t)
	}
}

// adopt takes over a task from a keeper that died. Its main process is now
// another's child, so its exit can be seen but not its code.
func (k *keeper) adopt(record protocol.Record) {
	t := &task{Record: record, adopted: true}
	k.tasks[t.Launch.ID], k.due[t] = t, struct{}{}
	if t.Boot != k.boot {
		// Pids, start times and groups may all name something else by now.
		t.Group, t.Mark = cgroup.Group{}, 0
		t.Code = cmp.Or(t.Code, new(protocol.UnknownCode))
		if t.Ending == nil {
			t.Ending = &protocol.Ending{Reason: job.ReasonMissing, Message: "the node restarted while the task ran"}
		}
		k.finish(t)
		return
	}
	var err error
	if t.output, err = carryOutput(k.dir, t.Launch); err != nil && !errors.Is(err, os.ErrNotExist) {
		slog.Error("cannot carry a task's output", "task", t.Launch.ID, "error", err)
	}
	switch main := t.main(); {
	case t.Code != nil:
		k.mainExited(t, *t.Code)
	case !main.Alive():
		k.mainExited(t, protocol.UnknownCode)
	default:
		go func() {
			main.Wait()
			k.post(func() { k.mainExited(t, protocol.UnknownCode) })
		}()
	}
}
