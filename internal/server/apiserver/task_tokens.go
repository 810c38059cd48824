package apiserver

import (
	"context"
	"errors"
	"strings"

	"connectrpc.com/connect/v2"

	api "github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/auth"
)

func (s *Server) authenticateTask(ctx context.Context, bearer string) (credentials, error) {
	caller, err := s.lookupTask(s.config.Replica.View(), bearer)
	if errors.Is(err, auth.ErrTaskEnded) {
		// This server may not have caught up with the task.
		view, stale := s.config.Replica.Current(ctx)
		if stale != nil {
			return credentials{}, stale
		}
		caller, err = s.lookupTask(view, bearer)
	}
	return credentials{bearer: bearer, caller: caller}, unauthenticated(err)
}

func (s *Server) lookupTask(view *state.State, bearer string) (access.Caller, error) {
	key, err := s.config.Hub.Key()
	if err != nil {
		return access.Caller{}, err
	}
	return auth.LookupTask(view, key, bearer)
}

// admitTask refuses the calls that a task's token is not for, whatever their rules say.
func admitTask(task *access.Task, spec connect.Spec) error {
	reads := spec.IdempotencyLevel == connect.IdempotencyNoSideEffects || isReflection(spec.Procedure)
	within := func(service string) bool { return strings.HasPrefix(spec.Procedure, "/"+service+"/") }
	switch {
	case task == nil:
	case task.EntriesOf != nil:
		if spec.Procedure != api.DriverServiceChangeDriverProcedure && spec.Procedure != api.DriverServiceWatchDriverProcedure {
			return refusal.New(refusal.Denied, "the token of task %s is only for its job's entries; give its job `api: read` or `api: submit`", task.ID)
		}
	case spec.Procedure == api.TokenServiceGetIdentityProcedure:
	case within(api.TokenServiceName), within(api.SecretServiceName) && !reads:
		return refusal.New(refusal.Denied, "the token of task %s may not manage tokens or secrets; use a person's", task.ID)
	case !reads && !task.Submits:
		return refusal.New(refusal.Denied, "the token of task %s may only read; give its job `api: submit`", task.ID)
	}
	return nil
}

// maxTaskWatches leaves room for those whose connections have broken unnoticed.
const maxTaskWatches = 8

// allowanceName is whose allowance of calls a call spends, and how many of that may be open.
// A user's tasks share one of their own, so that the user can still kill them when they have spent it.
// A task watches its entries for as long as it runs, and thousands that do must not lock the rest out.
func (c *call) allowanceName() (name string, mostOpen int) {
	switch {
	case c.caller.Task == nil:
		return c.caller.User, c.server.config.Limits.OpenCalls
	case c.spec.Procedure == api.DriverServiceWatchDriverProcedure:
		return c.caller.User + "\x00" + c.caller.Task.ID.String(), maxTaskWatches
	}
	return c.caller.User + "\x00tasks", c.server.config.Limits.OpenCalls
}
