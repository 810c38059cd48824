package apiserver_test

import (
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestAKillThatTakesTurnsAnswersAfterTheLastAndIsAuditedOnce(t *testing.T) {
	t.Parallel()
	const instances = 60_000
	c := servertest.Start(t)
	c.Submit(shopRole, batch("shop/b/many", instances))
	before := c.Replica.View().Counters().LastAudit
	must(c.KillJob(t.Context(), &stintv1.KillJobRequest{Job: "shop/b/many"}))
	view := c.Replica.View()
	j := view.JobByKey(job.Key{Role: "shop", Env: "b", Name: "many"})
	want(t, j.Outcome, state.Killed)
	want(t, j.Tasks[job.Killed], instances)
	want(t, view.Counters().LastAudit, before+1)
}
