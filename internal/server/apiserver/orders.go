package apiserver

// This file has the calls that say what to do, where a document says what should be.

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func (s *Server) CreateJob(ctx context.Context, request *stintv1.CreateJobRequest) (*stintv1.CreateJobResponse, error) {
	numbered, err := choices("numbered", []string{"job", "instances", "jobs"}, request.GetNumbered())
	if err != nil {
		return nil, err
	}
	message, isSeries := request.GetSpec(), slices.Contains(numbered, "jobs")
	var series job.Instances
	if isSeries && message != nil {
		if series, err = wire.ToInstances("indices", message.GetIndices()); err != nil {
			return nil, err
		}
		message = proto.CloneOf(message)
		message.Indices, message.MaxRunning = "", 0
	}
	spec, err := wire.ToJobSpec(message)
	if err != nil {
		return nil, err
	}
	spec.NumberInstances = slices.Contains(numbered, "instances")
	return Change(ctx, request, Subject{}, func(e *engine.Engine, caller access.Caller) (*stintv1.CreateJobResponse, error) {
		if len(numbered) > 0 {
			spec.Key = e.NumberedKey(spec.Key)
		}
		if request.GetAfterNamesakes() {
			for _, key := range e.Namesakes(caller, spec) {
				spec.Policy.After = append(spec.Policy.After, job.Dependency{Key: key, When: job.OnEither})
			}
		}
		var outcome engine.Outcome
		var err error
		made := spec
		if isSeries {
			made, outcome, err = e.CreateSeries(caller, *spec, series, int(request.GetSpec().GetMaxRunning()))
		} else {
			outcome, err = e.Create(caller, *spec)
		}
		if err != nil {
			return nil, err
		}
		return &stintv1.CreateJobResponse{
			Job: made.Key.String(), Number: uint64(outcome.Job),
			Warnings: append(outcome.Warnings, s.warnings(e, []document.Document{{Job: made}})...),
		}, callFrom(ctx).audit(e, Subject{made.Key.String(), string(made.Kind)})
	})
}

func (s *Server) StartUpdate(ctx context.Context, request *stintv1.StartUpdateRequest) (*stintv1.StartUpdateResponse, error) {
	spec, err := wire.ToJobSpec(request.GetSpec())
	if err != nil {
		return nil, err
	}
	return Change(ctx, request, Subject{spec.Key.String(), request.GetNote()}, func(e *engine.Engine, caller access.Caller) (*stintv1.StartUpdateResponse, error) {
		started, err := e.StartUpdate(caller, *spec, request.GetNote(), request.GetAnnotations())
		if !started || err != nil {
			return &stintv1.StartUpdateResponse{}, err
		}
		j := e.State().JobByKey(spec.Key)
		return &stintv1.StartUpdateResponse{
			Update: reader{e.State(), caller}.update(j, j.LastUpdate()), Warnings: s.warnings(e, []document.Document{{Job: spec}}),
		}, nil
	})
}

func (s *Server) AddInstances(ctx context.Context, request *stintv1.AddInstancesRequest) (*stintv1.AddInstancesResponse, error) {
	detail := fmt.Sprintf("%d like instance %d", request.GetCount(), request.GetLike())
	return changeJob(ctx, request, detail, &stintv1.AddInstancesResponse{}, func(e *engine.Engine, caller access.Caller, key job.Key) error {
		return e.AddInstances(caller, key, request.GetLike(), int(request.GetCount()))
	})
}

func (s *Server) UnscheduleCronJob(ctx context.Context, request *stintv1.UnscheduleCronJobRequest) (*stintv1.UnscheduleCronJobResponse, error) {
	return changeJob(ctx, request, "", &stintv1.UnscheduleCronJobResponse{}, (*engine.Engine).Unschedule)
}

func (s *Server) ForgetTasks(ctx context.Context, request *stintv1.ForgetTasksRequest) (*stintv1.ForgetTasksResponse, error) {
	ids := make([]state.TaskID, len(request.GetIds()))
	for i, text := range request.GetIds() {
		var ok bool
		if ids[i], ok = state.ParseTaskID(text); !ok {
			return nil, refusal.Field("ids", "%.40q is not a task's id; write one such as t12, as `stint task list` shows", text)
		}
	}
	return Change(ctx, request, Subject{Target: fmt.Sprint(len(ids), " tasks")}, func(e *engine.Engine, caller access.Caller) (*stintv1.ForgetTasksResponse, error) {
		forgotten, err := e.Forget(caller, ids)
		return &stintv1.ForgetTasksResponse{Forgotten: int32(forgotten)}, err
	})
}
