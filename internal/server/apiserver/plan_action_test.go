package apiserver_test

import (
	"fmt"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/encoding/protojson"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func planOf(t *testing.T, c *servertest.Cluster, action string) (string, error) {
	request := new(stintv1.PlanActionRequest)
	must(0, protojson.Unmarshal([]byte("{"+action+"}"), request))
	response, err := c.PlanAction(t.Context(), request)
	var lines []string
	for _, change := range response.GetPlan().GetChanges() {
		for _, field := range change.GetFields() {
			lines = append(lines, fmt.Sprintf("%s %s>%s", field.GetPath(), field.GetOld(), field.GetNew()))
		}
	}
	for _, p := range response.GetInstances() {
		lines = append(lines, p.GetEffect()+" "+p.GetInstances())
	}
	return strings.Join(lines, ", "), err
}

func TestPlanOfAnActionTellsItsEffectAndHasNone(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:8;mem:4096", nil)
	c.Submit(sharedQueues, service("shop/prod/web", 2, "serve"))
	must(c.ScaleJob(t.Context(), &stintv1.ScaleJobRequest{Job: "shop/prod/web", Instances: new(int32(4))}))
	c.Advance("shop/prod/web", 4, job.Assigned, running)
	audited := len(must(c.ListAuditRecords(t.Context(), &stintv1.ListAuditRecordsRequest{})).GetRecords())
	for action, wanted := range map[string]string{
		`"restoreVersion": {"job": "shop/prod/web", "version": 1}`:       "instances 4>2, stop 2-3",
		`"scaleJob": {"job": "shop/prod/web", "instances": 5}`:           "instances 4>5, start 4",
		`"restartJob": {"job": "shop/prod/web", "instances": "1-2"}`:     "replace 1-2",
		`"killJob": {"requestId": "a", "job": "shop/prod/web"}`:          "stop 0-3",
		`"setMaintenance": {"nodes": ["n1"], "maintenance": "DRAINING"}`: "leave 0-3",
		`"setMaintenance": {"nodes": ["n1"], "maintenance": "CORDONED"}`: "",
	} {
		want(t, must(planOf(t, c, action)), wanted)
	}
	wantError(t, errorOf(planOf(t, c, `"pauseUpdate": {"job": "shop/prod/web"}`)), connect.CodeFailedPrecondition, "no active update")
	wantError(t, errorOf(planOf(t, c, ``)), connect.CodeInvalidArgument, "action is missing")
	want(t, spansOf(must(c.GetInstanceGrid(t.Context(), &stintv1.GetInstanceGridRequest{Job: "shop/prod/web"}))), "0+4 RUNNING v2")
	want(t, len(must(c.ListAuditRecords(t.Context(), &stintv1.ListAuditRecordsRequest{})).GetRecords()), audited)

	c.Submit(service("shop/prod/web", 4, "serve better"))
	c.Advance("shop/prod/web", 1, job.Restarting, killed)
	c.Await(func(view *state.State) bool { return view.TaskCounts()[job.Assigned] == 1 })
	want(t, must(planOf(t, c, `"abortUpdate": {"job": "shop/prod/web"}`)), "stay 1-3")
	if got := must(planOf(t, c, `"rollBackUpdate": {"job": "shop/prod/web"}`)); !strings.Contains(got, "replace 0") {
		t.Errorf("a rollback would %s", got)
	}
}

func TestPlanOfAKillNamesTheJobsThatEndWithIt(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	after := func(key, other string) string {
		return fmt.Sprintf(`{"job": {"job": %q, "kind": "batch", "after": [%q], "command": {"shell": "work"}}}`, key, other)
	}
	c.Submit(limited("a/b/first", 2, 1, 1), after("a/b/second", "a/b/first"), after("a/b/third", "a/b/second"), limited("a/b/apart", 1, 1, 1))
	kill := &stintv1.PlanActionRequest_KillJob{KillJob: &stintv1.KillJobRequest{Job: "a/b/first"}}
	var lines []string
	for _, p := range must(c.PlanAction(t.Context(), &stintv1.PlanActionRequest{Action: kill})).GetInstances() {
		lines = append(lines, fmt.Sprint(p.GetEffect(), " ", p.GetJob(), " ", p.GetInstances()))
	}
	want(t, lines, []string{"stop a/b/first 0-1", "stop a/b/second 0", "stop a/b/third 0"})
}

func TestPlanOfAnActionNeedsTheRightToIt(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:8;mem:4096", nil)
	c.Submit(sharedQueues, service("shop/prod/web", 2, "serve"))
	actions := []string{`"setMaintenance": {"nodes": ["n1"], "maintenance": "DRAINING"}`, `"deleteReservation": {"name": "repair"}`, `"scaleJob": {"job": "shop/prod/web", "instances": 1}`}
	for _, name := range strings.Fields("killJob restartJob editJob holdJob releaseJob runCronJob unscheduleCronJob restoreVersion pauseUpdate resumeUpdate rollBackUpdate abortUpdate") {
		actions = append(actions, fmt.Sprintf(`%q: {"job": "shop/prod/web"}`, name))
	}
	stranger := c.As("eve")
	for _, action := range actions {
		request := new(stintv1.PlanActionRequest)
		must(0, protojson.Unmarshal([]byte("{"+action+"}"), request))
		if _, err := stranger.PlanAction(t.Context(), request); connect.CodeOf(err) != connect.CodePermissionDenied {
			t.Errorf("%s: %v", action, err)
		}
	}
}

func TestPlanOfADrainNamesFirstWhatCannotMove(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:8;mem:4096;disk:1000", nil)
	c.Submit(sharedQueues, service("shop/prod/web", 2, "serve"),
		strings.Replace(service("shop/prod/db", 1, "store"), `"kind"`, `"volumes": [{"name": "data", "size": 10}], "kind"`, 1))
	c.Advance("shop/prod/web", 2, job.Assigned, running)
	c.Advance("shop/prod/db", 1, job.Assigned, running)
	want(t, must(planOf(t, c, `"setMaintenance": {"nodes": ["n1"], "maintenance": "DRAINING"}`)), "strand 0, leave 0-1")
}
