//go:build browser && linux

package browser

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/replica"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

// jobOf is a document in the API's JSON, with more fields.
func jobOf(kind, key string, instances int, more string) string {
	return fmt.Sprintf(`{"job": {"kind": %q, "job": %q, "instances": %d, "command": {"shell": "work"}, %s}}`, kind, key, instances, more)
}

func TestVersionsAndUpdatesSayWhoDidWhat(t *testing.T) {
	t.Parallel()
	const key = "shop/prod/web"
	release := func(instances, n int) string {
		return jobOf("service", key, instances, fmt.Sprintf(`"env": {"RELEASE": "%d"}, "update": {"watch": "0s", "batch": [1, 1], "pauseAfterBatch": true}`, n))
	}
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:8;mem:4096", nil)
	c.Submit(`{"role": {"role": "shop", "members": ["ann"]}}`)
	succeeds(t)(c.As("ann").Apply(t.Context(), &stintv1.ApplyRequest{Documents: servertest.Documents(release(1, 41))}))
	c.Advance(key, 1, job.Assigned, running)
	b := pageOf(t, c)
	b.visit("/jobs/"+key, "User ann")
	b.act("Restart", "", "Replaces 1 instance: 0")
	c.Advance(key, 1, job.Restarting, killed)
	b.act("Scale", "3", "instances 1 3", "Starts 2 instances: 1-2", "Places 2 tasks on n1")
	c.Advance(key, 3, job.Assigned, running)
	b.visit("/jobs/"+key+"?tab=tasks&instance=0", "t2 running 2", "t1 killed 1")
	b.visit("/jobs/"+key+"?tab=updates", "User ann", "Compare versions", "instances 1 3")
	b.await(`/2\s*current\s+3\s.* by root\s+1\s+1\s.* by ann/.test(document.body.innerText)`)
	b.ask("Restore", "", "in place of the present 3", "Stops 2 instances: 1-2")
	b.save("dialog-restore")
	b.press("Cancel")

	c.Submit(release(3, 42))
	c.Advance(key, 1, job.Restarting, killed)
	c.Advance(key, 1, job.Assigned, running)
	b.sees("roll forward paused")
	run(b, chromedp.EmulateViewport(375, 720))
	b.isLegible("an update's history")
	b.act("Roll back", "", "env.RELEASE 42 41", "Replaces 1 instance: 0")
	c.Advance(key, 1, job.Restarting, killed)
	c.Advance(key, 1, job.Assigned, running)
	b.sees("Update 1rolled back", "1 of 1 instances rolled back", "rolling back root")
	if eval[bool](b, `!!document.querySelector(".card").querySelector(".good")`) {
		t.Error("an update that was rolled back is green")
	}
	b.visit("/jobs/"+key+"?tab=updates&from=1&to=3", "env.RELEASE 41 42 instances 1 3")
}

