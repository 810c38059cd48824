package agent

import (
	"context"

	"golang.org/x/sync/errgroup"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/runner"
	"github.com/stint-scheduler/stint/internal/node/runner/logfile"
)

func (a *Agent) sendLogs(ctx context.Context, call *stintv1.AgentLogsCall, r *reply) error {
	id := state.TaskID(call.GetTask())
	a.mu.Lock()
	t := a.tasks[id]
	unstarted := t != nil && t.phase == preparing
	a.mu.Unlock()
	if unstarted && !call.GetFollow() {
		return nil
	} else if unstarted {
		select {
		case <-t.prepared:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	readers, ctx := errgroup.WithContext(ctx)
	if !call.GetFollow() {
		readers.SetLimit(1) // one stream after the other reads better than both in pieces
	}
	for _, start := range call.GetStreams() {
		readers.Go(func() error { return a.sendStream(ctx, id, start, call, r) })
	}
	return readers.Wait()
}

func (a *Agent) sendStream(ctx context.Context, id state.TaskID, start *stintv1.AgentLogStart, call *stintv1.AgentLogsCall, r *reply) error {
	query := runner.LogQuery{Stream: runner.Stdout, Offset: start.GetOffset(), TailLines: int(start.GetTail()), Follow: call.GetFollow(), Process: call.GetProcess()}
	if start.GetStderr() {
		query.Stream = runner.Stderr
	}
	send := func(offset int64, data []byte) error {
		return r.sendOutput(ctx, start.GetStderr(), offset, data)
	}
	if _, tail := start.GetStart().(*stintv1.AgentLogStart_Tail); tail && query.TailLines == 0 {
		// No lines at all: find the end, and tell the caller where to resume.
		err := a.runner.Logs(ctx, id.String(), runner.LogQuery{Stream: query.Stream, Process: query.Process, TailLines: 1}, func(offset int64, data []byte) error {
			query.Offset = offset + int64(len(data))
			return nil
		})
		if err == nil {
			err = send(query.Offset, nil)
		}
		if err != nil {
			return err
		}
	}
	next, known := query.Offset, query.TailLines == 0
	return a.runner.Logs(ctx, id.String(), query, func(offset int64, data []byte) error {
		if known && offset > next {
			// It ends where the output goes on, so a reader can resume after it.
			gap := logfile.Gap(offset-next, logfile.Dropped)
			if next == 0 {
				gap = gap[1:]
			}
			if err := send(offset-int64(len(gap)), gap); err != nil {
				return err
			}
		}
		next, known = offset+int64(len(data)), true
		return send(offset, data)
	})
}
