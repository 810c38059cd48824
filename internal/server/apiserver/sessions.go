package apiserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/auth"
)

// CreateSignInCode keeps the code from the remembered reply as CreateToken keeps a secret.
func (s *Server) CreateSignInCode(ctx context.Context, request *stintv1.CreateSignInCodeRequest) (*stintv1.CreateSignInCodeResponse, error) {
	c, salt := callFrom(ctx), rand.Text()
	session := auth.Token{Caller: c.caller, Note: "web page", Created: state.TimeOf(time.Now()), Parent: auth.IDOf(c.bearer)}
	if !c.expires.IsZero() {
		session.Expires = state.TimeOf(c.expires)
	}
	reply, err := Change(ctx, request, Subject{Target: session.Parent}, func(e *engine.Engine, _ access.Caller) (*stintv1.CreateSignInCodeResponse, error) {
		if err := RequireOwnToken(ctx, e.State()); err != nil {
			return nil, err
		}
		reply := &stintv1.CreateSignInCodeResponse{Code: salt, Expires: wallTimestamp(session.Created.Add(auth.CodeLifetime))}
		return reply, e.Do(auth.PutCode(e.State(), auth.DeriveCode(c.bearer, salt), session)...)
	})
	if err != nil {
		return nil, err
	}
	reply.Code = auth.DeriveCode(c.bearer, reply.GetCode())
	return reply, nil
}

// RequireOwnToken keeps a session, or a token that has just been revoked, from
// making credentials that would outlast it.
func RequireOwnToken(ctx context.Context, view *state.State) error {
	bearer := callFrom(ctx).bearer
	if auth.IsSigned(bearer) {
		return nil
	}
	token, err := auth.Lookup(view, bearer, time.Now())
	if token.Parent != "" {
		return refusal.New(refusal.Denied, "a browser's session cannot make tokens or sign-in links; use the token in client.yaml")
	}
	return unauthenticated(err)
}

// SignIn serves the exchange of a sign-in code, sent as a bearer token, for a
// session. It stands beside the gate, which takes a code for no call.
func (s *Server) SignIn() http.Handler {
	errorWriter := connecthttp.NewErrorWriter()
	return Guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		secret := auth.NewSecret()
		err := s.startSession(r.Context(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), secret)
		if errors.Is(err, auth.ErrUnknownCode) {
			err = unauthenticated(err)
		}
		if err != nil {
			_ = errorWriter.Write(w, r, s.publicError(connect.Spec{Procedure: r.URL.Path}, err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{"id": auth.IDOf(secret), "secret": secret})
	}))
}

func (s *Server) startSession(ctx context.Context, code, secret string) error {
	// A stranger's guess must not take a turn on the engine.
	view, err := s.config.Replica.Current(ctx)
	if err != nil {
		return err
	}
	if _, err := auth.LookupCode(view, code, time.Now()); err != nil {
		return err
	}
	return s.config.Replica.Do(ctx, func(e *engine.Engine) error {
		session, err := auth.LookupCode(e.State(), code, time.Now())
		if err != nil {
			return err
		}
		line := state.Audit{User: session.User, Action: "SignIn", Target: auth.IDOf(secret), Detail: "from token " + session.Parent}
		return e.Do(append(auth.StartSession(e.State(), code, secret, session), line)...)
	})
}
