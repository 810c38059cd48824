package yarn

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestAClientFindsTheResourceManagerAndCountsItsApplications(t *testing.T) {
	t.Parallel()
	r := newBusyRig(t)
	front := r.with("Authorization", "")
	front.root = strings.TrimSuffix(r.root, Root)
	front.get(FrontPage).is(http.StatusOK)
	for query, want := range map[string]string{
		"":                                      "0 0 1 1 1 0 1 0",
		"states=failed,RUNNING":                 "1 1",
		"applicationTypes=CRON":                 "0 0 1 0 0 0 0 0",
		"applicationTypes=spark&states=RUNNING": "0",
	} {
		if got := r.get("/appstatistics?" + query).at("appStatInfo.statItem.*.count"); got != want {
			t.Errorf("%s counts %s, want %s", query, got, want)
		}
	}
	r.get("/appstatistics?applicationTypes=batch,cron").refuses(http.StatusBadRequest, "BadRequestException", "at most one")
	id := r.idOf("shop/dev/half")
	r.get("/apps/"+id+"/appattempts").has("appAttempts.appAttempt.0", "id=1 finishedTime=0 appAttemptId="+strings.Replace(id, "application", "appattempt", 1)+"_000001")
}

func TestQueuePriorityAndLifetimeChangeInPlace(t *testing.T) {
	t.Parallel()
	const key = "shop/dev/half"
	r := newBusyRig(t)
	r.Advance(key, 1, job.Assigned, engine.Report{State: job.Running, ExitCode: -1})
	app := "/apps/" + r.idOf(key)
	running := func() string {
		tasks := servertest.Must(r.ListTasks(t.Context(), &stintv1.ListTasksRequest{Job: key, Active: true})).GetTasks()
		return fmt.Sprint(len(tasks), tasks[0].GetId(), tasks[0].GetState())
	}
	before := running()

	r.get(app+"/queue").is(http.StatusOK, `{"queue":"root.web"}`)
	r.put(app+"/queue", `{"queue": "train"}`).is(http.StatusOK, `{"queue":"root.ml.train"}`)
	r.with("Accept", "application/xml").put(app+"/priority", "<applicationpriority><priority>4</priority></applicationpriority>").
		is(http.StatusOK, "<applicationpriority><priority>4</priority></applicationpriority>")
	r.get(app+"/timeouts").has("timeouts.timeout.0", "type=LIFETIME expiryTime=UNLIMITED remainingTimeInSeconds=-1")
	expiry := time.Now().Add(time.Hour).Truncate(time.Second)
	r.put(app+"/timeout", fmt.Sprintf(`{"timeout": {"type": "LIFETIME", "expiryTime": %q}}`, expiry.In(time.FixedZone("", 3600)).Format(expiryLayout))).is(http.StatusOK)
	r.get(app+"/timeouts/LIFETIME").has("timeout", "expiryTime="+expiry.UTC().Format("2006-01-02T15:04:05")+".000+0000")
	r.get(app).has("app", "queue=root.ml.train priority=4 user=root")
	if after := running(); after != before {
		t.Errorf("the tasks were %s, and are %s", before, after)
	}

	r.Submit(batch(key, "web", 2, 0.5))
	r.get(app).has("app", "queue=root.web priority=0")

	r.put(app+"/queue", `{"queue": "ml"}`).is(http.StatusBadRequest)
	r.put(app+"/priority", `{"priority": "high"}`).refuses(http.StatusBadRequest, "BadRequestException", "whole number")
	r.put(app+"/timeout", `{"type": "LIFETIME", "expiryTime": "2020-01-01T00:00:00.000Z"}`).refuses(http.StatusBadRequest, "BadRequestException", "a time to come")
	r.put("/apps/"+r.idOf("ml/dev/bad")+"/priority", `{"priority": 1}`).refuses(http.StatusBadRequest, "BadRequestException", "has ended")
	r.as("eve").put(app+"/priority", `{"priority": 1}`).is(http.StatusForbidden)
}

func TestAnEditNeedsTheRightsThatApplyingItWould(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Submit(`{"role": {"role": "shop", "members": ["ann"]}}`, batch("shop/dev/own", "web", 1, 1))
	owner, app := r.as("ann"), "/apps/"+r.idOf("shop/dev/own")
	owner.put(app+"/priority", `{"priority": -1}`).is(http.StatusOK)
	owner.put(app+"/priority", `{"priority": 1000}`).is(http.StatusForbidden)
	owner.put(app+"/queue", `{"queue": "train"}`).is(http.StatusForbidden)
}
