package health

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// maxOutput bounds what is quoted of a failed command's output.
const maxOutput = 200

// Port is a task's port on this node.
type Port struct {
	Number int
	// Address is where the node's tasks are advertised, and so where it is checked.
	Address string
	// OrLoopback lets an answer on loopback pass too.
	OrLoopback bool
}

// ErrLoopbackOnly is in the chain of a failure to reach a task that listens, but not where it is advertised.
var ErrLoopbackOnly = errors.New("listen on $STINT_ADDRESS or 0.0.0.0, not on localhost")

func (p Port) dialHost(ctx context.Context, host string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(p.Number)))
}

func (p Port) dialLoopback(ctx context.Context) (net.Conn, error) {
	if conn, err := p.dialHost(ctx, "127.0.0.1"); !errors.Is(err, syscall.ECONNREFUSED) {
		return conn, err
	}
	return p.dialHost(ctx, "::1")
}

func (p Port) dial(ctx context.Context) (net.Conn, error) {
	if p.OrLoopback {
		if conn, err := p.dialLoopback(ctx); err == nil {
			return conn, nil
		}
	}
	conn, err := p.dialHost(ctx, p.Address)
	if err == nil {
		return conn, nil
	}
	address := net.JoinHostPort(p.Address, strconv.Itoa(p.Number))
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("the node cannot reach its own address %s; check its agent's --address: %w", address, err)
	}
	if conn, err := p.dialLoopback(ctx); err == nil {
		_ = conn.Close()
		// It may have begun to listen everywhere since the first try.
		if conn, err := p.dialHost(ctx, p.Address); err == nil {
			return conn, nil
		}
		return nil, fmt.Errorf("it listens only on loopback, so nobody can reach it at %s, where it is advertised; %w", address, ErrLoopbackOnly)
	}
	return nil, fmt.Errorf("nothing listens on port %d", p.Number)
}

// Transport reaches nothing but the port, whatever a request's address holds.
func (p Port) Transport() *http.Transport {
	return &http.Transport{
		DialContext:            func(ctx context.Context, _, _ string) (net.Conn, error) { return p.dial(ctx) },
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: 64 << 10,
	}
}

// TCP passes when the port accepts a connection.
func TCP(port Port) Probe {
	return func(ctx context.Context) error {
		conn, err := port.dial(ctx)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// HTTP passes when a GET of path is answered with a status from 200 to 399.
func HTTP(port Port, path string) Probe {
	transport := port.Transport()
	address := url.URL{Scheme: "http", Host: net.JoinHostPort("localhost", strconv.Itoa(port.Number))}
	target := address.String() + "/" + strings.TrimPrefix(path, "/")
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
		if err != nil {
			return err
		}
		request.Header.Set("User-Agent", "stint-health")
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode < http.StatusOK || response.StatusCode >= http.StatusBadRequest {
			return fmt.Errorf("GET %s answered %d", path, response.StatusCode)
		}
		return nil
	}
}

// Command passes when run, which is given a place for its output, returns 0.
func Command(run func(ctx context.Context, output io.Writer) (int, error)) Probe {
	return func(ctx context.Context) error {
		var output head
		code, err := run(ctx, &output)
		switch text := output.String(); {
		case err != nil:
			return err
		case code == 0:
			return nil
		case text == "":
			return fmt.Errorf("the command exited with %d", code)
		default:
			return fmt.Errorf("the command exited with %d: %q", code, text)
		}
	}
}

// head keeps the start of what is written to it, by any number of writers.
type head struct {
	mu   sync.Mutex
	kept []byte
}

func (h *head) Write(data []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kept = append(h.kept, data[:min(len(data), maxOutput-len(h.kept))]...)
	return len(data), nil
}

func (h *head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return string(bytes.TrimSpace(h.kept))
}
