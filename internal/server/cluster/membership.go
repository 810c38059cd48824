package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/codec"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/pki"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

const (
	// DefaultTokenLifetime is how long a join token lasts unless told otherwise.
	DefaultTokenLifetime = 24 * time.Hour
	maxTokenLifetime     = 366 * 24 * time.Hour

	reportTimeout = 2 * time.Second
	hashTimeout   = 30 * time.Second
)

func removed(peer pki.Identity) error {
	return refusal.New(refusal.Denied, "%s %s has been removed from the cluster; to bring it back, empty its data directory and join with a token from `%s`", peer.Kind, peer.Name, tokenCommand(peer.Kind))
}

// NewJoinToken records a token that admits daemons of one kind until it expires.
func (s *Server) NewJoinToken(e *engine.Engine, kind pki.Kind, lifetime time.Duration) (token string, expires time.Time, err error) {
	if lifetime <= 0 || lifetime > maxTokenLifetime {
		return "", expires, refusal.Field("lifetime", "a join token cannot last %s; give a time above zero and up to a year", lifetime)
	}
	until := e.Now().Add(lifetime)
	fresh := newJoinToken(kind, s.authority.Pin())
	commands := append(pruning(e.State(), tokenRecords, e.Now()), put(tokenRecords, fresh.hash(), expiring{until}))
	return fresh.String(), e.State().Wall(until).UTC(), e.Do(commands...)
}

// RevokeJoinTokens ends every join token, and says how many had not expired.
func RevokeJoinTokens(e *engine.Engine) (int, error) {
	if err := e.Do(pruning(e.State(), tokenRecords, e.Now())...); err != nil {
		return 0, err
	}
	var commands []state.Command
	for name := range all[expiring](e.State(), tokenRecords) {
		commands = append(commands, state.DeleteRecord{RecordKind: tokenRecords, Name: name})
	}
	return len(commands), e.Do(commands...)
}

func checkToken(view *state.State, token joinToken, now state.Time) error {
	if record, ok := get[expiring](view, tokenRecords, token.hash()); !ok || record.Expires <= now {
		return refusal.New(refusal.Denied, "the join token has expired or been revoked; make a new one with `%s`", tokenCommand(token.kind))
	}
	return nil
}

// bind gives a name to a key, unless another has it.
func bind(e *engine.Engine, id pki.Identity) error {
	view := e.State()
	switch known, bound := get[member](view, memberRecords(id.Kind), id.Name); {
	case revoked(view, id):
		return removed(id)
	case !bound:
		return e.Do(put(memberRecords(id.Kind), id.Name, member{Key: id.Key}))
	case known.Key != id.Key:
		return refusal.New(refusal.Denied, "another machine has joined as %s %s; choose another --name, or first run `stint %s remove %s`", id.Kind, id.Name, id.Kind, id.Name)
	}
	return nil
}

// AuthorizeNode checks that a request comes from the agent of the named node.
func (s *Server) AuthorizeNode(ctx context.Context, node string) error {
	peer, ok := pki.PeerFrom(ctx)
	if !ok || peer.Kind != pki.Node || peer.Name != node {
		return refusal.New(refusal.Denied, "only the agent that joined as node %q can speak for it", node)
	}
	if known, _ := get[member](s.replica.View(), memberRecords(pki.Node), node); known.Key == peer.Key {
		return nil
	}
	// A node that joined after a backup is certified, but unknown once that is restored.
	return s.replica.Do(ctx, func(e *engine.Engine) error { return bind(e, peer) })
}

// ClaimNode reserves a name for the agent in this server's own process.
func (s *Server) ClaimNode(e *engine.Engine, node string) error {
	key := s.credentials.Identity().Key
	if known, _ := get[member](e.State(), memberRecords(pki.Node), node); known.Key == key {
		return nil
	}
	return e.Do(put(memberRecords(pki.Node), node, member{Key: key}))
}

// RevokeNode shuts a node's agent out, as part of the change that removes the node.
func (s *Server) RevokeNode(e *engine.Engine, node string) error {
	now := e.Now()
	if err := e.Do(append(pruning(e.State(), revokedRecords, now), revocation(e.State(), pki.Node, node, now)...)...); err != nil {
		return err
	}
	go func() {
		// This returns once the revocation has committed.
		_ = s.replica.Do(s.ctx, func(*engine.Engine) error { return nil })
		s.dropRevoked()
	}()
	return nil
}

