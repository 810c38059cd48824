package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

var operator = access.Caller{User: "operator", Admin: true}

// cluster is an engine with a follower of its log, and agents that the test
// speaks for. Every step checks both states against a recount.
type cluster struct {
	*Engine
	t        testing.TB
	follower *state.State
	machines map[string]state.Machine
	// manual agents say nothing unless told to; others start and stop tasks at once.
	manual bool
}

func newCluster(t testing.TB, nodes ...string) *cluster {
	return newClusterWith(t, DefaultOptions(), nodes...)
}

func newClusterWith(t testing.TB, options Options, nodes ...string) *cluster {
	start := state.TimeOf(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	c := &cluster{Engine: New(state.New(), start, options), t: t, follower: state.New(), machines: map[string]state.Machine{}}
	for i, resources := range nodes {
		c.connect(fmt.Sprint("n", i+1), resources)
	}
	return c
}

func (c *cluster) ok(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// connect brings a node up with all the tasks that it was given.
func (c *cluster) connect(name, resources string) {
	c.t.Helper()
	parsed, err := resource.ParseResources(resources, "")
	c.ok(err)
	c.machines[name] = state.Machine{Name: name, Resources: parsed}
	c.reconnect(name)
}

func (c *cluster) reconnect(name string) {
	c.t.Helper()
	hello := Hello{Machine: c.machines[name]}
	if n := c.state.NodeByName(name); n != nil {
		for task := range c.state.NodeTasks(n.ID) {
			if task.Started {
				hello.Tasks = append(hello.Tasks, Report{Task: task.ID, State: job.Starting})
			}
		}
	}
	_, err := c.Connect(hello)
	c.ok(err)
}

func (c *cluster) commit() {
	c.t.Helper()
	if batch, ok := c.Flush(); ok {
		c.ok(c.follower.ApplyEntry(batch.Entry))
		c.ok(batch.View.Check())
		c.ok(c.follower.Check())
	}
	c.ok(c.Err())
}

// restartFromLog and restartFromSnapshot give the cluster a new leader, to which
// no node has connected yet.
func (c *cluster) restartFromLog() {
	c.commit()
	c.Engine = New(c.follower.Freeze(), c.Now(), c.options)
}

func (c *cluster) restartFromSnapshot() {
	c.commit()
	restored, err := state.Restore(c.follower.Freeze().Image())
	c.ok(err)
	c.ok(restored.Check())
	c.Engine = New(restored, c.Now(), c.options)
}

func (c *cluster) reconnectAll() {
	for _, name := range slices.Sorted(maps.Keys(c.machines)) {
		c.reconnect(name)
	}
}

// run lets time pass.
func (c *cluster) run(d time.Duration) {
	c.t.Helper()
	end := c.Now().Add(d)
	for steps := 0; ; steps++ {
		if steps > 100_000 {
			c.t.Fatal("the engine never comes to rest")
		}
		c.ok(c.Step())
		answered := !c.manual && c.answer()
		c.commit()
		switch next, due := c.NextStep(); {
		case answered:
		case due && next <= end:
			c.SetTime(next)
		default:
			c.SetTime(end)
			return
		}
	}
}

func (c *cluster) answer() (answered bool) {
	for task := range c.state.Freeze().Tasks(0) {
		switch {
		case !c.control.IsConnected(task.Node):
			continue
		case task.State == job.Assigned:
			c.say(task, job.Running, -1)
		case task.State.Stopping() || task.Lingering:
			c.say(task, job.Finished, 0)
		default:
			continue
		}
		answered = true
	}
	return answered
}

func (c *cluster) say(task state.Task, to job.State, exitCode int) {
	c.t.Helper()
	c.ok(c.Report(task.Node, c.state.Node(task.Node).Epoch, []Report{{Task: task.ID, State: to, ExitCode: exitCode}}))
}

// exit ends an instance's task by itself.
func (c *cluster) exit(name string, instance uint32, code int) {
	c.t.Helper()
	to := job.Failed
	if code == 0 {
		to = job.Finished
	}
	c.say(c.task(name, instance), to, code)
}

func keyOf(name string) job.Key { return job.Key{Role: "shop", Env: "prod", Name: name} }

func (c *cluster) job(name string) *state.Job { return c.state.JobByKey(keyOf(name)) }

func (c *cluster) task(name string, instance uint32) state.Task {
	task, _ := c.state.Task(c.state.Instance(state.KeyOf(c.job(name).ID, instance)).Task)
	return task
}

// expectStates compares the states of each instance's newest task.
func (c *cluster) expectStates(name, want string) {
	c.t.Helper()
	var got []string
	for number := range c.state.Instances(c.job(name).ID, 0) {
		got = append(got, c.task(name, number).State.String())
	}
	if strings.Join(got, " ") != want {
		c.t.Fatalf("job %s has tasks %v, want %s", name, got, want)
	}
}

func (c *cluster) apply(documents ...document.Document) []Outcome {
	c.t.Helper()
	outcomes, err := c.Apply(operator, documents)
	c.ok(err)
	return outcomes
}

// expectRefusal runs a request that must fail with the given words and change nothing.
func (c *cluster) expectRefusal(request func() error, words ...string) {
	c.t.Helper()
	c.commit()
	version := c.state.Version()
	err := request()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			c.t.Fatalf("got %v, want a refusal with %q", err, word)
		}
	}
	if commands, _ := c.Buffered(); commands > 0 || c.state.Version() != version || c.Err() != nil {
		c.t.Fatalf("the refusal %q changed the state", err)
	}
}

func (c *cluster) expectApplyRefused(documents []document.Document, words ...string) {
	c.t.Helper()
	c.expectRefusal(func() error {
		_, err := c.Apply(operator, documents)
		return err
	}, words...)
}

func jobDoc(kind job.Kind, name string, instances int, resources string, edits ...func(*job.Spec)) document.Document {
	spec := job.NewSpec(keyOf(name), kind)
	spec.Instances, spec.Config.Command.Shell = instances, "work"
	var err error
	if spec.Config.Resources, err = resource.ParseQuantities(resources); err != nil {
		panic(err)
	}
	if kind == job.Cron {
		spec.Policy.Cron.Schedule = "0 * * * *"
	}
	for _, edit := range edits {
		edit(&spec)
	}
	return document.Document{Job: &spec}
}

func production(spec *job.Spec) { spec.Config.Tier = job.Production }

func command(line string) func(*job.Spec) {
	return func(spec *job.Spec) { spec.Config.Command.Shell = line }
}

func quotaDoc(text string) document.Document {
	limits, err := resource.ParseLimits(text)
	if err != nil {
		panic(err)
	}
	return document.Document{Quota: &document.Quota{Role: "shop", Quota: limits}}
}

func docs(documents ...document.Document) []document.Document { return documents }

const bigNode = "cpus:64;mem:65536;ports:[20000-20099]"
