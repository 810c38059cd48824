package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/progress"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// first returns the process that a task is launched with, or -1 if that is none
// of its plan's.
func first(r *protocol.Record) int {
	if r.Launch.Anchored() {
		return -1
	}
	next, _ := r.Progress().Next(job.Work)
	return next
}

func (k *keeper) start(launch protocol.Launch) {
	if k.tasks[launch.ID] != nil {
		return
	}
	t := &task{launching: true, Record: protocol.Record{
		Launch: launch, Boot: k.boot, Group: k.cgroups.Group(launch.ID, launch.Limits(), launch.Container != nil), Mark: proc.NewMark(),
	}}
	if launch.User == nil && launch.Container == nil {
		t.Group.Network = "" // it has the keeper's own rights
	}
	if launch.Container == nil && len(launch.Denied) == 0 {
		t.Group.OmitDevices()
	}
	k.add(t)
	k.fitBranches(false)
	k.fitPool(false) // on the spawner, and so before the task starts
	record := t.Record
	k.afterLending(t, func() { k.queueLaunch(t, record) })
}

// queueLaunch has the spawner launch a task, from its record as that was at first.
func (k *keeper) queueLaunch(t *task, record protocol.Record) {
	launch, expired, errPMI := record.Launch, k.leaseLeft(t) <= 0, t.errPMI
	expected := k.children.expect()
	k.spawner.add(spawnerJob{overlaps: launch.Container == nil, run: func() {
		var output *output
		var process proc.ID
		err := k.dir.CreateRecord(record)
		repeated := errors.Is(err, fs.ErrExist)
		switch {
		case err != nil:
		case expired:
			err = errLeaseExpired
		case errPMI != nil:
			err = fmt.Errorf("serve MPI: %w", errPMI) // it would talk to whoever has the port
		default:
			output, process, err = k.launch(&record)
		}
		k.post(func() {
			t.output = output
			launched := func(process proc.ID, err error) {
				defer expected.done()
				if t.launching = false; err != nil {
					k.failStart(t, err)
					return
				}
				if i := k.started(t, process); process.PID != 0 {
					expected.watch(process.PID, func(code int) { k.exited(t, i, code) })
				}
			}
			switch {
			case repeated:
				expected.done()
				k.remove(t)
				k.reportOrAdopt(launch.ID)
			case err == nil && launch.Container != nil:
				k.awaitRuntime(t, process.PID, expected, launched)
			default:
				launched(process, err)
			}
		})
	}})
}

// launch runs on the spawner, and starts a task's first process. For a
// container, the one that it returns is the runtime's.
func (k *keeper) launch(r *protocol.Record) (*output, proc.ID, error) {
	launch, limits := &r.Launch, r.Launch.Limits()
	bounded := keptByLender(launch, limits)
	if bounded.Processes = cgroup.ProcessLimit(limits.Processes); limits.Processes > 0 {
		limits.Processes = bounded.Processes // only a stated limit need be exact
	}
	if launch.Container == nil {
		k.spares.Give(r.Group)
	}
	if err := r.Group.Create(bounded, launch.Denied); err != nil {
		return nil, proc.ID{}, err
	}
	output, err := k.carryOutput(launch)
	if err != nil {
		return nil, proc.ID{}, err
	}
	if err := preparePorts(r, output); err != nil {
		return output, proc.ID{}, err
	}
	i, leading := first(r), job.Process{}
	if i >= 0 {
		leading = launch.Plan.Processes[i]
	}
	stdio, err := openStdio(k.dir, launch.ID, leading)
	defer closeAll(stdio[:])
	var process proc.ID
	switch {
	case err != nil:
	case launch.Container != nil:
		process, err = k.runContainer(launch, stdio)
	case i >= 0:
		s := k.spawnOf(r, i, stdio)
		if s.bequeath == nil {
			s.bequeath = func(fork func()) {
				k.spawner.forking.Lock()
				defer k.spawner.forking.Unlock()
				r.Mark.Offer(fork) // for a keeper that must find it without its pid
			}
		}
		process, err = s.fork()
	}
	if err == nil {
		// Under v1 this fails for a cap above the agent's own, which then applies.
		if err := r.Group.Tighten(limits); err != nil {
			slog.Error("cannot set all of a task's limits", "task", launch.ID, "error", err)
		}
	}
	return output, process, err
}

// started records a task's first process, and returns its place in the plan.
func (k *keeper) started(t *task, process proc.ID) int {
	t.Start = &protocol.Start{Main: process, UnixMilli: time.Now().UnixMilli(), Uptime: proc.Uptime(), Preparing: t.Launch.Plan.Main() > 0}
	part, i := protocol.Record{Start: t.Start, Edit: t.edit}, first(&t.Record)
	if runs := t.Progress().Runs; i >= 0 {
		runs[i] = progress.Run{State: progress.Running, Leader: process}
		part.Step = &protocol.Step{Process: i, Run: runs[i]}
	}
	if _, borrows := k.loans[t.Launch.Job]; borrows {
		k.fitLoan(t)
	}
	k.note(t, part)
	k.report(t)
	k.due[t] = struct{}{}
	return i
}

func (k *keeper) failStart(t *task, err error) {
	reason := job.ReasonNodeFault
	if errors.Is(err, errLeaseExpired) {
		reason = job.ReasonLeaseExpired
	} else if errors.As(err, new(jobFault)) {
		reason = job.ReasonStartFailed
	}
	t.Ending = &protocol.Ending{Reason: reason, Message: err.Error()}
	k.conclude(t, protocol.UnknownCode)
}