func TestQuotaHeadroomPoolsAndNodesAreAsShown(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	c.AddNode("off", "cpus:4;mem:4096", nil)
	succeeds(t)(c.SetMaintenance(t.Context(), &stintv1.SetMaintenanceRequest{Nodes: []string{"off"}, Maintenance: "DRAINING"}))
	var heard time.Time
	c.Do(func(e *engine.Engine) error {
		n1, off, then := e.State().NodeByName("n1"), e.State().NodeByName("off"), e.Now().Add(-time.Hour)
		e.Disconnect(off.ID, off.Epoch, then)
		heard = e.State().Wall(then).UTC()
		machine := state.Machine{Name: "busy", Pool: "fast", Resources: servertest.Must(resource.ParseResources("cpus:64;mem:65536;gpus:1", ""))}
		if _, err := e.Connect(engine.Hello{Machine: machine}); err != nil {
			return err
		}
		return e.SetRevocable(n1.ID, n1.Epoch, resource.Quantities{"cpus": n1.Total.At(resource.CPUsAt) / 2})
	})
	c.Submit(`{"queues": {"root": {"queues": [{"name": "default", "poolAccess": {"pools": ["*"]}}]}}}`, `{"quota": {"role": "ml", "quota": {"mem": 1024}}}`,
		jobOf("service", "shop/prod/web", 3, `"resources": {"cpus": 1}`), jobOf("batch", "ml/dev/scavenge", 2, `"tier": "revocable", "resources": {"cpus": 1}`),
		jobOf("batch", "ml/dev/crowd", 201, `"pool": "fast", "resources": {"cpus": 0.1}`))
	c.Advance("ml/dev/crowd", 201, job.Assigned, running)
	c.Submit(jobOf("batch", "ml/dev/train", 1, `"pool": "fast", "resources": {"gpus": 1}`))

	b := pageOf(t, c)
	b.sees("75% of 4, and 2 revocable", "Who holds pool fast", "100% of 1")
	b.visit("/queues", "default 4 5 1 4 1 0") // guarantee, used, borrowed, maximum, headroom, demand
	b.visit("/roles/ml", "cpus 0 0 0", "mem 1 GiB 0 0", "gpus unlimited 0 0 1 0 1 unlimited")
	b.visit("/nodes/busy", "100% ml/dev/train")
	b.visit("/nodes?state=DRAINED", "off draineddisconnected")
	b.visit("/nodes/off", "offdraineddisconnected", "Last heard")
	if shown := servertest.Must(time.Parse(time.RFC3339, eval[string](b, `document.querySelector(".facts time").dateTime`))); !shown.Equal(heard) {
		t.Errorf("last heard at %s, not at %s", heard, shown)
	}
}

func TestMyJobsAndPaging(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(`{"role": {"role": "ann", "members": ["ann"]}}`)
	var theirs []string
	for i := range 230 {
		theirs = append(theirs, jobOf("batch", fmt.Sprintf("ann/dev/j%03d", i), 1, `"title": ""`))
	}
	succeeds(t)(c.As("ann").Apply(t.Context(), &stintv1.ApplyRequest{Documents: servertest.Documents(theirs...)}))
	c.Submit(jobOf("batch", "zoo/dev/mine", 1, `"title": "Align reads"`))
	for i := range 60 {
		c.AddNode(fmt.Sprintf("n%02d", i), "mem:64", nil)
	}
	b := pageOf(t, c)
	b.visit("/jobs", "j099", "Page 1")
	for _, step := range [][3]string{{"Next", "j100", "Page 2"}, {"Next", "j229", "Page 3"}, {"Previous", "j100", "Page 2"}, {"First", "j000", "Page 1"}} {
		b.press(step[0])
		b.sees(step[1], step[2])
		b.await(`scrollY === 0`)
	}
	b.press("My jobs")
	b.sees("zoo/dev/mine Align reads")
	b.lacks("ann/dev")
	b.visit("/jobs?search=align", "zoo/dev/mine")
	b.visit("/nodes", "1 to 50 of 60")
	b.press("Last")
	b.sees("51 to 60 of 60", "n59")
}

func TestSessionThatExpiresDuringAnActionChangesNothing(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(jobOf("service", "shop/prod/web", 1, `"title": ""`))
	b := pageOf(t, c)
	b.visit("/jobs/shop/prod/web", "1 pending")
	b.ask("Kill", "", "Stops 1 instance")
	b.expectRefusals()
	id, secret, _ := strings.Cut(eval[string](b, `localStorage.getItem("stint.session")`), " ")
	c.Do(func(e *engine.Engine) error {
		session, _ := auth.Get(e.State(), id)
		session.Expires = state.TimeOf(time.Now())
		return e.Do(auth.Put(secret, session))
	})
	eval[any](b, `document.querySelector("dialog form")?.requestSubmit() ?? true`)
	b.sees("Your session has expired")
	b.await(`!document.querySelector("dialog") && !localStorage.getItem("stint.session")`)
	eval[any](b, `document.querySelector("input").focus() ?? true`)
	b.keys(c.Token + "\r")
	b.sees("shop/prod/webpending", "1 pending")
}

