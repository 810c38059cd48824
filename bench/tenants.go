//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

// A burden is one large request of the heavy tenant. They run in order, each on
// what those before it have left.
type burden struct {
	key, title string
	run        func(h *heavyTenant)
}

var burdens = []burden{
	{"plan", "a plan of a million tasks", func(h *heavyTenant) { h.plan(h.wide("batch", nil)) }},
	{"apply", "applying them", func(h *heavyTenant) { h.apply(h.wide("batch", nil)) }},
	{"replan", "a plan that changes them", func(h *heavyTenant) { h.plan(h.wide("batch", otherCommand)) }},
	{"edit", "an edit of their priority", func(h *heavyTenant) { h.apply(h.wide("batch", otherPriority)) }},
	{"replace", "a change of their command", func(h *heavyTenant) { h.apply(h.wide("batch", otherCommand)) }},
	{"restart", "their restart", func(h *heavyTenant) { h.d.cli("job", "restart", wideJob) }},
	{"hold", "their hold", func(h *heavyTenant) { h.d.cli("job", "hold", wideJob) }},
	{"release", "their release", func(h *heavyTenant) { h.d.cli("job", "release", wideJob) }},
	{"tree", "a tree of 5,000 queues above them", func(h *heavyTenant) { h.applyTree() }},
	{"scale", "scaling them to one and back", func(h *heavyTenant) {
		h.d.cli("job", "scale", wideJob, "1")
		h.d.cli("job", "scale", wideJob, fmt.Sprint(h.tasks()))
	}},
	{"kill", "their kill", func(h *heavyTenant) { h.kill() }},
	{"service", "a service of as many, updated and killed", func(h *heavyTenant) {
		h.apply(h.wide("service", nil))
		h.apply(h.wide("service", otherCommand))
		h.kill()
	}},
	{"repeat", "four large edits at once", func(h *heavyTenant) {
		h.apply(h.wide("batch", nil))
		var edits sync.WaitGroup
		for i := range int32(4) {
			edits.Go(func() { h.apply(h.wide("batch", func(spec *stintv1.JobSpec) { spec.Priority = new(-1 - i) })) })
		}
		edits.Wait()
		h.kill()
	}},
	{"production", "as many production tasks, applied, edited and killed", func(h *heavyTenant) {
		h.d.cli("quota", "set", "bench", "cpus:1000000000;mem:1000000000;disk:1000000000")
		h.apply(h.wide("batch", production))
		h.apply(h.wide("batch", func(spec *stintv1.JobSpec) { production(spec); spec.Resources["cpus"]++ }))
		h.kill()
	}},
	{"documents", "10,000 documents of 1.4 KiB", func(h *heavyTenant) {
		h.apply(h.many("long", 10_000, func(i int, spec *stintv1.JobSpec) {
			spec.Command.Args = []string{fmt.Sprint(i), strings.Repeat("x", 1400)}
		}))
	}},
	{"groups", "300 jobs of 64 groups", func(h *heavyTenant) {
		h.apply(h.many("grouped", 300, func(i int, spec *stintv1.JobSpec) {
			spec.Instances, spec.Command.Args = nil, []string{fmt.Sprint(i)}
			for g := range 64 {
				spec.Groups = append(spec.Groups, &stintv1.Group{Name: fmt.Sprint("g", g), Resources: map[string]float64{"mem": float64(1 + 64*i + g)}})
			}
		}))
	}},
}

func init() {
	w := workload{name: "tenants", about: "one user's `stint run -- true`, again and again beside another's largest requests", runs: runs{stint: runTenants}}
	for _, b := range burdens {
		w.figures = append(w.figures, figure{key: b.key, title: "slowest `stint run` beside " + b.title, unit: "s", atMost: 2})
	}
	w.figures = append(w.figures, figure{key: "kill-cpu", title: "server's CPU for that kill", unit: "s", kind: total})
	register(w)
}

