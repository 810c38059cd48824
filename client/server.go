package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/stint-scheduler/stint/internal/pki"
)

const (
	dialTimeout = 3 * time.Second
	// A frozen server accepts connections and never answers. Pings tell it from
	// one that is busy with a long call.
	pingAfter, pingTimeout = 2 * time.Second, 3 * time.Second
	// Over HTTP/1.1, the early refusal of a larger request could be lost with its connection.
	smallRequestBytes = 64 << 10
	maxResponseBytes  = 256 << 20
)

// errNotSent marks a failure before any of the request left this machine.
var errNotSent = errors.New("not sent")

// server is the way to one address.
type server struct {
	address       string
	authorization string
	// Streams share one HTTP/2 connection. Small calls take HTTP/1.1, on which
	// they cost both ends less processor time.
	streams, calls *http.Transport
	connect.Transport
}

// servers checks the configuration and returns a server for each distinct address.
func (c Config) servers() ([]*server, error) {
	token := strings.TrimSpace(c.Token)
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the token is missing or is not one word; an administrator makes one with `stint token create`")
	}
	trust := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		trust.RootCAs, trust.ServerName = x509.NewCertPool(), pki.ServerName
		if !trust.RootCAs.AppendCertsFromPEM([]byte(c.CA)) {
			return nil, errors.New("ca holds no certificate; give the PEM text itself, from its BEGIN line to its END line")
		}
	}
	var servers []*server
	for _, address := range append([]string{c.Address}, c.Addresses...) {
		address = strings.TrimRight(strings.TrimSpace(address), "/")
		if address == "" || slices.ContainsFunc(servers, func(s *server) bool { return s.address == address }) {
			continue
		}
		transport, err := newHTTPTransport(address, trust)
		if err != nil {
			return nil, err
		}
		s := &server{address: address, authorization: "Bearer " + token, streams: transport, calls: transport.Clone()}
		s.calls.Protocols = new(http.Protocols)
		s.calls.Protocols.SetHTTP1(true)
		s.calls.TLSClientConfig, s.calls.TLSNextProto = trust.Clone(), nil // without the offer of HTTP/2
		s.Transport = connecthttp.NewTransport(s, address, connecthttp.WithReadMaxBytes(maxResponseBytes))
		servers = append(servers, s)
	}
	if len(servers) == 0 {
		return nil, errors.New("the address is missing; add one such as `address: https://HOST:PORT`")
	}
	return servers, nil
}

func newHTTPTransport(address string, trust *tls.Config) (*http.Transport, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, fmt.Errorf("address %.200q is not a server's URL; write it as https://HOST:PORT", address)
	}
	dialer := &net.Dialer{Timeout: dialTimeout}
	transport := &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, notSent{err}
			}
			return conn, nil
		},
		Protocols:           new(http.Protocols),
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
		TLSHandshakeTimeout: dialTimeout,
		IdleConnTimeout:     30 * time.Second,
		MaxIdleConnsPerHost: 64,
	}
	if parsed.Scheme == "https" {
		transport.TLSClientConfig, transport.Proxy = trust.Clone(), http.ProxyFromEnvironment
		transport.Protocols.SetHTTP1(true)
		transport.Protocols.SetHTTP2(true)
		return transport, nil
	}
	if host := parsed.Hostname(); !strings.EqualFold(host, "localhost") && !isLoopback(host) {
		return nil, fmt.Errorf("address %s would send the token in the clear to another machine; use https", address)
	}
	dialer.Control = refuseOffLoopback
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport, nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback()
}

// refuseOffLoopback holds even if a resolver leads localhost elsewhere.
func refuseOffLoopback(_, address string, _ syscall.RawConn) error {
	if host, _, _ := net.SplitHostPort(address); !isLoopback(host) {
		return errors.New("plain HTTP goes only to loopback; use https")
	}
	return nil
}

type notSent struct{ error }

func (e notSent) Unwrap() []error { return []error{e.error, errNotSent} }

// Do sends one request. It follows no redirect, which could carry the token
// elsewhere, and reports every failure of the connection as unavailable.
func (s *server) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", s.authorization)
	send := s.call
	if request.ContentLength > smallRequestBytes || strings.HasPrefix(request.Header.Get("Content-Type"), "application/connect+") {
		send = s.streams.RoundTrip
	}
	response, err := send(request)
	if err != nil {
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			err = notSent{fmt.Errorf("%w; check `ca` in %s", err, ConfigFile)}
		}
		return nil, s.unavailable(request.Context(), "cannot reach", err)
	}
	response.Body = &responseBody{response.Body, request.Context(), s}
	return response, nil
}

func (s *server) unavailable(ctx context.Context, what string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return connect.Errorf(connect.CodeUnavailable, "%s %s: %v", what, s.address, err).WithCause(err)
}

type responseBody struct {
	io.ReadCloser
	ctx    context.Context
	server *server
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		// Without its cause, since an unexpected EOF would be taken for a fault of protocol.
		err = b.server.unavailable(b.ctx, "lost the connection to", errors.New(err.Error()))
	}
	return n, err
}
