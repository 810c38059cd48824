package sched_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const epoch state.Time = 1_800_000_000_000

// cluster is an engine with agents that do at once as they are told.
type cluster struct {
	testing.TB
	*engine.Engine
	// slowExits leaves stopping tasks alive until exit is called.
	slowExits bool
	// evictions has a line for each: "job: message".
	evictions []string
}

func newCluster(t testing.TB, queues ...queue.Spec) *cluster {
	c := &cluster{TB: t, Engine: engine.New(state.New(), epoch, engine.DefaultOptions())}
	if len(queues) > 0 {
		c.queues(queues...)
	}
	return c
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (c *cluster) ok(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func admin(user string) access.Caller { return access.Caller{User: user, Admin: true} }

func (c *cluster) apply(user string, d document.Document) {
	c.Helper()
	_, err := c.Apply(admin(user), []document.Document{d})
	c.ok(err)
}

func (c *cluster) queues(queues ...queue.Spec) {
	c.apply("root", document.Document{Queues: &queue.Config{Root: queue.Spec{Queues: queues}}})
}

func (c *cluster) limit(role, limit string) {
	c.apply("root", document.Document{Quota: &document.Quota{Role: role, Limit: must(resource.ParseLimits(limit)), KeepQuota: true}})
}

// share returns a queue, changed by each of the edits.
func share(name, capacity string, edits ...func(*queue.Spec)) queue.Spec {
	spec := queue.Spec{Name: name, Capacity: must(queue.ParseCapacity(capacity))}
	for _, edit := range edits {
		edit(&spec)
	}
	return spec
}

func equalQueues(n int) (queues []queue.Spec) {
	for i := range n {
		queues = append(queues, share(fmt.Sprint("q", i), "1w"))
	}
	return queues
}

func ordered(o queue.Ordering) func(*queue.Spec) { return func(q *queue.Spec) { q.Ordering = &o } }
func capped(most string) func(*queue.Spec) {
	return func(q *queue.Spec) { q.Max = must(queue.ParseMax(most)) }
}
func over(children ...queue.Spec) func(*queue.Spec) {
	return func(q *queue.Spec) { q.Queues = children }
}

var fifo = ordered(queue.OrderFIFO)

// machine takes attributes, and the pool, as key=value.
func machine(name, resources string, attributes ...string) state.Machine {
	m := state.Machine{Name: name, Resources: must(resource.ParseResources(resources, "")), Attributes: map[string]string{}}
	for _, attribute := range attributes {
		if key, value, _ := strings.Cut(attribute, "="); key == "pool" {
			m.Pool = value
		} else {
			m.Attributes[key] = value
		}
	}
	return m
}

func (c *cluster) connect(m state.Machine) {
	c.Helper()
	hello := engine.Hello{Machine: m}
	if n := c.State().NodeByName(m.Name); n != nil {
		for task := range c.State().NodeTasks(n.ID) {
			hello.Tasks = append(hello.Tasks, engine.Report{Task: task.ID, State: job.Running, ExitCode: -1})
		}
	}
	_, err := c.Connect(hello)
	c.ok(err)
}

func (c *cluster) node(name, resources string, attributes ...string) {
	c.connect(machine(name, resources, attributes...))
	c.run()
}

// nodes adds n1, n2 and so on.
func (c *cluster) nodes(n int, resources string) {
	for i := range n {
		c.connect(machine(fmt.Sprint("n", i+1), resources))
	}
	c.run()
}

type edit = func(*job.Spec)

func in(leaf string) edit             { return func(s *job.Spec) { s.Config.Queue = leaf } }
func lasting(d time.Duration) edit    { return func(s *job.Spec) { s.Config.TimeLimit = d } }
func tier(t job.Tier) edit            { return func(s *job.Spec) { s.Config.Tier = t } }
func where(cs ...job.Constraint) edit { return func(s *job.Spec) { s.Config.Constraints = cs } }
func priority(p int) edit {
	return func(s *job.Spec) { s.Config.Priority, s.UseQueuePriority = p, false }
}
func gang(s *job.Spec)    { s.Policy.Gang = true }
func service(s *job.Spec) { s.Kind = job.Service }

func groups(all ...job.Group) edit { return func(s *job.Spec) { s.SetGroups(all) } }

func group(name string, instances int, resources string, constraints ...job.Constraint) job.Group {
	return job.Group{Name: name, Instances: instances, Resources: must(resource.ParseQuantities(resources)), Constraints: constraints}
}

// bind ties an instance to a node, or with "" frees it.
func (c *cluster) bind(name string, instance uint32, node string) {
	bind := state.Bind{Instance: state.KeyOf(c.State().JobByKey(key(name)).ID, instance)}
	if node != "" {
		bind.Node = c.State().NodeByName(node).ID
	}
	c.ok(c.Do(bind))
}

// key reads "name", which belongs to ann, or "role/name".
func key(name string) job.Key {
	if role, name, found := strings.Cut(name, "/"); found {
		return job.Key{Role: role, Env: "dev", Name: name}
	}
	return job.Key{Role: "ann", Env: "dev", Name: name}
}

func spec(name string, instances int, resources string, edits ...edit) *job.Spec {
	s := job.NewSpec(key(name), job.Batch)
	s.Instances, s.Config.Command.Shell = instances, "work"
	s.Config.Resources, s.Config.NoDefaultResources = must(resource.ParseQuantities(resources)), true
	for _, edit := range edits {
		edit(&s)
	}
	return &s
}

// offer applies a job as its role's user, and lets nothing happen yet.
func (c *cluster) offer(name string, instances int, resources string, edits ...edit) {
	c.Helper()
	s := spec(name, instances, resources, edits...)
	if s.Config.Tier == job.Production {
		plenty := must(resource.ParseLimits("cpus:1000000;mem:1000000000"))
		c.apply("root", document.Document{Quota: &document.Quota{Role: s.Key.Role, Quota: plenty, KeepLimit: true}})
	}
	c.apply(s.Key.Role, document.Document{Job: s})
}

// submit is offer, and then all that follows from it. A millisecond passes first.
func (c *cluster) submit(name string, instances int, resources string, edits ...edit) {
	c.Helper()
	c.SetTime(c.Now() + 1)
	c.offer(name, instances, resources, edits...)
	c.run()
}

// run steps the engine until it has nothing left to do at the present time.
func (c *cluster) run() {
	c.Helper()
	for range 10_000 {
		c.ok(c.Step())
		batch, changed := c.Flush()
		for _, change := range batch.Changes {
			if change.Kind == state.TaskChanged {
				c.obey(change.Task)
			}
		}
		if at, due := c.NextStep(); !changed && (!due || at > c.Now()) {
			return
		}
	}
	c.Fatal("the scheduler does not come to rest")
}

func (c *cluster) obey(task state.Task) {
	if task.State == job.Preempting {
		c.evictions = append(c.evictions, c.State().Job(task.Job).Key.Name+": "+c.State().Detail(task.ID).Message)
	}
	if task.State == job.Assigned {
		c.report(task, job.Running)
	} else if task.State.Stopping() && !c.slowExits {
		c.report(task, job.Killed)
	}
}

func (c *cluster) report(task state.Task, to job.State) {
	c.ok(c.Report(task.Node, c.State().Node(task.Node).Epoch, []engine.Report{{Task: task.ID, State: to, ExitCode: -1}}))
}

func (c *cluster) wait(d time.Duration) {
	c.SetTime(c.Now().Add(d))
	c.run()
}

func (c *cluster) tasks(name string, match func(job.State) bool) []state.Task {
	all := slices.Collect(c.State().ActiveTasks(c.State().JobByKey(key(name)).ID))
	return slices.DeleteFunc(all, func(task state.Task) bool { return !match(task.State) })
}

func running(s job.State) bool { return s == job.Running }

// finish ends the first n running tasks of a job, one at a time.
func (c *cluster) finish(name string, n int) {
	for _, task := range c.tasks(name, running)[:n] {
		c.report(task, job.Finished)
		c.run()
	}
}

// exit lets a job's stopping tasks end, one at a time.
func (c *cluster) exit(name string) {
	for _, task := range c.tasks(name, job.State.Stopping) {
		c.report(task, job.Killed)
		c.run()
	}
}

func (c *cluster) kill(name string) {
	c.ok(c.Kill(admin("root"), key(name), nil))
	c.run()
}

func (c *cluster) failOver() {
	view := c.State().Freeze()
	c.Engine = engine.New(view, c.Now(), engine.DefaultOptions())
	for n := range view.Nodes() {
		c.connect(n.Machine)
	}
	c.run()
}

// expect takes how many tasks of each job should be running, as "a=2 b=0".
func (c *cluster) expect(want string) {
	c.Helper()
	var got []string
	for field := range strings.FieldsSeq(want) {
		name, _, _ := strings.Cut(field, "=")
		got = append(got, fmt.Sprintf("%s=%d", name, len(c.tasks(name, running))))
	}
	if strings.Join(got, " ") != want {
		c.Fatalf("running: %s, want %s; evictions: %q", strings.Join(got, " "), want, c.evictions)
	}
}

// expectOn takes the nodes of a job's running tasks, sorted.
func (c *cluster) expectOn(name, want string) {
	c.Helper()
	var got []string
	for _, task := range c.tasks(name, running) {
		got = append(got, c.State().NodeName(task.Node))
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		c.Fatalf("%s runs on %q, want %q", name, got, want)
	}
}

// expectEvicted takes the names of the jobs that have lost a task so far, once for each.
func (c *cluster) expectEvicted(want string) {
	c.Helper()
	var got []string
	for _, line := range c.evictions {
		got = append(got, line[:strings.IndexByte(line, ':')])
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		c.Fatalf("evicted %q, want %q", c.evictions, want)
	}
}
