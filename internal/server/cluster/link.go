package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/pki"
)

const (
	dialTimeout = 3 * time.Second
	callTimeout = 10 * time.Second
)

// Link is a daemon's way to the cluster's leader.
type Link struct {
	// dir is where addresses are stored, unless it is empty.
	dir         string
	credentials *pki.Credentials
	transport   *http.Transport
	logger      *slog.Logger
	// given are the addresses from the command line, which are never forgotten.
	given []string

	mu    sync.Mutex
	heard []string
}

func newLink(dir string, given []string, credentials *pki.Credentials, logger *slog.Logger) *Link {
	stored, _ := os.ReadFile(filepath.Join(dir, addressesFile)) // only a hint
	return &Link{dir: dir, credentials: credentials, transport: newTransport(credentials.ClientTLS()), logger: logger,
		given: given, heard: strings.Fields(string(stored))}
}

func newTransport(config *tls.Config) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	return &http.Transport{
		Protocols:           &protocols,
		TLSClientConfig:     config,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout: callTimeout,
		IdleConnTimeout:     30 * time.Second,
		DisableCompression:  true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 10 * time.Second},
	}
}

func transportTo(transport *http.Transport, address string) connect.Transport {
	// Without compressors: gzip clears most of a megabyte for each message, however small.
	return connecthttp.NewTransport(&http.Client{Transport: transport}, "https://"+address, connecthttp.WithReadMaxBytes(MaxMessage), connecthttp.WithCompressors())
}

func peerAt(transport connect.Transport) stintv1connect.PeerServiceClient {
	return stintv1connect.NewPeerServiceClient(connect.NewClient(transport))
}

// Name returns the name under which the daemon joined.
func (l *Link) Name() string { return l.credentials.Identity().Name }

// Close drops the connections that are not in use.
func (l *Link) Close() { l.transport.CloseIdleConnections() }

func (l *Link) addresses() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(l.given, l.heard))))
}

// Remember stores the servers' addresses, for the next search for a leader.
func (l *Link) Remember(addresses []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A server that has just founded or restored a cluster has its name for an address, until it has announced itself.
	unplaced := func(address string) bool { return !strings.Contains(address, ":") }
	if slices.Equal(l.heard, addresses) || slices.ContainsFunc(addresses, unplaced) {
		return
	}
	if l.heard = addresses; l.dir == "" {
		return
	}
	if err := storeAddresses(l.dir, addresses); err != nil {
		l.logger.Warn("cannot store the servers' addresses", "error", err)
	}
}

func storeAddresses(dir string, addresses []string) error {
	return durable.WriteFile(filepath.Join(dir, addressesFile), []byte(strings.Join(addresses, "\n")+"\n"))
}

// Leader returns a transport to the server that leads now.
func (l *Link) Leader(ctx context.Context) (connect.Transport, error) {
	return l.findLeader(ctx, func(ctx context.Context, address string, request *stintv1.FindLeaderRequest) (*stintv1.FindLeaderResponse, func() connect.Transport, error) {
		transport := transportTo(l.transport, address)
		response, err := peerAt(transport).FindLeader(ctx, request)
		return response, func() connect.Transport { return transport }, err
	})
}

// enquiry asks one server whether it leads. Whatever it has opened closes with
// ctx, unless keep is called first.
type enquiry func(ctx context.Context, address string, request *stintv1.FindLeaderRequest) (response *stintv1.FindLeaderResponse, keep func() connect.Transport, err error)

// findLeader asks every server at once, so that one that is down or frozen costs no time.
func (l *Link) findLeader(ctx context.Context, enquire enquiry) (connect.Transport, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	type answer struct {
		address  string
		response *stintv1.FindLeaderResponse
		keep     func() connect.Transport
		err      error
	}
	var (
		answers  = make(chan answer)
		asked    []string
		failures []string
		pending  int
	)
	ask := func(addresses []string) {
		fresh := slices.DeleteFunc(slices.Clone(addresses), func(a string) bool { return slices.Contains(asked, a) })
		asked = slices.Concat(asked, fresh)
		request := &stintv1.FindLeaderRequest{Asking: asked}
		pending += len(fresh)
		for _, address := range fresh {
			go func() {
				response, keep, err := enquire(ctx, address, request)
				select {
				case answers <- answer{address, response, keep, err}:
				case <-ctx.Done():
				}
			}()
		}
	}
	for ask(l.addresses()); pending > 0 && ctx.Err() == nil; pending-- {
		select {
		case <-ctx.Done():
			failures = append(failures, "the rest did not answer")
		case a := <-answers:
			switch {
			case connect.CodeOf(a.err) == connect.CodePermissionDenied:
				return nil, a.err
			case a.err != nil:
				failures = append(failures, fmt.Sprintf("%s: %s", a.address, messageOf(a.err)))
			case a.response.GetLeading():
				l.Remember(a.response.GetAddresses())
				return a.keep(), nil
			default:
				failures = append(failures, a.address+" does not lead")
				ask(a.response.GetAddresses())
			}
		}
	}
	if len(asked) == 0 {
		return nil, errors.New("no server's address is known; give one with --join")
	}
	return nil, fmt.Errorf("found no leader (%s)", strings.Join(failures, "; "))
}

func messageOf(err error) string {
	if failure, ok := errors.AsType[*connect.Error](err); ok {
		return failure.Message()
	}
	return err.Error()
}

// Maintain renews the daemon's certificate whenever that is due, until ctx ends.
func (l *Link) Maintain(ctx context.Context) {
	// Spread out, since a fleet tends to start and to fall due together.
	pause := func() time.Duration { return 5*time.Minute + rand.N(5*time.Minute) }
	due := func() bool { return time.Now().After(l.credentials.RenewAt()) }
	wait := pause()
	if due() {
		wait = 0
	}
	for sleep(ctx, wait) {
		wait = pause()
		if due() {
			leader, err := l.Leader(ctx)
			if err == nil {
				err = l.renew(ctx, leader)
			}
			if err != nil && ctx.Err() == nil {
				l.logger.Warn("cannot renew the certificate yet", "expires", l.credentials.Expiry(), "error", err)
				wait /= 10
			}
		}
	}
}

func (l *Link) renew(ctx context.Context, leader connect.Transport) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := peerAt(leader).RenewCertificate(ctx, &stintv1.RenewCertificateRequest{})
	if err != nil {
		return err
	}
	return l.credentials.Install(response.GetCertificates())
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
