package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/codec"
)

func TestALoneVoterLeadsWithoutWaitingForATimeout(t *testing.T) {
	t.Parallel()
	config := loneConfig(t.TempDir())
	config.ElectionTimeout = time.Hour
	check(t, openLeading(t, config).Close())
	openLeading(t, config)
}

func TestWaitingRequestsShareEntries(t *testing.T) {
	t.Parallel()
	r := openLeading(t, loneConfig(t.TempDir()))
	term, err := r.leading()
	check(t, err)
	before, queued := r.raft.LastIndex(), make(chan struct{})
	term.Go(func(*engine.Engine) error { <-queued; return nil }, nil)
	for i := range 500 {
		term.Go(note(fmt.Sprint(i), 10), nil)
	}
	close(queued)
	check(t, r.Do(t.Context(), note("last", 10)))
	if entries := r.raft.LastIndex() - before; entries > 3 || !hasNote(r.View(), "499") {
		t.Errorf("501 requests took %d entries", entries)
	}
}

func TestAFeedMissesNoBatch(t *testing.T) {
	t.Parallel()
	r := openLeading(t, loneConfig(t.TempDir()))
	var seen atomic.Uint64
	var writers sync.WaitGroup
	for i := range 100 {
		writers.Go(func() { check(t, r.Do(t.Context(), note(fmt.Sprint(i), 10))) })
	}
	r.Lead(func(term *Term) {
		seen.Store(term.First().Version())
		for batches, ok := term.Next(); ok; batches, ok = term.Next() {
			for _, batch := range batches {
				if before := seen.Swap(batch.View.Version()); batch.Entry.After != before {
					t.Errorf("a batch after %d follows %d", before, batch.Entry.After)
				}
			}
		}
	})
	writers.Wait()
	eventually(t, "the feed has caught up", func() bool { return seen.Load() == r.View().Version() })
}

func TestACancelledRequestNeverRunsLate(t *testing.T) {
	t.Parallel()
	r := openLeading(t, loneConfig(t.TempDir()))
	term, err := r.leading()
	check(t, err)
	release := make(chan struct{})
	term.Go(func(*engine.Engine) error { <-release; return nil }, nil)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := r.Do(ctx, note("late", 1)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	close(release)
	if hasNote(trio{r}.converge(t), "late") {
		t.Error("it ran after its caller had gone")
	}
}

func TestEntriesPlannedElsewhereAreSkipped(t *testing.T) {
	m := newMachine(slog.New(slog.DiscardHandler), 1<<20, (*state.State).ApplyEntry, func(err error) { t.Error(err) })
	entry := func(name string, after, planned, term uint64) *raft.Log {
		data, err := codec.EncodeEntry(state.Entry{After: after, Commands: []state.Command{state.PutRecord{RecordKind: "note", Name: name}}})
		check(t, err)
		return &raft.Log{Term: term, Data: data, Extensions: m.expect(planned, nil)}
	}
	verdicts := m.ApplyBatch([]*raft.Log{entry("a", 0, 2, 2), entry("term", 1, 2, 3), entry("version", 2, 3, 3), entry("b", 1, 3, 3)})
	view := m.view.Load()
	if fmt.Sprint(verdicts) != "[true false false true]" || !hasNote(view, "b") || view.Version() != 2 {
		t.Errorf("got %v at version %d", verdicts, view.Version())
	}
}

func TestAnUnknownCommandHaltsTheServerForGood(t *testing.T) {
	t.Parallel()
	config := loneConfig(t.TempDir())
	r := openLeading(t, config)
	data, err := codec.EncodeEntry(state.Entry{Commands: []state.Command{futureCommand{}}})
	check(t, err)
	r.raft.ApplyLog(raft.Log{Data: data, Extensions: r.machine.expect(r.Status().Term, nil)}, 0)
	for range 2 {
		<-r.Done()
		if err := r.Err(); err == nil || !strings.Contains(err.Error(), "unknown to this release") {
			t.Errorf("got %v", err)
		}
		check(t, r.Close())
		r = open(t, config)
	}
}

type futureCommand struct{ state.Tick }

func (futureCommand) Kind() state.Kind { return state.LastKind + 1 }

func TestACutOffLeaderAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	replicas := startTrio(t, 0)
	old := replicas.write(t, "before")
	wireOf(old).setCut(true)
	if err := old.Do(t.Context(), note("unheard", 1)); !errors.Is(err, ErrUnknownOutcome) && !errors.Is(err, ErrNotLeader) {
		t.Errorf("a write without a majority got %v", err)
	}
	replicas.without(old).write(t, "after")
	if _, err := old.Current(t.Context()); !errors.Is(err, ErrNotLeader) || hasNote(old.View(), "unheard") {
		t.Errorf("the old leader showed a stale or uncommitted state: %v", err)
	}
	wireOf(old).setCut(false)
	if view := replicas.converge(t); !hasNote(view, "before") || !hasNote(view, "after") || hasNote(view, "unheard") {
		t.Error("the wrong changes took effect")
	}
}

func TestTheLeaderNamesAServerWhileItCannotReachIt(t *testing.T) {
	t.Parallel()
	replicas := startTrio(t, 0)
	cut := replicas.without(replicas.write(t, "first"))[0]
	leaderMisses := func(names ...string) func() bool {
		return func() bool {
			return slices.ContainsFunc(replicas, func(r *Replica) bool {
				status := r.Status()
				return status.Leading && slices.Equal(status.Unreachable, names)
			})
		}
	}
	wireOf(cut).setCut(true)
	eventually(t, "it is missed", leaderMisses(cut.config.Name))
	wireOf(cut).setCut(false)
	eventually(t, "it is back", leaderMisses())
}

func TestNoAcknowledgedWriteIsLostAsLeadersFail(t *testing.T) {
	t.Parallel()
	replicas := startTrio(t, 64<<10)
	var (
		writers      sync.WaitGroup
		stop         atomic.Bool
		acknowledged sync.Map
	)
	for writer := range 4 {
		writers.Go(func() {
			for i := 0; !stop.Load(); i++ {
				name := fmt.Sprint(writer, "-", i)
				replicas.write(t, name)
				acknowledged.Store(name, true)
				time.Sleep(2 * time.Millisecond) // a steady load that leaves the machine to others
			}
		})
	}
	for range 3 {
		old := replicas.write(t, "probe")
		wireOf(old).setCut(true)
		replicas.without(old).write(t, "probe")
		wireOf(old).setCut(false)
	}
	stop.Store(true)
	writers.Wait()
	view := replicas.converge(t)
	for name := range acknowledged.Range {
		if !hasNote(view, name.(string)) {
			t.Errorf("write %s was lost", name)
		}
	}
}

func TestAFollowerCatchesUpFromASnapshotAndRestartsFromIt(t *testing.T) {
	t.Parallel()
	replicas := startTrio(t, 0)
	behind := replicas.without(replicas.write(t, "first"))[0]
	wireOf(behind).setCut(true)
	rest := replicas.without(behind)
	for round := range 3 {
		rest.write(t, fmt.Sprint(round))
		rest.converge(t)
		for _, r := range rest {
			_, err := r.Snapshot(t.Context())
			check(t, err)
		}
	}
	wireOf(behind).setCut(false)
	replicas.converge(t)
	if behind.LastSnapshot().Bytes == 0 {
		t.Error("it caught up without a snapshot")
	}
	check(t, behind.Close())
	config := behind.config
	config.Network = nil
	if !hasNote(open(t, config).View(), "2") {
		t.Error("the leader's snapshot was not kept")
	}
}
