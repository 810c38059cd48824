package usage

import (
	"fmt"
	"math"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/spec"
)

var start = state.TimeOf(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))

// cluster is an engine on a virtual clock, with a node and its accountant. It
// keeps next to no history.
type cluster struct {
	*engine.Engine
	t            rapid.TB
	cpus         int
	unbooked     unbooked
	bookingTakes time.Duration
	// expected is added up from the state's ledgers whenever time passes.
	expected map[string]*Hours
}

func newCluster(t rapid.TB, cpus, firstShare int) *cluster {
	c := &cluster{t: t, cpus: cpus, bookingTakes: time.Millisecond, expected: map[string]*Hours{"root.a": {}, "root.b": {}}}
	c.lead(state.New().Freeze(), start)
	c.share(firstShare)
	return c
}

func (c *cluster) ok(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// lead starts a new leader, which has only the view.
func (c *cluster) lead(view *state.State, now state.Time) {
	options := engine.DefaultOptions()
	options.Control.EndedTasks, options.Control.EndedJobs = 3, 1
	var err error
	c.Engine = engine.New(view, now, options)
	c.unbooked, err = resume(view)
	c.ok(err)
	c.connect()
}

func (c *cluster) connect() {
	resources, err := resource.ParseResources(fmt.Sprintf("cpus:%d;mem:65536;gpus:4", c.cpus), "")
	c.ok(err)
	hello := engine.Hello{Machine: state.Machine{Name: "n", Resources: resources}}
	for _, task := range c.placed() {
		hello.Tasks = append(hello.Tasks, engine.Report{Task: task.ID, State: job.Running})
	}
	_, err = c.Connect(hello)
	c.ok(err)
	c.settle()
}

func (c *cluster) placed() (tasks []state.Task) {
	for task := range c.State().Tasks(0) {
		if task.State.Placed() {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

func (c *cluster) apply(user, format string, args ...any) {
	set, err := spec.Read([]string{"-"}, strings.NewReader(fmt.Sprintf(format, args...)))
	c.ok(err)
	_, err = c.Apply(access.Caller{User: user, Admin: true}, set.Documents)
	c.ok(err)
	c.settle()
}

func (c *cluster) share(first int) {
	c.apply("root", "{kind: queues, queues: [{name: a, capacity: %d%%}, {name: b, capacity: %d%%}]}", first, 100-first)
}

func (c *cluster) submit(user, queue string, instances int, resources string) {
	c.apply(user, "{kind: batch, job: team/dev/j%d, queue: %s, instances: %d, resources: {%s}, command: work}", c.State().Version(), queue, instances, resources)
}

func (c *cluster) say(task state.Task, to job.State) {
	if task.State == job.Preempting {
		config := c.State().Config(task.Config)
		c.expected[config.Queue].Preemptions++
		c.expected[config.Queue].Preempted.addTimes(amountsOf(config.Vector), c.Now().Sub(task.PlacedAt).Hours())
	}
	c.ok(c.Report(task.Node, c.State().Node(task.Node).Epoch, []engine.Report{{Task: task.ID, State: to}}))
}

// settle lets all happen that takes no time, with an agent that obeys at once.
func (c *cluster) settle() {
	for busy := true; busy; {
		c.ok(c.Step())
		busy = c.commit()
		for _, task := range c.placed() {
			if task.State == job.Assigned {
				c.say(task, job.Running)
			} else if task.State.Stopping() {
				c.say(task, job.Killed)
			}
		}
		busy = c.commit() || busy
	}
}

func (c *cluster) commit() bool {
	batch, ok := c.Flush()
	if ok && c.unbooked.follow(batch.Entry, batch.Changes, batch.View) == atOnce {
		c.book()
	}
	return ok
}

func (c *cluster) book() {
	commands, err := c.unbooked.booking()
	c.ok(err)
	if len(commands) > 0 {
		c.elapse(c.bookingTakes)
	}
	for _, command := range commands {
		c.ok(c.Do(command))
	}
	c.commit()
}

func (c *cluster) pass(d time.Duration) {
	c.elapse(d)
	c.settle()
}

func (c *cluster) elapse(d time.Duration) {
	for path, expected := range c.expected {
		used := amountsOf(c.State().QueueAccount(path, "").Used)
		guarantee := amountsOf(c.State().Shares("")[c.State().Queues().Get(path).Index].Guarantee)
		for i := range used {
			expected.Used[i] += used[i] * d.Hours()
			expected.Borrowed[i] += max(0, used[i]-guarantee[i]) * d.Hours()
		}
	}
	c.SetTime(c.Now().Add(d))
}

func (c *cluster) report(q Query) Report {
	if q.Until == 0 {
		q.Until = c.Now() + 1
	}
	report, err := c.unbooked.report(q, c.Now())
	c.ok(err)
	return report
}

// expect allows for the millisecond that a report reaches beyond the last change.
func (c *cluster) expect(got, want Hours) {
	c.t.Helper()
	for i := range got.Used {
		if math.Abs(got.Used[i]-want.Used[i])+math.Abs(got.Borrowed[i]-want.Borrowed[i])+math.Abs(got.Preempted[i]-want.Preempted[i]) > 1e-4 ||
			got.Preemptions != want.Preemptions {
			c.t.Fatalf("got %+v, want %+v", got, want)
		}
	}
}