func TestUsageAcrossTheEndOfAMonth(t *testing.T) {
	t.Parallel()
	start := time.Now().UTC()
	turn := time.Date(start.Year(), start.Month()-1, 1, 0, 0, 0, 0, time.UTC)
	var now atomic.Pointer[time.Time]
	now.Store(new(turn.Add(-time.Hour)))
	r, err := replica.Open(replica.Config{
		Dir: t.TempDir(), Name: "server-1", Found: true, Engine: engine.DefaultOptions(), Logger: slog.New(slog.DiscardHandler),
		Clock: func() (time.Time, time.Duration) { at := *now.Load(); return at, at.Sub(turn.AddDate(0, 0, -1)) },
	})
	succeeds(t)(r, err)
	t.Cleanup(func() { succeeds(t)(r, r.Close()) })
	succeeds(t)(r.Await(t.Context(), func(s replica.Status) bool { return s.Leading }))

	// A task of 2 cpus runs for the last hour of one month and the first two of the next.
	c := servertest.StartOn(t, r)
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	c.Submit(jobOf("batch", "ml/dev/night", 1, `"resources": {"cpus": 2}`))
	c.Advance("ml/dev/night", 1, job.Assigned, running)
	now.Store(new(turn.Add(2 * time.Hour)))
	c.Advance("ml/dev/night", 1, job.Running, finished)
	now.Store(&start)
	b := pageOf(t, c)
	b.visit("/usage", "Nothing ran")
	before := turn.AddDate(0, 0, -1)
	for month, hours := range map[time.Time]string{before: "2 cpu hours", turn: "4 cpu hours"} {
		eval[any](b, `((menu) => (menu.value = [...menu.options].find((o) => o.text === %s).value, menu.dispatchEvent(new Event("change"))))(document.querySelector("select"))`, month.Format("January 2006"))
		b.sees(hours, "from "+month.Format("Jan")+" 1, ")
	}
	b.visit("/usage?by=user&period="+before.Format(time.DateOnly)+".."+turn.Format(time.DateOnly), "6 cpu hours", "root 6")
	b.visit("/usage?period="+before.Format("2006-01")+".."+turn.Format("2006-01"), "6 cpu hours")
	b.visit("/usage?period="+before.Format(time.DateOnly), "2 cpu hours")
	b.visit("/usage?period=2026-02-31", "There is no such period", "Give the last days")
	b.expectRefusals()
	b.visit("/usage?period="+turn.Format(time.DateOnly)+".."+before.AddDate(0, 0, -1).Format(time.DateOnly), "There is no such period", "From")
}

func TestOutgoingTasksAndFrameworks(t *testing.T) {
	t.Parallel()
	const key = "shop/prod/web"
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	c.Submit(jobOf("service", key, 1, `"availability": {"surge": 1, "upFor": "0s"}`))
	c.Advance(key, 1, job.Assigned, running)
	succeeds(t)(c.RestartJob(t.Context(), &stintv1.RestartJobRequest{Job: key}))
	framework := &stintv1.Driver{Id: "f1", Title: "Spark Pi", Kind: "mesos", Roles: []string{"ml"}, Timeout: durationpb.New(time.Hour)}
	succeeds(t)(c.PutDriver(t.Context(), &stintv1.PutDriverRequest{Driver: framework, Holder: "test"}))
	b := pageOf(t, c)
	b.visit("/jobs/"+key+"?tab=tasks", "t2 assigned", "t1 runningoutgoing")
	b.visit("/jobs", "Spark Pi f1 disconnected ml root")
	b.isLegible("frameworks")
	b.save("frameworks")
	b.press("Spark Pi")
	b.sees("environment: f1", "No job matches")
}
