package replica

import (
	"bytes"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/codec"
)

// A leader that was elected while a follower loaded its predecessor's snapshot
// starts from too far back.
func TestAFollowerAcceptsALeaderThatStartsBeforeItsSnapshot(t *testing.T) {
	t.Parallel()
	listen := func() *wire {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		return &wire{Listener: listener}
	}
	config := loneConfig(t.TempDir())
	config.Found, config.Network, config.ElectionTimeout = false, listen(), time.Hour
	follower, address := open(t, config), raft.ServerAddress(config.Network.Addr().String())
	leader := newTransport(listen(), "leader", raftLogger(slog.New(slog.DiscardHandler))).(screenedTransport)
	defer leader.Close()
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("leader"), Addr: []byte(leader.LocalAddr())}

	install := func(term, index uint64) {
		t.Helper()
		var data bytes.Buffer
		_, err := codec.WriteSnapshot(&data, state.New().Freeze())
		check(t, err)
		var response raft.InstallSnapshotResponse
		err = leader.InstallSnapshot("a", address, &raft.InstallSnapshotRequest{
			RPCHeader: header, SnapshotVersion: raft.SnapshotVersionMax, Term: term, LastLogIndex: index, LastLogTerm: 1, Size: int64(data.Len()),
			Configuration: raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{{ID: "leader", Address: leader.LocalAddr()}}}),
		}, &response, &data)
		if err != nil || !response.Success {
			t.Errorf("the snapshot up to %d is refused: %v", index, err)
		}
	}
	// Entries up to 10 are of the first term.
	send := func(term, after, last, committed uint64) {
		t.Helper()
		request := &raft.AppendEntriesRequest{RPCHeader: header, Term: term, PrevLogEntry: after, PrevLogTerm: 1, LeaderCommitIndex: committed}
		for index := after + 1; index <= last; index++ {
			entry := &raft.Log{Index: index, Term: 1, Type: raft.LogNoop}
			if index > 10 {
				entry.Term = term
			}
			request.Entries = append(request.Entries, entry)
		}
		var response raft.AppendEntriesResponse
		if err := leader.AppendEntries("a", address, request, &response); err != nil || !response.Success {
			t.Errorf("entries %d to %d are refused: %v", after+1, last, err)
		}
	}
	expect := func(applied, last uint64) {
		t.Helper()
		if a, l := follower.raft.AppliedIndex(), follower.raft.LastIndex(); a != applied || l != last {
			t.Errorf("%d of %d entries are applied, want %d of %d", a, l, applied, last)
		}
	}

	install(1, 10)
	send(1, 10, 13, 10)
	send(2, 3, 6, 12)
	install(2, 8)
	expect(10, 13)
	send(2, 8, 12, 12)
	expect(12, 12)
}
