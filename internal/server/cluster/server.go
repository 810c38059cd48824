// Package cluster makes daemons into one cluster: it admits and removes them,
// keeps their certificates fresh, and leads every request to the leader.
//
// A name belongs to the key that first joined under it, until it is removed.
// Nothing leaves loopback without TLS.
package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/pki"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

// maxStreams is how many requests one HTTP/2 connection may have open. A
// follower's connection to the leader carries those of many clients.
const maxStreams = 2048

// ServerConfig describes one server. With neither a token nor a past in Dir, it
// founds a cluster.
type ServerConfig struct {
	Joining
	// Listener is the server's one port. The server closes it.
	Listener net.Listener
	// Advertise is the host and port at which others reach Listener.
	Advertise string
	// Release is the version of the program.
	Release string
	// GrantAdmin stores an administrator's token, at the request of a server.
	GrantAdmin func(e *engine.Engine, user, secret string) error
	// Replica tunes the replica; the server fills in who and where it is.
	Replica replica.Config
}

// Server is one server's part in the cluster.
type Server struct {
	config      ServerConfig
	credentials *pki.Credentials
	authority   *pki.Authority
	replica     *replica.Replica
	port        *port
	link        *Link
	transport   *http.Transport
	http        *http.Server

	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	// opened is closed once replica and transport are set.
	opened, ready chan struct{}

	// changingMembers keeps a server from announcing itself between its removal
	// and the revocation of its key.
	changingMembers sync.Mutex
	connections     sync.Map // of *tls.Conn to pki.Identity, for daemons
	// sought is when a node last asked for the leader, if any has.
	sought atomic.Pointer[time.Time]
}

var errStopped = errors.New("the server has stopped")

// Open joins, founds or rejoins a cluster, and starts the replica. ctx bounds
// only the joining.
func Open(ctx context.Context, config ServerConfig) (*Server, error) {
	s := &Server{config: config, opened: make(chan struct{}), ready: make(chan struct{})}
	if err := s.open(ctx); err != nil {
		config.Listener.Close()
		return nil, err
	}
	s.link = newLink(s.config.Dir, s.config.Servers, s.credentials, s.config.Logger)
	s.transport = s.link.transport
	close(s.opened)
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.workers.Go(s.port.serve)
	s.workers.Go(s.keepAnnounced)
	s.workers.Go(s.keepCertified)
	s.workers.Go(func() {
		select {
		case <-s.replica.Done():
			s.stop(s.replica.Err())
		case <-s.ctx.Done():
		}
	})
	return s, nil
}

func (s *Server) open(ctx context.Context) (err error) {
	j := &s.config.Joining
	if s.credentials, err = j.open(pki.Server); err != nil {
		return err
	}
	found := false
	if !s.credentials.Certified() {
		switch {
		case j.Token != "":
			err = j.join(ctx, pki.Server, s.credentials)
		case len(j.Servers) > 0 || exists(j.Dir, addressesFile):
			err = fmt.Errorf("joining a cluster takes a token in STINT_JOIN_TOKEN; make one with `%s`", tokenCommand(pki.Server))
		default:
			found = true
		}
		if err != nil {
			return err
		}
	}
	if s.authority, err = loadAuthority(j.Dir, found); err != nil {
		return err
	}
	if !found {
		if err := s.checkPast(); err != nil {
			return err
		}
		if err := s.certify(); err != nil && time.Now().After(s.credentials.Expiry()) {
			return err
		}
	}
	s.port = newPort(s.config.Listener, s.config.Advertise, s.credentials, func(peer pki.Identity) bool {
		<-s.opened
		return !revoked(s.replica.View(), peer)
	})
	config := s.config.Replica
	config.Dir, config.Name, config.Logger = filepath.Join(j.Dir, ReplicaDir), j.Name, j.Logger
	config.Network, config.Found, config.AskFormat = raftNetwork{s.port.raft, s.port}, found, s.askFormat
	config.AskClock = s.askClock
	if s.replica, err = replica.Open(config); err != nil {
		return err
	}
	if found {
		// The certificate comes last, since it marks the founding as done.
		if err := s.certify(); err != nil {
			return errors.Join(err, s.replica.Close())
		}
	}
	return nil
}

