package slurm

// salloc, and srun outside a job, own a job that runs no script. Its first member
// is attached: it waits for its owner to send the exit code, and ends by itself
// some minutes after an owner that was killed has vanished.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/protocol/steplink"
	"github.com/stint-scheduler/stint/internal/step"
)

const (
	// awaitOwner outlasts the signals that are sent to a job's steps.
	awaitOwner = `trap '' HUP INT QUIT USR1 USR2 ALRM XCPU; read -r code; exit "${code:-1}"`
	// noticeAfter is how long a job may wait before its owner is told so.
	noticeAfter = time.Second
	// partingTime bounds each wait of an owner that is leaving.
	partingTime = 30 * time.Second
)

// allocation is a job, or a member of an array, that has its nodes.
type allocation struct {
	row
	nodes []allocatedNode
}

type allocatedNode struct {
	task       *stintv1.Task
	cpus, gpus int
	// mem is in MiB, and 0 if the job states none.
	mem int64
}

// findAllocation returns a running job by the id that it sees. index tells the last member of an array from the whole.
func (c *command) findAllocation(ctx context.Context, text, index string) (*allocation, error) {
	id, err := syntax.ParseID(text)
	if err != nil {
		return nil, err
	}
	request := requestFor([]syntax.ID{id})
	request.Instances = cmp.Or(request.Instances, index)
	jobs, err := c.list(ctx, request)
	if err != nil {
		return nil, err
	}
	if j, members := jobs.resolve(id); j != nil && members == nil && j.isArray() {
		id.Indices = j.indices.Highest(1)
	}
	rows := jobs.rows([]syntax.ID{id})
	if len(rows) != 1 || rows[0].state != running && rows[0].state != completing {
		return nil, fmt.Errorf("job %s is not running; if this shell is left over from it, unset SLURM_JOB_ID", text)
	}
	a := &allocation{row: rows[0]}
	for _, g := range a.GetGroups() {
		instances, _ := job.ParseInstances(g.GetInstances()) // the server wrote them
		for _, task := range a.tasks() {
			if instances.Contains(task.GetInstance()) {
				a.nodes = append(a.nodes, allocatedNode{
					task: &stintv1.Task{Id: task.GetTask(), Job: a.GetJob(), Instance: task.GetInstance(), Node: task.GetNode()},
					cpus: max(int(g.GetCpus()), 1), gpus: int(g.GetGpus()), mem: int64(g.GetMem()),
				})
			}
		}
	}
	return a, nil
}

// allocate submits a job without a script and waits for its nodes. It withdraws the job if it is interrupted.
func (c *command) allocate(ctx context.Context, s *submission, owned bool) (a *allocation, err error) {
	s.Spec.Command, s.Spec.Attached, s.Spec.Rerun = &stintv1.Command{Args: []string{"/bin/sh", "-c", awaitOwner}}, true, new(false)
	if !owned {
		s.Spec.Command, s.Spec.Attached = idleCommand(), false
	}
	waiting, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	waiting, stopWaiting, err := limitWait(waiting, s.options)
	if err != nil {
		return nil, err
	}
	defer stopWaiting()
	created, err := c.submit(ctx, s)
	if err != nil {
		return nil, err
	}
	told := time.AfterFunc(noticeAfter, func() { c.informf(s.options, "job %d queued and waiting for resources", created.GetNumber()) })
	j, err := c.await(waiting, created.GetJob(), func(j *stintv1.Job) bool { return j.GetState() != "PENDING" })
	wasTold := !told.Stop()
	switch {
	case err != nil:
		err = cmp.Or(context.Cause(waiting), err)
	case j.GetEnded() != nil:
		err = fmt.Errorf("job %d has ended as %s: %s", created.GetNumber(), j.GetState(), cmp.Or(j.GetMessage(), "its allocation was revoked"))
	default:
		a, err = c.findAllocation(ctx, strconv.FormatUint(created.GetNumber(), 10), "")
	}
	if err != nil {
		_, _ = c.api.KillJob(ctx, &stintv1.KillJobRequest{Job: created.GetJob()}) // otherwise it ends for want of an owner
		return nil, err
	}
	if wasTold {
		c.informf(s.options, "job %d has been allocated resources", created.GetNumber())
	}
	return a, nil
}

// limitWait ends a context when --immediate says that the wait for room must.
func limitWait(ctx context.Context, options syntax.Options) (context.Context, context.CancelFunc, error) {
	text, given := options.Lookup("immediate")
	if !given {
		return ctx, func() {}, nil
	}
	seconds, err := syntax.ParseCount(cmp.Or(text, "1"), 1)
	if err != nil {
		return nil, nil, optionError("immediate", err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(seconds)*time.Second, errors.New("Requested nodes are busy")) //nolint:staticcheck // Slurm's words
	return ctx, cancel, nil
}

func (c *command) informf(options syntax.Options, format string, args ...any) {
	if !options.Has("quiet") {
		c.notef(format, args...)
	}
}

var errRevoked = errors.New("the allocation has been revoked")

// own keeps an allocation while use runs, and then ends it with use's exit code.
// The context of use ends if the allocation does first.
func (c *command) own(ctx context.Context, a *allocation, use func(context.Context) int) int {
	alive, revoke := context.WithCancelCause(ctx)
	defer revoke(nil)
	codes, sendCode := io.Pipe()
	go func() {
		_, _ = step.Run(ctx, c.api, step.Step{Name: steplink.Main, Stdin: codes, Ranks: []step.Rank{{Task: a.nodes[0].task, Stdin: true}}})
		codes.Close()
		revoke(errRevoked)
	}()
	code := use(alive)
	go fmt.Fprintln(sendCode, code)
	parting, cancel := context.WithTimeout(ctx, partingTime)
	defer cancel()
	// Whoever goes on to ask about the job must find it ended.
	if _, err := c.await(parting, a.GetJob(), func(j *stintv1.Job) bool { return j.GetEnded() != nil }); err != nil {
		_, _ = c.api.KillJob(ctx, &stintv1.KillJobRequest{Job: a.GetJob()}) // otherwise it ends for want of an owner
	} else if code != 0 {
		c.explainEnd(ctx, a)
	}
	return code
}

// explainEnd says so if a job was ended from outside.
func (c *command) explainEnd(ctx context.Context, a *allocation) {
	jobs, _ := c.list(ctx, requestFor([]syntax.ID{{Number: a.GetNumber()}})) // the exit code stands without it
	for _, r := range jobs.rows(nil) {
		if r.state.ended() && r.state != failed && r.state != completed {
			c.notef("job %s has ended as %s", r.id(), r.state)
		}
	}
}
