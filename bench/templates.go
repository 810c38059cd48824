//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
)

const (
	followedJob = "shop/prod/app"
	proxyJob    = "shop/prod/proxy"
	// heardLine is what a stand-in prints whenever the endpoints that it knows are of one version.
	heardLine = "endpoints heard of"
)

func init() {
	register(workload{
		name: "templates", about: "1,000 tasks, each on a node of its own, follow the endpoints of 1,000 instances through an update",
		figures: []figure{
			{key: "alone", title: "templates: leader's CPU for an update that nothing follows", unit: "s", kind: total},
			{key: "followed", title: "templates: the same with as many tasks following it", unit: "s", kind: total},
			{key: "share", title: "templates: what the followers add while it lasts", unit: "% of a core"},
			{key: "wall", title: "templates: wall time of that update, until every node has heard", unit: "s"},
		},
		runs: runs{stint: runTemplates},
	})
}

func runTemplates(t *trial) {
	f := &fleet{stintDaemon: t.startServer(), nodes: t.scaled(1000)}
	f.admin = stintv1connect.NewClusterServiceClient(f.client.Connect())
	f.standIns = f.startHelpers("stand-ins", f.enrol())
	t.await(func() bool { return int(f.status().GetConnectedNodes()) == f.nodes })

	instances := new(int32(f.nodes))
	rollOut := func(spec *stintv1.JobSpec) {
		request := &stintv1.ApplyRequest{Documents: []*stintv1.Document{{Kind: &stintv1.Document_Job{Job: spec}}}}
		reply, err := f.client.Apply(t.ctx, request)
		t.check(err)
		if id := reply.GetOutcomes()[0].GetUpdate(); id != 0 {
			for update, err := range f.client.FollowUpdate(t.ctx, spec.GetJob(), id) {
				if t.check(err); !update.GetActive() && update.GetState() != "ROLLED_FORWARD" {
					t.fatalf("the update ended as %s", update.GetState())
				}
			}
			return
		}
		f.runUntil(request, func(job *stintv1.Job) bool { return job.GetTasks()["RUNNING"] == *instances })
	}
	// Each version has its own name for its port, by which stand-ins tell them apart.
	app := func(port string) *stintv1.JobSpec {
		return &stintv1.JobSpec{
			Job: followedJob, Kind: "service", Instances: instances, Ports: []string{port}, Command: &stintv1.Command{Shell: "serve"},
			Update: &stintv1.UpdatePolicy{Batch: []int32{max(*instances/20, 1)}, Watch: durationpb.New(10 * time.Millisecond)},
		}
	}
	cpuOf := func(work func()) float64 {
		before := footprintOf(f.pid).cpu
		work()
		return (footprintOf(f.pid).cpu - before).Seconds()
	}
	heard := func(port string) func() bool {
		return func() bool {
			nodes := 0
			for _, p := range f.standIns {
				nodes += strings.Count(p.printed(), fmt.Sprintf("%s: %d of %s\n", heardLine, f.nodes, port))
			}
			return nodes >= f.nodes
		}
	}
	rollOut(app("first"))
	alone := cpuOf(func() { rollOut(app("second")) })
	rollOut(&stintv1.JobSpec{
		Job: proxyJob, Kind: "service", Instances: instances, Command: &stintv1.Command{Shell: "proxy"},
		Constraints: []*stintv1.Constraint{{Attribute: "host", Limit: 1}},
		Files:       []*stintv1.InlineFile{{Path: "upstreams", Template: `{{range endpoints "app" "third"}}{{.}} {{end}}`, OnChange: "HUP"}},
	})
	t.await(heard("second"))
	var wall float64
	followed := cpuOf(func() {
		wall = timed(func() {
			rollOut(app("third"))
			t.await(heard("third"))
		})
	})
	t.report("alone", alone)
	t.report("followed", followed)
	t.report("share", 100*max(followed-alone, 0)/wall)
	t.report("wall", wall)
}

// follower is the part of a stand-in that follows a job, as an agent does for a template.
type follower struct {
	ports  map[uint64]string
	counts map[string]int
}

// hear takes in a message, and returns what to ask the leader for, if anything.
func (f *follower) hear(message *stintv1.SessionResponse) (request *stintv1.AgentFollow) {
	for _, template := range message.GetTemplates() {
		if template.GetJob() == proxyJob {
			request = &stintv1.AgentFollow{Jobs: []string{followedJob}}
		}
	}
	for _, change := range message.GetEndpoints() {
		if change.GetFirst() {
			f.ports, f.counts = map[uint64]string{}, map[string]int{}
		}
		for _, task := range change.GetRemoved() {
			if f.counts[f.ports[task]]--; f.counts[f.ports[task]] == 0 {
				delete(f.counts, f.ports[task])
			}
			delete(f.ports, task)
		}
		for _, endpoint := range change.GetAdded() {
			f.ports[endpoint.GetTask()] = endpoint.GetPortName()
			f.counts[endpoint.GetPortName()]++
		}
		for port, count := range f.counts {
			if len(f.counts) == 1 {
				fmt.Printf("%s: %d of %s\n", heardLine, count, port)
			}
		}
	}
	return request
}
