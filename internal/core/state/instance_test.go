package state

import (
	"slices"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

var (
	zeroth, both = job.OneInstance(0), job.FirstInstances(2)
	zerothKey    = KeyOf(1, 0)
)

// edited stores a changed copy of the first configuration, as the first job's next version.
func (f fixture) edited(edit func(*job.Config)) ConfigID {
	f.t.Helper()
	j, config := f.state.Job(1), f.state.Config(1).Config
	edit(&config)
	if err := f.Do(DefineConfig{Role: j.Key.Role, User: "ann", Config: config}); err != nil {
		f.t.Fatal(err)
	}
	id := f.state.Counters().LastConfig
	f.do(PutJob{Key: j.Key, JobKind: j.Kind, Groups: OneGroup(id, j.Size())})
	return id
}

func (f fixture) expectTasks(current, outgoing TaskID, activeOutgoing int32) {
	f.t.Helper()
	if got, counted := f.state.Instance(zerothKey), f.state.Job(1).Outgoing; got.Task != current || got.Outgoing != outgoing || counted != activeOutgoing {
		f.t.Fatalf("the instance is %+v and its job counts %d outgoing tasks; want task %s, outgoing %s and %d", got, counted, current, outgoing, activeOutgoing)
	}
}

func move(task TaskID, to job.State) Move { return Move{[]Transition{{Task: task, To: to}}} }

func TestReconfigureMovesOnlyTheCharges(t *testing.T) {
	f := newFixture(t, "cpus:4")
	f.do(SetQueues{queue.Config{Root: queue.Spec{Queues: []queue.Spec{{Name: "default"}, {Name: "other"}}}}})
	placed := f.launch("a", 2, "cpus:1")
	f.do(place(on(placed, 0)))
	f.SetTime(5000)
	want := slices.Collect(f.state.ActiveTasks(1))
	moved := f.edited(func(c *job.Config) { c.Queue, c.Tier = "root.other", job.Production })
	f.do(Reconfigure{Job: 1, Instances: both, Config: moved})

	want[0].Config, want[1].Config = moved, moved
	if got := slices.Collect(f.state.ActiveTasks(1)); !slices.Equal(got, want) {
		t.Errorf("the tasks are %+v, want %+v", got, want)
	}
	if old, next := f.state.QueueAccount("root.default", ""), f.state.QueueAccount("root.other", ""); old.Placed+old.Pending != 0 || next.Placed != 1 || next.Pending != 1 {
		t.Errorf("the old queue has %+v, and the new one %+v", old, next)
	}
}

func TestAPlacedTaskKeepsItsRoom(t *testing.T) {
	for name, edit := range map[string]func(*job.Config){
		"size": func(c *job.Config) { c.Resources = resource.Quantities{"cpus": 2 * resource.One} },
		"pool": func(c *job.Config) { c.Pool = "other" },
		"tier": func(c *job.Config) { c.Tier = job.Revocable },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "cpus:4")
			waiting := f.launch("a", 2, "cpus:1")
			f.do(place(on(waiting+1, 0)))
			other := f.edited(edit)
			f.expectRefused(Reconfigure{Job: 1, Instances: both, Config: other}, "instance 1")
			if task, _ := f.state.Task(waiting); task.Config == other {
				t.Fatal("the refused command changed the instance before the one that it was refused for")
			}
			f.do(Reconfigure{Job: 1, Instances: zeroth, Config: other})
		})
	}
}

func TestReconfigureNeedsATaskAndAConfigurationOfItsRole(t *testing.T) {
	f := newFixture(t, "cpus:4")
	task := f.launch("a", 1, "cpus:1")
	f.launch("b", 1, "cpus:1")
	f.expectRefused(Reconfigure{Job: 1, Instances: zeroth, Config: 2}, "role a has no configuration 2")
	f.expectRefused(Reconfigure{Job: 1, Instances: job.OneInstance(1), Config: 1}, "has no task")
	f.do(move(task, job.Killed))
	f.expectRefused(Reconfigure{Job: 1, Instances: zeroth, Config: 1}, "has no task")
}

