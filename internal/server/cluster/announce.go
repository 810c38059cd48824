package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/format/codec"
	"github.com/stint-scheduler/stint/internal/pki"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

// keepAnnounced tells the leader where this server is and what it can read: at
// the start, and whenever the leader falls silent, which is also how a server
// learns that it has been removed.
func (s *Server) keepAnnounced() {
	ready := sync.OnceFunc(func() { close(s.ready) })
	for failures := 0; s.ctx.Err() == nil; {
		status, changed := s.replica.WatchStatus()
		err := s.becomeVoter()
		if code := connect.CodeOf(err); code == connect.CodePermissionDenied || code == connect.CodeFailedPrecondition {
			s.stop(errors.New(messageOf(err)))
			return
		}
		if err != nil {
			if failures++; failures%20 == 3 {
				s.config.Logger.Warn("waiting for a leader", "error", messageOf(err))
			}
			if status.Leader != "" {
				changed = nil // the trouble lies elsewhere, and Raft's events are no news
			}
			select {
			case <-changed:
			case <-time.After(min(time.Duration(failures)*100*time.Millisecond, 2*time.Second)):
			case <-s.ctx.Done():
			}
			continue
		}
		failures = 0
		ready()
		_, _ = s.replica.Await(s.ctx, func(now replica.Status) bool { return now.Leader == "" })
	}
}

func (s *Server) becomeVoter() error {
	request := &stintv1.AnnounceRequest{Address: s.config.Advertise, LogFormat: codec.EntryVersion, LastCommandKind: uint32(state.LastKind)}
	for {
		response, err := s.announceToLeader(request)
		if err != nil {
			return err
		}
		if response.GetVoter() && !exists(s.config.Dir, voterFile) {
			if err := durable.WriteFile(filepath.Join(s.config.Dir, voterFile), nil); err != nil {
				return err
			}
		}
		// A voter waits too: until it has replayed its log, its view is an old one, or empty.
		if err := s.catchUp(response.GetStateVersion()); err != nil || response.GetVoter() {
			return err
		}
		request.CaughtUp = true
	}
}

func (s *Server) catchUp(version uint64) error {
	for view, next := s.replica.Watch(); view.Version() < version; view, next = s.replica.Watch() {
		select {
		case <-next:
		case <-s.ctx.Done():
			return s.ctx.Err()
		case <-time.After(callTimeout):
			if trouble := cmp.Or(s.replica.Status().Trouble, s.replica.Stuck()); trouble != nil {
				return trouble
			}
			return fmt.Errorf("the leader has sent nothing lately; check that it can reach %s, or set --advertise", s.config.Advertise)
		}
	}
	return nil
}

func (s *Server) announceToLeader(request *stintv1.AnnounceRequest) (*stintv1.AnnounceResponse, error) {
	ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
	defer cancel()
	status := s.replica.Status()
	if _, listed := status.Member(status.Name); listed && len(status.Servers) == 1 {
		status, _ = s.replica.Await(ctx, func(now replica.Status) bool { return now.Leading })
	}
	if status.Leading {
		response, err := s.announce(ctx, s.credentials.Identity(), request)
		s.link.Remember(s.replica.Status().Addresses())
		return response, apiError(err)
	}
	if len(status.Servers) > 0 {
		s.link.Remember(status.Addresses())
	}
	leader, err := s.link.Leader(ctx)
	if err != nil {
		return nil, err
	}
	return peerAt(leader).Announce(ctx, request)
}

// announce is the leader's side. A new server follows the log without a vote
// until it has caught up, so that it never weakens the majority.
func (s *Server) announce(ctx context.Context, peer pki.Identity, request *stintv1.AnnounceRequest) (*stintv1.AnnounceResponse, error) {
	if _, _, err := net.SplitHostPort(request.GetAddress()); err != nil {
		return nil, refusal.New(refusal.Invalid, "%q is not a host and port", request.GetAddress())
	}
	if !s.replica.Leading() {
		return nil, replica.ErrNotLeader
	} else if max(request.GetLogFormat(), 1) < codec.EntryVersion {
		return nil, refusal.New(refusal.Conflict, "server %s runs an older release than the cluster's log needs; upgrade it", peer.Name)
	}
	s.changingMembers.Lock()
	defer s.changingMembers.Unlock()
	status := s.replica.Status()
	for _, other := range status.Servers {
		if other.Address == request.GetAddress() && other.Name != peer.Name {
			return nil, refusal.New(refusal.Conflict, "%s is the address of server %s; remove that with `stint server remove %s`, or choose another", other.Address, other.Name, other.Name)
		}
	}
	err := s.replica.Do(ctx, func(e *engine.Engine) error {
		view := e.State()
		known, bound := get[member](view, memberRecords(pki.Server), peer.Name)
		// Only a founder is admitted without having joined.
		if known.Key != peer.Key && (bound || peer != s.credentials.Identity()) {
			return removed(peer)
		}
		var commands []state.Command
		if _, ok := OriginOf(view); !ok {
			commands = append(commands, put(clusterRecords, originName, Origin{ID: rand.Text(), Pin: s.authority.Pin()}))
		}
		if !bound {
			commands = append(commands, put(memberRecords(pki.Server), peer.Name, member{Key: peer.Key}))
		}
		return e.Do(commands...)
	})
	if err != nil {
		return nil, err
	}
	present, _ := status.Member(peer.Name)
	wanted := replica.Member{Name: peer.Name, Address: request.GetAddress(), Voter: present.Voter || request.GetCaughtUp()}
	if wanted != present {
		if err := s.replica.PutMember(ctx, wanted); err != nil {
			return nil, err
		}
		s.config.Logger.Info("placed a server", "server", wanted.Name, "address", wanted.Address, "voter", wanted.Voter)
	}
	return &stintv1.AnnounceResponse{Voter: wanted.Voter, StateVersion: s.replica.View().Version()}, nil
}

// askFormat is replica.Config.AskFormat.
func (s *Server) askFormat(ctx context.Context, server replica.Member) (int, error) {
	<-s.opened
	report, err := s.askReport(ctx, server, false)
	return int(report.GetLogFormat()), err
}

// askClock is replica.Config.AskClock.
func (s *Server) askClock(ctx context.Context, server replica.Member) (replica.Reading, error) {
	<-s.opened
	response, err := peerAt(transportTo(s.transport, server.Address)).ReadClock(ctx, &stintv1.ReadClockRequest{})
	return replica.Reading{Wall: state.Time(response.GetWall()), Elapsed: state.Time(response.GetElapsed())}, err
}
