//go:build linux

package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/compat/mesos/mesostest"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

func init() {
	register(workload{
		name: "mesos", about: "a Mesos framework's tasks beside native ones, on one machine", runs: runs{stint: runMesos},
		figures: []figure{
			{key: "accept", title: "Mesos: from ACCEPT until TASK_RUNNING is read, median", unit: "ms"},
			{key: "latency", title: "that over a native job's time from submit to process start", unit: "times", atMost: 2},
			{key: "tasks", title: "Mesos: 1,000 tasks of /bin/true, 32 slots", unit: "s", kind: total},
			{key: "overhead", title: "that over the native time", unit: "times", atMost: 2},
		},
	})
	register(workload{
		name: "idle-frameworks", about: "a native job on 5,000 stand-in agents, without and with 100 idle Mesos frameworks", runs: runs{stint: runIdleFrameworks},
		figures: []figure{
			{key: "alone", title: "submit until placed and RUNNING on 5,000 nodes, median", unit: "ms"},
			{key: "beside", title: "the same beside 100 idle frameworks", unit: "ms"},
			{key: "ratio", title: "the second over the first", unit: "times", atMost: 1.2},
			{key: "cpu", title: "server's CPU for those frameworks", unit: "% of a core"},
		},
	})
}

// framework is a scheduler that makes one call at a time, as most do.
type framework struct {
	*mesostest.Framework
	t      *trial
	offers []schema.Offer
	tasks  int
}

func (d *stintDaemon) subscribe() *framework {
	c := mesostest.Client{URL: strings.Replace(d.config.Address, "https:", "http:", 1), Token: d.config.Token, Encoding: schema.Protobuf}
	f, err := c.Subscribe(d.t.ctx, schema.FrameworkInfo{Name: "bench", Role: "bench"})
	d.t.check(err)
	d.t.cleanup(func() { f.Close() })
	return &framework{Framework: f, t: d.t}
}

// next returns the state of the next event if that is an update, which it has acknowledged, and when it was read.
func (f *framework) next() (schema.TaskState, time.Time) {
	var event schema.Event
	f.t.check(f.Read(&event))
	read := time.Now()
	switch {
	case event.Offers != nil:
		f.offers = append(f.offers, event.Offers.Offers...)
	case event.Update != nil:
		status := event.Update.Status
		if status.State != schema.Running && status.State != schema.Finished {
			f.t.fatalf("task %s is %s: %s", status.TaskID, status.State, status.Message)
		}
		f.t.check(f.Call(f.t.ctx, mesostest.Acknowledgement(status)))
		return status.State, read
	}
	return "", read
}

// launch starts up to so many tasks of one cpu in the offers that it has, and returns how many.
func (f *framework) launch(most int, program ...string) int {
	var ids []schema.ID
	var tasks []schema.TaskInfo
	cpus := 0.0
	for _, offer := range f.offers {
		ids, cpus = append(ids, offer.ID), cpus+mesostest.Amount(offer.Resources, "cpus")
	}
	for range min(int(cpus), most) {
		f.tasks++
		task := mesostest.Task(fmt.Sprint("task", f.tasks), f.offers[0].AgentID, 1, program[0])
		task.Command.Shell, task.Command.Arguments = new(false), program
		tasks = append(tasks, task)
	}
	if len(tasks) > 0 {
		accept := mesostest.Acceptance("", mesostest.Launch(tasks...))
		accept.Accept.OfferIDs, f.offers = ids, nil
		f.t.check(f.Call(f.t.ctx, accept))
	}
	return len(tasks)
}

func (f *framework) complete(tasks int) {
	for launched, finished := 0, 0; finished < tasks; {
		launched += f.launch(tasks-launched, "/bin/true")
		if state, _ := f.next(); state == schema.Finished {
			finished++
		}
	}
}

func (f *framework) acceptToRunning() (milliseconds float64) {
	accepted := time.Now()
	for ; f.launch(1, "/bin/sh", "-c", `exec date +%s%N >"$0"`, filepath.Join(f.t.dir, "stamp")) == 0; accepted = time.Now() {
		f.next()
	}
	for {
		switch state, read := f.next(); state {
		case schema.Running:
			milliseconds = 1000 * read.Sub(accepted).Seconds()
		case schema.Finished:
			return milliseconds
		}
	}
}

func runMesos(t *trial) {
	d := t.startDev("--isolation", "none", "--resources", room(slots))
	samples := t.scaled(200)
	start, native := t.submitToStart(d, samples), timeShortTasks(t, d)
	f := d.subscribe()
	f.complete(1)
	accept := median(samples|1, f.acceptToRunning)
	took := median(t.rounds(), func() float64 { return timed(func() { f.complete(t.scaled(shortTasks)) }) })
	t.report("accept", accept)
	t.report("latency", accept/start)
	t.report("tasks", took)
	t.report("overhead", took/native)
}

// idle keeps a framework subscribed that launches nothing. Of every three, one declines
// all offers, one keeps them, and one does not even read its stream.
func (f *framework) idle(ctx context.Context, number int) {
	for number%3 != 2 && ctx.Err() == nil {
		var event schema.Event
		err := f.Read(&event)
		if err == nil && event.Offers != nil && number%3 == 0 {
			decline := new(schema.Decline)
			for _, offer := range event.Offers.Offers {
				decline.OfferIDs = append(decline.OfferIDs, offer.ID)
			}
			err = f.Call(ctx, schema.Call{Type: "DECLINE", Decline: decline})
		}
		if err != nil && ctx.Err() == nil {
			f.t.fail(err)
		}
	}
}

func runIdleFrameworks(t *trial) {
	f := &fleet{stintDaemon: t.startServer(), nodes: t.scaled(5000)}
	f.admin = stintv1connect.NewClusterServiceClient(f.client.Connect())
	f.startHelpers("stand-ins", f.enrol())
	t.await(func() bool { return int(f.status().GetConnectedNodes()) == f.nodes })
	pause := 5 * time.Second
	if t.size == quick {
		pause /= 25
	}
	measure := func() (milliseconds, cpu float64) {
		t.sleep(pause)
		before := footprintOf(f.pid).cpu
		t.sleep(pause)
		cpu = 100 * (footprintOf(f.pid).cpu - before).Seconds() / pause.Seconds()
		return median(t.scaled(400)|1, func() float64 {
			t.sleep(10 * time.Millisecond)
			request := f.nextJob(1, []string{"/bin/work"})
			return 1000 * timed(func() {
				_, err := f.client.Apply(t.ctx, request)
				// A watch would round the time up to its own pause.
				for running := false; err == nil && !running; {
					var found *stintv1.GetJobResponse
					found, err = f.client.GetJob(t.ctx, &stintv1.GetJobRequest{Job: request.Documents[0].GetJob().GetJob()})
					running = found.GetJob().GetTasks()["RUNNING"] == 1
				}
				t.check(err)
			})
		}), cpu
	}
	alone, cpuAlone := measure()
	for number := range max(t.scaled(100), 3) {
		go f.subscribe().idle(t.ctx, number)
	}
	beside, cpuBeside := measure()
	t.report("alone", alone)
	t.report("beside", beside)
	t.report("ratio", beside/alone)
	t.report("cpu", max(cpuBeside-cpuAlone, 0))
}
