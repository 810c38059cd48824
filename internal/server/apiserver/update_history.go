package apiserver

import (
	"context"

	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// addHistory adds how an update was asked for and what it has been through.
func (r reader) addHistory(message *stintv1.Update, j *state.Job, u *state.Update) {
	message.Policy = wire.FromUpdatePolicy(u.Policy, nil)
	for _, change := range u.History {
		message.History = append(message.History, &stintv1.UpdateChange{
			State: change.State.String(), Time: r.timestamp(change.At), User: change.User, Message: r.message(j, change.Message),
		})
	}
	if r.seesInside(j) {
		message.Annotations = u.Annotations
	}
}

// steps describes those of a job's newest update.
func (r reader) steps(j *state.Job) (steps []*stintv1.UpdateStep) {
	for instance, step := range r.view.Steps(j.ID, 0) {
		forward, back := step.Pass(), state.Pass{}
		if step.Forward != nil {
			forward, back = *step.Forward, forward
		}
		steps = append(steps, &stintv1.UpdateStep{
			Instance: instance, Addition: step.From == 0, Removal: step.To == 0, FromVersion: versionOf(r.view, j, step.From, instance, j.LastUpdate().Started),
			Forward: r.describePass(forward), Back: r.describePass(back),
		})
		if len(steps) == maxExamined {
			break
		}
	}
	return steps
}

func (r reader) describePass(pass state.Pass) *stintv1.UpdatePass {
	if pass == (state.Pass{}) {
		return nil
	}
	return &stintv1.UpdatePass{Began: r.timestamp(pass.Began), Ended: r.timestamp(pass.Ended), Failed: pass.Status == state.StepFailed}
}

type updateRequest interface {
	jobRequest
	GetId() uint64
}

// steerUpdate is changeJob for a request that goes into an update's history.
func steerUpdate[Response proto.Message](ctx context.Context, request updateRequest, note string, response Response, steer func(*engine.Engine, access.Caller, job.Key) error) (Response, error) {
	return changeJob(ctx, request, note, response, func(e *engine.Engine, caller access.Caller, key job.Key) error {
		return e.SteerUpdate(caller, key, request.GetId(), note, steer)
	})
}
