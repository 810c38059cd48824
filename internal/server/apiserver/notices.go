package apiserver

import (
	"context"
	"fmt"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func (s *Server) StreamNotices(ctx context.Context, request *stintv1.StreamNoticesRequest, stream stintv1connect.EventServiceStreamNoticesServerStream) error {
	caller, cursor, opened := CallerFrom(ctx), request.GetAfter(), false
	return s.watch(ctx, func(view *state.State) (bool, error) {
		if !opened && cursor == 0 && request.GetOnlyNew() {
			cursor = max(view.Version(), 1) - 1
		}
		r, response := reader{view, caller}, new(stintv1.StreamNoticesResponse)
		for n := range view.Notices(caller.User, cursor) {
			// A task's token is its user's only within its role.
			if cursor = n.Number; caller.Task == nil || caller.RequireMember(view, n.Job.Role) == nil {
				response.Notices = append(response.Notices, &stintv1.Notice{
					Number: n.Number, Time: r.timestamp(n.At), Job: n.Job.String(), Title: n.Title, State: n.Status(), Message: wire.Text(n.Message),
				})
			}
		}
		if opened && len(response.Notices) == 0 {
			return false, nil
		}
		response.Cursor, opened = cursor, true
		return !request.GetFollow(), stream.Send(response)
	})
}

// warnings returns the engine's for documents that have just been applied, and
// one for each mail that will not be sent.
func (s *Server) warnings(e *engine.Engine, documents []document.Document) []string {
	warnings := e.Warnings(documents)
	for _, d := range documents {
		if d.Job == nil || d.Job.Policy.Notify == nil || d.Job.Policy.Notify.Mail == "" {
			continue
		}
		if _, err := s.config.Mail.Recipient(d.Job.Policy.Notify.Mail); err != nil {
			warnings = append(warnings, fmt.Sprintf("no mail will be sent of %s: %v; `stint notices` shows its notices", d.Job.Key, err))
		}
	}
	return warnings
}
