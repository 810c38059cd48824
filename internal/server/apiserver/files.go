package apiserver

import (
	"cmp"
	"context"
	"path/filepath"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

func (s *Server) CopyFiles(ctx context.Context, request *stintv1.CopyFilesRequest, stream stintv1connect.InspectServiceCopyFilesServerStream) error {
	const mostPathBytes = 4096
	path := cmp.Or(request.GetPath(), ".")
	if !filepath.IsLocal(path) || len(path) >= mostPathBytes {
		return refusal.Field("path", "path %.80q is not within the sandbox; give one relative to it, such as out/model.pt", path)
	}
	r, err := s.read(ctx)
	if err != nil {
		return err
	}
	task, err := selectTask(r.view, request)
	if err != nil {
		return err
	}
	if task.Node == 0 {
		return refusal.New(refusal.Conflict, "task %s is %s and has never had a sandbox; `stint task list` shows those that have run", task.ID, task.State)
	}
	return s.config.Hub.Files(ctx, task, path, func(data []byte) error { return stream.Send(&stintv1.CopyFilesResponse{Data: data}) })
}