func runTenants(t *trial) {
	h := &heavyTenant{t, t.startDev("--isolation", "none", "--resources", room(16))}
	run := otherUser(h.d)
	for _, b := range burdens {
		var over atomic.Bool
		slowest := make(chan float64, 1)
		go func() {
			var times []float64
			defer func() { slowest <- slices.Max(append(times, 0)) }()
			// The last run begins after the request, and meets what it left to do.
			for last := false; !last; time.Sleep(50 * time.Millisecond) {
				last = over.Load()
				times = append(times, timed(run))
			}
		}()
		before := footprintOf(h.d.pid).cpu
		func() {
			defer over.Store(true)
			b.run(h)
		}()
		if t.report(b.key, <-slowest); b.key == "kill" {
			t.report("kill-cpu", (footprintOf(h.d.pid).cpu - before).Seconds())
		}
	}
}

// otherUser returns a function that runs `true` as a user and role of its own.
func otherUser(d *stintDaemon) func() {
	role := &stintv1.RoleSpec{Role: "other", Members: []string{"other"}}
	_, err := d.client.Apply(d.t.ctx, &stintv1.ApplyRequest{Documents: []*stintv1.Document{{Kind: &stintv1.Document_Role{Role: role}}}})
	d.t.check(err)
	token, err := d.client.CreateToken(d.t.ctx, &stintv1.CreateTokenRequest{Identity: &stintv1.Identity{User: "other"}})
	d.t.check(err)
	config, path := d.config, filepath.Join(d.t.dir, "other.yaml")
	config.Token = token.GetSecret()
	d.t.check(config.Save(path))
	return func() {
		cmd := exec.CommandContext(d.t.ctx, d.t.binary, "run", "--", "true")
		cmd.Env = append(os.Environ(), "STINT_CONFIG="+path)
		_, err := output(cmd)
		d.t.check(err)
	}
}

// heavyTenant's tasks fit on no node, so that the other's always can run.
type heavyTenant struct {
	t *trial
	d *stintDaemon
}

const wideJob = "bench/dev/wide"

func (h *heavyTenant) tasks() int { return h.t.scaled(1_000_000) }

func otherCommand(spec *stintv1.JobSpec)  { spec.Command.Args = []string{"/bin/false"} }
func production(spec *stintv1.JobSpec)    { spec.Tier = "production" }
func otherPriority(spec *stintv1.JobSpec) { spec.Priority = new(int32(-1)) }

func impossible(name string, instances int) *stintv1.Document {
	document := batch(name, int32(instances), "/bin/true").Documents[0]
	document.GetJob().Resources["cpus"] = 100
	return document
}

func (h *heavyTenant) wide(kind string, edit func(*stintv1.JobSpec)) []*stintv1.Document {
	document := impossible("wide", h.tasks())
	if document.GetJob().Kind = kind; edit != nil {
		edit(document.GetJob())
	}
	return []*stintv1.Document{document}
}

func (h *heavyTenant) many(prefix string, jobs int, edit func(int, *stintv1.JobSpec)) (documents []*stintv1.Document) {
	for i := range h.t.scaled(jobs) {
		documents = append(documents, impossible(fmt.Sprint(prefix, i), 1))
		edit(i, documents[i].GetJob())
	}
	return documents
}

func (h *heavyTenant) apply(documents []*stintv1.Document) {
	_, err := h.d.client.Apply(h.t.ctx, &stintv1.ApplyRequest{Documents: documents})
	h.t.check(err)
}

func (h *heavyTenant) plan(documents []*stintv1.Document) {
	_, err := h.d.client.Plan(h.t.ctx, &stintv1.PlanRequest{Documents: documents})
	h.t.check(err)
}

func (h *heavyTenant) kill() {
	_, err := h.d.client.KillJob(h.t.ctx, &stintv1.KillJobRequest{Job: wideJob})
	h.t.check(err)
}

func (h *heavyTenant) applyTree() {
	root := &stintv1.QueueSpec{Name: "root", Submit: []string{"*"}, Queues: []*stintv1.QueueSpec{{Name: "default"}}}
	for i := range h.t.scaled(4900) {
		root.Queues = append(root.Queues, &stintv1.QueueSpec{Name: fmt.Sprint("q", i)})
	}
	h.apply([]*stintv1.Document{{Kind: &stintv1.Document_Queues{Queues: &stintv1.QueuesSpec{Root: root}}}})
}
