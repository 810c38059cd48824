package cluster

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"net"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/pki"
)

// echoingHub answers each hello with its server's name and the hello's address.
type echoingHub struct {
	stintv1connect.UnimplementedAgentServiceHandler
	server *Server
}

func (h echoingHub) Session(ctx context.Context, stream stintv1connect.AgentServiceSessionServerStream) error {
	for {
		message, err := stream.Receive()
		if err != nil {
			return err
		}
		if message.GetHello() == nil {
			panic("no hello")
		}
		if err := h.server.AuthorizeNode(ctx, message.GetHello().GetNode()); err != nil {
			return apiError(err)
		}
		welcome := &stintv1.AgentWelcome{ClusterId: h.server.Name() + message.GetHello().GetAddress()}
		if err := stream.Send(&stintv1.SessionResponse{Welcome: welcome}); err != nil {
			return err
		}
	}
}

type testSession struct {
	stintv1connect.AgentServiceSessionClientStream
	transport connect.Transport
}

func openSession(ctx context.Context, t *testing.T, link *Link) (s testSession) {
	t.Helper()
	eventually(t, func() (err error) {
		s.transport, err = link.Session(ctx)
		return err
	})
	var err error
	s.AgentServiceSessionClientStream, err = stintv1connect.NewAgentServiceClient(connect.NewClient(s.transport)).Session(ctx)
	check(t, err)
	return s
}

func (s testSession) say(node, text string) (string, error) {
	if err := s.Send(&stintv1.SessionRequest{Hello: &stintv1.AgentHello{Node: node, Address: text}}); err != nil {
		return "", err
	}
	answer, err := s.Receive()
	return answer.GetWelcome().GetClusterId(), err
}

func joinedNode(t *testing.T, count int) (servers, *Link) {
	all := startServers(t, count)
	link, err := all[count-1].joinNode(t, t.TempDir(), "n1", all.token(t, pki.Node, time.Hour))
	check(t, err)
	return all, link
}

func TestASessionCarriesMessagesAndErrorsFromTheLeader(t *testing.T) {
	t.Parallel()
	all, link := joinedNode(t, 3)
	var session testSession
	all.onLeader(t, func(leader testServer) error {
		session = openSession(t.Context(), t, link)
		for _, size := range []int{0, 100, 3 * mostPooled, 1} {
			text := strings.Repeat("x", size)
			if answer, err := session.say("n1", text); answer != leader.Name()+text {
				return errors.Join(errors.New("the leader did not echo the message"), err)
			}
		}
		return nil
	})
	_, err := peerAt(session.transport).FindLeader(t.Context(), &stintv1.FindLeaderRequest{})
	check(t, err)
	_, err = session.say("n2", "")
	if refused(t, err, "only the agent that joined as"); connect.CodeOf(err) != connect.CodePermissionDenied {
		t.Errorf("the refusal came as %v", connect.CodeOf(err))
	}
}

func TestASessionEndsWithItsContextItsNodeAndItsServer(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testing.T, servers, *Link, context.CancelFunc){
		"context": func(_ *testing.T, _ servers, _ *Link, cancel context.CancelFunc) { cancel() },
		"server":  func(t *testing.T, all servers, _ *Link, _ context.CancelFunc) { check(t, all[0].close()) },
		"node": func(t *testing.T, all servers, link *Link, _ context.CancelFunc) {
			all.change(t, func(s testServer, e *engine.Engine) error { return s.RevokeNode(e, "n1") })
			_, err := link.Session(t.Context())
			refused(t, err, "node n1 has been removed")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all, link := joinedNode(t, 1)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			session := openSession(ctx, t, link)
			_, err := session.say("n1", "")
			check(t, err)
			end(t, all, link, cancel)
			_, err = session.Receive()
			refused(t, err, "the connection was lost")
		})
	}
}

func TestAPanicEndsOnlyItsSession(t *testing.T) {
	t.Parallel()
	_, link := joinedNode(t, 1)
	session := openSession(t.Context(), t, link)
	check(t, session.Send(new(stintv1.SessionRequest)))
	_, err := session.Receive()
	refused(t, err, "the connection was lost")
	_, err = openSession(t.Context(), t, link).say("n1", "")
	check(t, err)
}

func TestAHandshakeThatWaitsTooLongIsTurnedAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := newHandshakes()
		all, outcomes := make([]rationed, cap(turns.computing)+2), make(chan error, 100)
		for i := range all {
			go func() { outcomes <- all[i].begin(turns) }()
			synctest.Wait()
		}
		for range cap(turns.computing) {
			check(t, <-outcomes)
		}
		refused(t, <-outcomes, "too many agents")
		all[0].finish()
		check(t, <-outcomes)
	})
}

func TestALargeGreetingIsRefusedUnread(t *testing.T) {
	t.Parallel()
	all, link := joinedNode(t, 1)
	conn, err := tls.Dial("tcp", all[0].address(), link.credentials.ClientTLS(sessionProtocol))
	check(t, err)
	defer conn.Close()
	_, err = conn.Write(binary.BigEndian.AppendUint32([]byte{0}, maxPeerRequest+1))
	check(t, err)
	refused(t, (&frames{conn: conn, most: MaxMessage}).Receive(new(stintv1.FindLeaderResponse)), "over the limit")
}

func TestStalledHandshakesHoldUpNoOther(t *testing.T) {
	t.Parallel()
	all, link := joinedNode(t, 1)
	stalled, resume, finished := make(chan struct{}), make(chan struct{}), make(chan error)
	config := link.credentials.ClientTLS(sessionProtocol)
	config.VerifyConnection = func(tls.ConnectionState) error {
		stalled <- struct{}{}
		<-resume
		return nil
	}
	crowd := runtime.NumCPU() + 1
	for range crowd {
		raw, err := net.Dial("tcp", all[0].address())
		check(t, err)
		go func() {
			stream := &frames{conn: tls.Client(raw, config), most: MaxMessage}
			defer stream.Close()
			finished <- errors.Join(stream.Send(new(stintv1.FindLeaderRequest)), stream.Receive(new(stintv1.FindLeaderResponse)))
		}()
		select {
		case <-stalled:
		case err := <-finished:
			t.Fatal(err)
		}
	}
	_, err := openSession(t.Context(), t, link).say("n1", "")
	check(t, err)
	// Had the session waited for them to time out, they could not go on.
	close(resume)
	for range crowd {
		check(t, <-finished)
	}
}
