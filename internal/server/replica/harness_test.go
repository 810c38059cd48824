package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/codec"
)

const patience = 60 * time.Second

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func loneConfig(dir string) Config {
	return Config{Dir: dir, Name: "a", Found: true, Engine: engine.DefaultOptions(), Logger: slog.New(slog.DiscardHandler)}
}

func open(t testing.TB, config Config) *Replica {
	t.Helper()
	r, err := Open(config)
	check(t, err)
	t.Cleanup(func() { check(t, r.Close()) })
	return r
}

func openLeading(t testing.TB, config Config) *Replica {
	t.Helper()
	r := open(t, config)
	eventually(t, "it leads", func() bool { return r.Status().Leading })
	return r
}

func note(name string, size int) func(*engine.Engine) error {
	return func(e *engine.Engine) error {
		return e.Do(state.PutRecord{RecordKind: "note", Name: name, Value: make([]byte, size)})
	}
}

func hasNote(view *state.State, name string) bool {
	_, ok := view.Record("note", name)
	return ok
}

// wire is a server's network on loopback, which can be cut.
type wire struct {
	net.Listener
	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

func (w *wire) keep(conn net.Conn) net.Conn {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.conns = append(w.conns, conn); w.cut {
		conn.Close()
	}
	return conn
}

func (w *wire) setCut(cut bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cut = cut
	for _, conn := range w.conns {
		conn.Close()
	}
	w.conns = nil
}

func (w *wire) Accept() (net.Conn, error) {
	conn, err := w.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return w.keep(conn), nil
}

func (w *wire) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return w.keep(conn), nil
}

type trio []*Replica

func wireOf(r *Replica) *wire { return r.config.Network.(*wire) }

func startTrio(t *testing.T, snapshotAfter int64, adjust ...func(*Config)) trio {
	t.Helper()
	var replicas trio
	for i := range 3 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		config := loneConfig(t.TempDir())
		config.Name, config.Found, config.Network = fmt.Sprint("s", i), i == 0, &wire{Listener: listener}
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug})).With("server", config.Name)
		config.ElectionTimeout, config.SnapshotAfter = 200*time.Millisecond, snapshotAfter
		for _, change := range adjust {
			change(&config)
		}
		replicas = append(replicas, open(t, config))
		replicas.onLeader(t, func(leader *Replica) error {
			return leader.PutMember(t.Context(), Member{config.Name, listener.Addr().String(), true})
		})
	}
	// A server votes only for those that it knows to be members.
	eventually(t, "all know each other", func() bool {
		return !slices.ContainsFunc(replicas, func(r *Replica) bool { return len(r.members()) < len(replicas) })
	})
	return replicas
}

// onLeader repeats do until it succeeds, and returns the replica on which it did.
func (replicas trio) onLeader(t testing.TB, do func(*Replica) error) (leader *Replica) {
	t.Helper()
	eventually(t, "a leader takes the request", func() bool {
		for _, leader = range replicas {
			if leader.Status().Leading {
				err := do(leader)
				if !errors.Is(err, ErrNotLeader) && !errors.Is(err, ErrUnknownOutcome) {
					check(t, err)
					return true
				}
			}
		}
		return false
	})
	return leader
}

func (replicas trio) write(t testing.TB, name string) *Replica {
	t.Helper()
	return replicas.onLeader(t, func(r *Replica) error { return r.Do(t.Context(), note(name, 100)) })
}

func (replicas trio) without(r *Replica) trio {
	return slices.DeleteFunc(slices.Clone(replicas), func(other *Replica) bool { return other == r })
}

// converge waits for one state everywhere, and returns it.
func (replicas trio) converge(t *testing.T) *state.State {
	t.Helper()
	replicas.write(t, "last")
	eventually(t, "all have one state", func() bool {
		hashes := map[[32]byte]bool{}
		for _, r := range replicas {
			hash, err := codec.Hash(r.View())
			check(t, err)
			hashes[hash] = true
		}
		return len(hashes) == 1
	})
	return replicas[0].View()
}
