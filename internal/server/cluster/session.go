package cluster

import (
	"context"
	"crypto/tls"
	"runtime/debug"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/pki"
)

// sessionProtocol is the ALPN name of a connection that carries, in frames, one
// call of FindLeader and then, if that server leads, its node's Session. Over
// HTTP/2 a session costs the leader over twice the memory, and more CPU.
const sessionProtocol = "stint-session/1"

// ServeSessions starts to hand agents' connections to the service that has their Session.
func (s *Server) ServeSessions(service *connect.Server) {
	s.workers.Go(func() {
		for conn, err := s.port.sessions.Accept(); err == nil; conn, err = s.port.sessions.Accept() {
			go s.serveSession(service, &frames{conn: conn.(*tls.Conn), most: maxPeerRequest})
		}
	})
}

func (s *Server) serveSession(service *connect.Server, stream *frames) {
	defer stream.Close()
	// As over HTTP, a panic costs the connection: its agent would otherwise bring down every server in turn.
	defer func() {
		if cause := recover(); cause != nil {
			s.config.Logger.Error("a session panicked", "error", cause, "stack", string(debug.Stack()))
		}
	}()
	state := stream.conn.ConnectionState()
	peer, _ := pki.PeerOf(&state)
	// Noted before it is checked, so that no removal falls between the two.
	s.connections.Store(stream.conn, peer)
	defer s.connections.Delete(stream.conn)
	ctx, cancel := context.WithCancel(pki.WithPeer(s.ctx, peer))
	defer cancel()
	context.AfterFunc(ctx, func() { stream.Close() })

	leading, err := s.greet(ctx, peer, stream)
	if err == nil && leading {
		stream.most = MaxMessage
		err = service.Call(ctx, stintv1connect.AgentServiceSessionProcedure, nil, stream)
	}
	stream.end(err)
}

func (s *Server) greet(ctx context.Context, peer pki.Identity, stream *frames) (leading bool, err error) {
	request := new(stintv1.FindLeaderRequest)
	_ = stream.conn.SetReadDeadline(time.Now().Add(callTimeout)) // if it is closed, Receive says so
	if err := stream.Receive(request); err != nil {
		return false, err
	}
	_ = stream.conn.SetReadDeadline(time.Time{})
	if revoked(s.replica.View(), peer) {
		return false, connect.NewError(connect.CodePermissionDenied, removed(peer).Error())
	}
	response, err := peerService{s}.FindLeader(ctx, request)
	if err != nil {
		return false, err
	}
	return response.GetLeading(), stream.Send(response)
}

// Session returns a node's transport to the server that leads now, with the
// connection for one Session already open. That lasts as long as ctx does.
func (l *Link) Session(ctx context.Context) (connect.Transport, error) {
	return l.findLeader(ctx, func(asking context.Context, address string, request *stintv1.FindLeaderRequest) (*stintv1.FindLeaderResponse, func() connect.Transport, error) {
		conn, err := l.transport.DialContext(asking, "tcp", address)
		if err != nil {
			return nil, nil, err
		}
		config := l.credentials.ClientTLS(sessionProtocol)
		config.DynamicRecordSizingDisabled = true
		stream, response := &frames{conn: tls.Client(conn, config), most: MaxMessage}, new(stintv1.FindLeaderResponse)
		hangUp := func() { stream.Close() }
		spare := context.AfterFunc(asking, hangUp)
		if err = stream.Send(request); err == nil {
			err = stream.Receive(response)
		}
		return response, func() connect.Transport {
			spare()
			context.AfterFunc(ctx, hangUp)
			return nodeTransport{stream, l, address}
		}, err
	})
}

// nodeTransport makes all calls but the session over HTTP/2, which connects when first needed.
type nodeTransport struct {
	session *frames
	link    *Link
	address string
}

func (t nodeTransport) NewClientStream(ctx context.Context, spec connect.Spec) (connect.ClientStream, error) {
	if spec.Procedure == stintv1connect.AgentServiceSessionProcedure {
		return t.session, nil
	}
	return transportTo(t.link.transport, t.address).NewClientStream(ctx, spec)
}
