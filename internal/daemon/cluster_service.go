package daemon

import (
	"bufio"
	"context"
	"slices"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/types/known/timestamppb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/pki"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/backup"
	"github.com/stint-scheduler/stint/internal/server/cluster"
)

const backupChunk = 256 << 10

// clusterService is the administrators' API to servers, snapshots and backups.
type clusterService struct{ *Server }

func (s clusterService) ListServers(ctx context.Context, request *stintv1.ListServersRequest) (*stintv1.ListServersResponse, error) {
	return &stintv1.ListServersResponse{Servers: s.cluster.Survey(ctx, request.GetHash())}, nil
}

func (s clusterService) RemoveServer(ctx context.Context, request *stintv1.RemoveServerRequest) (response *stintv1.RemoveServerResponse, err error) {
	err = s.cluster.RemoveServer(ctx, request.GetName(), func(revoke func(*engine.Engine) error) (err error) {
		response, err = apiserver.Change(ctx, request, apiserver.Subject{Target: request.GetName()}, func(e *engine.Engine, _ access.Caller) (*stintv1.RemoveServerResponse, error) {
			return &stintv1.RemoveServerResponse{}, revoke(e)
		})
		return err
	})
	return response, err
}

// CreateJoinToken takes no request id, since the reply would be kept in the
// state with the token in it. A retry only leaves a token that nobody knows.
func (s clusterService) CreateJoinToken(ctx context.Context, request *stintv1.CreateJoinTokenRequest) (*stintv1.CreateJoinTokenResponse, error) {
	kind, lifetime := pki.Node, cluster.DefaultTokenLifetime
	if request.GetServer() {
		kind = pki.Server
	}
	if request.GetLifetime() != nil {
		lifetime = request.GetLifetime().AsDuration()
	}
	response := &stintv1.CreateJoinTokenResponse{Addresses: s.cluster.Replica().Status().Addresses()}
	return response, s.cluster.Replica().Do(ctx, func(e *engine.Engine) error {
		if err := apiserver.RequireOwnToken(ctx, e.State()); err != nil {
			return err
		}
		token, expires, err := s.cluster.NewJoinToken(e, kind, lifetime)
		response.Token, response.Expires = token, timestamppb.New(expires)
		return err
	})
}

func (s clusterService) RevokeJoinTokens(ctx context.Context, request *stintv1.RevokeJoinTokensRequest) (*stintv1.RevokeJoinTokensResponse, error) {
	return apiserver.Change(ctx, request, apiserver.Subject{Target: "join tokens"}, func(e *engine.Engine, _ access.Caller) (*stintv1.RevokeJoinTokensResponse, error) {
		count, err := cluster.RevokeJoinTokens(e)
		return &stintv1.RevokeJoinTokensResponse{Revoked: int32(count)}, err
	})
}

func (s clusterService) TakeSnapshot(ctx context.Context, _ *stintv1.TakeSnapshotRequest) (*stintv1.TakeSnapshotResponse, error) {
	stats, err := s.cluster.Replica().Snapshot(ctx)
	if err != nil {
		return nil, connect.Errorf(connect.CodeInternal, "cannot take a snapshot: %v", err)
	}
	return &stintv1.TakeSnapshotResponse{Snapshot: cluster.DescribeSnapshot(stats)}, nil
}

func (s clusterService) CreateBackup(ctx context.Context, _ *stintv1.CreateBackupRequest, stream stintv1connect.ClusterServiceCreateBackupServerStream) error {
	view, err := s.cluster.Replica().Current(ctx)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(backupStream{stream}, backupChunk)
	if err := backup.Write(w, s.label(view), view); err != nil {
		return err
	}
	return w.Flush()
}

func (s clusterService) SaveBackup(ctx context.Context, _ *stintv1.SaveBackupRequest) (*stintv1.SaveBackupResponse, error) {
	view, err := s.cluster.Replica().Current(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := s.config.Backups.Take(s.label(view), view); err != nil {
		return nil, connect.Errorf(connect.CodeInternal, "cannot save a backup: %v", err)
	}
	return &stintv1.SaveBackupResponse{}, nil
}

func (s clusterService) ListBackups(context.Context, *stintv1.ListBackupsRequest) (*stintv1.ListBackupsResponse, error) {
	return &stintv1.ListBackupsResponse{Names: s.config.Backups.Names(s.label(s.cluster.Replica().View()))}, nil
}

type backupStream struct {
	stream stintv1connect.ClusterServiceCreateBackupServerStream
}

func (b backupStream) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, backupChunk) {
		if err := b.stream.Send(&stintv1.CreateBackupResponse{Data: chunk}); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
