package apiserver_test

import (
	"strings"
	"testing"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestPlanForetellsWhatWhyLaterSays(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:8;mem:8192", nil)
	c.Submit(sharedQueues)
	before, seven := c.Replica.View().Version(), service("shop/prod/web", 7, "serve")

	plan := must(c.Plan(t.Context(), &stintv1.PlanRequest{Documents: servertest.Documents(seven)}))
	want(t, plan.GetChanges()[0].GetAction(), "create")
	want(t, plan.GetPlacements(), []*stintv1.PlannedPlacement{{Job: "shop/prod/web", Node: "n1", Tasks: 6}})
	want(t, c.Replica.View().Version(), before)

	c.Submit(seven)
	c.Advance("shop/prod/web", 6, job.Assigned, running)
	why := must(c.ExplainJob(t.Context(), &stintv1.ExplainJobRequest{Job: "shop/prod/web"})).GetExplanation()
	for _, cause := range []*stintv1.Cause{plan.GetWaiting()[0].GetCauses()[0], why.GetCauses()[0]} {
		want(t, cause.GetKind()+" "+cause.GetQueue(), "queue-maximum root.web")
		want(t, cause.GetShortfalls(), []*stintv1.Shortfall{{Resource: "cpus", Asked: 1, Used: 6, Allowed: 6}})
	}
}

func TestProductionWorkIsRefusedOrWarnedOfAlikeByPlanAndApply(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:8;mem:8192", nil)
	c.Submit(sharedQueues)
	production := strings.Replace(service("shop/prod/web", 3, "serve"), `"kind"`, `"tier": "production", "kind"`, 1)
	request := &stintv1.PlanRequest{Documents: servertest.Documents(production)}
	wantError(t, errorOf(c.Plan(t.Context(), request)), connect.CodeResourceExhausted, "needs 3 more cpus")

	c.Submit(`{"quota": {"role": "shop", "quota": {"cpus": 4, "mem": 1024}}}`)
	plan := must(c.Plan(t.Context(), request))
	want(t, plan.GetQuotas()[0].GetAfter()["cpus"], 3)
	for _, warnings := range [][]string{plan.GetWarnings(), c.Submit(production).GetWarnings()} {
		if !strings.Contains(strings.Join(warnings, " "), "borrowed capacity") {
			t.Errorf("the warnings are %q", warnings)
		}
	}
}
