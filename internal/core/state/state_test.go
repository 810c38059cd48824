package state

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

type fixture struct {
	*Writer
	t *testing.T
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T, nodeResources string) fixture {
	f := fixture{NewWriter(New(), 1000), t}
	f.do(PutNode{Machine{Name: "n1", Resources: must(resource.ParseResources(nodeResources, ""))}})
	return f
}

func (f fixture) do(commands ...Command) {
	f.t.Helper()
	for _, command := range commands {
		if err := errors.Join(f.Do(command), f.state.Check()); err != nil {
			f.t.Fatalf("%T: %v", command, err)
		}
	}
}

// launch makes a job of n pending tasks, and returns the first.
func (f fixture) launch(role string, n int, resources string, edits ...func(*job.Config)) TaskID {
	f.t.Helper()
	config := job.Config{
		Scheduling: job.Scheduling{Queue: "root.default"},
		Template:   job.Template{NoDefaultResources: true, Resources: must(resource.ParseQuantities(resources))},
	}
	for _, edit := range edits {
		edit(&config)
	}
	last := f.state.Counters()
	id, configID, all := last.LastJob+1, last.LastConfig+1, job.FirstInstances(n)
	if err := f.Do(DefineConfig{Role: role, User: "ann", Config: config}); err != nil {
		f.t.Fatal(err)
	}
	f.do(PutJob{Key: job.Key{Role: role, Env: "dev", Name: TaskID(id).String()}, JobKind: job.Batch, Groups: OneGroup(configID, n)},
		SetInstances{Job: id, Instances: all, Config: configID}, Launch{Job: id, Instances: all})
	return last.LastTask + 1
}

func on(task TaskID, gpus uint64, ports ...uint16) Placement {
	return Placement{Task: task, Node: 1, Epoch: 1, GPUs: gpus, Ports: ports}
}

func place(placements ...Placement) Place { return Place{placements} }

func (f fixture) expectRefused(command Command, word string) {
	f.t.Helper()
	before, counts := f.state.Counters(), *f.state.TaskCounts()
	f.SetTime(f.Now() + 1)
	if err := f.Do(command); err == nil || !strings.Contains(err.Error(), word) {
		f.t.Fatalf("%+v gave %v, want a refusal with %q", command, err, word)
	}
	if err := f.state.Check(); err != nil || f.state.Counters() != before || *f.state.TaskCounts() != counts {
		f.t.Fatalf("the refused %T changed the state: %v", command, err)
	}
}

func TestPlaceChecksEverythingAgain(t *testing.T) {
	f := newFixture(t, "cpus:4;gpus:2;ports:[100-101]")
	cpu, gpu := f.launch("a", 3, "cpus:2"), f.launch("a", 3, "gpus:0.6")
	port := f.launch("a", 2, "", func(c *job.Config) { c.Ports = []string{"http"} })

	f.expectRefused(place(on(cpu, 0), on(cpu+1, 0), on(cpu+2, 0)), "too few cpus")
	f.expectRefused(place(on(cpu, 0), on(cpu, 0)), "not pending")
	f.expectRefused(place(Placement{Task: cpu, Node: 1, Epoch: 7}), "epoch 7")
	f.expectRefused(place(on(gpu, 0b01), on(gpu+1, 0b01)), "devices")
	f.expectRefused(place(on(gpu, 0b100)), "devices")
	f.expectRefused(place(on(port, 0, 100), on(port+1, 0, 100)), "ports")
	f.expectRefused(place(on(port, 0, 80)), "ports")
	f.do(place(on(gpu, 0b01), on(gpu+1, 0b10), on(port, 0, 101)))
	f.expectRefused(place(on(gpu+2, 0b01)), "too few gpus")

	f.do(SetQuota{Role: "a", Limit: resource.Limits{"cpus": 3 * resource.One}})
	f.expectRefused(place(on(cpu, 0), on(cpu+1, 0)), "ceiling")
	half := queue.Config{Root: queue.Spec{Queues: []queue.Spec{{Name: "default", Max: queue.Percent(50 * queue.Whole)}}}}
	f.do(SetQuota{Role: "a"}, SetQueues{half}, place(on(cpu, 0)))
	f.expectRefused(place(on(cpu+1, 0)), "root.default")
}

func TestReservationServesOnlyItsRoleAndIsUsedFirst(t *testing.T) {
	f := newFixture(t, "cpus:2;cpus(shop):2")
	shop, other := f.launch("shop", 3, "cpus:1"), f.launch("other", 3, "cpus:1")
	f.expectRefused(place(on(other, 0), on(other+1, 0), on(other+2, 0)), "too few cpus")
	f.do(place(on(shop, 0), on(shop+1, 0), on(shop+2, 0), on(other, 0)))
	f.expectRefused(place(on(other+1, 0)), "too few cpus")
	f.do(Move{[]Transition{{Task: shop, To: job.Finished}}}, place(on(other+1, 0)))
}

