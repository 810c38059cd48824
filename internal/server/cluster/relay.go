package cluster

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/stint-scheduler/stint/internal/server/replica"
)

// Leader returns the leader's host and port, if this server knows of one.
func (s *Server) Leader() (address string, known bool) {
	status := s.replica.Status()
	leader, known := status.Member(status.Leader)
	return leader.Address, known
}

// Relay passes a request to another server, and reports whether there is one of that name.
func (s *Server) Relay(w http.ResponseWriter, r *http.Request, server string) bool {
	member, known := s.replica.Status().Member(server)
	if known {
		proxy := httputil.ReverseProxy{
			Transport: s.transport,
			ErrorLog:  slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelDebug),
			Rewrite:   func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "https", member.Address },
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
				http.Error(w, "cannot reach server "+member.Name, http.StatusServiceUnavailable)
			},
		}
		proxy.ServeHTTP(w, r)
	}
	return known
}

// ToLeader returns the way to the API of whichever server leads. A call is
// unavailable once that one no longer does, even if it has frozen.
func (s *Server) ToLeader() connect.Transport {
	return connecthttp.NewTransport(toLeader{s}, "https://leader", connecthttp.WithReadMaxBytes(16*MaxMessage), connecthttp.WithCompressors())
}

type toLeader struct{ *Server }

func (s toLeader) Do(r *http.Request) (*http.Response, error) {
	status := s.replica.Status()
	leader, known := status.Member(status.Leader)
	if !known || leader.Name == status.Name {
		return nil, connect.NewError(connect.CodeUnavailable, noLeader(status))
	}
	ctx, cancel := context.WithCancel(r.Context())
	go func() {
		_, _ = s.replica.Await(ctx, func(now replica.Status) bool { return now.Leader != leader.Name })
		cancel()
	}()
	r = r.Clone(ctx)
	r.URL.Host, r.Host = leader.Address, leader.Address
	r.Header.Set(forwardedFor, status.Name)
	response, err := s.transport.RoundTrip(r)
	if err != nil {
		cancel()
		return nil, lostTouch(err)
	}
	response.Body = leaderBody{response.Body, cancel}
	return response, nil
}

// lostTouch drops the cause, since a cut-off answer would be taken for a fault of protocol.
func lostTouch(err error) error {
	return connect.NewError(connect.CodeUnavailable, "lost touch with the leader: "+err.Error())
}

type leaderBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b leaderBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = lostTouch(err)
	}
	return n, err
}

func (b leaderBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
