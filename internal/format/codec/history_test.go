package codec

import (
	"fmt"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// driver puts an engine through a history, and keeps its log as one entry.
type driver struct {
	*engine.Engine
	t     testing.TB
	log   state.Entry
	view  *state.State
	nodes []state.Node
}

func newDriver(t testing.TB, nodes int, resources string) *driver {
	d := &driver{t: t, Engine: engine.New(state.New().Freeze(), 1_800_000_000_000, engine.DefaultOptions())}
	for i := range nodes {
		d.nodes = append(d.nodes, *must(d.Connect(engine.Hello{Machine: state.Machine{
			Name: fmt.Sprint("n", i), Resources: must(resource.ParseResources(resources, "*")), Attributes: map[string]string{"rack": fmt.Sprint(i % 50)},
		}})))
	}
	return d
}

func (d *driver) apply(documents ...document.Document) {
	_, err := d.Apply(access.Caller{User: "ann", Admin: true}, documents)
	check(d.t, err)
}

func (d *driver) advance(by time.Duration) {
	d.SetTime(d.Now().Add(by))
	for at, due := d.NextStep(); due && at <= d.Now(); at, due = d.NextStep() {
		check(d.t, d.Step())
	}
	d.flush()
}

func (d *driver) flush() {
	if batch, ok := d.Flush(); ok {
		d.view, d.log.Commands = batch.View, append(d.log.Commands, batch.Entry.Commands...)
	}
}

func (d *driver) report(node state.Node, report func(state.Task) engine.Report) {
	var reports []engine.Report
	for task := range d.State().NodeTasks(node.ID) {
		reports = append(reports, report(task))
	}
	check(d.t, d.Report(node.ID, node.Epoch, reports))
}

func specOf(name string, kind job.Kind, instances int) *job.Spec {
	spec := job.NewSpec(job.Key{Role: "shop", Env: "prod", Name: name}, kind)
	spec.Instances, spec.Config.Command = instances, job.Command{Shell: "run " + name}
	return &spec
}

// history returns a log and the state that it leads to, which has something in
// every table.
func history(t testing.TB) (state.Entry, *state.State) {
	d := newDriver(t, 2, "cpus:8;mem:8192;gpus:2;ports:[20000-20010]")
	old := specOf("old", job.Batch, 1)
	old.Config.Resources = resource.Quantities{"cpus": 100 * resource.One}
	d.apply(document.Document{Job: old})
	check(t, d.Kill(access.Caller{Admin: true}, old.Key, nil))
	d.advance(8 * 24 * time.Hour)
	web, train, nightly := specOf("web", job.Service, 2), specOf("train", job.Batch, 2), specOf("nightly", job.Cron, 1)
	web.Config.Ports, web.Config.Tier = []string{"http"}, job.Production
	train.Config.Resources, train.Policy.MaxFailures = resource.Quantities{"gpus": resource.One}, 3
	nightly.Policy.Cron.Schedule = "* * * * *"
	d.apply(
		document.Document{Role: &document.Role{Name: "shop", Members: []string{"ann", "group:ops"}, Account: "shop"}},
		document.Document{Quota: &document.Quota{Role: "shop", Quota: must(resource.ParseLimits("cpus:8;mem:8192"))}},
		document.Document{Job: web}, document.Document{Job: train}, document.Document{Job: nightly},
	)
	d.advance(time.Second)
	failOnGPUs := func(task state.Task) engine.Report {
		if task.GPUs != 0 {
			return engine.Report{Task: task.ID, State: job.Failed, Reason: job.ReasonExited, ExitCode: 3, Message: "no data"}
		}
		return engine.Report{Task: task.ID, State: job.Running, ExitCode: -1}
	}
	for _, node := range d.nodes {
		d.report(node, failOnGPUs)
	}
	d.advance(time.Minute)
	changed := *web
	changed.Policy.Availability.Surge = 1
	changed.Config.Env, changed.Policy.After = map[string]string{"MODE": "live", "A": "b"}, []job.Dependency{}
	d.apply(document.Document{Job: &changed})
	check(t, d.Do(state.PutRecord{RecordKind: "token", Name: "a", Value: []byte{1, 2}}))
	check(t, d.Do(state.Remember{Request: "r1", Body: []byte{3}}))
	check(t, d.Do(state.Audit{User: "ann", Action: "Apply", Target: "shop/prod/web"}))
	d.advance(time.Second)
	instance := state.KeyOf(d.State().JobByKey(train.Key).ID, 0)
	check(t, d.Do(state.Bind{Instance: instance, Node: d.nodes[0].ID}))
	check(t, d.Do(state.SetVolumes{Put: []state.Volume{{Name: "shop/prod/db/0/data", ID: "a", Node: d.nodes[0].ID, Size: resource.One, Exists: true}}}))
	// A second failure brings a back-off, through which the instances keep their room.
	for _, node := range d.nodes {
		d.report(node, failOnGPUs)
	}
	booked := &document.Reservation{Name: "demo", Role: "shop", Instances: 1, Resources: resource.Quantities{"cpus": resource.One}, Duration: time.Hour}
	d.apply(document.Document{Reservation: booked})
	d.flush()
	return d.log, d.view
}
