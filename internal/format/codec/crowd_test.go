package codec

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// crowd returns an irregular state of about so many tasks, a hundred to a node.
// Jobs have from 1 to 1,000 instances and a configuration each, and one in ten
// has a port. Tasks go to nodes at random, and move at random times and in
// random order: most run, and some wait, finish, or fail and are tried again.
func crowd(t testing.TB, tasks int) *state.State {
	c := crowdBuilder{t: t, Writer: state.NewWriter(state.New(), 1_800_000_000_000), random: rand.New(rand.NewPCG(1, 2)), nodes: tasks / 100}
	resources := must(resource.ParseResources("cpus:256;mem:1048576;disk:4000000;ports:[20000-32000]", "*"))
	for i := range c.nodes {
		c.do(state.PutNode{Machine: state.Machine{
			Name: fmt.Sprint("n", i), Address: fmt.Sprintf("10.0.%d.%d", i/250, i%250), Resources: resources, Attributes: map[string]string{"rack": fmt.Sprint(i / 40)},
		}})
	}
	for left := tasks; left > 0; left = tasks - int(c.State().Counters().LastTask) {
		c.submit(min(int(math.Pow(1000, c.random.Float64())), left))
		for len(c.moving) > tasks/50 {
			c.moveOne()
		}
		_, changes := c.Flush()
		c.Recycle(changes)
	}
	return c.State().Freeze()
}

type crowdBuilder struct {
	*state.Writer
	t      testing.TB
	random *rand.Rand
	nodes  int
	// moving are the tasks that have yet to reach the state in which they stay.
	moving []state.TaskID
}

func (c *crowdBuilder) do(commands ...state.Command) {
	c.SetTime(c.Now() + state.Time(c.random.ExpFloat64()*3))
	for _, command := range commands {
		if err := c.Do(command); err != nil {
			c.t.Fatal(err)
		}
	}
}

func (c *crowdBuilder) submit(instances int) {
	last, all := c.State().Counters(), job.FirstInstances(instances)
	id, config := last.LastJob+1, last.LastConfig+1
	spec := specOf(fmt.Sprintf("job-%x", c.random.Uint32()), job.Batch, instances)
	spec.Key.Role, spec.Config.Queue = fmt.Sprint("team", c.random.IntN(50)), "root.default"
	spec.Config.Resources = resource.Quantities{resource.CPUs: resource.Amount(1+c.random.IntN(8)) * resource.One / 4, resource.Mem: resource.Amount(1+c.random.IntN(4096)) * resource.One}
	if c.random.IntN(10) == 0 {
		spec.Config.Ports = []string{"http"}
	}
	c.do(state.DefineConfig{Role: spec.Key.Role, User: "ann", Config: spec.Config},
		state.PutJob{Key: spec.Key, JobKind: spec.Kind, Groups: state.OneGroup(config, instances), Policy: spec.Policy},
		state.SetInstances{Job: id, Instances: all, Config: config}, state.Launch{Job: id, Instances: all},
		state.Audit{User: "ann", Action: "Apply", Target: spec.Key.String()},
		state.Remember{Request: fmt.Sprintf("%x", c.random.Uint64()), Body: []byte(spec.Key.String())})
	for i := range state.TaskID(instances) {
		c.moving = append(c.moving, last.LastTask+1+i)
	}
}

func (c *crowdBuilder) moveOne() {
	i, s := c.random.IntN(len(c.moving)), c.State()
	task, _ := s.Task(c.moving[i])
	move := func(t state.Transition) {
		t.Task = task.ID
		c.do(state.Move{Transitions: []state.Transition{t}})
	}
	switch fate := c.random.IntN(100); {
	case task.State == job.Pending:
		node, config := s.Node(state.NodeID(1+c.random.IntN(c.nodes))), s.Config(task.Config)
		c.do(state.Place{Placements: []state.Placement{{Task: task.ID, Node: node.ID, Epoch: node.Epoch, Ports: node.PickPorts(config, c.random.Uint64())}}})
	case task.State == job.Assigned:
		move(state.Transition{To: job.Starting})
	case task.State == job.Starting:
		move(state.Transition{To: job.Running})
	case fate < 5:
		move(state.Transition{To: job.Failed, Reason: job.ReasonExited, Exited: true, ExitCode: int16(1 + c.random.IntN(140))})
		c.do(state.CountRun{Instance: task.Key(), Failed: true, ShortRuns: 1}, state.Launch{Job: task.Job, Instances: job.OneInstance(task.Instance)})
		c.moving[i] = s.Counters().LastTask
	case fate < 15:
		move(state.Transition{To: job.Finished, Reason: job.ReasonExited, Exited: true})
		c.do(state.CloseInstances{Job: task.Job, Instances: job.OneInstance(task.Instance), Outcome: state.Succeeded})
		fallthrough
	default:
		c.moving[i] = c.moving[len(c.moving)-1]
		c.moving = c.moving[:len(c.moving)-1]
	}
}
