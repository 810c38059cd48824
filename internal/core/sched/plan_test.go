package sched_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

func (c *cluster) plan(documents ...document.Document) engine.Plan {
	c.Helper()
	version := c.State().Version()
	plan, err := c.Trial().Plan(admin("ann"), documents)
	c.ok(err)
	if c.run(); c.State().Version() != version {
		c.Fatal("planning changed the state")
	}
	return plan
}

func TestAPlanForetellsPlacementsAndVictims(t *testing.T) {
	c := halves(t)
	c.nodes(2, "cpus:4")
	c.submit("borrower", 7, "cpus:1", in("b"))
	plan := c.plan(document.Document{Job: spec("owner", 5, "cpus:1", in("a"))})
	want := []engine.PlannedPlacement{{Job: key("owner"), Node: "n2", Tasks: 1}, {Job: key("owner"), Node: "n2", Tasks: 3, AfterEviction: true}}
	if diff := cmp.Diff(want, plan.Placements); diff != "" {
		t.Error(diff)
	}
	if len(plan.Victims) != 3 || len(plan.Waiting) != 1 || plan.Waiting[0].Waiting != 1 || plan.Changes[0].Action != "create" {
		t.Fatalf("got %+v", plan)
	}
	c.submit("owner", 5, "cpus:1", in("a"))
	c.expectOn("owner", "n2 n2 n2 n2")
	for _, victim := range plan.Victims {
		if task, _ := c.State().Task(victim.Task); task.Reason != job.ReasonPreempted {
			t.Errorf("%+v was not preempted", victim)
		}
	}
}

func TestAPlanOfAQueueEditShowsGuaranteesAndVictims(t *testing.T) {
	c := halves(t)
	c.nodes(1, "cpus:4")
	c.submit("x", 4, "cpus:1", in("a"))
	c.submit("y", 4, "cpus:1", in("b"), tier(job.Production))
	plan := c.plan(document.Document{Queues: &queue.Config{Root: queue.Spec{Queues: []queue.Spec{share("a", "75%"), share("b", "25%", fifo)}}}})
	want := []engine.FieldChange{
		{Path: "root.a (guarantee)", Old: "cpus 2", New: "cpus 3"}, {Path: "root.a.capacity", Old: "50%", New: "75%"},
		{Path: "root.b (guarantee)", Old: "cpus 2", New: "cpus 1"}, {Path: "root.b.capacity", Old: "50%", New: "25%"},
		{Path: "root.b.ordering", New: "fifo"},
	}
	if diff := cmp.Diff(want, plan.Changes[0].Fields); diff != "" {
		t.Error(diff)
	}
	warned := slices.ContainsFunc(plan.Warnings, func(w string) bool { return strings.Contains(w, "root.b runs on borrowed capacity") })
	if len(plan.Victims) != 1 || plan.Victims[0].Job != key("y") || !warned {
		t.Errorf("got %+v", plan)
	}
}

func TestAPlanShowsTheDifferenceAndQuotaAndWarnsOfBorrowing(t *testing.T) {
	c := halves(t)
	c.nodes(1, "cpus:8;mem:1024")
	c.submit("web", 2, "cpus:1", in("a"), service, tier(job.Production))
	web := func(resources string, edits ...edit) document.Document {
		return document.Document{Job: spec("web", 2, resources, append(edits, in("a"), service, tier(job.Production))...)}
	}
	if plan := c.plan(web("cpus:1")); plan.Changes[0].Action != "unchanged" || len(plan.Warnings)+len(plan.Placements) > 0 {
		t.Errorf("applying the same again: %+v", plan)
	}
	if plan := c.plan(web("cpus:2")); len(plan.Warnings) > 0 {
		t.Errorf("inside the guarantee: %q", plan.Warnings)
	}
	plan := c.plan(web("cpus:3;mem:256", on("n1"), func(s *job.Spec) { s.Config.Env = map[string]string{"MODE": "live"} }))
	want := []engine.FieldChange{
		{Path: "constraints[0].attribute", New: "node"}, {Path: "constraints[0].in", New: "[n1]"}, {Path: "env.MODE", New: "live"},
		{Path: "resources.cpus", Old: "1", New: "3"}, {Path: "resources.mem", New: "256MiB"},
	}
	if diff := cmp.Diff(want, plan.Changes[0].Fields); diff != "" {
		t.Error(diff)
	}
	if q := plan.Quotas[0]; q.Before[resource.CPUs] != 2*resource.One || q.After[resource.CPUs] != 6*resource.One {
		t.Errorf("quota: %+v", q)
	}
	if len(plan.Warnings) != 1 || !strings.Contains(plan.Warnings[0], "cpus (asks 6, in use 0, guarantee 4)") {
		t.Errorf("warnings: %q", plan.Warnings)
	}
}

func TestAPlanIsRefusedAsApplyWouldBe(t *testing.T) {
	c := newCluster(t)
	_, err := c.Trial().Plan(admin("ann"), []document.Document{{Job: spec("x", 1, "cpus:1", tier(job.Production))}})
	if err == nil || !strings.Contains(err.Error(), "quota") {
		t.Errorf("got %v", err)
	}
}

func TestAPlanShowsANewJobsFieldsAsAdded(t *testing.T) {
	c := newCluster(t)
	watched := spec("web", 1, "cpus:1", service, func(s *job.Spec) { s.Policy.Update.Watch = 2 * time.Second })
	plan := must(c.Trial().Plan(admin("ann"), []document.Document{{Job: watched}}))
	if fields := plan.Changes[0].Fields; !slices.Contains(fields, engine.FieldChange{Path: "update.watch", New: "2s"}) {
		t.Errorf("got %+v", fields)
	}
}
