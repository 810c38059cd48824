package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/step"
)

// maxFollowed bounds the instances whose logs are followed at once.
const maxFollowed = 1000

// tasksForLogs returns, in order of instance, each one's newest task: of those
// that have failed, or else of those that have or will have a log.
func tasksForLogs(tasks []*stintv1.Task, failed, follow bool) (chosen []*stintv1.Task) {
	set := taskSet{}
	set.update(&stintv1.WatchTasksResponse{Tasks: tasks})
	histories := set.byInstance()
	for _, instance := range slices.Sorted(maps.Keys(histories)) {
		history := histories[instance]
		i := slices.IndexFunc(history, func(task *stintv1.Task) bool {
			if state := taskState(task); failed {
				return state == job.Failed || state == job.Lost || state == job.Finished
			}
			return follow || task.Node != ""
		})
		// An instance that has succeeded since has not failed.
		if i >= 0 && (!failed || taskState(history[i]) != job.Finished) {
			chosen = append(chosen, history[i])
		}
	}
	return chosen
}

// logsOfMany prints the logs of some instances, each line after its instance's
// number. One whose log cannot be read does not keep the others from being shown.
func (a *app) logsOfMany(ctx context.Context, c *client.Client, key string, instances job.Instances, failed bool, request *stintv1.StreamLogsRequest) error {
	all, err := client.Collect(c.Tasks(ctx, &stintv1.ListTasksRequest{Job: key, Instances: instances.String()}))
	if err != nil {
		return err
	}
	tasks := tasksForLogs(all, failed, request.Follow)
	readers, ctx := errgroup.WithContext(ctx)
	switch {
	case len(tasks) == 0:
		a.notef("No instance of %s has %s.", key, map[bool]string{false: "started", true: "failed"}[failed])
	case !request.Follow:
		readers.SetLimit(1)
	case len(tasks) > maxFollowed:
		return fmt.Errorf("%d instances are more than the %d that can be followed at once; name some, as in %s/0-99", len(tasks), maxFollowed, key)
	}
	var printing sync.Mutex
	var unread atomic.Int64
	for _, task := range tasks {
		readers.Go(func() error {
			own := proto.CloneOf(request)
			own.Task = task.Id
			err := a.copyLabelled(ctx, c, own, fmt.Sprintf("%d| ", task.Instance), &printing)
			if err == nil || errors.Is(err, syscall.EPIPE) || ctx.Err() != nil {
				return err
			}
			unread.Add(1)
			a.notef("stint: instance %d: %v", task.Instance, wire.ToError(err))
			return nil
		})
	}
	if err := readers.Wait(); err != nil || unread.Load() == 0 {
		return err
	}
	return fmt.Errorf("the logs of %s could not be read", count(int(unread.Load()), "instance"))
}

func (a *app) copyLabelled(ctx context.Context, c *client.Client, request *stintv1.StreamLogsRequest, label string, printing *sync.Mutex) error {
	streams := map[bool]io.WriteCloser{false: step.Lines(guardTerminal(a.stdout), label), true: step.Lines(guardTerminal(a.stdout), label)}
	unfinished := map[bool]bool{}
	write := func(chunk *stintv1.StreamLogsResponse) error {
		unfinished[chunk.Stderr] = chunk.Data[len(chunk.Data)-1] != '\n'
		_, err := streams[chunk.Stderr].Write(chunk.Data)
		return err
	}
	if a.format == formatJSON {
		write = jsonLogs(a.stdout)
	}
	err := a.copyLogs(ctx, c, request, func(chunk *stintv1.StreamLogsResponse) error {
		printing.Lock()
		defer printing.Unlock()
		return write(chunk)
	})
	printing.Lock()
	defer printing.Unlock()
	for _, stderr := range []bool{false, true} {
		if unfinished[stderr] {
			_, _ = io.WriteString(streams[stderr], "\n") // an earlier write has told of any failure
		}
	}
	return err
}
