package web

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/pki"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
)

const (
	relayDialTimeout = 3 * time.Second
	// A frozen server accepts connections and never answers. Pings tell it from one that is busy.
	relayPingAfter, relayPingTimeout = time.Second, 2 * time.Second
	// maxRelayedBytes bounds a request, which is kept so that another server can be tried.
	maxRelayedBytes = 1 << 20
)

// Relay passes a browser's requests from loopback to whichever of a cluster's
// servers answers, and checks their certificates in the browser's place. It adds
// no token, so another user of the machine gains nothing from it.
type Relay struct {
	http.Handler
	servers []*url.URL
	// transports are by scheme.
	transports map[string]*http.Transport

	mu       sync.Mutex
	current  int
	sessions []string
}

// NewRelay returns a relay to the servers of a configuration that client.New has accepted.
func NewRelay(config client.Config) (*Relay, error) {
	secure := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: relayDialTimeout}).DialContext,
		Proxy:               http.ProxyFromEnvironment,
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: relayDialTimeout,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: relayPingAfter, PingTimeout: relayPingTimeout},
	}
	if trust := secure.TLSClientConfig; config.CA != "" {
		trust.RootCAs, trust.ServerName = x509.NewCertPool(), pki.ServerName
		trust.RootCAs.AppendCertsFromPEM([]byte(config.CA))
	}
	plain := &http.Transport{DialContext: secure.DialContext, HTTP2: secure.HTTP2, Protocols: new(http.Protocols)}
	plain.Protocols.SetUnencryptedHTTP2(true) // HTTP/1.1 has no pings
	r := &Relay{transports: map[string]*http.Transport{"https": secure, "http": plain}}
	for _, address := range Addresses(config) {
		parsed, err := url.Parse(address)
		if err != nil {
			return nil, err
		}
		r.servers = append(r.servers, parsed)
	}
	r.Handler = apiserver.Guard(http.MaxBytesHandler(&httputil.ReverseProxy{
		// The guard has judged the origin, which a server would take for a stranger's.
		Rewrite:        func(p *httputil.ProxyRequest) { p.Out.Header.Del("Origin") },
		Transport:      roundTripper(r.send),
		FlushInterval:  -1,
		ModifyResponse: r.noteSession,
		ErrorLog:       log.New(io.Discard, "", 0), // the page shows what went wrong
		ErrorHandler: func(w http.ResponseWriter, request *http.Request, err error) {
			_ = connecthttp.NewErrorWriter().Write(w, request, connect.Errorf(connect.CodeUnavailable, "no server of the cluster answers: %v", err))
		},
	}, maxRelayedBytes))
	return r, nil
}

// Addresses returns the distinct servers of a configuration, in order.
func Addresses(config client.Config) (addresses []string) {
	for _, address := range append([]string{config.Address}, config.Addresses...) {
		if address = strings.TrimRight(strings.TrimSpace(address), "/"); address != "" && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// send tries the servers in turn, and stays with the one that answers. A repeat
// is safe, since the page gives each change a request id.
func (r *Relay) send(request *http.Request) (response *http.Response, err error) {
	var body []byte
	if request.Body != nil {
		if body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	first := r.current
	r.mu.Unlock()
	for i := range r.servers {
		at := (first + i) % len(r.servers)
		attempt := request.Clone(request.Context())
		(&httputil.ProxyRequest{Out: attempt}).SetURL(r.servers[at])
		if len(body) > 0 {
			attempt.Body = io.NopCloser(bytes.NewReader(body))
		}
		if response, err = r.transports[attempt.URL.Scheme].RoundTrip(attempt); err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			// It may be cut off from the others, so the page's next try goes elsewhere.
			if r.current = at; response.StatusCode == http.StatusServiceUnavailable {
				r.current++
			}
			return response, nil
		}
	}
	return nil, err
}

func (r *Relay) noteSession(response *http.Response) error {
	method, route, _ := strings.Cut(SignInRoute, " ")
	if response.Request.Method != method || !strings.HasSuffix(response.Request.URL.Path, route) || response.StatusCode != http.StatusOK {
		return nil
	}
	defer response.Body.Close()
	var session struct{ ID string }
	body, err := io.ReadAll(io.LimitReader(response.Body, maxRelayedBytes))
	if err = errors.Join(err, json.Unmarshal(body, &session)); err != nil {
		return fmt.Errorf("reading a session: %w", err)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sessions = append(r.sessions, session.ID)
	return nil
}

// Serve serves the page until ctx ends or the listener fails, and closes that.
func (r *Relay) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: r, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// EndSessions revokes the sessions that began through the relay. They must end
// with it: their pages would send them to whoever listens there next.
func (r *Relay) EndSessions(ctx context.Context, c *client.Client) (failures error) {
	r.mu.Lock()
	sessions := slices.Clone(r.sessions)
	r.mu.Unlock()
	for _, id := range sessions {
		// One that was signed out is not found, or denied to a user who is no administrator.
		_, err := c.RevokeToken(ctx, &stintv1.RevokeTokenRequest{Id: id})
		if code := connect.CodeOf(err); err != nil && code != connect.CodeNotFound && code != connect.CodePermissionDenied {
			failures = errors.Join(failures, fmt.Errorf("cannot end session %s; close its page, and try `stint token revoke %[1]s`: %w", id, err))
		}
	}
	return failures
}
