package apiserver

import (
	"context"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// maxWarnings bounds the warnings of one request, whose reply is stored.
const maxWarnings = 100

// documentsOf reads the documents of an apply or a plan.
func documentsOf(request interface {
	GetDocuments() []*stintv1.Document
	GetIfStarted() string
}) ([]document.Document, error) {
	choice := job.IfStarted(request.GetIfStarted())
	if choice != "" && choice != job.Rerun && choice != job.KeepStarted {
		return nil, refusal.Field("ifStarted", "ifStarted %.40q is unknown; use %s or %s", choice, job.Rerun, job.KeepStarted)
	}
	documents, err := wire.ToDocuments(request.GetDocuments())
	for _, d := range documents {
		if d.Job != nil {
			d.Job.IfStarted = choice
		}
	}
	return documents, err
}

func (s *Server) Apply(ctx context.Context, request *stintv1.ApplyRequest) (*stintv1.ApplyResponse, error) {
	documents, err := documentsOf(request)
	if err != nil {
		return nil, err
	}
	checked, err := engine.Check(documents)
	if err != nil {
		return nil, err
	}
	var expected *queue.Config
	if request.GetExpectedQueues() != nil {
		if expected, err = wire.ToQueues(request.GetExpectedQueues()); err != nil {
			return nil, refusal.Field("expectedQueues", "expectedQueues is no queue tree: %v", err)
		}
	}
	return Change(ctx, request, Subject{}, func(e *engine.Engine, caller access.Caller) (*stintv1.ApplyResponse, error) {
		if expected != nil && !expected.Equal(e.State().Queues().Config()) {
			return nil, refusal.New(refusal.Conflict, "the queue tree has changed since it was read; read it again and repeat the edit").At("expectedQueues")
		}
		outcomes, err := e.ApplyChecked(caller, checked)
		if err != nil {
			return nil, err
		}
		response := new(stintv1.ApplyResponse)
		for _, outcome := range outcomes {
			message := describeOutcome(e.State(), outcome)
			response.Outcomes = append(response.Outcomes, message)
			response.Warnings = append(response.Warnings, outcome.Warnings...)
			if outcome.Action == engine.Unchanged {
				continue
			}
			if err := callFrom(ctx).audit(e, Subject{outcome.Name, outcome.Kind + " " + message.GetAction()}); err != nil {
				return nil, err
			}
		}
		response.Warnings = append(response.Warnings, s.warnings(e, documents)...)
		response.Warnings = response.Warnings[:min(len(response.Warnings), maxWarnings)]
		return response, nil
	})
}

func describeOutcome(view *state.State, outcome engine.Outcome) *stintv1.Outcome {
	message := &stintv1.Outcome{Kind: outcome.Kind, Name: outcome.Name, Action: string(outcome.Action), Update: uint64(outcome.Update)}
	if j := view.Job(outcome.Job); j != nil {
		message.Version = uint32(j.Version)
	} else if key, err := job.ParseKey(outcome.Name); err == nil && view.Pruned(key) != nil {
		message.Ended = view.Pruned(key).Outcome.String()
	}
	return message
}
