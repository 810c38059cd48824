package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/job"
)

const (
	// patience is how long tasks wait, with nothing changing, before we ask why.
	patience = time.Second
	// steadyFor is how long a service's tasks must all stay RUNNING to be called
	// up. Without a health check, a task that exits at once is RUNNING too, briefly.
	steadyFor = time.Second
	// lastLogLines is how much of a failed task's output is shown.
	lastLogLines = 10
)

// follower shows jobs and updates as they go on, and tells how they came out.
type follower struct {
	app *app
	c   *client.Client
}

// failure is the error of work that came out badly, unlike one in following it.
type failure struct{ error }

func failuref(format string, args ...any) error { return failure{fmt.Errorf(format, args...)} }

// follow runs do until it returns, the timeout passes or the user interrupts it.
func (a *app) follow(ctx context.Context, c *client.Client, timeout durationFlag, do func(context.Context, *follower) error) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	if timeout > 0 {
		ctx, stop = context.WithTimeout(ctx, time.Duration(timeout))
		defer stop()
	}
	switch err := do(ctx, &follower{a, c}); {
	case err == nil || ctx.Err() == nil:
		return err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("gave up waiting after %s; the work goes on in the cluster", &timeout)
	}
	return errors.New("interrupted; the work goes on in the cluster")
}

type received[T any] struct {
	value T
	err   error
}

