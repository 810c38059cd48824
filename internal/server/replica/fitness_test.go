package replica

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/codec"
)

// releases is what servers answer when asked for their format; one without an entry is silent.
type releases struct{ sync.Map }

func (r *releases) ask(_ context.Context, server Member) (int, error) {
	if format, up := r.Load(server.Name); up {
		return format.(int), nil
	}
	return 0, errors.New("no answer")
}

// writeAsOlderRelease commits an entry of version 1, and returns the leader that did.
func (replicas trio) writeAsOlderRelease(t *testing.T) *Replica {
	leader := replicas.onLeader(t, func(r *Replica) error {
		data, err := codec.EncodeEntry(state.Entry{After: 1 << 40}) // skipped, so that the leader's engine stays right
		check(t, err)
		data[0] = 1
		data = binary.BigEndian.AppendUint32(data[:len(data)-4], crc32.ChecksumIEEE(data[:len(data)-4]))
		return r.reconfigure(t.Context(), r.raft.ApplyLog(raft.Log{Data: data, Extensions: r.machine.expect(0, nil)}, 0))
	})
	for _, r := range replicas {
		eventually(t, "all have applied it", r.machine.upgrading.Load)
	}
	return leader
}

func TestANewServerWritesNothingUntilAMajorityCanReadIt(t *testing.T) {
	t.Parallel()
	var answers releases
	replicas := startTrio(t, 1, func(config *Config) { config.AskFormat = answers.ask }) // a snapshot is due after every entry
	old := replicas.writeAsOlderRelease(t)
	check(t, old.Close())
	rest := replicas.without(old)
	var elected *Replica
	eventually(t, "one says what it waits for", func() bool {
		for _, elected = range rest {
			if why := elected.Status().Declined; why != nil {
				return strings.Contains(why.Error(), "1 of 3 servers are up with the new release, and 2 are needed; upgrade or start s")
			}
		}
		return false
	})
	if err := elected.Do(t.Context(), note("early", 1)); !errors.Is(err, ErrNotLeader) {
		t.Errorf("got %v", err)
	}
	for _, r := range rest {
		if r.LastSnapshot().Bytes > 0 {
			t.Errorf("%s wrote a snapshot that an older release cannot read", r.config.Name)
		}
	}
	for _, r := range rest {
		answers.Store(r.config.Name, codec.EntryVersion)
	}
	rest.converge(t)
	for _, r := range rest {
		eventually(t, "it takes snapshots again", func() bool { return r.LastSnapshot().Bytes > 0 })
		if r.machine.upgrading.Load() || r.Status().Declined != nil {
			t.Errorf("%s still waits for the upgrade", r.config.Name)
		}
	}
}

func TestAnOlderServerLeadsForAsLongAsItIsUp(t *testing.T) {
	t.Parallel()
	var answers releases
	replicas := startTrio(t, 0, func(config *Config) { config.AskFormat = answers.ask })
	old := replicas.writeAsOlderRelease(t)
	for _, r := range replicas {
		answers.Store(r.config.Name, codec.EntryVersion)
	}
	answers.Store(old.config.Name, 0)
	before := old.Status().Term
	replicas.onLeader(t, func(r *Replica) error { return r.StepDown(t.Context()) })
	if leader := replicas.write(t, "after"); leader != old || leader.Status().Term < before+2 {
		t.Errorf("%s leads in term %d, after %s in %d", leader.config.Name, leader.Status().Term, old.config.Name, before)
	}
}
