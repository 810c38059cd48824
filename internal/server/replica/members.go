package replica

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

// Member is a server of the cluster.
type Member struct {
	Name    string
	Address string
	// Voter is false while a new server catches up.
	Voter bool
}

// Status is what one server knows of the cluster's leadership.
type Status struct {
	Name string
	// Leader is a server's name, or empty if none is known.
	Leader string
	// Leading says that this server is the leader, and ready to serve.
	Leading bool
	Term    uint64
	Servers []Member
	// Unreachable names those that this server, as the leader, does not reach.
	Unreachable []string
	// Trouble is why this server's last write to its disk failed, if it did.
	Trouble error
	// Stuck is why it could not apply an entry, so that its view stays behind.
	Stuck error
	// Declined is why it does not lead, though it has been elected.
	Declined error
	// Faults has a pause only while the server leads with one.
	Faults Faults
}

// Addresses lists where the servers are.
func (s Status) Addresses() []string {
	addresses := make([]string, len(s.Servers))
	for i, server := range s.Servers {
		addresses[i] = server.Address
	}
	return addresses
}

// Member finds a server by name.
func (s Status) Member(name string) (Member, bool) {
	for _, member := range s.Servers {
		if member.Name == name {
			return member, true
		}
	}
	return Member{}, false
}

// Leading is Status().Leading, at less cost.
func (r *Replica) Leading() bool {
	_, err := r.leading()
	return err == nil
}

// OutOfTouch returns how long it is since this server led, or heard from one that did.
func (r *Replica) OutOfTouch() time.Duration {
	if r.raft.State() == raft.Leader {
		return 0
	}
	return time.Since(r.raft.LastContact())
}

// Stuck is Status().Stuck, at less cost.
func (r *Replica) Stuck() error { return load(&r.machine.stuck) }

// Status returns what this server knows now.
func (r *Replica) Status() Status {
	_, leader := r.raft.LeaderWithID()
	status := Status{Name: r.config.Name, Leader: string(leader), Term: r.raft.CurrentTerm(), Trouble: r.storage.trouble()}
	status.Stuck, status.Declined = r.Stuck(), load(&r.declined)
	if term, err := r.leading(); err == nil {
		status.Leading, status.Faults = true, term.faults
	}
	status.Faults.Count = r.breaker.count()
	for _, server := range r.members() {
		status.Servers = append(status.Servers, Member{string(server.ID), string(server.Address), server.Suffrage == raft.Voter})
		if term, _ := r.unreached.Load(server.ID); status.Leading && term == status.Term {
			status.Unreachable = append(status.Unreachable, string(server.ID))
		}
	}
	return status
}

func (r *Replica) noteContact(seen *raft.Observation) {
	switch data := seen.Data.(type) {
	case raft.FailedHeartbeatObservation:
		r.unreached.Store(data.PeerID, seen.Raft.CurrentTerm())
	case raft.ResumedHeartbeatObservation:
		r.unreached.Delete(data.PeerID)
	case raft.PeerObservation:
		r.unreached.Delete(data.Peer.ID)
	}
}

// WatchStatus returns Status, and a channel that is closed when the leader or
// the members may have changed.
func (r *Replica) WatchStatus() (Status, <-chan struct{}) {
	next := r.changed.next()
	return r.Status(), next
}

// Await waits until Status satisfies ready, which must depend on leadership alone.
func (r *Replica) Await(ctx context.Context, ready func(Status) bool) (Status, error) {
	for {
		status, changed := r.WatchStatus()
		if ready(status) {
			return status, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return status, ctx.Err()
		case <-r.ctx.Done():
			return status, context.Cause(r.ctx)
		}
	}
}

func (r *Replica) members() []raft.Server { return r.raft.GetConfiguration().Configuration().Servers }

func (r *Replica) alone() bool {
	members := r.members()
	return len(members) == 1 && string(members[0].ID) == r.config.Name
}

// PutMember adds a server, promotes it to a voter or changes its address. It
// never demotes one.
func (r *Replica) PutMember(ctx context.Context, member Member) error {
	add := r.raft.AddNonvoter
	if member.Voter {
		add = r.raft.AddVoter
	}
	return r.reconfigure(ctx, add(raft.ServerID(member.Name), raft.ServerAddress(member.Address), 0, r.changeTimeout()))
}

// RemoveMember takes a server out of the cluster.
func (r *Replica) RemoveMember(ctx context.Context, name string) error {
	return r.reconfigure(ctx, r.raft.RemoveServer(raft.ServerID(name), 0, r.changeTimeout()))
}

// StepDown hands leadership to the most up-to-date of the other voters.
func (r *Replica) StepDown(ctx context.Context) error {
	return r.reconfigure(ctx, r.raft.LeadershipTransfer())
}

// ElectionTimeout is the silence after which the server stands for election.
func (r *Replica) ElectionTimeout() time.Duration { return r.config.ElectionTimeout }

func (r *Replica) changeTimeout() time.Duration { return 10 * r.config.ElectionTimeout }

func (r *Replica) reconfigure(ctx context.Context, future raft.Future) error {
	defer r.changed.fire()
	switch err := r.await(ctx, future); {
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress), errors.Is(err, raft.ErrEnqueueTimeout):
		return ErrNotLeader
	case errors.Is(err, raft.ErrLeadershipLost), errors.Is(err, raft.ErrRaftShutdown):
		return fmt.Errorf("%w: %s", ErrUnknownOutcome, err.Error())
	default:
		return err
	}
}
