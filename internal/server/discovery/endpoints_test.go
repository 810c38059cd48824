package discovery_test

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"github.com/google/go-cmp/cmp"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/discovery"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func (c cluster) list(key, port string) []*stintv1.Endpoint {
	return servertest.Must(client.Collect(c.Endpoints(c.t.Context(), &stintv1.ListEndpointsRequest{Job: key, PortName: port, PageSize: 2})))
}

func summary(endpoints []*stintv1.Endpoint) string {
	var parts []string
	for _, e := range endpoints {
		parts = append(parts, fmt.Sprintf("%d/%s@%s", e.Instance, e.PortName, e.Host))
	}
	return strings.Join(parts, " ")
}

func TestOnlyRunningTasksAreEndpoints(t *testing.T) {
	t.Parallel()
	c := start(t, "fd00::7")
	c.serve(web, 5, 4, `"http", "admin"`)
	servertest.Must(c.KillJob(t.Context(), &stintv1.KillJobRequest{Job: web, Instances: "1"}))

	admin := c.list(web, "admin")
	if got, want := summary(admin), "0/admin@fd00::7 2/admin@fd00::7 3/admin@fd00::7"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	task := servertest.Must(c.GetTask(t.Context(), &stintv1.GetTaskRequest{Id: admin[0].Task})).Task
	if want := fmt.Sprint("[fd00::7]:", task.Ports["admin"]); admin[0].Address != want {
		t.Errorf("the address is %s, want %s", admin[0].Address, want)
	}
	if all := c.list(web, ""); len(all) != 6 {
		t.Errorf("for every port: %s", summary(all))
	}
	c.serve("shop/prod/worker", 1, 1, "")
	if got := c.list("shop/prod/worker", ""); len(got) != 1 || got[0].Address != "fd00::7" {
		t.Errorf("without ports: %v", got)
	}
	_, err := c.ListEndpoints(t.Context(), &stintv1.ListEndpointsRequest{Job: web, PortName: "htp"})
	if connect.CodeOf(err) != connect.CodeNotFound || !strings.Contains(err.Error(), `"http"`) {
		t.Errorf("a misspelt port: %v", err)
	}
}

func TestWatchFollowsHealthAndAddresses(t *testing.T) {
	t.Parallel()
	c := start(t, "192.0.2.1")
	c.serve(web, 2, 0, `"http"`)
	next, stop := iter.Pull2(c.FollowEndpoints(t.Context(), web, "http"))
	defer stop()
	expect := func(want string) {
		t.Helper()
		if got, err, _ := next(); err != nil || summary(got) != want {
			t.Fatalf("got %q (%v), want %q", summary(got), err, want)
		}
	}
	expect("")
	c.pass(web, 2)
	expect("0/http@192.0.2.1 1/http@192.0.2.1")
	c.serve("shop/prod/other", 1, 1, `"http"`) // is no change
	servertest.Must(c.KillJob(t.Context(), &stintv1.KillJobRequest{Job: web, Instances: "0"}))
	expect("1/http@192.0.2.1")
	c.connect("192.0.2.2")
	expect("1/http@192.0.2.2")
}

func TestWatchOfALargeJobShowsNoPartOfAChange(t *testing.T) {
	t.Parallel()
	c := start(t, "192.0.2.1")
	c.serve(web, 2500, 2500, `"http"`)
	next, stop := iter.Pull2(c.FollowEndpoints(t.Context(), web, ""))
	defer stop()
	if got, err, _ := next(); len(got) != 2500 {
		t.Fatalf("got %d endpoints (%v)", len(got), err)
	}
}

