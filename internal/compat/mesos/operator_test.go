package mesos

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestAnOperatorSeesTheStateAndItsChanges(t *testing.T) {
	r := newRig(t, "n1")
	root := r.as("root")
	feed := servertest.Must(root.Open(t.Context(), "/api/v1", &schema.OperatorCall{Type: "SUBSCRIBE"}))
	hear := func(kind schema.OperatorEventType) (event schema.OperatorEvent) {
		t.Helper()
		for event.Type == "" || event.Type == "HEARTBEAT" || event.Type == "FRAMEWORK_UPDATED" {
			if event = (schema.OperatorEvent{}); feed.Read(&event) != nil {
				t.Fatal("the stream has ended")
			}
		}
		if event.Type != kind {
			t.Fatalf("got %s, want %s", event.Type, kind)
		}
		return event
	}
	hear("SUBSCRIBED")
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	f.launch(f.offer(4), 1, "one", "two")
	f.start("one")
	r.Advance(f.job("two"), 1, job.Assigned, finished)
	r.Submit(native("other", "ml", 1, 1))
	hear("FRAMEWORK_ADDED")
	hear("TASK_ADDED")
	hear("TASK_ADDED")
	if updated := hear("TASK_UPDATED").TaskUpdated; updated.Status.TaskID != "one" || updated.State != schema.Running {
		t.Errorf("got %+v", updated)
	}
	hear("TASK_UPDATED")
	r.AddNode("n2", "cpus:1;mem:512", nil)
	hear("AGENT_ADDED")

	state := servertest.Must(r.as("bob").Ask(t.Context(), schema.OperatorCall{Type: "GET_STATE"})).GetState
	tasks, frameworks := state.GetTasks, state.GetFrameworks.Frameworks
	if len(tasks.Tasks) != 1 || tasks.Tasks[0].TaskID != "one" || len(tasks.CompletedTasks) != 1 || tasks.CompletedTasks[0].State != schema.Finished ||
		len(frameworks) != 1 || !frameworks[0].Active || frameworks[0].FrameworkInfo.Name != "test framework" || len(state.GetAgents.Agents) != 2 {
		t.Errorf("the state is %s", schema.JSON.Append(nil, state))
	}
	if roles := servertest.Must(root.Ask(t.Context(), schema.OperatorCall{Type: "GET_ROLES"})).GetRoles.Roles; roles[0].Name != "ml" || roles[0].Frameworks[0] != f.ID {
		t.Errorf("the roles are %+v", roles)
	}
	teardown := schema.OperatorCall{Type: "TEARDOWN", Teardown: &schema.Teardown{FrameworkID: f.ID}}
	_, err := r.as("bob").Ask(t.Context(), teardown)
	wantRefusal(t, err, http.StatusForbidden, "belongs to user ann")
	servertest.Must(root.Ask(t.Context(), teardown))
	if message := f.next("ERROR").Error.Message; message != "Framework has been removed" {
		t.Errorf("the framework is told %q", message)
	}
	_, err = root.Ask(t.Context(), schema.OperatorCall{Type: "READ_FILE"})
	wantRefusal(t, err, http.StatusNotImplemented, "READ_FILE")
}

func TestQuotaIsARolesQuotaAndLimit(t *testing.T) {
	r := newRig(t, "n1")
	update := func(user string, guarantee float64) error {
		_, err := r.as(user).Ask(t.Context(), schema.OperatorCall{Type: "UPDATE_QUOTA", UpdateQuota: &schema.UpdateQuota{QuotaConfigs: []schema.QuotaConfig{
			{Role: "ml", Guarantees: map[string]schema.Scalar{"cpus": {Value: guarantee}}, Limits: map[string]schema.Scalar{"cpus": {Value: 3}}},
		}}})
		return err
	}
	wantRefusal(t, update("ann", 2), http.StatusForbidden, "may not change a quota")
	wantRefusal(t, update("root", 4), http.StatusBadRequest, "above its limit")
	if err := update("root", 2); err != nil {
		t.Fatal(err)
	}
	role := servertest.Must(r.GetRole(t.Context(), &stintv1.GetRoleRequest{Role: "ml"})).GetRole()
	configs := servertest.Must(r.as("bob").Ask(t.Context(), schema.OperatorCall{Type: "GET_QUOTA"})).GetQuota.Status.Configs
	if role.GetQuota()["cpus"] != 2 || role.GetLimit()["cpus"] != 3 || len(configs) != 1 || configs[0].Guarantees["cpus"].Value != 2 || configs[0].Limits["cpus"].Value != 3 {
		t.Errorf("the role is %v, and its quota %+v", role, configs)
	}
}

func TestANestedRoleIsListedUnderTheNameThatItWasGiven(t *testing.T) {
	root := newRig(t, "n1").as("root")
	servertest.Must(root.Ask(t.Context(), schema.OperatorCall{Type: "UPDATE_QUOTA", UpdateQuota: &schema.UpdateQuota{QuotaConfigs: []schema.QuotaConfig{
		{Role: "eng/web", Guarantees: map[string]schema.Scalar{"cpus": {Value: 1}}},
	}}}))
	quota := servertest.Must(root.Ask(t.Context(), schema.OperatorCall{Type: "GET_QUOTA"})).GetQuota.Status
	if len(quota.Configs) != 1 || quota.Configs[0].Role != "eng/web" || quota.Infos[0].Role != "eng/web" {
		t.Errorf("the quota is %+v", quota)
	}
	roles := servertest.Must(root.Ask(t.Context(), schema.OperatorCall{Type: "GET_ROLES"})).GetRoles.Roles
	if !slices.ContainsFunc(roles, func(r schema.Role) bool { return r.Name == "eng/web" }) {
		t.Errorf("the roles are %+v", roles)
	}
}

func TestTheOldRoutesLeadToAMaster(t *testing.T) {
	r := newRig(t, "n1")
	for _, c := range []struct{ path, token, want string }{
		{"/version", "", `200 OK {"version":"1.11.0"}`},
		{"/master/health", "", "200 OK"},
		{"/master/redirect", "", "307 Temporary Redirect " + strings.TrimPrefix(r.url, "http:")},
		{"/master/state.json", "", "401"},
		{"/master/state.json", r.Token, `"leader":"master@10.1.2.3:7420"`},
		{"/metrics/snapshot", r.Token, `{"master/elected":1}`},
	} {
		request := servertest.Must(http.NewRequest(http.MethodGet, r.url+c.path, nil))
		request.SetBasicAuth(c.token, "")
		response := servertest.Must(http.DefaultTransport.RoundTrip(request))
		if got := response.Status + " " + response.Header.Get("Location") + string(servertest.Must(io.ReadAll(response.Body))); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.path, got, c.want)
		}
		response.Body.Close()
	}
}
