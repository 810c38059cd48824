package replica

import (
	"io"
	"slices"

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
			case *raft.RequestPreVoteRequest:
				r.vouchFor(&request.RPCHeader)
			case *raft.RequestVoteRequest:
				r.vouchFor(&request.RPCHeader)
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

// vouchFor lets a candidate be judged by its log alone, as Raft's authors intend.
// The library also refuses one that is no voter by this server's list. But that
// list is stale if the candidate joined while this server was down, and only a
// leader can bring it up to date. The library uses the id for nothing else, and
// the network admits only the cluster's servers.
func (r *Replica) vouchFor(candidate *raft.RPCHeader) {
	voters := slices.DeleteFunc(slices.Clone(r.members()), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
	if len(voters) > 0 && !slices.ContainsFunc(voters, func(s raft.Server) bool { return string(s.ID) == string(candidate.ID) }) {
		candidate.ID = []byte(voters[0].ID)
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