func TestWatcherThatFellBehindTheEventsStartsAfresh(t *testing.T) {
	t.Parallel()
	c := start(t, "192.0.2.1")
	c.serve(web, 2, 1, `"http"`)
	var watcher discovery.Watcher
	look := func() (discovery.Change, bool) {
		view := c.Replica.View()
		return watcher.Next(view, view.JobByKey(servertest.Must(job.ParseKey(web))))
	}
	look()
	c.pass(web, 1)
	// Another role's flood costs it nothing, but an hour later the events are gone.
	flood := func(e *engine.Engine) error {
		for range state.MostEvents {
			if err := e.Do(state.SetRole{Name: "noise"}); err != nil {
				return err
			}
		}
		return nil
	}
	c.Do(flood)
	behind := watcher
	if change, changed := look(); !changed || change.First || len(change.Added) != 1 {
		t.Errorf("got %+v", change)
	}
	later := state.NewWriter(c.Replica.View(), c.Replica.Now().Add(2*state.EventGrace))
	servertest.Must(0, later.Do(state.SetRole{Name: "noise"}))
	view := later.State()
	if change, changed := behind.Next(view, view.JobByKey(servertest.Must(job.ParseKey(web)))); !changed || !change.First || len(change.Added) != 2 {
		t.Errorf("got %+v", change)
	}
}

func (c cluster) get(path, token string) (*http.Response, []byte) {
	request := servertest.Must(http.NewRequest(http.MethodGet, c.URL+path, nil))
	request.Header.Set("Authorization", "Bearer "+token)
	response := servertest.Must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return response, servertest.Must(io.ReadAll(response.Body))
}

func TestPrometheusGetsTargets(t *testing.T) {
	t.Parallel()
	c := start(t, "192.0.2.1")
	c.serve(web, 2, 1, `"http", "metrics"`)
	c.serve("shopping/prod/cart", 1, 1, `"metrics"`)
	c.serve("shop/prod/worker", 1, 1, "")
	type group struct {
		Targets []string
		Labels  map[string]string
	}
	targets := func(query string) (groups []group) {
		t.Helper()
		response, body := c.get("/discovery/prometheus"+query, c.Token)
		if err := json.Unmarshal(body, &groups); err != nil || groups == nil || response.StatusCode != http.StatusOK || response.Header.Get("Content-Type") != "application/json" {
			t.Fatalf("%s: %s %v: %s", query, response.Status, response.Header, body)
		}
		return groups
	}
	for query, want := range map[string]int{"": 3, "?port=metrics": 2, "?role=shop": 2, "?job=shop/prod/gone": 0, "?job=shop/prod/web&role=ml": 0, "?port=none": 0} {
		if got := targets(query); len(got) != want {
			t.Errorf("%q: got %v, want %d", query, got, want)
		}
	}
	endpoint := c.list(web, "metrics")[0]
	want := []group{{[]string{endpoint.Address}, map[string]string{
		"__meta_stint_job": web, "__meta_stint_role": "shop", "__meta_stint_environment": "prod", "__meta_stint_name": "web",
		"__meta_stint_instance": "0", "__meta_stint_task": endpoint.Task, "__meta_stint_node": "n1", "__meta_stint_port_name": "metrics",
	}}}
	if diff := cmp.Diff(want, targets("?job=shop/prod/web&port=metrics")); diff != "" {
		t.Error(diff)
	}
	for _, query := range []string{"?prot=metrics", "?job=web", "?role=", "?port=a&port=b", "?port=%zz"} {
		if response, body := c.get("/discovery/prometheus"+query, c.Token); response.StatusCode != http.StatusBadRequest {
			t.Errorf("%s: %s: %s", query, response.Status, body)
		}
	}
	for _, token := range []string{"", "wrong"} {
		if response, body := c.get("/discovery/prometheus", token); response.StatusCode != http.StatusUnauthorized {
			t.Errorf("token %q: %s: %s", token, response.Status, body)
		}
	}
}

func BenchmarkEndpointsOfALargeJob(b *testing.B) {
	c := start(b, "192.0.2.1")
	c.serve(web, 10_000, 10_000, `"http"`)
	view := c.Replica.View()
	for b.Loop() {
		if n := len(slices.Collect(discovery.Endpoints(view, view.Job(1), "http"))); n != 10_000 {
			b.Fatal(n)
		}
	}
}
