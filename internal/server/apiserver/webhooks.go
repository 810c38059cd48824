package apiserver

import (
	"context"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/webhook"
)

func startWebhooks(config Config) *webhook.Dispatcher {
	return webhook.Start(webhook.Config{
		Replica: config.Replica, ClusterKey: config.Hub.Key, Logger: config.Logger, Timing: config.WebhookTiming,
		// A hook sees what the administrator who set it would.
		Describe: func(view *state.State, hook *webhook.Hook, event state.Event) *stintv1.Event {
			if filter := (eventFilter{job: hook.Job, role: hook.Role, kinds: hook.Kinds}); !filter.allows(view, event) {
				return nil
			}
			return reader{view, access.Caller{Admin: true}}.event(event)
		},
	})
}

// Webhooks returns a view's webhooks with their progress.
func (s *Server) Webhooks(view *state.State) []webhook.Status { return s.webhooks.List(view) }

func (r reader) describeWebhook(hook webhook.Hook) *stintv1.Webhook {
	message := &stintv1.Webhook{Name: hook.Name, Url: hook.URL, Kinds: hook.Kinds, Role: hook.Role, Created: r.timestamp(hook.Created), CreatedBy: hook.CreatedBy}
	if hook.Job != (job.Key{}) {
		message.Job = hook.Job.String()
	}
	return message
}

func requestedWebhook(request *stintv1.CreateWebhookRequest) (hook webhook.Hook, err error) {
	hook = webhook.Hook{Name: request.GetName(), URL: request.GetUrl(), Role: request.GetRole()}
	if hook.Kinds, err = choices("kinds", namesOf(state.TaskEvent, state.QueuesEvent), request.GetKinds()...); err != nil {
		return hook, err
	}
	if request.GetJob() != "" {
		if hook.Job, err = job.ParseKey(request.GetJob()); err != nil {
			return hook, err
		}
		if !matches(hook.Role, hook.Job.Role) {
			return hook, refusal.Field("role", "job %s is not of role %.200q, so no event would match; give one of the two", hook.Job, hook.Role)
		}
	}
	if hook.Role != "" {
		err = job.CheckName("role", "role", hook.Role)
	}
	return hook, err
}

// CreateWebhook must give a retry the same key, yet store none. So the
// remembered reply holds in its place the id from which it is derived.
func (s *Server) CreateWebhook(ctx context.Context, request *stintv1.CreateWebhookRequest) (*stintv1.CreateWebhookResponse, error) {
	hook, err := requestedWebhook(request)
	if err != nil {
		return nil, err
	}
	host, err := webhook.CheckURL(hook.URL, request.GetAllowHttp())
	if err != nil {
		return nil, err
	}
	clusterKey, err := s.config.Hub.Key()
	if err != nil {
		return nil, err
	}
	reply, err := Change(ctx, request, Subject{hook.Name, "to " + host}, func(e *engine.Engine, caller access.Caller) (*stintv1.CreateWebhookResponse, error) {
		hook.Created, hook.CreatedBy = e.Now(), caller.User
		created, err := webhook.Create(e, hook)
		return &stintv1.CreateWebhookResponse{Webhook: reader{view: e.State()}.describeWebhook(created), Key: created.ID}, err
	})
	if err != nil {
		return nil, err
	}
	key, err := webhook.KeyOf(clusterKey, reply.GetKey())
	reply.Key = key.Text()
	return reply, err
}

func (s *Server) ListWebhooks(ctx context.Context, _ *stintv1.ListWebhooksRequest) (*stintv1.ListWebhooksResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	response, last := new(stintv1.ListWebhooksResponse), r.view.Counters().LastEvent
	for _, status := range s.Webhooks(r.view) {
		message := r.describeWebhook(status.Hook)
		message.Delivered, message.Dropped, message.Missed = status.Delivered, status.Dropped, status.Missed
		message.Behind, message.Error = last-min(last, status.Cursor), status.Error
		response.Webhooks = append(response.Webhooks, message)
	}
	return response, nil
}

func (s *Server) DeleteWebhook(ctx context.Context, request *stintv1.DeleteWebhookRequest) (*stintv1.DeleteWebhookResponse, error) {
	return Change(ctx, request, Subject{Target: request.GetName()}, func(e *engine.Engine, _ access.Caller) (*stintv1.DeleteWebhookResponse, error) {
		return &stintv1.DeleteWebhookResponse{}, webhook.Delete(e, request.GetName())
	})
}
