package apiserver_test

import (
	"crypto/tls"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func signInCode(t *testing.T, c *client.Client) string {
	return must(c.CreateSignInCode(t.Context(), &stintv1.CreateSignInCodeRequest{})).GetCode()
}

// signIn returns the secret of a code's session, or "" if it is refused.
func signIn(c *servertest.Cluster, code string, alter ...func(*http.Request)) string {
	request, response := httptest.NewRequest(http.MethodPost, "http://localhost/", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+code)
	for _, change := range alter {
		change(request)
	}
	c.Server.SignIn().ServeHTTP(response, request)
	var session struct{ Secret string }
	must(0, json.Unmarshal(response.Body.Bytes(), &session))
	return session.Secret
}

func TestCodeStartsOneSessionWithItsMakersRights(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	ann := c.Issue(auth.Token{Caller: access.Caller{User: "ann", Groups: []string{"shop"}}})
	request := &stintv1.CreateSignInCodeRequest{RequestId: "once"}
	code := must(c.Dial(ann).CreateSignInCode(t.Context(), request)).GetCode()
	want(t, must(c.Dial(ann).CreateSignInCode(t.Context(), request)).GetCode(), code)
	wantError(t, errorOf(c.Dial(code).GetIdentity(t.Context(), &stintv1.GetIdentityRequest{})), connect.CodeUnauthenticated, "")
	want(t, signIn(c, ann), "")

	var sessions atomic.Int32
	var secret string
	var racing sync.WaitGroup
	for range 8 {
		racing.Go(func() {
			if got := signIn(c, code); got != "" && sessions.Add(1) == 1 {
				secret = got
			}
		})
	}
	racing.Wait()
	want(t, sessions.Load(), 1)
	want(t, must(c.Dial(secret).GetIdentity(t.Context(), &stintv1.GetIdentityRequest{})).GetIdentity(), &stintv1.Identity{User: "ann", Groups: []string{"shop"}})
	session, _ := auth.Get(c.Replica.View(), auth.IDOf(secret))
	want(t, session.Expires.Sub(session.Created), auth.SessionLifetime)

	for reply := range c.Replica.View().Image().Replies {
		if strings.Contains(string(reply.Body), code) {
			t.Error("the cluster stores the code")
		}
	}
}

func TestCodeExpiresAndSessionNeverOutlastsItsParent(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	end := state.TimeOf(time.Now().Add(time.Hour))
	code := signInCode(t, c.Dial(c.Issue(auth.Token{Caller: access.Caller{User: "ann"}, Expires: end})))
	want(t, must(auth.LookupCode(c.Replica.View(), code, time.Now())).Expires, end)
	if _, err := auth.LookupCode(c.Replica.View(), code, time.Now().Add(auth.CodeLifetime)); err == nil {
		t.Error("an old code still works")
	}
}

func TestSessionsAndCodesEndWithTheirParent(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	ann := c.Issue(auth.Token{Caller: access.Caller{User: "ann"}})
	session, unused, others := signIn(c, signInCode(t, c.Dial(ann))), signInCode(t, c.Dial(ann)), signIn(c, signInCode(t, c.Client))
	must(c.RevokeToken(t.Context(), &stintv1.RevokeTokenRequest{Id: auth.IDOf(ann)}))
	wantError(t, errorOf(c.Dial(session).GetIdentity(t.Context(), &stintv1.GetIdentityRequest{})), connect.CodeUnauthenticated, "revoked")
	want(t, signIn(c, unused), "")
	must(c.Dial(others).GetIdentity(t.Context(), &stintv1.GetIdentityRequest{}))
}

func TestSessionCannotProlongItself(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	session := c.Dial(signIn(c, signInCode(t, c.Client)))
	wantError(t, errorOf(session.CreateSignInCode(t.Context(), &stintv1.CreateSignInCodeRequest{})), connect.CodePermissionDenied, "session")
	wantError(t, errorOf(session.CreateToken(t.Context(), &stintv1.CreateTokenRequest{Identity: &stintv1.Identity{User: "x"}})), connect.CodePermissionDenied, "session")
}

func TestOldSessionsAndCodesMakeRoomForTheirUsersNewOnes(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	ann := c.As("ann")
	roots := signIn(c, signInCode(t, c.Client))
	for range auth.MaxSessions + 2 {
		signIn(c, signInCode(t, ann))
		signInCode(t, ann)
	}
	want(t, len(must(client.Collect(ann.Tokens(t.Context(), &stintv1.ListTokensRequest{})))), 1+auth.MaxSessions)
	codes := 0
	for range c.Replica.View().Records("sign-in", "") {
		codes++
	}
	want(t, codes, auth.MaxSessions)
	must(c.Dial(roots).GetIdentity(t.Context(), &stintv1.GetIdentityRequest{}))
}

func TestSignInFromElsewhereIsRefusedAndSpendsNoCode(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	code := signInCode(t, c.Client)
	from := func(origin string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set("Origin", origin) }
	}
	overTLS := func(r *http.Request) { r.TLS, r.Host = new(tls.ConnectionState), "stint.example" }
	want(t, signIn(c, code, from("http://localhost:1")), "")
	want(t, signIn(c, code, func(r *http.Request) { r.Host = "other.example" }), "")
	want(t, signIn(c, code, overTLS, from("https://other.example")), "")
	if signIn(c, code, overTLS, from("https://stint.example")) == "" {
		t.Error("the server's own page cannot sign in")
	}
}
