package apiserver

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/server/replica/replicatest"
)

func TestOthersComeBetweenOneUsersLongRequests(t *testing.T) {
	t.Parallel()
	s := &Server{config: Config{Replica: replicatest.Start(t)}}
	heavy, light := &call{server: s, share: new(share)}, &call{server: s, share: new(share)}
	const long = 2 * longTurn
	var turns [][2]time.Time // only the engine's goroutine writes to it
	var calls sync.WaitGroup
	for range 3 {
		calls.Go(func() {
			if err := heavy.onEngine(t.Context(), func(*engine.Engine) error {
				began := time.Now()
				time.Sleep(long)
				turns = append(turns, [2]time.Time{began, time.Now()})
				return nil
			}); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if len(turns) != 3 || turns[1][0].Sub(turns[0][1]) < long || turns[2][0].Sub(turns[1][1]) < long {
		t.Errorf("the turns were %v, and want rests between them", turns)
	}
	heavy.share.set(time.Hour, time.Time{})
	if err := light.onEngine(t.Context(), func(*engine.Engine) error { return nil }); err != nil {
		t.Error(err)
	}
}

func TestOneUserCannotTakeEverySlotForPlans(t *testing.T) {
	s := &Server{planning: make(chan struct{}, 2)}
	user := func() *call { return &call{server: s, share: &share{planning: make(chan struct{}, 1)}} }
	heavy := user()
	if _, err := heavy.awaitPlanning(t.Context()); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := heavy.awaitPlanning(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a second plan of one user got %v", err)
	}
	if _, err := user().awaitPlanning(t.Context()); err != nil {
		t.Error(err)
	}
}