// receive turns a stream into a channel, so that a select can wait on it and on
// others. The stream runs until ctx ends.
func receive[T any](ctx context.Context, stream iter.Seq2[T, error]) <-chan received[T] {
	messages := make(chan received[T])
	go func() {
		for value, err := range stream {
			select {
			case messages <- received[T]{value, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return messages
}

// watchJob calls seen with each change to a job until it returns true. When tasks
// wait and nothing changes for a while, it calls seen again with the cause.
func (f *follower) watchJob(ctx context.Context, key string, seen func(j *stintv1.Job, waiting string) (done bool, err error)) (*stintv1.Job, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changes := receive(ctx, f.c.FollowJob(ctx, key))
	var j *stintv1.Job
	var stalled <-chan time.Time
	for {
		waiting := ""
		select {
		case <-ctx.Done():
			return j, ctx.Err()
		case change := <-changes:
			if change.err != nil {
				return j, change.err
			}
			j, stalled = change.value, time.After(patience)
		case <-stalled:
			waiting = whyWaiting(ctx, f.c, j)
		}
		if done, err := seen(j, waiting); done || err != nil {
			return j, err
		}
	}
}

func showJob(p *progress, j *stintv1.Job, waiting string) {
	done := j.Succeeded + j.Failed
	if j.Kind == string(job.Service) {
		done = j.Tasks[job.Running.String()]
	}
	if waiting != "" {
		waiting = "  waiting: " + waiting
	}
	counts := instanceCounts(j)
	if counts == "" {
		counts = strings.ToLower(j.State)
	}
	p.show(j.Job+": "+counts, done, j.Instances, waiting)
}

// job waits for a service to be updated and up, or for another job to end.
func (f *follower) job(ctx context.Context, key string) error {
	found, err := f.c.GetJob(ctx, &stintv1.GetJobRequest{Job: key})
	switch {
	case err != nil:
		return err
	case found.Job.Kind != string(job.Service):
		return f.batch(ctx, key)
	case found.Job.Update != 0:
		if err := f.update(ctx, key, found.Job.Update, false); err != nil {
			return err
		}
	}
	return f.service(ctx, key)
}

func (f *follower) batch(ctx context.Context, key string) error {
	p := &progress{w: f.app.stderr}
	j, err := f.watchJob(ctx, key, func(j *stintv1.Job, waiting string) (bool, error) {
		showJob(p, j, waiting)
		return j.Ended != nil || j.State == jobScheduled, nil
	})
	if err != nil || j.State == jobSucceeded || j.State == jobScheduled && j.Failed == 0 {
		return err
	}
	if j.Failed == 0 {
		return endedBadly(j)
	}
	failed, _ := client.Collect(f.c.Tasks(ctx, &stintv1.ListTasksRequest{Job: key, States: []string{job.Failed.String()}}))
	if len(failed) > 0 {
		f.showFailedTask(ctx, slices.MaxFunc(failed, compareAge))
	}
	return failuref("%s failed: %d of %s gave up", key, j.Failed, count(j.Instances, "instance"))
}

// The states of a job that the commands act on.
const (
	jobScheduled = "SCHEDULED"
	jobSucceeded = "SUCCEEDED"
)

func endedBadly(j *stintv1.Job) error {
	return failuref("%s", joinText(": ", j.Job+" has ended as "+j.State, j.Message))
}

// service waits until all of a service's tasks are steadily RUNNING, or one of
// its instances cannot stay up.
func (f *follower) service(ctx context.Context, key string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	jobs, changes := receive(ctx, f.c.FollowJob(ctx, key)), receive(ctx, f.c.FollowTasks(ctx, key))
	p, tasks := &progress{w: f.app.stderr}, taskSet{}
	var j *stintv1.Job
	var steady, stalled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-steady:
			return nil
		case <-stalled:
			showJob(p, j, whyWaiting(ctx, f.c, j))
		case change := <-jobs:
			if change.err != nil {
				return change.err
			}
			j, stalled = change.value, time.After(patience)
			if showJob(p, j, ""); j.Ended != nil {
				return endedBadly(j)
			}
		case change := <-changes:
			if change.err != nil {
				return change.err
			}
			if tasks.update(change.value); change.value.More {
				continue
			}
			up, failed := judgeService(tasks)
			if failed != nil {
				f.showFailedTask(ctx, failed)
				return failuref("%s does not stay up; it is restarted with back-off until it is fixed or killed", key)
			}
			if steady = nil; up {
				steady = time.After(steadyFor)
			}
		}
	}
}

// judgeService reports whether every live task is RUNNING, or else a task that
// shows that an instance cannot stay up. One exit of its own is forgiven.
func judgeService(tasks taskSet) (up bool, failed *stintv1.Task) {
	up = true
	for _, history := range tasks.byInstance() {
		live := history[0]
		if state := taskState(live); state == job.Running || state.Ended() {
			continue
		}
		up = false
		for n, earlier := range history[1:] {
			if state := taskState(earlier); state != job.Failed && state != job.Finished || earlier.Version != live.Version {
				break
			}
			if n > 0 || earlier.Reason != job.ReasonExited.String() {
				return false, history[1]
			}
		}
	}
	return up, nil
}

// glance shows how a job begins, and returns as soon as it runs or has to wait.
func (f *follower) glance(ctx context.Context, key string) error {
	p := &progress{w: f.app.stderr}
	_, err := f.watchJob(ctx, key, func(j *stintv1.Job, waiting string) (bool, error) {
		showJob(p, j, waiting)
		return waiting != "" || tasksIn(j, func(state job.State) bool { return state < job.Running }) == 0, nil
	})
	return err
}

// showFailedTask prints why a task ended and the last that it wrote.
func (f *follower) showFailedTask(ctx context.Context, task *stintv1.Task) {
	f.app.notef("task %s of %s is %s", task.Id, instanceName(task), joinText(": ", task.State, taskCause(task)))
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	const mostBytes = 16 << 10
	var output []byte
	for chunk, err := range f.c.Logs(ctx, &stintv1.StreamLogsRequest{Task: task.Id, Tail: new(int32(lastLogLines))}) {
		if err != nil {
			break // the failure is the news; `stint logs` tells what is wrong with the logs
		}
		output = append(output, chunk.Data...)
		output = output[max(0, len(output)-mostBytes):]
	}
	for line := range bytes.Lines(output) {
		f.app.notef("  | %s", strings.ReplaceAll(strings.TrimRight(string(line), "\r\n"), "\t", "    "))
	}
}
