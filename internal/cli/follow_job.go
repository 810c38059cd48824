package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
)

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

func notYetRunning(state job.State) bool { return state < job.Running }

func showJob(p *progress, j *stintv1.Job, waiting string) {
	if waiting == "" && !p.due() && tasksIn(j, notYetRunning) > 0 {
		return
	}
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
		if j.State != jobScheduled {
			return j.Ended != nil, nil
		}
		return f.cronRunEnded(ctx, j)
	})
	if err != nil || j.State == jobSucceeded || j.State == jobScheduled && j.Failed == 0 || isNeedless(j) {
		return err
	}
	if j.Failed == 0 {
		return endedBadly(j)
	}
	return f.gaveUp(ctx, j)
}

// cronRunEnded judges a cron job that has no tasks, by its newest firing that was not skipped.
func (f *follower) cronRunEnded(ctx context.Context, j *stintv1.Job) (bool, error) {
	reply, err := f.c.ListCronJobs(ctx, &stintv1.ListCronJobsRequest{Job: j.Job})
	if err != nil || len(reply.CronJobs) == 0 {
		return true, err
	}
	for _, firing := range reply.CronJobs[0].Firings {
		switch firing.Outcome {
		case "SKIPPED":
		case "KILLED", "CANCELLED":
			return true, failuref("%s", joinText(": ", "the run of "+j.Job+" has ended as "+firing.Outcome, firing.Message))
		default:
			return firing.Outcome != "WAITING", nil
		}
	}
	return true, nil
}

// The states of a job that the commands act on.
const (
	jobScheduled = "SCHEDULED"
	jobSucceeded = "SUCCEEDED"
)

// isNeedless reports whether a job waited for a failure that did not come, which is no failure.
func isNeedless(j *stintv1.Job) bool {
	return j.State == "CANCELLED" && strings.HasSuffix(j.Message, "which ended as "+jobSucceeded)
}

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
				return notStayingUp(key)
			}
			for id, task := range tasks {
				up = up && (!f.replaced[id] || taskState(task).Ended())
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

// glance shows how a job begins, and returns as soon as it runs or has to wait,
// or brief ends. Its only error is a failure: the job is committed, whatever
// comes of looking at it.
func (f *follower) glance(ctx, brief context.Context, key string) error {
	p := &progress{w: f.app.stderr}
	j, _ := f.watchJob(brief, key, func(j *stintv1.Job, waiting string) (bool, error) {
		showJob(p, j, waiting)
		return waiting != "" || tasksIn(j, notYetRunning) == 0, nil
	})
	switch {
	case j == nil, j.State == jobSucceeded, isNeedless(j):
	case j.Failed > 0:
		return f.gaveUp(ctx, j)
	case j.Ended != nil:
		return endedBadly(j)
	case j.Kind == string(job.Service) && j.Tasks[job.Throttled.String()] > 0 && f.backsOff(ctx, key):
		f.showLastFailure(ctx, key, job.Failed, job.Finished)
		return notStayingUp(key)
	}
	return nil
}

// backsOff tells a service whose tasks keep ending from one that waits for another job.
func (f *follower) backsOff(ctx context.Context, key string) bool {
	tasks, _, _ := firstTasks(ctx, f.c, &stintv1.ListTasksRequest{Job: key, States: []string{job.Throttled.String()}})
	return !slices.ContainsFunc(tasks, func(task *stintv1.Task) bool { return task.Reason == job.ReasonDependency.String() })
}

// errNotStayingUp is the one failure that ends nothing, so jobs that come after the service wait on.
var errNotStayingUp = errors.New("does not stay up; it is restarted with back-off until it is fixed or killed")

func notStayingUp(key string) error { return failuref("%s %w", key, errNotStayingUp) }

func (f *follower) gaveUp(ctx context.Context, j *stintv1.Job) error {
	if f.showLastFailure(ctx, j.Job, job.Failed); strings.Contains(j.Message, "rerun is false") {
		return endedBadly(j) // no task of it has failed
	}
	return failuref("%s failed: %d of %s gave up", j.Job, j.Failed, count(j.Instances, "instance"))
}

func (f *follower) showLastFailure(ctx context.Context, key string, states ...job.State) {
	request := &stintv1.ListTasksRequest{Job: key}
	for _, state := range states {
		request.States = append(request.States, state.String())
	}
	if failed, _ := client.Collect(f.c.Tasks(ctx, request)); len(failed) > 0 {
		f.showFailedTask(ctx, slices.MaxFunc(failed, compareAge))
	}
}
