package apiserver

import (
	"context"
	"errors"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

const (
	// watchPause is the least time between two looks of a watch.
	watchPause = 10 * time.Millisecond
	// recheckPause bounds how long a stream outlives its token or its right.
	recheckPause = time.Second
)

// streams ends the open streams when this server stops leading: if it is cut
// off they would fall silent, and their readers would never look elsewhere.
type streams struct {
	mu   sync.Mutex
	open map[*call]context.CancelCauseFunc
}

func (s *streams) add(c *call, end context.CancelCauseFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[*call]context.CancelCauseFunc{}
	}
	s.open[c] = end
}

func (s *streams) remove(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, c)
}

func (s *streams) endWithTerm(term *replica.Term) {
	term.Unsubscribe()
	<-term.Context().Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, end := range s.open {
		end(replica.ErrNotLeader)
	}
}

// serveStream serves a stream for as long as its caller keeps the right to it.
func (c *call) serveStream(ctx context.Context, next connect.ServerFunc) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	c.server.streams.add(c, end)
	defer c.server.streams.remove(c)
	if !c.expires.IsZero() {
		expiry := time.AfterFunc(time.Until(c.expires), func() { end(unauthenticated(errors.New("the token has expired; get a new one"))) })
		defer expiry.Stop()
	}
	if auth.IsSigned(c.bearer) {
		go func() { end(c.awaitWithdrawal(ctx)) }()
	}
	c.admit = func(request any) error {
		if err := c.checkCurrent(ctx, request); err != nil {
			return err
		}
		if c.spec.StreamType&connect.StreamTypeClient != 0 && c.deadlines != nil {
			_ = c.deadlines.SetReadDeadline(time.Time{})
		}
		go func() {
			end(c.server.follow(ctx, recheckPause, func(view *state.State) (bool, error) { return false, c.recheck(view, request) }))
		}()
		return c.auditAhead(ctx, request)
	}
	err := next(ctx, c.spec, c)
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// awaitWithdrawal returns when the issuer no longer stands by the key of the caller's token.
func (c *call) awaitWithdrawal(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(auth.KeysFresh):
		}
		if _, _, err := c.server.config.OIDC.Verify(ctx, c.bearer); err != nil {
			return unauthenticated(err)
		}
	}
}

func (c *call) recheck(view *state.State, request any) error {
	if c.caller.Task != nil {
		if _, err := c.server.lookupTask(view, c.bearer); err != nil {
			return unauthenticated(err)
		}
	} else if !auth.IsSigned(c.bearer) {
		if _, err := auth.Lookup(view, c.bearer, time.Now()); err != nil {
			return unauthenticated(err)
		}
	}
	if err := c.rule(view, c.caller, request); refusal.CodeOf(err) == refusal.Denied {
		return err
	}
	return nil
}

// watch is follow for a look that sends, and so takes a turn.
func (s *Server) watch(ctx context.Context, look func(*state.State) (done bool, err error)) error {
	c := callFrom(ctx)
	return s.follow(ctx, watchPause, func(*state.State) (bool, error) {
		if err := c.takeTurn(ctx); err != nil {
			return false, err
		}
		defer c.endTurn()
		return look(s.config.Replica.View()) // the wait may have been long
	})
}

// follow shows look the present view and then newer ones, until it is done or
// fails. Nothing queues up for it: it gets whichever view is newest when it is ready.
func (s *Server) follow(ctx context.Context, pause time.Duration, look func(*state.State) (done bool, err error)) error {
	if _, err := s.config.Replica.Current(ctx); err != nil {
		return err
	}
	for {
		view, newer := s.config.Replica.Watch()
		if done, err := look(view); done || err != nil {
			return err
		}
		paused := time.After(pause)
		select {
		case <-newer:
		case <-ctx.Done():
			return ctx.Err()
		}
		select {
		case <-paused:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