func TestAnInstanceHasAtMostOneOutgoingTask(t *testing.T) {
	f := newFixture(t, "cpus:4")
	old, beside := f.launch("a", 1, "cpus:1"), Launch{Job: 1, Instances: zeroth, Beside: true}
	f.expectRefused(Launch{Job: 1, Instances: zeroth}, "no place for a task")
	f.do(place(on(old, 0)), beside)
	f.expectTasks(old+1, old, 1)
	f.expectRefused(beside, "no place for a task")

	// The successor is replaced like any task, while the old one goes on.
	f.do(move(old+1, job.Killed))
	f.expectRefused(beside, "no place for a task")
	f.do(Launch{Job: 1, Instances: zeroth})
	f.expectTasks(old+2, old, 1)

	f.do(move(old, job.Killed))
	f.expectTasks(old+2, old, 0)
	f.do(beside)
	f.expectTasks(old+3, old+2, 1)
}

func TestOnlyAKillTakesTheOutgoingTaskToo(t *testing.T) {
	f := newFixture(t, "cpus:4")
	old := f.launch("a", 1, "cpus:1")
	f.do(place(on(old, 0)), Launch{Job: 1, Instances: zeroth, Beside: true}, place(on(old+1, 0)))
	for _, c := range []struct{ to, oldIs job.State }{{job.Restarting, job.Assigned}, {job.Killing, job.Killing}} {
		f.do(MoveInstances{Job: 1, Instances: zeroth, Placed: c.to})
		if tasks := slices.Collect(f.state.ActiveTasks(1)); tasks[0].State != c.oldIs || tasks[1].State != c.to {
			t.Errorf("after a move to %s the outgoing task is %s, and the current one %s", c.to, tasks[0].State, tasks[1].State)
		}
	}
}

func TestReinstateSwapsTheTasksAndKeepsHistoryWhole(t *testing.T) {
	f := newFixture(t, "cpus:4")
	old := f.launch("a", 1, "cpus:1")
	f.expectRefused(Reinstate{zerothKey}, "no outgoing task")
	f.do(Launch{Job: 1, Instances: zeroth, Beside: true}, Reinstate{zerothKey})
	f.expectTasks(old, old+1, 1)
	f.do(move(old+1, job.Killed))
	f.expectRefused(Reinstate{zerothKey}, "no outgoing task")

	f.do(Launch{Job: 1, Instances: zeroth, Beside: true}, move(old+2, job.Killed), Reinstate{zerothKey})
	f.expectTasks(old, old+2, 0)
	var history []TaskID
	for task := range f.state.History(f.state.Instance(zerothKey)) {
		history = append(history, task.ID)
	}
	if want := []TaskID{old + 2, old + 1, old}; !slices.Equal(history, want) {
		t.Errorf("its history is %v, want %v", history, want)
	}
}

func TestABoundInstanceRunsOnItsNodeOrNowhere(t *testing.T) {
	f := newFixture(t, "cpus:4")
	f.do(PutNode{Machine{Name: "n2"}})
	task := f.launch("a", 1, "cpus:1")
	f.expectRefused(Bind{zerothKey, 3}, "cannot be bound")
	f.expectRefused(Bind{KeyOf(1, 1), 2}, "cannot be bound")

	// The binding outlasts a new configuration, but not the instance's removal.
	f.do(Bind{zerothKey, 2}, SetInstances{Job: 1, Instances: zeroth, Config: 1})
	f.expectRefused(place(on(task, 0)), "bound to node 2")
	f.do(Bind{Instance: zerothKey}, place(on(task, 0)), Bind{zerothKey, 1}, move(task, job.Killed), SetInstances{Job: 1, Instances: zeroth})
	if node := f.state.Instance(zerothKey).Node; node != 0 {
		t.Errorf("the removed instance is bound to node %d", node)
	}
}

func TestCheckFindsATaskThatItsInstanceHasLost(t *testing.T) {
	for want, spoil := range map[string]func(*State){
		"outgoing tasks": func(s *State) { s.Job(1).Outgoing++ },
		"is active but its instance": func(s *State) {
			instance := s.Instance(zerothKey)
			instance.Outgoing = 0
			s.instances.set(zerothKey, instance)
		},
	} {
		f := newFixture(t, "cpus:2")
		f.launch("a", 1, "cpus:1")
		f.do(Launch{Job: 1, Instances: zeroth, Beside: true})
		if spoil(f.state); f.state.Check() == nil || !strings.Contains(f.state.Check().Error(), want) {
			t.Errorf("got %v, want %q", f.state.Check(), want)
		}
	}
}
