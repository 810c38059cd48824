//go:build browser && linux

package browser

import (
	"fmt"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

// startLarge returns a server, without agents, that has 10,000 nodes and 1,000,000
// running tasks: a job of 100,000 and 9,000 of 100, in 20 queues. One more job waits.
func startLarge(b *testing.B) *servertest.Cluster {
	c := servertest.Start(b)
	offer := servertest.Must(resource.ParseResources("cpus:32;mem:131072;gpus:4", ""))
	c.Do(func(e *engine.Engine) error {
		for i := range 10_000 {
			machine := state.Machine{Name: fmt.Sprintf("n%05d", i), Resources: offer, Attributes: map[string]string{"rack": fmt.Sprint("r", i/40)}}
			if _, err := e.Connect(engine.Hello{Machine: machine}); err != nil {
				return err
			}
		}
		return nil
	})
	service := func(team int, name string, instances int, cpus float64) string {
		return fmt.Sprintf(`{"job": {"job": "team%d/prod/%s", "kind": "service", "queue": "team%[1]d", "instances": %[3]d,
			"resources": {"cpus": %[4]g}, "command": {"shell": "serve"}}}`, team, name, instances, cpus)
	}
	queues := `{"name": "team0"}`
	for team := 1; team < 20; team++ {
		queues += fmt.Sprintf(`, {"name": "team%d"}`, team)
	}
	c.Submit(`{"queues": {"root": {"queues": [`+queues+`]}}}`, service(0, "large", 100_000, 0.25))
	for team := range 20 {
		var documents []string
		for i := range 450 {
			documents = append(documents, service(team, fmt.Sprint("job", i), 100, 0.25))
		}
		c.Submit(documents...)
		placed := int32(100_000 + (team+1)*45_000)
		c.Await(func(view *state.State) bool { return view.TaskCounts()[job.Assigned] >= placed })
	}
	view := c.Replica.View()
	c.Do(func(e *engine.Engine) error {
		for node := range view.Nodes() {
			var reports []engine.Report
			for task := range view.NodeTasks(node.ID) {
				reports = append(reports, engine.Report{Task: task.ID, State: job.Running, ExitCode: -1})
			}
			if err := e.Report(node.ID, node.Epoch, reports); err != nil {
				return err
			}
		}
		return nil
	})
	c.Submit(service(0, "waiting", 5000, 32))
	return c
}

// whenShown resolves to the milliseconds from the start of navigation to the first frame that has the view.
const whenShown = `window.shown = new Promise((done) => new MutationObserver(() =>
	document.querySelector("main .heading") && requestAnimationFrame(() => setTimeout(() => done(performance.now())))
).observe(document, {childList: true, subtree: true}))`

// BenchmarkOpen loads each view of a large cluster in a fresh document.
func BenchmarkOpen(b *testing.B) {
	c, t := startLarge(b), newTabApart(b)
	address := t.signInTo(c)
	t.sees("10,000 nodes", "team0/prod/waiting")
	_, err := chromedp.Call(t.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: whenShown})
	t.check(err)
	for _, view := range [][2]string{
		{"overview", ""}, {"nodes", "nodes"}, {"job", "jobs/team0/prod/large"}, {"waiting", "jobs/team0/prod/waiting"}, {"queues", "queues"},
		{"jobs", "jobs"}, {"search", "jobs?search=no-such-job"}, {"tasks", "jobs/team0/prod/large?tab=tasks&state=FAILED"}, {"node", "nodes/n00042"},
		{"queue", "queues/root"}, {"roles", "roles"}, {"role", "roles/team0"}, {"usage", "usage"}, {"timeline", "timeline"},
	} {
		b.Run(view[0], func(b *testing.B) {
			var total, worst float64
			for b.Loop() {
				t.load(address + "/#/" + view[1])
				took := eval[float64](t, `shown`)
				total, worst = total+took, max(worst, took)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(total/float64(b.N), "ms/open")
			b.ReportMetric(worst, "ms/worst")
			t.save(view[0])
		})
	}
}
