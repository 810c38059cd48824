package apiserver_test

import (
	"fmt"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

type amounts = map[string]float64

func TestJobFilters(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(`{"queues": {"root": {"queues": [{"name": "web", "submit": ["ann"]}, {"name": "web2", "queues": [{"name": "b"}]}]},
		"mappings": [{"user": "*", "queue": "root.web2.b"}]}}`,
		shopRole, service("shop/prod/Web", 1, "serve"), batch("shop/dev/a", 1), batch("shops/dev/b", 1))
	must(c.As("ann").Apply(t.Context(), &stintv1.ApplyRequest{Documents: servertest.Documents(service("shop/dev/web", 1, "serve"))}))
	must(c.KillJob(t.Context(), &stintv1.KillJobRequest{Job: "shop/dev/a"}))
	for request, jobs := range map[*stintv1.ListJobsRequest]string{
		{}:                                 "shop/dev/a shop/dev/web shop/prod/Web shops/dev/b",
		{Role: "shop", Environment: "dev"}: "shop/dev/a shop/dev/web",
		{Queue: "web"}:                     "shop/dev/web shop/prod/Web",
		{Queue: "root.web2"}:               "shop/dev/a shops/dev/b",
		{User: "ann"}:                      "shop/dev/web",
		{Kind: "batch", States: []string{"pending"}}: "shops/dev/b",
		{States: []string{"KILLED", "FAILED"}}:       "shop/dev/a",
		{Search: "d/wE"}:                             "shop/prod/Web",
	} {
		request.PageSize = 1
		want(t, listed(c.Jobs(t.Context(), request), (*stintv1.Job).GetJob), jobs)
	}
}

func TestPagesNeitherSkipNorRepeatWhileTheListChanges(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(batch("a/b/2", 1), batch("a/b/4", 1), batch("a/b/6", 1))
	first := must(c.ListJobs(t.Context(), &stintv1.ListJobsRequest{PageSize: 2}))
	c.Submit(batch("a/b/1", 1), batch("a/b/5", 1))
	want(t, listed(c.Jobs(t.Context(), &stintv1.ListJobsRequest{PageToken: first.GetNextPageToken()}), (*stintv1.Job).GetJob), "a/b/5 a/b/6")
}

func TestTaskFilters(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:2;mem:4096", nil)
	c.Submit(sharedQueues, `{"job": {"job": "a/b/c", "kind": "batch", "queue": "ml", "instances": 2, "maxFailures": 2, "command": {"shell": "work"}}}`)
	c.Advance("a/b/c", 1, job.Assigned, engine.Report{State: job.Failed, Reason: job.ReasonExited, ExitCode: 3})
	c.Advance("a/b/c", 2, job.Assigned, running)
	c.Submit(service("x/b/c", 1, "serve"))
	c.Await(func(view *state.State) bool { return view.TaskCounts()[job.Assigned] == 1 })
	for request, tasks := range map[*stintv1.ListTasksRequest]string{
		{}:                             "t1 t2 t3 t4",
		{Job: "a/b/c"}:                 "t1 t3 t2",
		{Job: "a/b/c", Instances: "0"}: "t1 t3",
		{Job: "a/b/c", Active: true}:   "t3 t2",
		{Node: "n1"}:                   "t1 t2 t3 t4",
		{Node: "n1", Active: true}:     "t2 t3 t4",
		{Role: "x"}:                    "t4",
		{States: []string{"FAILED"}}:   "t1",
	} {
		request.PageSize = 1
		want(t, listed(c.Tasks(t.Context(), request), (*stintv1.Task).GetId), tasks)
	}
	failed := must(c.GetTask(t.Context(), &stintv1.GetTaskRequest{Id: "t1"})).GetTask()
	want(t, fmt.Sprintln(failed.GetJob(), failed.GetState(), failed.GetReason(), failed.GetNode(), failed.GetExitCode()), "a/b/c FAILED exited n1 3\n")
	want(t, must(c.GetTask(t.Context(), &stintv1.GetTaskRequest{Id: "t2"})).GetTask().ExitCode, nil)
}

func TestTaskShowsItsPortsAndDevices(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:2;mem:4096;gpus:2;ports:[8000-8000]", nil)
	c.Submit(`{"job": {"job": "a/b/c", "kind": "service", "resources": {"gpus": 2}, "ports": ["http"], "command": {"shell": "serve"}}}`)
	c.Advance("a/b/c", 1, job.Assigned, running)
	task := must(c.GetTask(t.Context(), &stintv1.GetTaskRequest{Id: "t1"})).GetTask()
	want(t, task.GetPorts(), map[string]uint32{"http": 8000})
	want(t, task.GetGpus(), []uint32{0, 1})
	want(t, must(c.GetNode(t.Context(), &stintv1.GetNodeRequest{Name: "n1"})).GetNode().GetGpus(), []float64{1, 1})

	held := func() amounts {
		return must(c.GetRole(t.Context(), &stintv1.GetRoleRequest{Role: "a"})).GetRole().GetRunning()
	}
	want(t, held(), amounts{"cpus": 0.1, "mem": 128, "gpus": 2})
	c.Submit(`{"quota": {"role": "a", "limit": {"ports": 5}}}`)
	want(t, held()["ports"], 1)
}

func TestRareMatchEndsAPageEarlyAndIsStillFound(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(batch("many/b/c", 60_000))
	c.Submit(batch("rare/b/c", 1))
	request := &stintv1.ListTasksRequest{Role: "rare"}
	if first := must(c.ListTasks(t.Context(), request)); len(first.GetTasks()) != 0 || first.GetNextPageToken() == "" {
		t.Errorf("the first page is %v", first)
	}
	want(t, listed(c.Tasks(t.Context(), request), (*stintv1.Task).GetJob), "rare/b/c")
}

func TestQueuesRolesAndStatusAddUp(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:8;mem:8192", nil)
	c.Submit(sharedQueues, `{"quota": {"role": "ml", "quota": {"cpus": 2, "mem": 512}}}`, service("shop/prod/web", 7, "serve"),
		`{"job": {"job": "ml/b/c", "kind": "batch", "queue": "ml", "tier": "production", "resources": {"cpus": 0.5}, "command": {"shell": "work"}}}`)
	c.Await(func(view *state.State) bool { return view.TaskCounts()[job.Assigned] == 7 })

	queues := must(c.GetQueueTree(t.Context(), &stintv1.GetQueueTreeRequest{})).GetQueues()
	want(t, queues[1], &stintv1.Queue{
		Path: "root.web", Leaf: true, State: "RUNNING", Jobs: 1, RunningJobs: 1, PlacedTasks: 6, PendingTasks: 1,
		Guarantee: amounts{"cpus": 2, "mem": 2048}, Maximum: amounts{"cpus": 6, "mem": 6144}, Used: amounts{"cpus": 6, "mem": 768},
		Borrowed: amounts{"cpus": 4}, Headroom: amounts{"mem": 5376}, Demand: amounts{"cpus": 1, "mem": 128},
	})
	want(t, queues[2].GetHeadroom(), amounts{"cpus": 1.5, "mem": 7296})
	wantError(t, errorOf(c.GetQueueTree(t.Context(), &stintv1.GetQueueTreeRequest{Pool: "gpu"})), connect.CodeNotFound, "no pool")
	want(t, must(c.GetQueueConfig(t.Context(), &stintv1.GetQueueConfigRequest{})).GetConfig(), servertest.Documents(sharedQueues)[0].GetQueues())

	want(t, must(c.GetRole(t.Context(), &stintv1.GetRoleRequest{Role: "ml"})).GetRole(), &stintv1.Role{
		Role: "ml", Quota: amounts{"cpus": 2, "mem": 512}, Running: amounts{"cpus": 0.5, "mem": 128},
		Used:      &stintv1.QuotaUse{ProdShared: amounts{"cpus": 0.5, "mem": 128}},
		Footprint: &stintv1.Footprint{Tasks: 1, Jobs: 1, StorageBytes: 587}, MaxFootprint: &stintv1.Footprint{Tasks: 1_200_000, Jobs: 200_000, StorageBytes: 512 << 20},
	})
	want(t, listed(c.Roles(t.Context(), &stintv1.ListRolesRequest{PageSize: 1}), (*stintv1.Role).GetRole), "ml shop")
	want(t, must(c.GetStatus(t.Context(), &stintv1.GetStatusRequest{})), &stintv1.GetStatusResponse{
		Leader: "server-1", Servers: []string{"server-1"}, Nodes: 1, ConnectedNodes: 1, Jobs: 2, Tasks: map[string]int32{"ASSIGNED": 7, "PENDING": 1},
		Capacity: amounts{"cpus": 8, "mem": 8192}, Used: amounts{"cpus": 6.5, "mem": 896}, Demand: amounts{"cpus": 1, "mem": 128},
		ConnectedByMaintenance: map[string]int32{"IN_SERVICE": 1},
	})
}

func TestQueueRights(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(sharedQueues)
	rights := func(response *stintv1.ListQueueRightsResponse) (text string) {
		for _, r := range response.GetRights() {
			text += fmt.Sprintf("%s:%t,%t ", r.GetPath(), r.GetSubmit(), r.GetAdminister())
		}
		return text
	}
	const bobs = "root:false,false root.web:true,false root.ml:false,false "
	want(t, rights(must(c.As("bob", "shopkeepers").ListQueueRights(t.Context(), &stintv1.ListQueueRightsRequest{}))), bobs)
	want(t, rights(must(c.ListQueueRights(t.Context(), &stintv1.ListQueueRightsRequest{User: "bob"}))), bobs)
	want(t, rights(must(c.ListQueueRights(t.Context(), &stintv1.ListQueueRightsRequest{User: "mia"}))), "root:false,false root.web:false,false root.ml:true,true ")
}

func TestCronJobShowsItsFirings(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.Submit(batch("a/b/b", 1), `{"job": {"job": "a/b/c", "kind": "cron", "schedule": "0 9 29 2 *", "timeZone": "Asia/Tokyo", "command": {"shell": "work"}}}`)
	want(t, listed(c.Jobs(t.Context(), &stintv1.ListJobsRequest{Kind: "cron"}), (*stintv1.Job).GetState), "SCHEDULED")
	must(c.RunCronJob(t.Context(), &stintv1.RunCronJobRequest{Job: "a/b/c"}))
	c.Await(func(view *state.State) bool { return view.TaskCounts()[job.Pending] == 2 })
	want(t, listed(c.CronJobs(t.Context(), &stintv1.ListCronJobsRequest{Next: 2}), func(j *stintv1.CronJob) string {
		first, second := j.GetNext()[0].AsTime(), j.GetNext()[1].AsTime()
		return fmt.Sprintln(j.GetJob(), j.GetRunning(), j.GetFirings()[0].GetManual(), first.Format("01-02 15:04"), first.After(time.Now()), second.Year()-first.Year())
	}), "a/b/c true true 02-29 00:00 true 4\n")
}

func TestDrainByAttributeNamesWhatBlocksIt(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:4;mem:4096", map[string]string{"rack": "a"})
	c.Submit(sharedQueues, service("shop/prod/web", 2, "serve"))
	c.Advance("shop/prod/web", 2, job.Assigned, running)
	c.AddNode("n2", "cpus:4;mem:4096", map[string]string{"rack": "b"})

	drain := &stintv1.SetMaintenanceRequest{Attributes: map[string]string{"rack": "a"}, Maintenance: "DRAINING"}
	want(t, must(c.SetMaintenance(t.Context(), drain)).GetNodes(), []string{"n1"})
	c.Await(func(view *state.State) bool { return view.TaskCounts()[job.Draining] == 1 })
	want(t, listed(c.Nodes(t.Context(), &stintv1.ListNodesRequest{PageSize: 1}), (*stintv1.Node).GetMaintenance), "DRAINING IN_SERVICE")
	want(t, listed(c.Nodes(t.Context(), &stintv1.ListNodesRequest{Maintenance: "draining"}), func(n *stintv1.Node) string { return n.GetBlockers()[0].GetJob() }), "shop/prod/web")

	drain.Attributes = nil
	wantError(t, errorOf(c.SetMaintenance(t.Context(), drain)), connect.CodeInvalidArgument, "choose nodes")
	drain.Attributes = map[string]string{"rack": "z"}
	wantError(t, errorOf(c.SetMaintenance(t.Context(), drain)), connect.CodeNotFound, "no node")
}
