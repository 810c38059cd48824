package runner

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/logfile"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// While someone follows a quiet log, it is read again after a pause that grows
// between these. inotify would run out of instances, and fails on network disks.
const leastLogPause, mostLogPause = 5 * time.Millisecond, 200 * time.Millisecond

// Logs hands over a task's output, each piece with its offset. The data is valid
// only during the call. It works until Remove, and fails with fs.ErrNotExist after.
func (r *Runner) Logs(ctx context.Context, id string, query LogQuery, deliver func(offset int64, data []byte) error) error {
	if err := checkID(id); err != nil {
		return err
	}
	if query.Stream != Stdout && query.Stream != Stderr {
		return fmt.Errorf("there is no stream %q, only stdout and stderr", query.Stream)
	}
	if err := job.CheckName("", "process name", cmp.Or(query.Process, job.MainProcess)); err != nil {
		return err
	}
	log := logfile.Log{Dir: r.dir.Task(id), Name: protocol.LogName(query.Process, string(query.Stream))}
	offset := query.Offset
	if query.TailLines > 0 {
		var err error
		if offset, err = log.Tail(query.TailLines); err != nil {
			return err
		}
	}
	var ended <-chan struct{}
	r.mu.Lock()
	if e := r.tasks[id]; e != nil && query.Follow {
		ended = e.ended
	}
	r.mu.Unlock()
	for pause := leastLogPause; ; pause = min(2*pause, mostLogPause) {
		next, err := log.Read(offset, func(offset int64, data []byte) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return deliver(offset, data)
		})
		if err != nil || ended == nil {
			return err
		}
		if next > offset {
			offset, pause = next, leastLogPause
		}
		select {
		case <-ended:
			ended = nil // once more, for the rest
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		case <-r.closing:
			return ErrClosed
		}
	}
}
