package cluster

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/pki"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

const patience = 60 * time.Second

var quiet = slog.New(slog.DiscardHandler)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
}

// eventually repeats try until it succeeds.
func eventually(t testing.TB, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// testServer answers /echo, on the leader, with its name, the caller's address
// and then the request's body as it comes; and /node/NAME for that node's agent.
type testServer struct {
	*Server
	close func() error
}

func (s testServer) address() string { return s.config.Advertise }

func tryServer(t *testing.T, j Joining) (testServer, error) { return tryServerAt(t, "127.0.0.1:0", j) }

func tryServerAt(t *testing.T, address string, j Joining) (testServer, error) {
	listener, err := net.Listen("tcp", address)
	check(t, err)
	if j.Logger = quiet; j.Dir == "" {
		j.Dir = t.TempDir()
	}
	s, err := Open(t.Context(), ServerConfig{
		Joining: j, Listener: listener, Advertise: listener.Addr().String(),
		Replica:    replica.Config{Engine: engine.DefaultOptions()},
		GrantAdmin: func(e *engine.Engine, user, secret string) error { return e.Do(put("admin", user, secret)) },
	})
	if err != nil {
		return testServer{}, err
	}
	hold := func(w http.ResponseWriter, r *http.Request) {
		for buffer := make([]byte, 100); http.NewResponseController(w).Flush() == nil; {
			n, err := r.Body.Read(buffer)
			if _, _ = w.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	mux := http.NewServeMux()
	mux.Handle("/echo", s.OnLeader(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		fmt.Fprintln(w, s.Name(), r.RemoteAddr)
		hold(w, r)
	})))
	mux.HandleFunc("/node/{name}", func(w http.ResponseWriter, r *http.Request) {
		if err := s.AuthorizeNode(r.Context(), r.PathValue("name")); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		hold(w, r)
	})
	s.Serve(mux)
	sessions := connect.NewServer()
	stintv1connect.RegisterAgentServiceHandler(sessions, echoingHub{server: s})
	s.ServeSessions(sessions)
	started := testServer{s, sync.OnceValue(s.Close)}
	t.Cleanup(func() { _ = started.close() })
	return started, nil
}

func startServer(t *testing.T, j Joining) testServer {
	t.Helper()
	return startServerAt(t, "127.0.0.1:0", j)
}

func startServerAt(t *testing.T, address string, j Joining) testServer {
	t.Helper()
	s, err := tryServerAt(t, address, j)
	check(t, err)
	select {
	case <-s.Ready():
	case <-s.Done():
		t.Fatal(s.close())
	case <-time.After(patience):
		t.Fatal("the server did not become ready")
	}
	return s
}

type servers []testServer

func startServers(t *testing.T, count int) servers {
	t.Helper()
	all := servers{startServer(t, Joining{Name: "s0"})}
	for i := 1; i < count; i++ {
		// Each joins through the newest, which is a follower from the third on.
		all = append(all, startServer(t, Joining{Name: fmt.Sprint("s", i), Servers: []string{all[i-1].address()}, Token: all.token(t, pki.Server, time.Hour)}))
	}
	return all
}

// onLeader repeats do until it succeeds on a leader, and returns that.
func (all servers) onLeader(t *testing.T, do func(testServer) error) (leader testServer) {
	t.Helper()
	eventually(t, func() error {
		for _, leader = range all {
			if leader.replica.Status().Leading {
				return do(leader)
			}
		}
		return replica.ErrNotLeader
	})
	return leader
}

func (all servers) change(t *testing.T, do func(testServer, *engine.Engine) error) testServer {
	t.Helper()
	return all.onLeader(t, func(s testServer) error {
		return s.replica.Do(t.Context(), func(e *engine.Engine) error { return do(s, e) })
	})
}

func (all servers) leader(t *testing.T) testServer {
	return all.change(t, func(testServer, *engine.Engine) error { return nil })
}

func (all servers) without(gone testServer) (rest servers) {
	for _, s := range all {
		if s.Server != gone.Server {
			rest = append(rest, s)
		}
	}
	return rest
}

func (all servers) token(t *testing.T, kind pki.Kind, lifetime time.Duration) (token string) {
	t.Helper()
	all.change(t, func(s testServer, e *engine.Engine) (err error) {
		token, _, err = s.NewJoinToken(e, kind, lifetime)
		return err
	})
	return token
}

func (s testServer) remove(ctx context.Context, name string) error {
	return s.RemoveServer(ctx, name, func(revoke func(*engine.Engine) error) error { return s.replica.Do(ctx, revoke) })
}

func (s testServer) joinNode(t *testing.T, dir, name, token string) (*Link, error) {
	link, err := Connect(t.Context(), Joining{Dir: dir, Name: name, Servers: []string{s.address()}, Token: token, Logger: quiet})
	if err == nil {
		t.Cleanup(link.Close)
	}
	return link, err
}

// call returns a response's body, as an error unless its status is OK.
func call(transport http.RoundTripper, url, body string) (string, error) {
	response, err := (&http.Client{Transport: transport}).Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, text)
	}
	return string(text), err
}

// openStream starts a request whose body stays open.
func openStream(t *testing.T, transport http.RoundTripper, url string) (io.Writer, io.Reader) {
	t.Helper()
	body, send := io.Pipe()
	response, err := (&http.Client{Transport: transport}).Post(url, "application/json", body)
	check(t, err)
	t.Cleanup(func() { send.Close(); response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		t.Fatal(response.Status)
	}
	return send, response.Body
}
