package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/protocol"
)

const (
	// The wait before a new session is random, up to a bound that doubles from
	// minBackoff to maxBackoff.
	minBackoff = 50 * time.Millisecond
	maxBackoff = 3 * time.Second
	// maxReports bounds one message of reports.
	maxReports = 2000
	// Each message of reports costs the servers a write to disk. So while the keeper
	// has longQueue tasks to start, and no need of more, reports gather for up to gatherFor.
	longQueue = 12
	gatherFor = 20 * time.Millisecond
)

// stayConnected runs one session after another, until ctx ends or the node is
// refused for a cause that only its operator can mend.
func (a *Agent) stayConnected(ctx context.Context) error {
	backoff := minBackoff
	var lastComplaint string
	for {
		began := time.Now()
		s := &session{Agent: a}
		err := s.run(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if refused, ok := errors.AsType[*connect.Error](err); ok && refused.Code() == connect.CodeInvalidArgument && !s.welcomed {
			return fmt.Errorf("the cluster refuses node %s: %s", a.config.Name, refused.Message())
		}
		if complaint := err.Error(); s.welcomed || complaint != lastComplaint {
			a.log.Warn("no session with the leader; tasks keep running", "error", complaint)
			lastComplaint = complaint
		}
		if s.welcomed && time.Since(began) > maxBackoff {
			backoff = minBackoff
		}
		if !sleep(ctx, backoff/4+rand.N(backoff*3/4)) {
			return nil
		}
		backoff = min(2*backoff, maxBackoff)
	}
}

// session is one stream to one leader. Once it has been welcomed, its fields
// are guarded by the agent's lock.
type session struct {
	*Agent
	client stintv1connect.AgentServiceClient
	stream stintv1connect.AgentServiceSessionClientStream

	// offered is the resources of its hello.
	offered           string
	welcomed          bool
	leaderTerm, epoch uint64
	// uncommitted are the reports sent and not yet acknowledged.
	uncommitted []report
	// reported is when they were sent.
	reported  time.Time
	heartbeat struct {
		number    uint64
		sent, due time.Time
		interval  time.Duration
		awaited   bool
	}
	// pinning is set while the server has yet to answer the pins sent.
	pinning     bool
	slackSent   int // the version of the offer that the server has
	volumesSent int // likewise of the inventory
	// followSent is the version of the directory whose jobs the server has.
	followSent int
}

// run returns why the session ended. Launches last as long as life does.
func (s *session) run(life context.Context) error {
	ctx, cancel := context.WithCancelCause(life)
	defer cancel(nil)
	s.mu.Lock()
	s.endSession = cancel
	s.mu.Unlock()
	silence := time.AfterFunc(protocol.SilenceLimit, func() { cancel(errors.New("the server has been silent for too long")) })
	defer silence.Stop()

	if err := s.listVolumes(false); err != nil {
		s.log.Warn("cannot list volumes", "error", err)
	}
	transport, err := s.config.Dial(ctx)
	if err != nil {
		return err
	}
	s.client = stintv1connect.NewAgentServiceClient(connect.NewClient(transport))
	if s.stream, err = s.client.Session(ctx); err != nil {
		return err
	}
	// An EOF from Send says only that the stream has ended; Receive says why.
	if err := s.stream.Send(&stintv1.SessionRequest{Hello: s.hello(), Follow: s.firstFollow()}); err != nil && !errors.Is(err, io.EOF) {
		cancel(err)
	}
	closeWith(ctx, s.stream)
	sender := make(chan struct{})
	go func() {
		defer close(sender)
		s.send(ctx)
	}()
	for ctx.Err() == nil {
		message, err := s.stream.Receive()
		if err == nil {
			silence.Reset(s.patience())
			err = s.receive(life, ctx, message)
		}
		if err != nil {
			cancel(err)
		} else if servers := message.GetServers(); len(servers) > 0 && s.config.Remember != nil {
			s.config.Remember(servers)
		}
	}
	<-sender
	return context.Cause(ctx)
}

// patience is how long the leader may be silent. Under a short lease it is half
// of that, which leaves time to renew it with the next leader.
func (s *session) patience() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.heartbeat.number == 0 {
		return protocol.SilenceLimit
	}
	half := s.heartbeat.interval * renewalsPerLease / 2
	return min(max(half, protocol.HeartbeatInterval), protocol.SilenceLimit)
}

