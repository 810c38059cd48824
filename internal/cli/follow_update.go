package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// The states of an update that the commands act on.
const (
	updateSucceeded = "ROLLED_FORWARD"
	updatePaused    = "ROLL_FORWARD_PAUSED"
)

// instancesShown is how many instances get a line each; more are shown as ranges.
const instancesShown = 12

// update follows an update to its end, or to its first pause if untilPause.
func (f *follower) update(ctx context.Context, key string, id uint64, untilPause bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	updates, changes := receive(ctx, f.c.FollowUpdate(ctx, key, id)), receive(ctx, f.c.FollowTasks(ctx, key))
	p, tasks := &progress{w: f.app.stderr}, taskSet{}
	var u *stintv1.Update
	var stalled <-chan time.Time
	for u == nil || u.Active {
		waiting := ""
		select {
		case <-ctx.Done():
			return ctx.Err()
		case change := <-updates:
			if u = change.value; change.err != nil {
				return change.err
			}
		case change := <-changes:
			if change.err != nil {
				return change.err
			}
			tasks.update(change.value)
			stalled = time.After(patience)
		case <-stalled:
			found, _ := f.c.GetJob(ctx, &stintv1.GetJobRequest{Job: key})
			waiting = whyWaiting(ctx, f.c, found.GetJob())
		}
		if u == nil {
			continue
		}
		details := append(instanceLines(u, tasks), updateHint(u))
		if waiting != "" {
			details = append(details, "  waiting: "+waiting)
		}
		p.show(updateHeading(u), u.Done, u.Total, details...)
		if untilPause && u.State == updatePaused {
			return nil
		}
	}
	if u.State == updateSucceeded {
		return nil
	}
	if found, err := f.c.GetTask(ctx, &stintv1.GetTaskRequest{Id: u.FailedTask}); err == nil {
		f.showFailedTask(ctx, found.Task)
	}
	return failuref("%s", joinText(": ", fmt.Sprintf("the update of %s to version %d has ended as %s", key, u.ToVersion, u.State), u.Message))
}

func updateHeading(u *stintv1.Update) string {
	return fmt.Sprintf("%s: version %d to %d, %s, %d of %d done", u.Job, u.FromVersion, u.ToVersion, u.State, u.Done, u.Total)
}

// updateHint says what an update that stands still is waiting for.
func updateHint(u *stintv1.Update) string {
	switch {
	case strings.HasSuffix(u.State, "_PAUSED"):
		return fmt.Sprintf("  go on with `stint update resume %s`", u.Job)
	case strings.HasSuffix(u.State, "_AWAITING_PULSE"):
		return fmt.Sprintf("  waiting for `stint update pulse %s`", u.Job)
	case u.Active && u.Message != "":
		return "  " + u.Message
	}
	return ""
}

// instanceLines shows each instance's progress, with its task's state while it is worked on.
func instanceLines(u *stintv1.Update, tasks taskSet) []string {
	var ranges []string
	single := map[uint32]string{}
	for _, group := range u.Progress {
		instances, _ := job.ParseInstances(group.Instances)
		if n := instances.Len(); len(single)+n > instancesShown || u.Total > instancesShown && group.State != "working" {
			ranges = append(ranges, fmt.Sprintf("  %s %s: %.60s", count(n, "instance"), progressWord(u, group.State), group.Instances))
			continue
		}
		for instance := range instances.All() {
			single[instance] = group.State
		}
	}
	newest := map[uint32]*stintv1.Task{}
	for _, task := range tasks {
		if single[task.Instance] == "working" && (newest[task.Instance] == nil || compareAge(newest[task.Instance], task) < 0) {
			newest[task.Instance] = task
		}
	}
	var lines []string
	for _, instance := range slices.Sorted(maps.Keys(single)) {
		line := fmt.Sprintf("  instance %d: %s", instance, progressWord(u, single[instance]))
		if task := newest[instance]; task != nil {
			line += joinText(" on ", fmt.Sprintf(", version %d is %s", task.Version, task.State), task.Node)
		}
		lines = append(lines, line)
	}
	return append(lines, ranges...)
}

// progressWord keeps an instance that is back on its old version from being called done.
func progressWord(u *stintv1.Update, state string) string {
	if state == "done" && strings.Contains(u.State, "_BACK") {
		return "rolled back"
	}
	return state
}
