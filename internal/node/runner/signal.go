package runner

import (
	"errors"
	"fmt"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// Signal sends a signal to a task's main process, or to all but its sidecars, and
// returns once it has been sent. It fails with ErrNotRunning before the main
// process has started and after it has ended.
func (r *Runner) Signal(id string, signal job.Signal, to job.Target) error {
	return r.signal(signal, protocol.Signal{Task: id, To: to})
}

// Reload is Signal for the main process, which is to live on. While that has only
// just started, and has no handler for the signal yet, it fails with ErrNotRunning.
func (r *Runner) Reload(id string, signal job.Signal) error {
	return r.signal(signal, protocol.Signal{Task: id, To: job.ToMain, OnceCaught: true})
}

func (r *Runner) signal(signal job.Signal, request protocol.Signal) error {
	request.Number = signal.Number()
	r.mu.Lock()
	old := r.tasks[request.Task] != nil && r.tasks[request.Task].old
	r.mu.Unlock()
	if old {
		return errors.New("the task was started by the previous release, which cannot signal it; use `stint exec` with kill, or restart it")
	} else if signal.Number() == 0 {
		return fmt.Errorf("%.40q is not a signal", signal)
	}
	conn, err := r.dir.Dial(protocol.Hello{Signal: &request})
	if err != nil {
		return fmt.Errorf("reach the keeper: %w", err)
	}
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(keeperTimeout))
	var result protocol.Result
	switch err := conn.Receive(&result); {
	case err != nil:
		return fmt.Errorf("lost the keeper: %w", err)
	case result.NotRunning:
		return ErrNotRunning
	case result.Error != "":
		return errors.New(result.Error)
	}
	return nil
}