// RemoveServer takes a server's vote away and then calls change, which must
// commit the function that it is given: that revokes the server's key. In the
// other order a failure in between could leave a voter that nobody talks to.
func (s *Server) RemoveServer(ctx context.Context, name string, change func(func(*engine.Engine) error) error) error {
	s.changingMembers.Lock()
	defer s.changingMembers.Unlock()
	_, listed := s.replica.Status().Member(name)
	if listed {
		if err := s.checkSpare(ctx, name); err != nil {
			return err
		}
		if name == s.config.Name {
			if err := s.replica.StepDown(ctx); err != nil {
				s.config.Logger.Warn("could not hand leadership on", "error", err)
			}
			return replica.ErrNotLeader // the client asks the new leader
		}
		if err := s.replica.RemoveMember(ctx, name); err != nil {
			return err
		}
	}
	defer s.dropRevoked()
	return change(func(e *engine.Engine) error {
		commands := revocation(e.State(), pki.Server, name, 0)
		if !listed && commands == nil {
			return refusal.New(refusal.NotFound, "there is no server %q; `stint server list` shows them", name)
		}
		return e.Do(commands...)
	})
}

// checkSpare refuses to do without a server if the rest would have no majority.
func (s *Server) checkSpare(ctx context.Context, name string) error {
	var left, up int
	for _, server := range s.Survey(ctx, false) {
		if server.GetVoter() && server.GetName() != name {
			left++
			if server.GetReport() != nil {
				up++
			}
		}
	}
	switch {
	case left == 0:
		return refusal.New(refusal.Conflict, "%s is the cluster's only server; add another first", name)
	case up <= left/2:
		return refusal.New(refusal.Conflict, "without %s only %d of %d servers would be up, and %d are needed; first remove or repair those that are down", name, up, left, left/2+1)
	}
	return nil
}

// Survey asks every server for its account of itself.
func (s *Server) Survey(ctx context.Context, hash bool) []*stintv1.Server {
	timeout := reportTimeout
	if hash {
		timeout = hashTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	status := s.replica.Status()
	servers := make([]*stintv1.Server, len(status.Servers))
	var asking sync.WaitGroup
	for i, m := range status.Servers {
		server := &stintv1.Server{Name: m.Name, Address: m.Address, Voter: m.Voter, Leader: m.Name == status.Leader}
		if skew, known := s.replica.Skews()[m.Name]; known {
			server.ClockSkew = durationpb.New(skew)
		}
		servers[i] = server
		asking.Go(func() {
			var err error
			if server.Report, err = s.askReport(ctx, m, hash); err != nil {
				server.Error = messageOf(err)
			}
		})
	}
	asking.Wait()
	return servers
}

func (s *Server) askReport(ctx context.Context, server replica.Member, hash bool) (*stintv1.ServerReport, error) {
	if server.Name == s.config.Name {
		return s.report(hash)
	}
	response, err := peerAt(transportTo(s.transport, server.Address)).ReportServer(ctx, &stintv1.ReportServerRequest{Hash: hash})
	return response.GetReport(), err
}

func (s *Server) report(hash bool) (*stintv1.ServerReport, error) {
	view := s.replica.View()
	report := &stintv1.ServerReport{Release: s.config.Release, StateVersion: view.Version(), Snapshot: DescribeSnapshot(s.replica.LastSnapshot())}
	status := s.replica.Status()
	report.LogFormat = codec.EntryVersion
	if status.Trouble != nil {
		report.DiskError = status.Trouble.Error()
	}
	if status.Stuck != nil {
		report.Fault = wire.Text("its state is stuck: " + status.Stuck.Error())
	} else if warning := status.Faults.Warning(); warning != "" {
		report.Fault = wire.Text(warning + ": " + status.Faults.Cause.Error())
	}
	if hash {
		sum, err := codec.Hash(view)
		if err != nil {
			return nil, err
		}
		report.StateHash = fmt.Sprintf("%x", sum)
	}
	return report, nil
}

// DescribeSnapshot returns the API's form of a snapshot's figures, or nil for none.
func DescribeSnapshot(stats codec.Stats) *stintv1.Snapshot {
	if stats.Bytes == 0 {
		return nil
	}
	return &stintv1.Snapshot{StateVersion: stats.Version, Tasks: int64(stats.Tasks), Bytes: stats.Bytes, UncompressedBytes: stats.Uncompressed, Took: durationpb.New(stats.Took)}
}
