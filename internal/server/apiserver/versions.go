package apiserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func (r reader) version(j *state.Job, d *state.Definition) *stintv1.Version {
	return &stintv1.Version{
		Version: uint32(d.Version), User: cmp.Or(d.By, r.view.Config(d.Config()).User), Created: r.timestamp(d.At),
		Instances: int32(d.Size()), Current: d.Version == j.Current,
	}
}

func (s *Server) ListVersions(ctx context.Context, request *stintv1.ListVersionsRequest) (*stintv1.ListVersionsResponse, error) {
	r, j, err := s.readJob(ctx, request.GetJob())
	if err != nil {
		return nil, err
	}
	response := new(stintv1.ListVersionsResponse)
	for _, d := range slices.Backward(j.Versions) {
		response.Versions = append(response.Versions, r.version(j, d))
	}
	return response, nil
}

func (s *Server) GetVersion(ctx context.Context, request *stintv1.GetVersionRequest) (*stintv1.GetVersionResponse, error) {
	r, j, err := s.readJob(ctx, request.GetJob())
	if err != nil {
		return nil, err
	}
	d := j.VersionNumbered(int(request.GetVersion()))
	if d == nil {
		return nil, refusal.New(refusal.NotFound, "job %s has no version %d; it keeps %d to %d",
			j.Key, request.GetVersion(), j.Versions[0].Version, j.Versions[len(j.Versions)-1].Version)
	}
	spec, redacted := r.spec(j, d)
	return &stintv1.GetVersionResponse{Version: r.version(j, d), Spec: spec, Redacted: redacted}, nil
}

func (s *Server) RestoreVersion(ctx context.Context, request *stintv1.RestoreVersionRequest) (*stintv1.RestoreVersionResponse, error) {
	detail := fmt.Sprint("version ", request.GetVersion())
	if request.GetVersion() == 0 {
		detail = "the version before"
	}
	response := new(stintv1.RestoreVersionResponse)
	return changeJob(ctx, request, detail, response, func(e *engine.Engine, caller access.Caller, key job.Key) error {
		outcome, err := e.RestoreVersion(caller, key, int(request.GetVersion()))
		response.Outcome = describeOutcome(e.State(), outcome)
		return err
	})
}
