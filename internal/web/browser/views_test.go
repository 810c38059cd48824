//go:build browser && linux

package browser

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/server/servertest"
	"github.com/stint-scheduler/stint/internal/testing/e2e"
)

// startBusy returns a cluster with borrowing, GPUs, waiting jobs, a hold, a paused update and a blocked drain.
func startBusy(t *testing.T) *e2e.Dev {
	dev := e2e.StartDev(t, "--agents", "8", "--isolation", "none", "--resources", "cpus:16;mem:64GiB;disk:500GiB;gpus:4;ports:[31000-31399]")
	documents, err := os.ReadFile("testdata/busy.yaml")
	if err != nil {
		t.Fatal(err)
	}
	settle := func() {
		if *screenshots != "" {
			time.Sleep(10 * time.Second) // gives the plots a past
		}
	}
	apply := func(text string) { dev.Run("apply", "--detach", dev.File(text)) }
	services, batch, _ := strings.Cut(string(documents), "{kind: batch")
	apply(strings.TrimSuffix(services, "---\n"))
	dev.AwaitTasks("shop/prod/frontend", "RUNNING", 16)
	settle()
	apply("{kind: batch" + batch)
	dev.AwaitTasks("finance/prod/ledger", "FINISHED", 9)
	dev.Run("cron", "run", "ingest/prod/compact")
	settle()
	apply(strings.TrimSuffix(strings.Replace(services, `RELEASE: "41"`, `RELEASE: "42"`, 1), "---\n"))
	dev.AwaitTasks("shop/prod/frontend", "KILLED", 5)
	dev.AwaitTasks("shop/prod/frontend", "RUNNING", 16)
	apply(`{kind: batch, job: vision/dev/finetune, queue: train, instances: 2, gang: true, resources: {cpus: 8, mem: 32GiB, gpus: 4}, timeLimit: 1h, command: exec sleep 3000}`)
	apply(`{kind: reservation, name: demo, role: shop, instances: 2, resources: {cpus: 6, mem: 8GiB}, start: 150m, duration: 1h}`)
	apply(`{kind: batch, job: ann/dev/ray, title: Tune the ranker, queue: default, command: exec sleep 3000, hold: true,
		groups: [{name: head, resources: {cpus: 1}}, {name: worker, instances: 2, resources: {cpus: 2}}]}`)
	dev.Run("node", "drain", "agent-7")
	settle()
	return dev
}

var views = []struct {
	name, address string
	texts         []string
}{
	{"overview", "/", []string{"8 nodes", "Who is borrowing ml.train +", "finance/prod/ledger", "role-limit", "roll forward paused", "agent-7"}},
	{"queues", "/queues", []string{"web 38.4", "train 38.4 50 11.6 115.2"}},
	{"queues-gpus", "/queues?resource=gpus", []string{"gpus in use: ", "of 32", "train 9.6"}},
	{"queue", "/queues/root.ml.train", []string{"cpus 38.4", "mem 153.6 GiB", "Recent use"}},
	{"roles", "/roles", []string{"shop 32 18 0 0 0"}},
	{"role", "/roles/shop", []string{"ann, group:shop", "mem 128 GiB 40 GiB"}},
	{"jobs", "/jobs", []string{"ann/dev/typo failed", "ingest/prod/compact scheduled", "updating"}},
	{"job-waiting", "/jobs/finance/prod/ledger", []string{"Why it waits", "To free it:", "9 finished", "107 pending"}},
	{"job-updating", "/jobs/shop/prod/frontend", []string{"5 of 16 instances done", "running, version 1", "running, version 2"}},
	{"job-updates", "/jobs/shop/prod/frontend?tab=updates", []string{"env.RELEASE 41 42", "done: instances 0-4"}},
	{"job-tasks", "/jobs/shop/prod/frontend?tab=tasks&instance=0-5", []string{"Task history", "killed", "running"}},
	{"job-logs", "/jobs/shop/prod/frontend?tab=logs", []string{"release 42", "the cache is cold", "Following"}},
	{"job-spec", "/jobs/shop/prod/frontend?tab=spec", []string{"resources.mem 2 GiB", "env.MODE live"}},
	{"job-cron", "/jobs/ingest/prod/compact", []string{"15 3 * * * in Europe/Oslo", "succeeded run by hand"}},
	{"nodes", "/nodes", []string{"on 8 nodes", "1 draining", "Holds", "vision/dev/finetune", "Reservations"}},
	{"node", "/nodes/agent-1", []string{"Room and use", "Device Use Taken", "Tasks"}},
	{"node-draining", "/nodes/agent-7", []string{"It waits for shop/prod/sessions"}},
	{"timeline", "/timeline", []string{"vision/dev/finetune 2 tasks", "Expected to start", "booked: demo"}},
	{"timeline-gpus", "/timeline?resource=gpus&job=vision/dev/finetune", []string{"4 gpus"}},
	{"job-volumes", "/jobs/search/prod/index", []string{"search/prod/index/0/data", "10 GiB in use"}},
	{"job-groups", "/jobs/ann/dev/ray", []string{"Title Tune the ranker", "head (0)", "worker (1-2)", "held"}},
	{"usage", "/usage", []string{"cpu hours", "ml.train"}},
}

func TestEveryViewOfABusyCluster(t *testing.T) {
	t.Parallel()
	b := signedIn(t, startBusy(t).Config())
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"light", "light", 1280}, {"dark", "dark", 1280}, {"narrow", "light", 375}, {"narrow-dark", "dark", 375}} {
		run(b, chromedp.EmulateViewport(look.width, 720))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}})
		b.check(err)
		if dark := eval[bool](b, `parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128`); dark != (look.scheme == "dark") {
			t.Errorf("the page is not %s", look.scheme)
		}
		for _, view := range views {
			b.visit(view.address, view.texts...)
			b.lacks("undefined", "NaN", "[object")
			b.isLegible(look.name + "-" + view.name)
			b.save(look.name + "-" + view.name)
		}
		b.visit("/jobs/search/prod/index", "4 running")
		b.ask("Scale", "3", "Stops 1 instance")
		b.isLegible(look.name + "-dialog")
		b.save(look.name + "-dialog")
	}
}

func TestLongNamesKeepTheLayout(t *testing.T) {
	t.Parallel()
	node, key := "gpunode"+strings.Repeat("0123456789", 5)+".rack17.frankfurt.compute.internal.example.com", "ml/dev/"+strings.Repeat("long", 15)
	c := servertest.Start(t)
	c.AddNode(node, "cpus:4;mem:4096;gpus:1", map[string]string{"host": node})
	c.Submit(jobOf("batch", key, 2, `"resources": {"cpus": 3, "gpus": 1}, "timeLimit": "3600s"`),
		`{"reservation": {"name": "repair", "nodes": ["`+node+`"], "startAfter": "86400s", "duration": "3600s"}}`)
	c.Advance(key, 1, job.Assigned, running)
	b := pageOf(t, c)
	for _, width := range []int64{375, 1280} {
		run(b, chromedp.EmulateViewport(width, 720))
		for name, view := range map[string]string{"nodes": "/nodes", "node": "/nodes/" + node, "tasks": "/jobs/" + key + "?tab=tasks", "timeline": "/timeline"} {
			b.visit(view, node)
			name = fmt.Sprint("long-", name, "-", width)
			b.isLegible(name)
			b.save(name)
		}
	}
}
