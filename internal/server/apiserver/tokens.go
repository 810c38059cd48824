package apiserver

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/auth"
)

const (
	defaultTokenLifetime = 90 * 24 * time.Hour
	maxTokens            = 10_000
	maxTokenGroups       = 256
	maxTokenNote         = 1024
)

func identity(caller access.Caller) *stintv1.Identity {
	return &stintv1.Identity{User: caller.User, Groups: caller.Groups, Admin: caller.Admin}
}

func describeToken(token auth.Token) *stintv1.Token {
	return &stintv1.Token{
		Id: token.ID, Identity: identity(token.Caller), Note: token.Note,
		Created: wallTimestamp(token.Created), Expires: wallTimestamp(token.Expires), Parent: token.Parent,
	}
}

func requestedToken(request *stintv1.CreateTokenRequest, now state.Time) (auth.Token, error) {
	holder := request.GetIdentity()
	token := auth.Token{
		Caller: access.Caller{User: holder.GetUser(), Groups: holder.GetGroups(), Admin: holder.GetAdmin()},
		Note:   request.GetNote(), Created: now,
	}
	if len(token.Groups) > maxTokenGroups || len(token.Note) > maxTokenNote {
		return token, refusal.New(refusal.Invalid, "a token has at most %d groups and a note of %d bytes; shorten them", maxTokenGroups, maxTokenNote)
	}
	for _, group := range token.Groups {
		if err := auth.CheckName("group", group); err != nil {
			return token, err
		}
	}
	switch lifetime := request.GetLifetime().AsDuration(); {
	case request.GetLifetime() == nil:
		token.Expires = now.Add(defaultTokenLifetime)
	case lifetime < 0:
		return token, refusal.Field("lifetime", "the lifetime %s is negative; give a positive one, or 0s for ever", lifetime)
	case lifetime > 0:
		token.Expires = now.Add(lifetime)
	}
	return token, auth.CheckName("user", token.User)
}

// CreateToken must give a retry the same secret, yet store none. So the secret
// is derived from a salt, which the remembered reply holds in its place, and
// from the caller's own token, which the cluster never holds.
func (s *Server) CreateToken(ctx context.Context, request *stintv1.CreateTokenRequest) (*stintv1.CreateTokenResponse, error) {
	token, err := requestedToken(request, state.TimeOf(time.Now()))
	if err != nil {
		return nil, err
	}
	bearer, salt := callFrom(ctx).bearer, rand.Text()
	secret := auth.DeriveSecret(bearer, salt)
	token.ID = auth.IDOf(secret)
	valid, expired := countTokens(s.config.Replica.View())
	subject := Subject{token.ID, fmt.Sprintf("for %s, groups %v, admin %t", token.User, token.Groups, token.Admin)}
	reply, err := Change(ctx, request, subject, func(e *engine.Engine, _ access.Caller) (*stintv1.CreateTokenResponse, error) {
		if err := RequireOwnToken(ctx, e.State()); err != nil {
			return nil, err
		}
		if valid >= maxTokens {
			return nil, refusal.New(refusal.Exhausted, "the cluster has %d tokens, the most that it keeps; revoke some, or use OIDC", valid)
		}
		for _, id := range expired {
			if err := e.Do(auth.Revoke(id)); err != nil {
				return nil, err
			}
		}
		return &stintv1.CreateTokenResponse{Token: describeToken(token), Secret: salt}, e.Do(auth.Put(secret, token))
	})
	if err != nil {
		return nil, err
	}
	if reply.Secret = auth.DeriveSecret(bearer, reply.GetSecret()); auth.IDOf(reply.GetSecret()) != reply.GetToken().GetId() {
		return nil, refusal.New(refusal.Conflict, "token %s was made by this request under other credentials, so its secret cannot be shown; revoke it and make another", reply.GetToken().GetId())
	}
	return reply, nil
}

// countTokens leaves out valid sessions, which have a bound of their own.
func countTokens(view *state.State) (valid int, expired []string) {
	now := time.Now()
	for token := range auth.Tokens(view) {
		if token.Expired(now) {
			expired = append(expired, token.ID)
		} else if token.Parent == "" {
			valid++
		}
	}
	return valid, expired
}

func (s *Server) ListTokens(ctx context.Context, request *stintv1.ListTokensRequest) (*stintv1.ListTokensResponse, error) {
	r, p, err := s.readPage(ctx, request)
	if err != nil {
		return nil, err
	}
	response := new(stintv1.ListTokensResponse)
	response.Tokens, response.NextPageToken = fill(p, auth.Tokens(r.view), func(token auth.Token) string { return token.ID }, func(token auth.Token) *stintv1.Token {
		if token.ID <= p.after || !r.caller.Admin && token.User != r.caller.User {
			return nil
		}
		return describeToken(token)
	})
	return response, nil
}

func (s *Server) RevokeToken(ctx context.Context, request *stintv1.RevokeTokenRequest) (*stintv1.RevokeTokenResponse, error) {
	return Change(ctx, request, Subject{Target: request.GetId()}, func(e *engine.Engine, _ access.Caller) (*stintv1.RevokeTokenResponse, error) {
		if _, ok := auth.Get(e.State(), request.GetId()); !ok {
			return nil, refusal.New(refusal.NotFound, "no token has that id; `stint token list` shows their ids")
		}
		return &stintv1.RevokeTokenResponse{}, e.Do(auth.RevokeWithSessions(e.State(), request.GetId())...)
	})
}

func (s *Server) GetIdentity(ctx context.Context, _ *stintv1.GetIdentityRequest) (*stintv1.GetIdentityResponse, error) {
	r, err := s.read(ctx)
	return &stintv1.GetIdentityResponse{Identity: identity(r.caller)}, err
}
