package cluster

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/pki"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

const maxPeerRequest = 64 << 10

// peerService is the daemons' own service.
type peerService struct{ *Server }

func (s *Server) mountPeerService(mux *http.ServeMux) {
	service := connect.NewServer(func(next connect.ServerFunc) connect.ServerFunc {
		return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
			if err := checkPeer(ctx, spec.Procedure); err != nil {
				return apiError(err)
			}
			return apiError(next(ctx, spec, stream))
		}
	})
	stintv1connect.RegisterPeerServiceHandler(service, peerService{s})
	routes := http.NewServeMux()
	connecthttp.Mount(routes, service, connecthttp.WithReadMaxBytes(maxPeerRequest))
	local := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Anyone can call Join, and must not be able to hold a request open.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(callTimeout))
		routes.ServeHTTP(w, r)
	})
	mux.Handle("/"+stintv1connect.PeerServiceName+"/", local)
	// The rest speak for their caller's certificate, which cannot be forwarded.
	mux.Handle(stintv1connect.PeerServiceJoinProcedure, s.OnLeader(local))
}

// checkPeer says who may call what.
func checkPeer(ctx context.Context, procedure string) error {
	peer, certified := pki.PeerFrom(ctx)
	switch procedure {
	case stintv1connect.PeerServiceJoinProcedure:
		return nil
	case stintv1connect.PeerServiceFindLeaderProcedure:
		if certified {
			return nil
		}
	case stintv1connect.PeerServiceRenewCertificateProcedure:
		if peer.Kind == pki.Node {
			return nil
		}
	default:
		if peer.Kind == pki.Server {
			return nil
		}
	}
	return refusal.New(refusal.Denied, "%s is only for the cluster's own daemons", procedure)
}

// apiError gives an error the code that tells a client whether to try again.
func apiError(err error) error {
	if errors.Is(err, replica.ErrNotLeader) || errors.Is(err, replica.ErrUnknownOutcome) {
		return connect.NewError(connect.CodeUnavailable, err.Error())
	}
	return wire.FromError(err)
}

func (s peerService) Join(ctx context.Context, request *stintv1.JoinRequest) (*stintv1.JoinResponse, error) {
	id := pki.Identity{Kind: pki.Node, Name: request.GetName(), Key: pki.Fingerprint(request.GetPublicKey())}
	if request.GetServer() {
		id.Kind = pki.Server
	}
	token, err := parseJoinToken(request.GetToken(), id.Kind)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	}
	if err := checkToken(s.replica.View(), token, s.replica.Now()); err != nil {
		return nil, err
	}
	if err := checkName(id.Kind, id.Name); err != nil {
		return nil, err
	}
	response := &stintv1.JoinResponse{Addresses: s.replica.Status().Addresses()}
	if response.Certificates, err = s.authority.Issue(id.Kind, id.Name, request.GetPublicKey(), nil, time.Now()); err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	}
	if err := s.replica.Do(ctx, func(e *engine.Engine) error { return bind(e, id) }); err != nil {
		return nil, err
	}
	s.config.Logger.Info("joined", "kind", id.Kind, "name", id.Name, "key", id.Key)
	if id.Kind == pki.Server {
		response.ClusterKeys, err = s.authority.Marshal()
	}
	return response, err
}

func (s peerService) RenewCertificate(ctx context.Context, _ *stintv1.RenewCertificateRequest) (*stintv1.RenewCertificateResponse, error) {
	peer, _ := pki.PeerFrom(ctx)
	// Only the leader is sure to know of a removal.
	if err := s.replica.Do(ctx, func(e *engine.Engine) error { return bind(e, peer) }); err != nil {
		return nil, err
	}
	info, _ := connecthttp.ServerInfoForContext(ctx)
	chain, err := s.authority.Issue(peer.Kind, peer.Name, info.TLS().PeerCertificates[0].RawSubjectPublicKeyInfo, nil, time.Now())
	return &stintv1.RenewCertificateResponse{Certificates: chain}, err
}

func (s peerService) FindLeader(ctx context.Context, request *stintv1.FindLeaderRequest) (*stintv1.FindLeaderResponse, error) {
	if peer, _ := pki.PeerFrom(ctx); peer.Kind == pki.Node {
		s.sought.Store(new(time.Now()))
	}
	ctx, cancel := context.WithTimeout(ctx, electionWait)
	defer cancel()
	status, _ := s.replica.Await(ctx, func(now replica.Status) bool {
		leader, known := now.Member(now.Leader)
		return now.Leading || known && leader.Name != now.Name && !slices.Contains(request.GetAsking(), leader.Address)
	})
	return &stintv1.FindLeaderResponse{Leading: status.Leading, Addresses: status.Addresses()}, nil
}

func (s peerService) Announce(ctx context.Context, request *stintv1.AnnounceRequest) (*stintv1.AnnounceResponse, error) {
	peer, _ := pki.PeerFrom(ctx)
	return s.announce(ctx, peer, request)
}

func (s peerService) ReportServer(_ context.Context, request *stintv1.ReportServerRequest) (*stintv1.ReportServerResponse, error) {
	report, err := s.report(request.GetHash())
	return &stintv1.ReportServerResponse{Report: report}, err
}

func (s peerService) ReadClock(context.Context, *stintv1.ReadClockRequest) (*stintv1.ReadClockResponse, error) {
	reading := s.replica.ReadClock()
	return &stintv1.ReadClockResponse{Wall: int64(reading.Wall), Elapsed: int64(reading.Elapsed)}, nil
}

func (s peerService) GrantAdmin(ctx context.Context, request *stintv1.GrantAdminRequest) (*stintv1.GrantAdminResponse, error) {
	peer, _ := pki.PeerFrom(ctx)
	return &stintv1.GrantAdminResponse{}, s.replica.Do(ctx, func(e *engine.Engine) error {
		if known, _ := get[member](e.State(), memberRecords(pki.Server), peer.Name); known.Key != peer.Key {
			return removed(peer)
		}
		return s.config.GrantAdmin(e, request.GetUser(), request.GetSecret())
	})
}
