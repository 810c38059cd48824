package apiserver_test

import (
	"fmt"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func spansOf(grid *stintv1.GetInstanceGridResponse) string {
	var spans []string
	for _, span := range grid.GetSpans() {
		spans = append(spans, fmt.Sprintf("%d+%d %s v%d", span.First, span.Count, span.State, span.Version))
	}
	return strings.Join(spans, ", ")
}

func TestInstanceGridJoinsNeighboursThatAreAlike(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:8;mem:4096", nil)
	c.Submit(sharedQueues, service("shop/prod/web", 4, "serve"))
	c.Advance("shop/prod/web", 4, job.Assigned, running)
	c.Submit(service("shop/prod/web", 4, "serve better"))
	c.Advance("shop/prod/web", 1, job.Restarting, killed)
	c.Await(func(view *state.State) bool { return view.TaskCounts()[job.Assigned] == 1 })
	want(t, spansOf(must(c.GetInstanceGrid(t.Context(), &stintv1.GetInstanceGridRequest{Job: "shop/prod/web"}))), "0+1 ASSIGNED v2, 1+3 RUNNING v1")
}

func TestInstanceGridComesInPagesAndLeavesOutWhatWasScaledAway(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(sharedQueues, service("shop/prod/web", 10_005, "serve"))
	must(c.ScaleJob(t.Context(), &stintv1.ScaleJobRequest{Job: "shop/prod/web", Instances: new(int32(10_002))}))
	c.Await(func(view *state.State) bool { return view.TaskCounts()[job.Pending] == 10_002 })
	first := must(c.GetInstanceGrid(t.Context(), &stintv1.GetInstanceGridRequest{Job: "shop/prod/web"}))
	rest := must(c.GetInstanceGrid(t.Context(), &stintv1.GetInstanceGridRequest{Job: "shop/prod/web", First: first.Next}))
	want(t, []any{spansOf(first), spansOf(rest), rest.Next}, []any{"0+10000 PENDING v2", "10000+2 PENDING v2", uint32(0)})
}

func TestNodeMapHoldsAndWaitingJobs(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:4;mem:4096", map[string]string{"rack": "A"})
	c.AddNode("n2", "cpus:1;mem:1024", nil)
	must(c.SetMaintenance(t.Context(), &stintv1.SetMaintenanceRequest{Nodes: []string{"n2"}, Maintenance: "SCHEDULED"}))
	sized := func(key string, cpus int) string {
		return fmt.Sprintf(`{"job": {"job": %q, "kind": "batch", "resources": {"cpus": %d}, "timeLimit": "3600s", "command": {"shell": "work"}}}`, key, cpus)
	}
	c.Submit(sized("ann/dev/first", 2))
	c.Advance("ann/dev/first", 1, job.Assigned, running)
	c.Submit(sized("ann/dev/large", 3))

	want(t, must(c.GetNodeMap(t.Context(), &stintv1.GetNodeMapRequest{})), &stintv1.GetNodeMapResponse{
		Names: []string{"n1", "n2"}, States: []string{"IN_SERVICE", "SCHEDULED"}, Maintenance: []string{"IN_SERVICE", "SCHEDULED"}, Capacity: []float64{4, 1}, Used: []float64{2, 0},
	})
	want(t, must(c.GetNodeMap(t.Context(), &stintv1.GetNodeMapRequest{Resource: "mem", Search: "Rack=a"})).GetCapacity(), []float64{4096})
	wantError(t, errorOf(c.GetNodeMap(t.Context(), &stintv1.GetNodeMapRequest{Resource: "cpu"})), connect.CodeInvalidArgument, "cpus, mem")
	want(t, listed(c.Nodes(t.Context(), &stintv1.ListNodesRequest{Names: []string{"n9", "n2"}}), (*stintv1.Node).GetName), "n2")
	want(t, listed(c.Jobs(t.Context(), &stintv1.ListJobsRequest{Waiting: true}), (*stintv1.Job).GetJob), "ann/dev/large")

	var holds []*stintv1.Hold
	c.Await(func(*state.State) bool {
		holds = must(c.ListHolds(t.Context(), &stintv1.ListHoldsRequest{})).GetHolds()
		return len(holds) > 0
	})
	want(t, []any{holds[0].Job, holds[0].Nodes[0].Node, holds[0].Need["cpus"], holds[0].ExpectedStart != nil}, []any{"ann/dev/large", "n1", 3.0, true})
}
