package hub

import (
	"context"
	"errors"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// reconnectWait is how long a request waits for an agent that may be restarting.
const reconnectWait = 4 * time.Second

// LogQuery selects part of a task's output.
type LogQuery struct {
	Task           state.TaskID
	Stdout, Stderr bool
	// Process is an init step or a sidecar, or empty for the main process.
	Process string
	// Tail starts that many lines before the end; a negative one gives all.
	Tail int
	// StdoutFrom and StderrFrom, if set, resume at the End of an earlier chunk.
	StdoutFrom, StderrFrom *int64
	// Follow waits for the task to start, and goes on until it has ended.
	Follow bool
}

// LogChunk is a piece of one of a task's streams.
type LogChunk struct {
	Stderr bool
	Data   []byte
	// End is how much the task had written to that stream by the end of Data.
	End int64
}

func (q *LogQuery) call() *stintv1.AgentCall {
	call := &stintv1.AgentLogsCall{Task: uint64(q.Task), Follow: q.Follow, Process: q.Process}
	add := func(stderr bool, from *int64) {
		start := &stintv1.AgentLogStart{Stderr: stderr}
		if from != nil {
			start.Start = &stintv1.AgentLogStart_Offset{Offset: max(*from, 0)}
		} else if q.Tail >= 0 {
			start.Start = &stintv1.AgentLogStart_Tail{Tail: int64(q.Tail)}
		}
		call.Streams = append(call.Streams, start)
	}
	if q.Stdout {
		add(false, q.StdoutFrom)
	}
	if q.Stderr {
		add(true, q.StderrFrom)
	}
	return &stintv1.AgentCall{Call: &stintv1.AgentCall_Logs{Logs: call}}
}

// Logs passes a task's output to emit, each byte once, even if its agent
// restarts meanwhile. The agent reads no faster than emit returns. It checks no
// rights.
func (h *Hub) Logs(ctx context.Context, query LogQuery, emit func(LogChunk) error) error {
	for {
		task, err := h.awaitStart(ctx, query.Task, query.Follow)
		if err != nil || task.Node == 0 || task.State == job.Assigned {
			return err
		}
		s, err := h.awaitSession(ctx, task.Node)
		if err != nil && query.Follow && task.State.Active() && errors.Is(err, errCutShort) {
			continue // the node comes back, or the task is lost
		} else if err != nil {
			return err
		}
		last, err := h.ask(ctx, s, newCall(s.name), query.call(), func(output *stintv1.AnswerRequest) error {
			end := output.GetOffset() + int64(len(output.GetData()))
			if output.GetStderr() {
				query.StderrFrom = &end
			} else {
				query.StdoutFrom = &end
			}
			if len(output.GetData()) == 0 {
				return nil
			}
			return emit(LogChunk{Stderr: output.GetStderr(), Data: output.GetData(), End: end})
		})
		switch outcome := last.GetOutcome(); {
		case errors.Is(err, errCutShort) && query.Follow:
			select {
			case <-s.closed:
			case <-ctx.Done():
			case <-time.After(time.Second): // only the answer broke; do not spin on it
			}
		case err != nil:
			return err
		case outcome.GetNotFound() && task.Started && task.State.Ended() && task.Reason != job.ReasonStartFailed:
			return refusal.New(refusal.NotFound, "node %s no longer has the logs of task %v; its agent's --sandbox-age and --sandboxes say how long it keeps them", s.name, task.ID)
		case outcome.GetNotFound():
			return nil // it never ran
		default:
			return failure(s, outcome)
		}
	}
}

// awaitStart returns a task; if wait is set, only once it has left the states
// in which it cannot have written anything.
func (h *Hub) awaitStart(ctx context.Context, id state.TaskID, wait bool) (state.Task, error) {
	for {
		term, err := h.awaitTerm(ctx)
		if err != nil {
			return state.Task{}, err
		}
		view, newer := h.replica.Watch()
		task, ok := view.Task(id)
		if !ok {
			return task, refusal.New(refusal.NotFound, "there is no task %v; see `stint task list`", id)
		}
		if !wait || task.State > job.Assigned {
			return task, ctx.Err()
		}
		select {
		case <-newer:
		case <-term.Context().Done():
			return task, errNotLeader
		case <-ctx.Done():
			return task, ctx.Err()
		}
	}
}

// awaitSession returns a node's session, after a short wait if it has none.
func (h *Hub) awaitSession(ctx context.Context, node state.NodeID) (*session, error) {
	for patience := time.After(reconnectWait); ; {
		s, changed := h.sessionOf(node)
		if s != nil && !s.isClosed() {
			return s, nil
		}
		select {
		case <-changed:
		case <-patience:
			return nil, h.absent(node)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// absent is the error for a node without a session. Clients retry only while
// its agent may yet be reconnecting.
func (h *Hub) absent(id state.NodeID) error {
	view := h.replica.View()
	if node := view.Node(id); node != nil && node.Status != state.NodeUp {
		return connect.Errorf(connect.CodeFailedPrecondition, "node %s is %s, and its tasks and their logs are out of reach until it is back; see `stint node list`", node.Name, node.Status).WithCause(errCutShort)
	}
	return cutShort(view.NodeName(id))
}

func (s *session) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cause != nil
}

// failure returns the error with which an agent ended a call, if any.
func failure(s *session, outcome *stintv1.AgentOutcome) error {
	if outcome.GetError() == "" {
		return nil
	}
	return connect.Errorf(connect.CodeFailedPrecondition, "node %s: %s", s.name, outcome.GetError())
}