func TestOnlyRevocableTasksTakeTheEstimate(t *testing.T) {
	f := newFixture(t, "cpus:2;mem:100")
	firm := f.launch("a", 2, "cpus:2")
	revocable := f.launch("a", 2, "cpus:1;mem:60", func(c *job.Config) { c.Tier = job.Revocable })
	f.expectRefused(place(on(revocable, 0)), "too few cpus")
	f.do(place(on(firm, 0)), SetRevocable{Node: 1, Revocable: resource.Quantities{"cpus": 2 * resource.One}}, place(on(revocable, 0)))
	f.expectRefused(place(on(firm+1, 0)), "too few cpus")
	f.expectRefused(place(on(revocable+1, 0)), "too few mem")
}

func TestMoveFollowsTheStateMachine(t *testing.T) {
	f := newFixture(t, "cpus:2")
	task := f.launch("a", 1, "cpus:1")
	f.expectRefused(Move{[]Transition{{Task: task, To: job.Running}}}, "PENDING to RUNNING")
	f.expectRefused(Move{[]Transition{{Task: task, To: job.Assigned}}}, "PENDING to ASSIGNED")
	f.do(place(on(task, 0)))
	f.expectRefused(Move{[]Transition{{Task: task, To: job.Killing}, {Task: task, To: job.Running}}}, "KILLING to RUNNING")
	f.do(Move{[]Transition{{Task: task, To: job.Running}, {Task: task, To: job.Finished}}})
	f.expectRefused(Move{[]Transition{{Task: task, To: job.Failed}}}, "FINISHED to FAILED")
}

func TestViewsAndForksDoNotSeeEachOthersWrites(t *testing.T) {
	f := newFixture(t, "cpus:100")
	first := f.launch("a", 100, "cpus:1")
	view := f.state.Freeze()
	fork := fixture{NewWriter(view, 2000), t}
	for i := range TaskID(50) {
		f.do(place(on(first+i, 0)))
		fork.do(Move{[]Transition{{Task: first + i, To: job.Killed}}})
	}
	for s, want := range map[*State]job.State{view: job.Pending, f.state: job.Assigned, fork.state: job.Killed} {
		task, _ := s.Task(first)
		events := slices.Collect(s.Events(0))
		if err := s.Check(); err != nil || task.State != want || events[len(events)-1].State != want {
			t.Errorf("task %+v, last event %+v, want %s: %v", task, events[len(events)-1], want, err)
		}
	}
}

func TestEntryAppliesOnlyToTheStateItFollows(t *testing.T) {
	f := newFixture(t, "cpus:1")
	first, _ := f.Flush()
	f.launch("a", 1, "cpus:1")
	second, _ := f.Flush()
	follower := New()
	got := []error{follower.ApplyEntry(second), follower.ApplyEntry(first), follower.ApplyEntry(first), follower.ApplyEntry(second)}
	if !slices.Equal(got, []error{ErrStaleEntry, nil, ErrStaleEntry, nil}) || follower.Counters() != f.state.Counters() {
		t.Fatalf("applying out of turn gave %v and %+v", got, follower.Counters())
	}
}

func TestEveryKindDecodesToItself(t *testing.T) {
	for kind := Kind(1); kind <= LastKind; kind++ {
		if command := must(DecodeCommand(kind, func(any) error { return nil })); command.Kind() != kind {
			t.Errorf("kind %d decodes to %T", kind, command)
		}
	}
	if _, err := DecodeCommand(LastKind+1, nil); err == nil {
		t.Error("a kind from a later release was accepted")
	}
}

func TestRepliesAreRememberedForAWhile(t *testing.T) {
	f := newFixture(t, "cpus:1")
	f.do(Remember{Request: "old", Body: []byte("answer")})
	f.expectRefused(Remember{Request: "old"}, "already answered")
	f.SetTime(f.Now().Add(ReplyLifetime))
	f.do(Remember{Request: "new"})
	if _, known := f.state.Reply("old"); known {
		t.Fatal("a reply outlived its time")
	}
}

func TestCheckFindsAWrongLedger(t *testing.T) {
	for name, spoil := range map[string]func(*State){
		"account":       func(s *State) { s.RoleAccount("a").Used[0]++ },
		"node":          func(s *State) { s.Node(1).Free[0]++ },
		"job":           func(s *State) { s.Job(1).Outcomes[Open]++ },
		"configuration": func(s *State) { s.retain(1, 1) },
	} {
		f := newFixture(t, "cpus:2")
		f.do(place(on(f.launch("a", 1, "cpus:1"), 0)))
		spoil(f.state)
		if err := f.state.Check(); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("a wrong %s gave %v", name, err)
		}
	}
}
