package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/stint-scheduler/stint/internal/pki"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

const (
	// forwardedFor carries the client's address to the leader. It is believed
	// only from a server, and stops a request from being forwarded twice.
	forwardedFor = "Stint-Forwarded-For"
	// electionWait is how long a request waits for the cluster to have a leader.
	electionWait = 3 * time.Second
	// bodyTimeout is just over the API's own limit, so that its refusal comes first.
	bodyTimeout = 16 * time.Second
)

// limitBodyTime bounds the wait for a body over HTTP/1, where no answer leaves
// until the body has been read. Without it a sender who stalls, with or without
// a token, holds a follower's connection for ever. The body's end lifts the limit.
func limitBodyTime(limit time.Duration, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 1 && r.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(limit))
		}
		next.ServeHTTP(w, r)
	})
}

// OnLeader returns a handler that passes requests to local while this server
// leads, and to the leader otherwise.
func (s *Server) OnLeader(local http.Handler) http.Handler {
	return s.OnLeaderOr(local, func(w http.ResponseWriter, r *http.Request, _ []byte, cause error) {
		refuse(w, r, connect.CodeUnavailable, cause.Error())
	})
}

// InDoubt answers a request that may have reached the leader, and whose answer
// did not come back. start is the beginning of its body.
type InDoubt func(w http.ResponseWriter, r *http.Request, start []byte, cause error)

// OnLeaderOr is OnLeader for a protocol whose clients must not be told to try again.
func (s *Server) OnLeaderOr(local http.Handler, inDoubt InDoubt) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client := r.Header.Get(forwardedFor)
		peer, _ := pki.PeerFrom(r.Context())
		forwarded := client != "" && peer.Kind == pki.Server
		if forwarded {
			r.RemoteAddr = client
		}
		if s.replica.Leading() {
			local.ServeHTTP(w, r)
			return
		}
		var patience <-chan time.Time
		for {
			status, changed := s.replica.WatchStatus()
			leader, known := status.Member(status.Leader)
			switch {
			case status.Leading:
				local.ServeHTTP(w, r)
				return
			case !known || leader.Name == status.Name:
			case forwarded:
				refuse(w, r, connect.CodeUnavailable, replica.ErrNotLeader.Error())
				return
			case s.forward(w, r, leader, inDoubt):
				return
			}
			if patience == nil {
				patience = time.After(electionWait)
			}
			select {
			case <-changed:
			case <-r.Context().Done():
				return
			case <-patience:
				refuse(w, r, connect.CodeUnavailable, noLeader(status))
				return
			}
		}
	})
}

func noLeader(status replica.Status) string {
	if status.Trouble != nil {
		return fmt.Sprintf("the cluster takes no requests: %s %v", status.Name, status.Trouble)
	}
	if status.Declined != nil {
		return fmt.Sprintf("the cluster takes no requests, and running tasks are not affected: %v", status.Declined)
	}
	voters := 0
	for _, member := range status.Servers {
		if member.Voter {
			voters++
		}
	}
	return fmt.Sprintf("the cluster has no leader: a quorum of %d of its %d servers must be up and able to reach each other; running tasks are not affected", voters/2+1, voters)
}

// forward relays a request. It reports false if the leader could not be
// reached, and neither the request nor w has been touched.
func (s *Server) forward(w http.ResponseWriter, r *http.Request, leader replica.Member, inDoubt InDoubt) (handled bool) {
	// A leader that has frozen would hold the request for ever.
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() {
		_, _ = s.replica.Await(ctx, func(now replica.Status) bool { return now.Leader != leader.Name })
		cancel()
	}()
	body := &watchedBody{source: r.Body}
	relayed := r.WithContext(ctx)
	relayed.Body = body
	handled = true
	proxy := httputil.ReverseProxy{
		Transport:     s.transport,
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelDebug),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = "https", leader.Address
			p.Out.Header.Set(forwardedFor, r.RemoteAddr)
			if p.Out.Body != nil && r.ProtoMajor > 1 {
				// While the transport waits for more of a stream it notices nothing else,
				// unless the body is closed; and the proxy's own wrapper ignores Close.
				p.Out.Body = body
				context.AfterFunc(ctx, func() { body.Close() })
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if handled = r.ContentLength == 0 && r.Method != http.MethodGet || !body.withdraw(); handled {
				inDoubt(w, r, body.begun(), fmt.Errorf("lost touch with the leader, %s, so the request may or may not take effect: %w", leader.Name, err))
			}
		},
	}
	proxy.ServeHTTP(w, relayed)
	return handled
}

// watchedBody lends out a request's body, which can be taken back until it is read.
type watchedBody struct {
	source io.ReadCloser
	state  atomic.Int32
	// start has the first startBytes that were read.
	start atomic.Pointer[[]byte]
}

const startBytes = 128

func (b *watchedBody) begun() []byte {
	if start := b.start.Load(); start != nil {
		return *start
	}
	return nil
}

const (
	bodyUnread = iota
	bodyRead
	bodyWithdrawn
)

func (b *watchedBody) Read(p []byte) (int, error) {
	if b.state.CompareAndSwap(bodyUnread, bodyRead); b.state.Load() == bodyWithdrawn {
		return 0, errors.New("the request went elsewhere")
	}
	n, err := b.source.Read(p)
	if start := b.begun(); len(start) < startBytes {
		b.start.Store(new(slices.Concat(start, p[:min(n, startBytes-len(start))])))
	}
	return n, err
}

// Close interrupts a Read, but leaves an unread body open for another try.
func (b *watchedBody) Close() error {
	if b.withdraw() {
		return nil
	}
	return b.source.Close()
}

func (b *watchedBody) withdraw() bool {
	b.state.CompareAndSwap(bodyUnread, bodyWithdrawn)
	return b.state.Load() == bodyWithdrawn
}

// refuse answers with an error in the request's own protocol.
func refuse(w http.ResponseWriter, r *http.Request, code connect.Code, message string) {
	_ = connecthttp.NewErrorWriter().Write(w, r, connect.NewError(code, message))
}
