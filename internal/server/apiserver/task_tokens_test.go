package apiserver_test

import (
	"fmt"
	"testing"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestATasksTokenHasItsRolesRightsWhileItRuns(t *testing.T) {
	t.Parallel()
	c, ctx := servertest.Start(t), t.Context()
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	c.Submit(`{"queues": {"root": {"queues": [{"name": "own", "capacity": "50%", "submit": ["group:staff"]}, {"name": "closed", "capacity": "50%", "submit": ["bob"]}]}}}`)
	// The jobs are an administrator's, whose rights their tasks must not get.
	tokenOf := func(name, api string) string {
		c.Submit(fmt.Sprintf(`{"job": {"kind": "batch", "job": "shop/dev/%s", "queue": "own", "api": %q, "command": {"shell": "work"}}}`, name, api))
		c.Advance("shop/dev/"+name, 1, job.Assigned, engine.Report{State: job.Running})
		view := c.Replica.View()
		task, _ := view.ActiveTask(state.KeyOf(view.JobByKey(job.Key{Role: "shop", Env: "dev", Name: name}).ID, 0))
		return auth.TaskSecret(view, make([]byte, 32), task)
	}
	submit := tokenOf("engine", "submit")
	reader, submitter := c.Dial(tokenOf("reader", "read")), c.Dial(submit)
	expect := func(what string, want connect.Code, err error) {
		t.Helper()
		if (err == nil) != (want == 0) || err != nil && connect.CodeOf(err) != want {
			t.Errorf("%s: got %v, want %v", what, err, want)
		}
	}
	apply := func(as *client.Client, document string) error {
		_, err := as.Apply(ctx, &stintv1.ApplyRequest{Documents: servertest.Documents(document)})
		return err
	}
	list := func(as *client.Client) error {
		_, err := as.ListJobs(ctx, &stintv1.ListJobsRequest{})
		return err
	}
	const step = `{"job": {"kind": "batch", "job": "%s/dev/step", "queue": %q, "command": {"shell": "work"}}}`
	expect("read lists", 0, list(reader))
	expect("read applies", connect.CodePermissionDenied, apply(reader, fmt.Sprintf(step, "shop", "")))
	expect("submit applies in a closed queue", connect.CodePermissionDenied, apply(submitter, fmt.Sprintf(step, "shop", "closed")))
	expect("submit applies", 0, apply(submitter, fmt.Sprintf(step, "shop", "")))
	expect("submit applies in its user's role", connect.CodePermissionDenied, apply(submitter, fmt.Sprintf(step, "root", "")))
	expect("submit sets quota", connect.CodePermissionDenied, apply(submitter, `{"quota": {"role": "shop", "quota": {"cpus": 9}}}`))
	_, err := submitter.RevokeToken(ctx, &stintv1.RevokeTokenRequest{Id: auth.IDOf(c.Token)})
	expect("submit revokes its user's token", connect.CodePermissionDenied, err)
	_, err = submitter.CreateSignInCode(ctx, &stintv1.CreateSignInCodeRequest{})
	expect("submit signs in", connect.CodePermissionDenied, err)
	expect("a job without api", connect.CodeUnauthenticated, list(c.Dial(tokenOf("plain", ""))))
	expect("a mistyped token", connect.CodeUnauthenticated, list(c.Dial(submit[:len(submit)-1])))

	_, err = submitter.KillJob(ctx, &stintv1.KillJobRequest{Job: "shop/dev/engine"})
	expect("submit kills its own job", 0, err)
	expect("while it stops", 0, list(submitter))
	c.Advance("shop/dev/engine", 1, job.Killing, engine.Report{State: job.Killed})
	expect("once it has ended", connect.CodeUnauthenticated, list(submitter))
}
