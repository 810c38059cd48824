package apiserver

import (
	"context"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// PlanAction runs the action's own handler, whose Change goes to a copy of the
// engine. So a plan cannot differ from the call, in its checks or in its effect.
func (s *Server) PlanAction(ctx context.Context, request *stintv1.PlanActionRequest) (*stintv1.PlanActionResponse, error) {
	c := callFrom(ctx)
	var plan engine.ActionPlan
	action, handle := s.handlerOf(request)
	if action == nil {
		return nil, refusal.Field("action", "the action is missing; give one such as killJob")
	}
	var subject job.Key
	if named, ok := action.(jobRequest); ok {
		subject, _ = job.ParseKey(named.GetJob()) // its handler refuses a bad one
	}
	c.rehearse = func(change func(*engine.Engine) error) error {
		trial, done, err := c.trial(ctx)
		if err != nil {
			return err
		}
		defer done()
		plan, err = trial.PlanAction(subject, change)
		return err
	}
	reply, err := handle(ctx)
	if err != nil {
		return nil, err
	}
	if restored, ok := reply.(*stintv1.RestoreVersionResponse); ok {
		reply = restored.GetOutcome()
	}
	if warned, ok := reply.(interface{ GetWarnings() []string }); ok {
		plan.Warnings = warned.GetWarnings()
	}
	response := &stintv1.PlanActionResponse{Plan: reader{view: s.config.Replica.View()}.describePlan(plan.Plan)}
	for _, p := range plan.Instances {
		response.Instances = append(response.Instances, &stintv1.PlannedInstances{
			Job: p.Job.String(), Effect: string(p.Effect), Instances: p.Instances.String(), Count: int32(p.Instances.Len()),
		})
	}
	return response, nil
}

// handlerOf lists only handlers that do nothing outside their Change.
func (s *Server) handlerOf(request *stintv1.PlanActionRequest) (Request, func(context.Context) (any, error)) {
	switch action := request.GetAction().(type) {
	case *stintv1.PlanActionRequest_KillJob:
		return bound(action.KillJob, s.KillJob)
	case *stintv1.PlanActionRequest_RestartJob:
		return bound(action.RestartJob, s.RestartJob)
	case *stintv1.PlanActionRequest_ScaleJob:
		return bound(action.ScaleJob, s.ScaleJob)
	case *stintv1.PlanActionRequest_EditJob:
		return bound(action.EditJob, s.EditJob)
	case *stintv1.PlanActionRequest_HoldJob:
		return bound(action.HoldJob, s.HoldJob)
	case *stintv1.PlanActionRequest_ReleaseJob:
		return bound(action.ReleaseJob, s.ReleaseJob)
	case *stintv1.PlanActionRequest_RunCronJob:
		return bound(action.RunCronJob, s.RunCronJob)
	case *stintv1.PlanActionRequest_UnscheduleCronJob:
		return bound(action.UnscheduleCronJob, s.UnscheduleCronJob)
	case *stintv1.PlanActionRequest_RestoreVersion:
		return bound(action.RestoreVersion, s.RestoreVersion)
	case *stintv1.PlanActionRequest_PauseUpdate:
		return bound(action.PauseUpdate, s.PauseUpdate)
	case *stintv1.PlanActionRequest_ResumeUpdate:
		return bound(action.ResumeUpdate, s.ResumeUpdate)
	case *stintv1.PlanActionRequest_RollBackUpdate:
		return bound(action.RollBackUpdate, s.RollBackUpdate)
	case *stintv1.PlanActionRequest_AbortUpdate:
		return bound(action.AbortUpdate, s.AbortUpdate)
	case *stintv1.PlanActionRequest_SetMaintenance:
		return bound(action.SetMaintenance, s.SetMaintenance)
	case *stintv1.PlanActionRequest_DeleteReservation:
		return bound(action.DeleteReservation, s.DeleteReservation)
	}
	return nil, nil
}

func bound[In Request, Out any](request In, handler func(context.Context, In) (Out, error)) (Request, func(context.Context) (any, error)) {
	return request, func(ctx context.Context) (any, error) { return handler(ctx, request) }
}
