package replica

import (
	"io"

	"github.com/hashicorp/raft"
)

// screenedTransport hands Raft only the requests that screen has passed.
type screenedTransport struct {
	*raft.NetworkTransport
	passed chan raft.RPC
}

// Consumer implements raft.Transport.
func (t screenedTransport) Consumer() <-chan raft.RPC { return t.passed }

// screen keeps a leader from going back over what this server has applied.
//
// Raft would refuse entries that follow one which it has only in a snapshot.
// The leader then goes further back, and ends by sending its own snapshot, which
// is no use if it is older. That goes on until the leader takes a newer one, and
// so for ever if it needs this server for its majority.
func (r *Replica) screen(t screenedTransport) {
	for {
		select {
		case <-r.ctx.Done():
			return
		case rpc := <-t.NetworkTransport.Consumer():
			switch request := rpc.Command.(type) {
			case *raft.AppendEntriesRequest:
				skipApplied(request, r.raft.AppliedIndex())
			case *raft.InstallSnapshotRequest:
				if request.LastLogIndex <= r.raft.AppliedIndex() && request.Term == r.raft.CurrentTerm() {
					_, err := io.Copy(io.Discard, rpc.Reader)
					rpc.Respond(&raft.InstallSnapshotResponse{Term: request.Term, Success: err == nil}, err)
					continue
				}
			}
			select {
			case <-r.ctx.Done():
			case t.passed <- rpc:
			}
		}
	}
}

// skipApplied takes out of a request what needs no check: applied entries are
// committed, so every leader that Raft will listen to has the same.
func skipApplied(request *raft.AppendEntriesRequest, applied uint64) {
	if request.PrevLogEntry > applied {
		return
	}
	// What follows the request's entries here may be a deposed leader's.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
	request.Entries = request.Entries[min(applied-request.PrevLogEntry, uint64(len(request.Entries))):]
	request.PrevLogEntry, request.PrevLogTerm = 0, 0
}