// checkPast refuses a server that has lost its log: it would vote as if it had
// never promised anything.
func (s *Server) checkPast() error {
	dir := s.config.Dir
	if s.credentials.Pin() != s.authority.Pin() {
		return fmt.Errorf("%s belongs to another cluster; copy it from another server of this one", filepath.Join(dir, KeysFile))
	}
	if exists(dir, voterFile) && !exists(dir, ReplicaDir) {
		return fmt.Errorf("%s is missing; remove this server with `stint server remove`, empty its data directory and join again, or use `stint backup restore`", filepath.Join(dir, ReplicaDir))
	}
	return nil
}

func (s *Server) certify() error {
	host, _, err := net.SplitHostPort(s.config.Advertise)
	if err != nil {
		return err
	}
	chain, err := s.authority.Issue(pki.Server, s.config.Name, s.credentials.PublicKey(), []string{host}, time.Now())
	if err != nil {
		return err
	}
	return s.credentials.Install(chain)
}

func (s *Server) keepCertified() {
	for sleep(s.ctx, time.Hour) {
		if time.Now().After(s.credentials.RenewAt()) {
			if err := s.certify(); err != nil {
				s.config.Logger.Error("cannot renew the certificate", "expires", s.credentials.Expiry(), "error", err)
			}
		}
	}
}

// Name returns the server's name.
func (s *Server) Name() string { return s.config.Name }

// Replica returns the server's copy of the state.
func (s *Server) Replica() *replica.Replica { return s.replica }

// Authority returns the keys that servers share.
func (s *Server) Authority() *pki.Authority { return s.authority }

// Ready is closed once a leader has confirmed this server as a voter, and its
// view has all that the leader had committed by then.
func (s *Server) Ready() <-chan struct{} { return s.ready }

// Done is closed when the server cannot go on; Close then says why.
func (s *Server) Done() <-chan struct{} { return s.ctx.Done() }

// Serve starts to answer HTTP. It adds the daemons' own service to mux.
func (s *Server) Serve(mux *http.ServeMux) {
	s.mountPeerService(mux)
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	s.http = &http.Server{
		Handler:           limitBodyTime(bodyTimeout, s.identify(mux)),
		Protocols:         &protocols,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: maxStreams, SendPingTimeout: 30 * time.Second, WriteByteTimeout: writeTimeout},
		ConnState:         s.track,
		ErrorLog:          slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}
	s.workers.Go(func() { s.stop(s.http.Serve(s.port.http)) })
}

// identify passes on which daemon a request comes from, and refuses removed ones.
func (s *Server) identify(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if peer, ok := pki.PeerOf(r.TLS); ok {
			if revoked(s.replica.View(), peer) {
				refuse(w, r, connect.CodePermissionDenied, removed(peer).Error())
				return
			}
			r = r.WithContext(pki.WithPeer(r.Context(), peer))
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) track(conn net.Conn, change http.ConnState) {
	secure, ok := conn.(*tls.Conn)
	switch {
	case ok && change == http.StateNew:
		state := secure.ConnectionState()
		if peer, ok := pki.PeerOf(&state); ok {
			s.connections.Store(secure, peer)
		}
	case ok && (change == http.StateClosed || change == http.StateHijacked):
		s.connections.Delete(secure)
	}
}

// dropRevoked ends the streams of daemons that have been removed.
func (s *Server) dropRevoked() {
	view := s.replica.View()
	for conn, peer := range s.connections.Range {
		if revoked(view, peer.(pki.Identity)) {
			conn.(*tls.Conn).NetConn().Close()
		}
	}
}

// Close hands leadership on, if there is anyone to take it, and stops. It
// returns the error that stopped the server, if one did.
func (s *Server) Close() error {
	if status := s.replica.Status(); status.Leading && len(status.Servers) > 1 && s.ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(s.ctx, 2*time.Second)
		if err := s.replica.StepDown(ctx); err != nil {
			s.config.Logger.Info("could not hand leadership on", "error", err)
		}
		cancel()
	}
	s.stop(errStopped)
	s.config.Listener.Close()
	s.port.http.Close()
	s.port.sessions.Close()
	if s.http != nil {
		s.http.Close()
	}
	err := s.replica.Close()
	s.workers.Wait()
	s.link.Close()
	if cause := context.Cause(s.ctx); !errors.Is(cause, errStopped) {
		return cause
	}
	return err
}
