package aurora

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stint-scheduler/stint/internal/compat/aurora/auroratest"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/compat/gateway"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

const web = "www/prod/web"

var (
	protocols = []schema.Protocol{schema.JSON, schema.Binary}
	webKey    = schema.JobKey{Role: "www", Environment: "prod", Name: "web"}
)

// cluster is a server with the gateway, called as its administrator. The test speaks for its nodes.
type cluster struct {
	auroratest.Client
	stint *servertest.Cluster
}

func start(t testing.TB, options ...func(*apiserver.Config)) cluster {
	stint := servertest.Start(t, options...)
	mux := http.NewServeMux()
	mux.Handle(Route, apiserver.Guard(New(gateway.NewAPI(stint.Server.Services()))))
	mux.Handle("/", stint.Server)
	listener := httptest.NewServer(mux)
	t.Cleanup(listener.Close)
	stint.AddNode("n1", "cpus:256;mem:65536;disk:65536;ports:[20000-20999]", nil)
	return cluster{auroratest.Client{T: t, URL: listener.URL, Token: stint.Token, Protocol: schema.JSON}, stint}
}

func (c cluster) as(user string) cluster {
	c.Token = c.stint.Issue(auth.Token{Caller: access.Caller{User: user}})
	return c
}

func (c cluster) refused(method string, args any, text string) {
	c.T.Helper()
	c.Expect(c.Call(method, args), schema.InvalidRequest, text)
}

// run, stop and fail wait for n tasks of a job to be ready for that, and report it.
func (c cluster) run(key string, n int) {
	c.stint.Advance(key, n, job.Assigned, engine.Report{State: job.Running, ExitCode: -1})
}

func (c cluster) stop(key string, n int, from job.State) {
	c.stint.Advance(key, n, from, engine.Report{State: job.Killed, ExitCode: -1})
}

func (c cluster) fail(key string, from job.State) {
	c.stint.Advance(key, 1, from, engine.Report{State: job.Failed, Reason: job.ReasonExited, ExitCode: 3})
}

// serve creates web, and has its instances run.
func (c cluster) serve(instances int32) *schema.TaskConfig {
	config := auroratest.Service("web", "serve")
	c.OK("createJob", auroratest.Job(config, instances))
	c.run(web, int(instances))
	return config
}

func each[T any](items []T, describe func(T) any) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, fmt.Sprint(describe(item)))
	}
	return strings.Join(texts, " ")
}

func instancesOf(tasks []schema.ScheduledTask) string {
	return each(tasks, func(task schema.ScheduledTask) any { return task.AssignedTask.InstanceID })
}

func want[T any](t testing.TB, got, wanted T) {
	t.Helper()
	unions := cmpopts.IgnoreUnexported(schema.Resource{}, schema.Container{}, schema.Image{}, schema.TaskConstraint{}, schema.SlaPolicy{}, schema.JobUpdateStrategy{})
	if diff := cmp.Diff(wanted, got, unions); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}
