package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// exitInterrupted is what shells give for a command that Ctrl-C ended.
const exitInterrupted = exitCode(128 + syscall.SIGINT)

// oneRun is a job of one task, from its submission to its end.
type oneRun struct {
	follower
	key  string
	spec *job.Spec
	// seen has the tasks whose output has been shown, or belongs to an earlier run.
	seen map[string]bool
	// last is the newest task of this run.
	last *stintv1.Task
}

// skipEarlierRuns prepares for a name that may have been used before.
func (r *oneRun) skipEarlierRuns(ctx context.Context) error {
	found, err := r.c.GetJob(ctx, &stintv1.GetJobRequest{Job: r.key})
	switch {
	case refusal.CodeOf(wire.ToError(err)) == refusal.NotFound:
		return nil
	case err != nil:
		return err
	case found.Job.Ended == nil:
		return fmt.Errorf("job %s exists and has not ended; choose another name, or end it with `stint job kill %[1]s`", r.key)
	}
	tasks, err := client.Collect(r.c.Tasks(ctx, &stintv1.ListTasksRequest{Job: r.key}))
	for _, task := range tasks {
		r.seen[task.Id] = true
	}
	return err
}

func (r *oneRun) submit(ctx context.Context, documents []*stintv1.Document) error {
	reply, err := r.c.CreateJob(ctx, &stintv1.CreateJobRequest{Spec: documents[0].GetJob()})
	if err != nil {
		return err
	}
	r.app.warn(reply.Warnings)
	return nil
}

// run submits the job and stays with it. Whether the user interrupts us or our
// reader goes away, the job does not outlive us.
func (r *oneRun) run(ctx context.Context, documents []*stintv1.Document) error {
	interrupted, stop := interruptible(ctx)
	defer stop()
	// A hang-up often comes twice, and the second must not cut the kill short. Under nohup there is none.
	hungUp := interrupted
	if !signal.Ignored(syscall.SIGHUP) {
		hungUp, stop = signal.NotifyContext(interrupted, syscall.SIGHUP)
		defer stop()
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that a write to a closed pipe returns its error
	if err := r.submit(ctx, documents); err != nil {
		return err
	}
	watching, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer context.AfterFunc(hungUp, func() {
		r.app.notef("stint: killing %s; interrupt again to leave at once", r.key)
		if err := r.kill(ctx); err != nil {
			giveUp(err)
		}
	})()

	ended, err := r.showOutput(watching)
	switch {
	case errors.Is(err, syscall.EPIPE):
		return errors.Join(r.kill(ctx), exitCode(128+syscall.SIGPIPE))
	case errors.As(err, new(failure)):
		return errors.Join(err, r.kill(ctx))
	case err != nil:
		return fmt.Errorf("lost sight of %s, which may still be running: %w", r.key, wire.ToError(cmp.Or(context.Cause(watching), err)))
	case interrupted.Err() != nil && ended.State != jobSucceeded:
		return exitInterrupted
	case hungUp.Err() != nil && ended.State != jobSucceeded:
		return exitCode(128 + syscall.SIGHUP)
	case r.last == nil:
		return endedBadly(ended)
	}
	if err := r.app.print(plain{r.last}, func(io.Writer) {}); err != nil {
		return err
	}
	return r.result()
}

func (r *oneRun) kill(ctx context.Context) error {
	_, err := r.c.KillJob(ctx, &stintv1.KillJobRequest{Job: r.key})
	return err
}

// output is where the output of a task goes that a command runs.
func (a *app) output() io.Writer {
	if a.format == formatJSON {
		return a.stderr
	}
	return a.stdout
}

// showOutput copies the output of each attempt in turn, until the job has ended.
func (r *oneRun) showOutput(ctx context.Context) (*stintv1.Job, error) {
	write := textLogs(r.app.output(), r.app.stderr)
	told, attached := "", false
	return r.watchJob(ctx, r.key, func(j *stintv1.Job, waiting string) (bool, error) {
		if waiting != "" && waiting != told {
			told = waiting
			r.app.notef("stint: %s is waiting: %s", r.key, waiting)
		}
		tasks, err := client.Collect(r.c.Tasks(ctx, &stintv1.ListTasksRequest{Job: r.key}))
		if err != nil {
			return false, err
		}
		for _, task := range sortTasks(tasks) {
			if task.Id == r.last.GetId() {
				r.last = task
			}
			if r.seen[task.Id] || taskState(task).Waiting() || r.spec.Config.Attached && task.Started == nil && taskState(task).Active() {
				continue
			}
			if r.last != nil {
				r.app.notef("stint: task %s is %s; running it again", r.last.Id, joinText(": ", r.last.State, taskCause(r.last)))
			}
			r.last, r.seen[task.Id] = task, true
			if task.Node == "" {
				continue
			}
			if r.spec.Config.Attached {
				if task.Started == nil {
					continue
				} else if attached {
					return false, failuref("%s was restarted, and its first task has had the input; run it anew", r.key)
				}
				attached = true
				if err := r.attach(ctx, task, r.app.output()); err != nil {
					return false, err
				}
				continue
			}
			err := r.app.copyLogs(ctx, r.c, &stintv1.StreamLogsRequest{Task: task.Id, Follow: true}, write)
			if errors.Is(err, syscall.EPIPE) || ctx.Err() != nil {
				return false, err
			} else if err != nil {
				r.app.notef("stint: some output of task %s may be missing: %v", task.Id, wire.ToError(err))
			}
		}
		return j.Ended != nil, nil
	})
}

// result is the task's exit code. One that Stint ended never passes for a success.
func (r *oneRun) result() error {
	task := r.last
	if taskState(task) == job.Finished {
		return nil
	}
	if task.Reason != job.ReasonExited.String() {
		r.app.notef("stint: task %s is %s", task.Id, joinText(": ", task.State, taskCause(task)))
	}
	switch config := &r.spec.Config; task.Reason {
	case job.ReasonExited.String(), job.ReasonStartFailed.String():
		if config.Workdir == "" {
			r.app.hintAtHere(config.Command.Args)
		}
	case job.ReasonPreempted.String(), job.ReasonRevoked.String(), job.ReasonDrained.String(), job.ReasonNodeLost.String():
		if r.spec.Policy.NoRerun && !config.Attached {
			r.app.notef("stint: it is not run again, since its output would be doubled; --rerun allows that")
		}
	}
	if code := task.GetExitCode(); 0 < code && code < 256 {
		return exitCode(code)
	}
	return exitCode(exitFailure)
}
