package hub

import (
	"context"
	"errors"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/protocol"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

var (
	errNotLeader  = connect.NewError(connect.CodeUnavailable, "this server is not the leader")
	errSuperseded = connect.NewError(connect.CodeAborted, "another session has begun for this node; check that no two agents share its name")
	errSilent     = connect.NewError(connect.CodeDeadlineExceeded, "the agent has been silent for too long")
	errRemoved    = connect.NewError(connect.CodeAborted, "the node is no longer up")
	errOutOfTurn  = connect.NewError(connect.CodeFailedPrecondition, "the agent sent more before its last message was answered")
)

// session is one agent's stream, from its committed hello until it ends. It
// holds nothing for a task that has not changed.
type session struct {
	hub   *Hub
	term  *replica.Term
	name  string
	node  state.NodeID
	epoch uint64

	feeds *feeds
	// follows is guarded by the lock of the feeds.
	follows map[*feed]bool

	wake   chan struct{}
	closed chan struct{}

	mu        sync.Mutex
	cause     error // why it is closed
	lastHeard time.Time
	pending   pending
	// Each of these allows one request at a time, which bounds what an agent can queue.
	committing, verifying, offering, pinning bool
	nextVolumes                              *stintv1.AgentVolumes
	nextOffer                                resource.Quantities
}

// pending is what the agent has yet to be sent.
type pending struct {
	tasks     []state.TaskID // may repeat
	committed bool
	servers   bool
	// volumes is set if any of the node's may have been deleted.
	volumes   bool
	heartbeat *stintv1.AgentHeartbeat
	calls     []*stintv1.AgentCall
	pins      []*stintv1.AgentPin
	endpoints []*stintv1.AgentEndpoints
}

// Session serves one agent's stream.
func (h *Hub) Session(ctx context.Context, stream stintv1connect.AgentServiceSessionServerStream) error {
	s, welcome, err := h.open(ctx, stream)
	if err != nil {
		return err
	}
	// Closing, not this handler, tells the engine: a Send to an agent that does
	// not read can block until the connection is given up.
	silence := time.AfterFunc(protocol.SilenceLimit, func() { s.leave(errSilent) })
	defer silence.Stop()
	defer s.feeds.follow(s, nil)
	go s.listen(stream, silence)

	for message := s.next(welcome); ; message = s.next(nil) {
		if message != nil {
			if err := stream.Send(message); err != nil {
				s.leave(err)
				return err
			}
		}
		select {
		case <-s.wake:
		case <-s.closed:
			return s.cause
		case <-ctx.Done():
			s.leave(ctx.Err())
			return ctx.Err()
		}
	}
}

func (s *session) listen(stream stintv1connect.AgentServiceSessionServerStream, silence *time.Timer) {
	for {
		message, err := stream.Receive()
		if err == nil {
			silence.Reset(protocol.SilenceLimit)
			err = s.receive(message)
		}
		if err != nil {
			s.leave(err)
			return
		}
	}
}

// receive never waits, so heartbeats are answered however busy the engine is.
func (s *session) receive(message *stintv1.SessionRequest) error {
	reports, err := readReports(message.GetReports())
	if err != nil {
		return err
	}
	beat, pins := message.GetHeartbeat(), message.GetPins()
	s.mu.Lock()
	if s.cause != nil || len(reports) > 0 && s.committing || beat != nil && s.verifying || len(pins) > 0 && s.pinning {
		s.mu.Unlock()
		return errOutOfTurn
	}
	s.lastHeard = time.Now()
	s.committing = s.committing || len(reports) > 0
	s.verifying = s.verifying || beat.GetLease()
	s.pinning = s.pinning || len(pins) > 0
	s.mu.Unlock()

	if len(reports) > 0 {
		s.term.Go(func(e *engine.Engine) error { return e.Report(s.node, s.epoch, reports) }, s.reportsCommitted)
	}
	if follow := message.GetFollow(); follow != nil {
		s.feeds.follow(s, follow)
	}
	if slack := message.GetSlack(); slack != nil {
		s.offer(readSlack(slack))
	}
	if list := message.GetVolumes(); list != nil {
		s.listVolumes(list)
	}
	if beat.GetLease() {
		go s.renewLease(beat)
	} else if beat != nil {
		s.update(func(p *pending) { p.heartbeat = beat })
	}
	if len(pins) > 0 {
		return s.pin(pins)
	}
	return nil
}

func (s *session) reportsCommitted(err error) {
	if err != nil {
		go s.leave(unavailable(err))
		return
	}
	s.update(func(p *pending) { p.committed, s.committing = true, false })
}

// renewLease answers only once a majority has confirmed that no other leader
// was elected before the heartbeat came.
func (s *session) renewLease(beat *stintv1.AgentHeartbeat) {
	ctx := s.term.Context()
	if _, err := s.hub.replica.Current(ctx); err != nil || ctx.Err() != nil {
		s.leave(errNotLeader)
		return
	}
	s.update(func(p *pending) { p.heartbeat, s.verifying = beat, false })
}

// offer passes the newest estimate of slack to the engine.
func (s *session) offer(slack resource.Quantities) {
	s.mu.Lock()
	queued := s.offering
	s.nextOffer, s.offering = slack, true
	s.mu.Unlock()
	if queued {
		return
	}
	s.term.Go(func(e *engine.Engine) error {
		s.mu.Lock()
		newest := s.nextOffer
		s.nextOffer, s.offering = nil, false
		s.mu.Unlock()
		if node := e.State().Node(s.node); node == nil || node.Revocable.Equal(newest) {
			return nil
		}
		return e.SetRevocable(s.node, s.epoch, newest)
	}, nil)
}

// update changes what is pending, under the session's lock, and wakes the sender.
func (s *session) update(change func(*pending)) {
	s.mu.Lock()
	change(&s.pending)
	s.mu.Unlock()
	s.raise()
}

func (s *session) raise() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// close ends the session, and reports whether it was the first to.
func (s *session) close(cause error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cause != nil {
		return false
	}
	s.cause = cause
	close(s.closed)
	return true
}

// leave ends the session and tells the engine when the node was last heard.
func (s *session) leave(cause error) {
	if !s.close(cause) {
		return
	}
	s.hub.remove(s)
	s.hub.log.Info("agent disconnected", "node", s.name, "cause", cause)
	lastHeard := s.term.Now().Add(-time.Since(s.lastHeard)) + 1 // rounded up; fixed, now that the session is closed
	s.term.Go(func(e *engine.Engine) error {
		e.Disconnect(s.node, s.epoch, lastHeard)
		return nil
	}, nil)
}

// unavailable tells an agent or a client to try again, and why.
func unavailable(err error) error {
	if known, ok := errors.AsType[*connect.Error](err); ok {
		return known
	}
	return connect.NewError(connect.CodeUnavailable, err.Error()).WithCause(err)
}