// closeWith closes a stream when ctx ends. Over HTTP/2, the end of its context
// alone does not wake a Receive while the sending side is open.
func closeWith(ctx context.Context, stream io.Closer) {
	context.AfterFunc(ctx, func() { stream.Close() })
}

func (s *session) hello() *stintv1.AgentHello {
	node, notes := s.node.Load(), s.Notes()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offered = s.offer().String()
	hello := &stintv1.AgentHello{
		Protocol: protocol.Version, Node: s.config.Name, ClusterId: s.identity.Cluster, Address: node.address,
		Resources: s.offered, Attributes: node.attributes, Pool: s.config.Pool, Notes: notes,
		RevocableMem: s.config.RevocableMem,
	}
	hello.Volumes, s.volumesSent = s.inventory.proto(), s.inventory.version
	s.outbox = nil
	for _, t := range s.tasks {
		s.uncommitted = append(s.uncommitted, t.status)
		listed := t.status.proto()
		if !t.status.ended.IsZero() {
			listed.EndedMillisAgo = uint64(max(time.Since(t.status.ended).Milliseconds(), 0))
		}
		hello.Tasks = append(hello.Tasks, listed)
	}
	s.heartbeat.sent = time.Now()
	return hello
}

func (s *session) firstFollow() *stintv1.AgentFollow {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followSent = s.directory.version
	return s.directory.proto()
}

func (s *session) send(ctx context.Context) {
	timer := time.NewTimer(protocol.HeartbeatInterval)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.unsent:
		case <-timer.C:
		}
		message, wait := s.next()
		if message != nil && s.stream.Send(message) != nil {
			return
		}
		timer.Reset(wait)
	}
}

// next returns what there is to send, if anything, and how long the sender may
// sleep if nothing wakes it.
func (s *session) next() (*stintv1.SessionRequest, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.welcomed {
		return nil, protocol.HeartbeatInterval
	}
	message := &stintv1.SessionRequest{}
	now := time.Now()
	gather := gatherFor - now.Sub(s.reported)
	gathering := gather > 0 && s.runner.Starting() >= longQueue
	if len(s.uncommitted) == 0 && len(s.outbox) > 0 && !gathering {
		s.reported = now
		count := min(len(s.outbox), maxReports)
		s.uncommitted, s.outbox = newest(s.outbox[:count]), s.outbox[count:]
		for _, r := range s.uncommitted {
			message.Reports = append(message.Reports, r.proto())
		}
	}
	if !s.pinning {
		for id, p := range s.pins {
			message.Pins, s.pinning = append(message.Pins, &stintv1.AgentPin{Task: uint64(id), Digest: p.digest}), true
		}
	}
	if s.slackSent != s.slack.version {
		message.Slack, s.slackSent = s.slack.proto(), s.slack.version
	}
	if s.followSent != s.directory.version {
		message.Follow, s.followSent = s.directory.proto(), s.directory.version
	}
	if s.volumesSent != s.inventory.version {
		message.Volumes, s.volumesSent = s.inventory.proto(), s.inventory.version
	}
	beat := &s.heartbeat
	if !beat.awaited && (s.lease.wanted || !now.Before(beat.due)) {
		if len(s.uncommitted) == 0 && s.offered != s.offer().String() {
			s.endSession(errStraysChanged)
		}
		interval, leased := s.pace()
		beat.number, beat.sent, beat.due, beat.awaited = beat.number+1, now, now.Add(interval), true
		beat.interval = interval
		message.Heartbeat = &stintv1.AgentHeartbeat{Number: beat.number, Lease: leased}
		s.lease.wanted = false
	}
	wait := beat.due.Sub(now)
	if beat.awaited {
		wait = protocol.SilenceLimit // its answer wakes the sender
	}
	if gathering {
		wait = min(wait, gather)
	}
	if message.Reports == nil && message.Pins == nil && message.Slack == nil && message.Volumes == nil && message.Follow == nil && message.Heartbeat == nil {
		return nil, wait
	}
	return message, wait
}
