package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"runtime/debug"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

const maxBearerBytes = 32 << 10

// call is one authenticated call. It stands between the handler and the
// stream, so that no handler sees a request that its rule has not passed.
type call struct {
	connect.ServerStream
	server *Server
	spec   connect.Spec
	rule   rule
	credentials
	// deadlines and intake are nil for a caller in this process.
	deadlines *http.ResponseController
	intake    *intake
	turns     *turns
	share     *share
	hasTurn   bool
	// admit judges the first request, and is nil once that has passed.
	admit func(request any) error
	// rehearse, if set, is given the call's change in the engine's place.
	rehearse func(change func(*engine.Engine) error) error
}

type credentials struct {
	bearer string
	caller access.Caller
	// expires is zero for never.
	expires time.Time
}

type callKey struct{}

func callFrom(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// CallerFrom returns who makes the call that a handler is serving.
func CallerFrom(ctx context.Context) access.Caller { return callFrom(ctx).caller }

func (s *Server) gate(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) (err error) {
		// A plan runs an engine here. Left to net/http, its panic would look like a
		// lost connection, and the client would try every server in turn.
		defer func() {
			if value := recover(); value != nil {
				err = s.publicError(spec, fmt.Errorf("panic: %v\n%s", value, debug.Stack()))
			}
		}()
		c := &call{ServerStream: stream, server: s, spec: spec}
		return s.publicError(spec, c.serve(ctx, next))
	}
}

func (c *call) serve(ctx context.Context, next connect.ServerFunc) (err error) {
	info, _ := connect.CallInfoForServerContext(ctx)
	if c.credentials, err = c.server.authenticate(ctx, info.RequestHeader().Get("Authorization")); err != nil {
		info.ResponseHeader().Set("WWW-Authenticate", "Bearer")
		return err
	}
	name, mostOpen := c.allowanceName()
	allowance, err := c.server.throttle.enter(name, mostOpen, time.Now())
	if err != nil {
		info.ResponseHeader().Set("Retry-After", "1")
		return err
	}
	defer c.server.throttle.leave(allowance)
	c.turns, c.share = &allowance.turns, &allowance.share
	defer c.endTurn()
	if c.rule = ruleOf(c.spec.Procedure); c.rule == nil {
		return connect.Errorf(connect.CodeUnimplemented, "%s has no rule for who may call it, so nobody may", c.spec.Procedure)
	}
	if err := admitTask(c.caller.Task, c.spec); err != nil {
		return err
	}
	c.deadlines, _ = ctx.Value(deadlinesKey{}).(*http.ResponseController)
	c.intake = intakeFrom(ctx)
	defer func() {
		if errors.Is(err, errNoRoom) {
			info.ResponseHeader().Set("Retry-After", "1")
		}
		if c.spec.StreamType == connect.StreamTypeUnary {
			_ = c.intake.hold(0) // giving back never fails
		}
	}()
	ctx = context.WithValue(ctx, callKey{}, c)
	if c.spec.StreamType != connect.StreamTypeUnary {
		return c.serveStream(ctx, next)
	}
	c.admit = func(request any) error {
		// Asking the other servers is needed only to be sure of a refusal: the handler does it for the rest.
		if c.rule(c.server.config.Replica.View(), c.caller, request) != nil {
			if err := c.checkCurrent(ctx, request); err != nil {
				return err
			}
		}
		if _, list := request.(pageRequest); list {
			return c.takeTurn(ctx)
		}
		return c.auditAhead(ctx, request)
	}
	return next(ctx, c.spec, c)
}

func (c *call) checkCurrent(ctx context.Context, request any) error {
	view, err := c.server.config.Replica.Current(ctx)
	if err != nil {
		return err
	}
	return c.rule(view, c.caller, request)
}

func (s *Server) authenticate(ctx context.Context, header string) (credentials, error) {
	scheme, bearer, _ := strings.Cut(header, " ")
	bearer = strings.TrimSpace(bearer)
	if !strings.EqualFold(scheme, "Bearer") || bearer == "" || len(bearer) > maxBearerBytes {
		return credentials{}, connect.NewError(connect.CodeUnauthenticated, "the request has no token; send the one in client.yaml as `Authorization: Bearer TOKEN`")
	}
	if auth.IsOfTask(bearer) {
		return s.authenticateTask(ctx, bearer)
	}
	if s.config.OIDC != nil && auth.IsSigned(bearer) {
		caller, expires, err := s.config.OIDC.Verify(ctx, bearer)
		return credentials{bearer, caller, expires}, unauthenticated(err)
	}
	token, err := s.tokens.Lookup(s.config.Replica.View(), bearer, time.Now())
	if errors.Is(err, auth.ErrUnknown) {
		// A server that has just begun to lead may not have caught up with the token.
		view, stale := s.config.Replica.Current(ctx)
		if stale != nil {
			return credentials{}, stale
		}
		token, err = auth.Lookup(view, bearer, time.Now())
	}
	found := credentials{bearer: bearer, caller: token.Caller}
	if token.Expires != 0 {
		found.expires = token.Expires.UTC()
	}
	return found, unauthenticated(err)
}

func unauthenticated(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, auth.ErrIssuer):
		return connect.NewError(connect.CodeUnavailable, wire.Text(err.Error()))
	}
	return connect.NewError(connect.CodeUnauthenticated, wire.Text(err.Error()))
}

func (c *call) Receive(request any) error {
	err := c.receive(request)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return connect.Errorf(connect.CodeDeadlineExceeded, "the request took more than %s to arrive", c.server.config.Limits.ReadTime)
	}
	if err != nil || c.admit == nil {
		return err
	}
	if err = c.admit(request); err == nil {
		c.admit = nil
	}
	return err
}

// Send gives up on a reader that has stopped, whose call would keep an old view in memory.
func (c *call) Send(response any) error {
	if c.deadlines != nil {
		_ = c.deadlines.SetWriteDeadline(time.Now().Add(c.server.config.Limits.WriteTime))
		defer c.deadlines.SetWriteDeadline(time.Time{}) //nolint:errcheck // a connection without deadlines has none to clear
	}
	if c.hasTurn {
		defer c.yieldIfStalled()()
	}
	return c.ServerStream.Send(response)
}

// action is the name of the call in the audit trail.
func (c *call) action() string { return path.Base(c.spec.Procedure) }

// publicError says what the caller is told of an error.
func (s *Server) publicError(spec connect.Spec, err error) error {
	err = wire.FromError(err)
	_, public := errors.AsType[*connect.Error](err)
	switch {
	case err == nil, public, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, replica.ErrNotLeader), errors.Is(err, replica.ErrUnknownOutcome):
		return connect.NewError(connect.CodeUnavailable, err.Error())
	}
	s.config.Logger.Error("call failed", "route", spec.Procedure, "error", err)
	return connect.NewError(connect.CodeInternal, "the server failed; its log has the cause")
}
