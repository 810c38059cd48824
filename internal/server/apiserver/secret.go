package apiserver

import (
	"context"
	"slices"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/secret"
)

// roleMembers are the members of the role that a request names.
func roleMembers(view *state.State, caller access.Caller, request any) error {
	role := request.(interface{ GetRole() string }).GetRole()
	if err := job.CheckName("role", "role", role); err != nil {
		return err
	}
	return caller.RequireMember(view, role)
}

func (s *Server) SetSecret(ctx context.Context, request *stintv1.SetSecretRequest) (*stintv1.SetSecretResponse, error) {
	key, err := s.config.Hub.Key()
	if err != nil {
		return nil, err
	}
	name := secret.Name{Role: request.GetRole(), Name: request.GetName()}
	return Change(ctx, request, Subject{Target: name.String()}, func(e *engine.Engine, caller access.Caller) (*stintv1.SetSecretResponse, error) {
		commands, err := secret.Put(e.State(), key, name, request.GetValue(), caller.User)
		if err != nil {
			return nil, err
		}
		if err := e.Do(commands...); err != nil {
			return nil, err
		}
		return spreadOf(e.State(), name), nil
	})
}

// spreadOf says which services a secret's newest value has yet to reach in full.
func spreadOf(view *state.State, name secret.Name) *stintv1.SetSecretResponse {
	response := &stintv1.SetSecretResponse{}
	newest, _ := view.SecretRevision(name.Role, name.Name)
	for _, j := range secret.Users(view, name) {
		switch u, config := j.ActiveUpdate(), view.Config(j.Config()); {
		case u == nil || !slices.Contains(config.SecretNames(), name.Name):
		case config.RevisionOf(name.Name) != newest:
			response.Waiting = append(response.Waiting, j.Key.String())
		case view.Config(j.VersionNumbered(u.From).Config()).RevisionOf(name.Name) != newest:
			response.Updating = append(response.Updating, j.Key.String())
		}
	}
	return response
}

func (s *Server) DeleteSecret(ctx context.Context, request *stintv1.DeleteSecretRequest) (*stintv1.DeleteSecretResponse, error) {
	name := secret.Name{Role: request.GetRole(), Name: request.GetName()}
	return Change(ctx, request, Subject{Target: name.String()}, func(e *engine.Engine, _ access.Caller) (*stintv1.DeleteSecretResponse, error) {
		commands, err := secret.Delete(e.State(), name)
		if err != nil {
			return nil, err
		}
		return &stintv1.DeleteSecretResponse{}, e.Do(commands...)
	})
}

func (s *Server) ListSecrets(ctx context.Context, request *stintv1.ListSecretsRequest) (*stintv1.ListSecretsResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	response := &stintv1.ListSecretsResponse{}
	for info := range secret.List(r.view, request.GetRole()) {
		response.Secrets = append(response.Secrets, &stintv1.Secret{
			Role: request.GetRole(), Name: info.Name, Updated: r.timestamp(info.Updated), UpdatedBy: info.By,
		})
	}
	return response, nil
}
