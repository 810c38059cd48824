package apiserver_test

import (
	"bytes"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/auth/authtest"
	"github.com/stint-scheduler/stint/internal/server/replica/replicatest"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestTokenFromCreationToRevocation(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := servertest.StartOn(t, replicatest.StartIn(t, dir, engine.DefaultOptions()))
	ann := &stintv1.Identity{User: "ann", Groups: []string{"ml"}}
	request := &stintv1.CreateTokenRequest{RequestId: "1", Identity: ann}
	created := must(c.CreateToken(t.Context(), request))
	want(t, must(c.CreateToken(t.Context(), request)), created)
	want(t, created.GetToken().GetExpires().AsTime().Sub(created.GetToken().GetCreated().AsTime()), 90*24*time.Hour)
	must(0, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && bytes.Contains(must(fs.ReadFile(os.DirFS(dir), name)), []byte(created.GetSecret())) {
			t.Errorf("the secret is in %s", name)
		}
		return err
	}))

	own, user := c.Dial(created.GetSecret()), func(token *stintv1.Token) string { return token.GetIdentity().GetUser() }
	want(t, must(own.GetIdentity(t.Context(), &stintv1.GetIdentityRequest{})).GetIdentity(), ann)
	want(t, listed(own.Tokens(t.Context(), nil), user), "ann")
	want(t, len(must(client.Collect(c.Tokens(t.Context(), &stintv1.ListTokensRequest{PageSize: 1})))), 2)

	events := pull(t, own.Events(t.Context(), &stintv1.StreamEventsRequest{Follow: true}))
	must(events())
	must(c.RevokeToken(t.Context(), &stintv1.RevokeTokenRequest{Id: created.GetToken().GetId()}))
	wantError(t, errorOf(own.GetStatus(t.Context(), &stintv1.GetStatusRequest{})), connect.CodeUnauthenticated, "revoked")
	wantError(t, errorOf(events()), connect.CodeUnauthenticated, "revoked")
}

func TestBadTokenRequests(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	for text, request := range map[string]*stintv1.CreateTokenRequest{
		"user is empty":       {},
		"cannot name a group": {Identity: &stintv1.Identity{User: "ann", Groups: []string{"group:ml"}}},
		"negative":            {Identity: &stintv1.Identity{User: "ann"}, Lifetime: durationpb.New(-time.Hour)},
	} {
		wantError(t, errorOf(c.CreateToken(t.Context(), request)), connect.CodeInvalidArgument, text)
	}
}

func TestStreamEndsWhenItsTokenExpires(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	brief := c.Dial(c.Issue(auth.Token{Caller: access.Caller{User: "ann"}, Expires: state.TimeOf(time.Now().Add(time.Second))}))
	wantError(t, errorOf(client.Collect(brief.Events(t.Context(), &stintv1.StreamEventsRequest{Follow: true}))), connect.CodeUnauthenticated, "expired")
}

func TestLogsEndWhenTheReaderLeavesTheRole(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(shopRole, batch("shop/b/c", 1))
	logs := pull(t, c.As("ann").Logs(t.Context(), &stintv1.StreamLogsRequest{Job: "shop/b/c", Follow: true}))
	want(t, must(logs()).GetTask(), "t1")
	c.Submit(`{"role": {"role": "shop"}}`)
	wantError(t, errorOf(logs()), connect.CodePermissionDenied, "role shop")
}

func TestOIDCUserHasTheRightsOfTheirGroups(t *testing.T) {
	t.Parallel()
	issuer := authtest.Start(t)
	c := servertest.Start(t, func(config *apiserver.Config) {
		config.OIDC = must(auth.NewOIDC(auth.OIDCConfig{Issuer: issuer.URL, Audience: authtest.Audience}))
	})
	c.Submit(shopRole)
	apply := func(claims map[string]any) error {
		return errorOf(c.Dial(issuer.Sign(claims)).Apply(t.Context(), &stintv1.ApplyRequest{Documents: servertest.Documents(batch("shop/b/c", 1))}))
	}
	wantError(t, apply(map[string]any{"sub": "bob"}), connect.CodePermissionDenied, "user bob")
	wantError(t, apply(map[string]any{"sub": "ann", "aud": "wiki"}), connect.CodeUnauthenticated, "audience")
	must(0, apply(map[string]any{"sub": "bob", "groups": []string{"shopkeepers"}}))
	want(t, listed(c.Jobs(t.Context(), nil), (*stintv1.Job).GetUser), "bob")
}

func TestOutsidersSeeNothingInsideAJob(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	c.Submit(sharedQueues, shopRole, `{"job": {"job": "shop/b/c", "kind": "batch", "queue": "web", "image": "hush:1",
		"command": {"shell": "hush"}, "env": {"A": "hush"}, "files": [{"path": "f", "content": "hush"}],
		"health": {"command": {"shell": "hush"}}, "annotations": {"a": "hush"}}}`)
	failure := engine.Report{State: job.Failed, Reason: job.ReasonStartFailed, ExitCode: -1, Message: "hush: not found"}
	c.Advance("shop/b/c", 1, job.Assigned, failure)
	c.Submit(service("shop/b/loop", 1, "serve"))
	c.Advance("shop/b/loop", 1, job.Assigned, failure)
	c.Advance("shop/b/loop", 1, job.Assigned, failure)
	// Unless the machine is so slow that the back-off is over, this explains it by the last failure.
	if why := protojson.Format(must(c.As("sam").ExplainJob(t.Context(), &stintv1.ExplainJobRequest{Job: "shop/b/loop"}))); strings.Contains(why, "hush") {
		t.Errorf("sam got %s", why)
	}

	for user, inside := range map[string]bool{"ann": true, "wes": true, "sam": false, "mia": false} {
		reader := c.As(user)
		for _, response := range []proto.Message{
			must(reader.GetJob(t.Context(), &stintv1.GetJobRequest{Job: "shop/b/c"})),
			must(reader.GetVersion(t.Context(), &stintv1.GetVersionRequest{Job: "shop/b/c", Version: 1})),
			must(reader.ExplainJob(t.Context(), &stintv1.ExplainJobRequest{Job: "shop/b/c"})),
			must(reader.ListTasks(t.Context(), &stintv1.ListTasksRequest{})),
			must(pull(t, reader.FollowTasks(t.Context(), "shop/b/c"))()),
			must(pull(t, reader.Events(t.Context(), nil))()),
		} {
			if text := protojson.Format(response); strings.Contains(text, "hush") != inside {
				t.Errorf("%s got %s", user, text)
			}
		}
	}
}
