package hub

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/protocol"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

// open commits an agent's hello, and returns its session and its complete set.
func (h *Hub) open(ctx context.Context, stream stintv1connect.AgentServiceSessionServerStream) (*session, *stintv1.AgentWelcome, error) {
	first, err := receiveFirst(ctx, stream.Receive)
	if err != nil {
		return nil, nil, err
	}
	hello, heard := first.GetHello(), time.Now()
	if err := h.authorize(ctx, hello.GetNode()); err != nil {
		return nil, nil, err
	}
	term, err := h.awaitTerm(ctx)
	if err != nil {
		return nil, nil, err
	}
	welcome := &stintv1.AgentWelcome{}
	if welcome.ClusterId, welcome.Restore, err = h.options.Cluster(); err != nil {
		return nil, nil, unavailable(err)
	}
	request, err := readHello(hello, welcome.GetClusterId())
	if err != nil {
		return nil, nil, err
	}

	s := &session{hub: h, term: term, name: hello.GetNode(), lastHeard: heard, wake: make(chan struct{}, 1), closed: make(chan struct{})}
	// Not under ctx: once the node is up, someone must be there to say that it has left.
	err = term.Do(term.Context(), func(e *engine.Engine) error {
		node, err := e.Connect(request)
		if err == nil {
			s.node, s.epoch = node.ID, node.Epoch
		}
		return err
	})
	if errors.Is(err, replica.ErrAllPaused) && h.mayRenewLease(term, request) {
		_ = stream.Send(&stintv1.SessionResponse{Term: term.Number(), Heartbeat: &stintv1.AgentHeartbeat{Lease: true}}) // the stream ends either way
	}
	if refusal.CodeOf(err) != 0 {
		return nil, nil, connect.NewError(connect.CodeInvalidArgument, err.Error())
	} else if err != nil {
		return nil, nil, unavailable(err)
	}
	if err := h.add(s); err != nil {
		return nil, nil, err
	}
	s.feeds.follow(s, first.GetFollow())
	// The view is read after add, so every later change is routed to the session.
	welcome.Keep = s.completeSet(h.replica.View())
	h.log.Info("agent connected", "node", s.name, "epoch", s.epoch)
	return s, welcome, nil
}

// mayRenewLease reports whether a node that is turned away may still run its at-most-once
// tasks. Paused controllers give up no task, and the next ones count a node's silence from
// their own start. That holds only for a node that is up, and for tasks that are still its own.
func (h *Hub) mayRenewLease(term *replica.Term, hello engine.Hello) bool {
	view, err := h.replica.Current(term.Context())
	if err != nil || term.Context().Err() != nil {
		return false
	}
	node := view.NodeByName(hello.Name)
	return node != nil && node.Status == state.NodeUp && !slices.ContainsFunc(hello.Tasks, func(r engine.Report) bool {
		task, known := view.Task(r.Task)
		return !r.State.Ended() && (!known || view.Config(task.Config).AtMostOnce && (task.Node != node.ID || task.State.Ended()))
	})
}

// awaitTerm gives a server that has just been elected a moment to start leading.
func (h *Hub) awaitTerm(ctx context.Context) (*replica.Term, error) {
	for patience := time.After(time.Second); ; {
		h.mu.RLock()
		term, changed := h.term, h.changed
		h.mu.RUnlock()
		if term != nil {
			return term, nil
		}
		select {
		case <-changed:
		case <-patience:
			return nil, errNotLeader
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (h *Hub) authorize(ctx context.Context, node string) error {
	if err := h.options.Authorize(ctx, node); err != nil {
		return connect.NewError(connect.CodePermissionDenied, err.Error())
	}
	return nil
}

// readHello checks a hello. An agent stops at CodeInvalidArgument, which only
// its operator can mend, and tries again after any other.
func readHello(hello *stintv1.AgentHello, cluster string) (engine.Hello, error) {
	switch {
	case hello.GetProtocol() > protocol.Version:
		return engine.Hello{}, connect.Errorf(connect.CodeUnimplemented,
			"the agent speaks protocol %d, and this server up to %d; upgrade the servers first", hello.GetProtocol(), protocol.Version)
	case hello.GetProtocol() == 0:
		return engine.Hello{}, connect.NewError(connect.CodeInvalidArgument, "a session must open with a hello")
	case hello.GetClusterId() != "" && hello.GetClusterId() != cluster:
		return engine.Hello{}, connect.Errorf(connect.CodeInvalidArgument,
			"the node belongs to cluster %.64s, and this is cluster %s; give its agent a new data directory to join this one", hello.GetClusterId(), cluster)
	}
	resources, err := resource.ParseResources(hello.GetResources(), "")
	if err != nil {
		return engine.Hello{}, connect.NewError(connect.CodeInvalidArgument, err.Error())
	}
	tasks, err := readReports(hello.GetTasks())
	return engine.Hello{
		Machine: state.Machine{
			Name: hello.GetNode(), Address: hello.GetAddress(), Pool: hello.GetPool(), Resources: resources,
			Attributes: hello.GetAttributes(), RevocableMem: hello.GetRevocableMem(), Notes: hello.GetNotes(),
		},
		Tasks: tasks, Volumes: readVolumes(hello.GetVolumes()),
	}, err
}

func readReports(messages []*stintv1.AgentReport) ([]engine.Report, error) {
	if len(messages) == 0 {
		return nil, nil
	}
	reports := make([]engine.Report, len(messages))
	for i, message := range messages {
		r := engine.Report{
			Task: state.TaskID(message.GetTask()), State: job.State(min(message.GetState(), math.MaxUint8)),
			Reason: job.Reason(min(message.GetReason(), math.MaxUint8)), ExitCode: int(message.GetExitCode()), Message: message.GetMessage(),
			Progress: message.GetProgress(), Outdated: message.GetOutdated(),
			Used:     state.Used{PeakMem: message.GetPeakMemMib(), CPUMillis: int64(min(message.GetCpuMillis(), math.MaxInt64)), Signal: uint8(message.GetSignal())},
			EndedAgo: time.Duration(min(message.GetEndedMillisAgo(), uint64(job.MaxDuration.Milliseconds()))) * time.Millisecond,
		}
		if r.State != job.Starting && r.State != job.Running && !r.State.Ended() || len(r.Message) > protocol.MaxMessage {
			return nil, connect.Errorf(connect.CodeFailedPrecondition,
				"the report of task %v has state %d and a message of %d bytes, which no agent sends", r.Task, message.GetState(), len(r.Message))
		}
		if !r.Reason.Valid() {
			r.Reason = job.NoReason // a newer agent's; its message still tells
		}
		reports[i] = r
	}
	return reports, nil
}

func readSlack(slack *stintv1.AgentSlack) resource.Quantities {
	offered := resource.Quantities{}
	for _, name := range []string{resource.CPUs, resource.Mem} {
		if amount := resource.Amount(slack.GetAmounts()[name]); amount > 0 {
			offered[name] = min(amount, resource.MaxPerHolder)
		}
	}
	return offered
}
