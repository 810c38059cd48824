package apiserver

import (
	"context"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// ExplainJob and Plan are the two reads that need the engine, which alone knows
// the holds and the line. Each takes it only for a moment.
func (s *Server) ExplainJob(ctx context.Context, request *stintv1.ExplainJobRequest) (*stintv1.ExplainJobResponse, error) {
	key, err := job.ParseKey(request.GetJob())
	if err != nil {
		return nil, err
	}
	var why engine.Explanation
	var trial *engine.Trial
	err = callFrom(ctx).onEngine(ctx, func(e *engine.Engine) (err error) {
		if err := e.RequireScheduler(); err != nil {
			return err
		}
		if why, err = e.Why(key); err != nil {
			return err
		}
		if j := e.State().JobByKey(key); !(reader{e.State(), CallerFrom(ctx)}).seesInside(j) {
			hideMessages(&why, j)
		}
		if engine.Foretellable(&why) && s.foreteller.hasTime() {
			trial = e.Trial()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if trial != nil {
		s.foreteller.run(func() { trial.Foretell(&why) })
	}
	return &stintv1.ExplainJobResponse{Explanation: reader{view: s.config.Replica.View()}.describeExplanation(why)}, nil
}

// hideMessages takes out the parts of an explanation that quote how a task ended.
func hideMessages(why *engine.Explanation, j *state.Job) {
	const backOff = "its tasks keep ending soon after they start, so restarts are delayed"
	why.Summary = strings.TrimSuffix(why.Summary, ": "+j.Message)
	for i, cause := range why.Causes {
		if cause.Kind == sched.BackOff {
			why.Summary, why.Causes[i].Message = strings.Replace(why.Summary, cause.Message, backOff, 1), backOff
		}
	}
}

func (s *Server) Plan(ctx context.Context, request *stintv1.PlanRequest) (*stintv1.PlanResponse, error) {
	documents, err := documentsOf(request)
	if err != nil {
		return nil, err
	}
	trial, done, err := callFrom(ctx).trial(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	plan, err := trial.Plan(CallerFrom(ctx), documents)
	if err != nil {
		return nil, err
	}
	return reader{view: s.config.Replica.View()}.describePlan(plan), nil
}

// trial waits for a slot for plans, and returns a copy of the engine to use in it.
func (c *call) trial(ctx context.Context) (trial *engine.Trial, done func(), err error) {
	if done, err = c.awaitPlanning(ctx); err != nil {
		return nil, nil, err
	}
	if err := c.onEngine(ctx, func(e *engine.Engine) error { trial = e.Trial(); return e.RequireScheduler() }); err != nil {
		done()
		return nil, nil, err
	}
	return trial, done, nil
}

func (r reader) describePlan(plan engine.Plan) *stintv1.PlanResponse {
	response := &stintv1.PlanResponse{Warnings: plan.Warnings}
	for _, change := range plan.Changes {
		message := &stintv1.PlannedChange{Kind: change.Kind, Name: change.Name, Action: change.Action}
		for _, field := range change.Fields {
			message.Fields = append(message.Fields, &stintv1.FieldChange{Path: field.Path, Old: wire.Text(field.Old), New: wire.Text(field.New)})
		}
		response.Changes = append(response.Changes, message)
	}
	for _, q := range plan.Quotas {
		response.Quotas = append(response.Quotas, &stintv1.PlannedQuota{
			Role: q.Role, Quota: wire.FromAmounts(q.Quota), Before: wire.FromAmounts(q.Before), After: wire.FromAmounts(q.After),
		})
	}
	for _, p := range plan.Placements {
		response.Placements = append(response.Placements, &stintv1.PlannedPlacement{Job: p.Job.String(), Node: p.Node, Tasks: int32(p.Tasks), AfterEviction: p.AfterEviction})
	}
	for _, v := range plan.Victims {
		response.Victims = append(response.Victims, &stintv1.PlannedVictim{Job: v.Job.String(), Instance: v.Instance, Task: v.Task.String(), Node: v.Node, Message: v.Message})
	}
	for _, why := range plan.Waiting {
		response.Waiting = append(response.Waiting, r.describeExplanation(why))
	}
	return response
}

func (r reader) describeExplanation(why engine.Explanation) *stintv1.Explanation {
	message := &stintv1.Explanation{
		Job: why.Job.String(), Summary: why.Summary, Waiting: int32(why.Waiting), Placed: int32(why.Placed), ExpectedStart: r.timestamp(why.ExpectedStart),
		EarliestStart: r.timestamp(why.EarliestStart), LatestStart: r.timestamp(why.LatestStart),
	}
	for _, c := range why.Causes {
		cause := &stintv1.Cause{Kind: c.Kind, Tasks: int32(c.Tasks), Message: c.Message, Remedy: c.Remedy, Queue: c.Queue, Position: int32(c.Position)}
		for _, short := range c.Shortfalls {
			cause.Shortfalls = append(cause.Shortfalls, &stintv1.Shortfall{
				Resource: short.Resource, Asked: wire.FromAmount(short.Asked), Used: wire.FromAmount(short.Used), Allowed: wire.FromAmount(short.Allowed),
			})
		}
		for _, nodes := range c.Nodes {
			cause.Nodes = append(cause.Nodes, &stintv1.NodeCount{Reason: nodes.Reason, Count: int32(nodes.Count)})
		}
		message.Causes = append(message.Causes, cause)
	}
	return message
}
