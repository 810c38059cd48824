// Package replicatest starts replicas for other packages' tests.
package replicatest

import (
	"log/slog"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

// Start returns a lone voter that already leads. It lasts as long as the test.
func Start(t testing.TB) *replica.Replica {
	t.Helper()
	return StartIn(t, t.TempDir(), engine.DefaultOptions())
}

// StartIn is Start on a given directory, which a closed replica may have used.
func StartIn(t testing.TB, dir string, options engine.Options) *replica.Replica {
	t.Helper()
	r, err := replica.Open(replica.Config{Dir: dir, Name: "server-1", Found: true, Engine: options, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	if _, err := r.Await(t.Context(), func(s replica.Status) bool { return s.Leading }); err != nil {
		t.Fatal(err)
	}
	return r
}
