package sched_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Tasks run to their limits and nothing else arrives, so each start must come
// just when `why` said, whatever holds the job back.
func TestTheStartThatWhyPredictsIsTheStartThatHappens(t *testing.T) {
	predicted, none := 0, 0
	for seed := range uint64(150) {
		c := randomBacklog(t, seed)
		expected := map[state.JobID]state.Time{}
		for j := range c.State().Jobs() {
			if j.Tasks[job.Pending] > 0 {
				expected[j.ID] = c.why(j.Key.Role + "/" + j.Key.Name).ExpectedStart
			}
		}
		actual := c.playToLimits(c.Now().Add(1000 * time.Hour))
		for id, want := range expected {
			if actual[id] != want {
				t.Errorf("seed %d: %s starts at %d, and was expected at %d", seed, c.State().Job(id).Key, actual[id], want)
			}
			if want == 0 {
				none++
			} else {
				predicted++
			}
		}
	}
	if predicted < 500 || none < 50 {
		t.Errorf("only %d starts were predicted, and %d ruled out", predicted, none)
	}
}

func randomBacklog(t *testing.T, seed uint64) *cluster {
	dice := rand.New(rand.NewPCG(seed, 1))
	pick := func(choices ...string) string { return choices[dice.IntN(len(choices))] }
	leaf := func(q *queue.Spec) {
		q.Ordering, q.Max = new(queue.Ordering(dice.IntN(3))), must(queue.ParseMax(pick("100%", "100%", "60%")))
		switch dice.IntN(8) {
		case 0:
			q.MinUserLimitPercent = new(50 * queue.Whole)
		case 1:
			q.MaxRunningJobs = new(int32(2))
		}
	}
	c := newCluster(t, share("a", "50%", leaf), share("b", "50%", leaf))
	c.slowExits = true
	nodes := 2 + dice.IntN(4)
	for i := range nodes {
		c.connect(machine(fmt.Sprint("n", i), "mem:64;ports:[9000-9003];"+pick("cpus:8", "cpus:8;gpus:2", "cpus:4;gpus:4"), "rack="+pick("x", "y", "x,z")))
	}
	c.node("own", "cpus:4;mem:64", "dedicated=ann/db")
	if dice.IntN(3) == 0 {
		c.limit("bob", "cpus:8")
	}
	demand := func() string {
		return fmt.Sprintf("cpus:%s;mem:%s;gpus:%s", pick("1", "2", "3", "4"), pick("4", "24"), pick("0", "0", "0", "0.3", "0.6", "1"))
	}
	for i := range 14 {
		name, instances := pick("ann", "bob")+fmt.Sprint("/j", i), 1+dice.IntN(4)
		edits := []edit{in(pick("a", "b")), priority(dice.IntN(6) / 5), lasting(time.Duration(1+dice.IntN(12)) * 30 * time.Minute)}
		edits = append(edits, [...]edit{
			where(job.Constraint{Attribute: "rack", In: []string{"x"}}), where(job.Constraint{Attribute: "rack", NotIn: []string{"z"}}),
			where(job.Constraint{Attribute: "rack", Limit: 1}), where(job.Constraint{Attribute: "host", Limit: 1}),
			where(job.Constraint{Attribute: "dedicated", In: []string{name[:3] + "/db"}}),
			func(s *job.Spec) { s.Config.Ports = []string{"http", "admin"} }, where(), where(),
		}[dice.IntN(8)])
		kind := dice.IntN(8)
		if kind < 3 {
			edits = append(edits, gang)
		}
		if kind == 0 || kind == 3 {
			edits = append(edits, groups(group("head", 1, demand()), group("worker", instances, demand())))
		}
		c.SetTime(c.Now().Add(time.Duration(dice.IntN(100)) * time.Second))
		if c.offer(name, instances, demand(), edits...); kind == 4 {
			c.bind(name, 0, fmt.Sprint("n", dice.IntN(nodes)))
		}
		c.playToLimits(c.Now())
	}
	return c
}

// playToLimits ends each task at its time limit or the end of its kill grace, and
// returns when each job first had one of the tasks placed that wait now.
func (c *cluster) playToLimits(until state.Time) map[state.JobID]state.Time {
	var waiting []state.TaskID
	for task := range c.State().Tasks(0) {
		if task.Node == 0 {
			waiting = append(waiting, task.ID)
		}
	}
	for c.run(); ; c.run() {
		next, due := c.NextStep()
		if !due {
			next = until + 1
		}
		ends := map[state.Time][]state.Task{}
		for task := range c.State().Tasks(0) {
			if config := c.State().Config(task.Config); task.State.Placed() {
				end := task.PlacedAt.Add(config.TimeLimit)
				if task.State.Stopping() {
					end = min(end, task.Changed.Add(config.StopTime()))
				}
				end = max(end, c.Now())
				ends[end], next = append(ends[end], task), min(next, end)
			}
		}
		if next > until || len(ends) == 0 && next > c.Now().Add(time.Hour) {
			break
		}
		c.SetTime(next)
		for _, task := range ends[next] {
			c.report(task, job.Finished)
		}
	}
	starts := map[state.JobID]state.Time{}
	for task := range c.State().Tasks(0) {
		if task.Node != 0 && slices.Contains(waiting, task.ID) && (starts[task.Job] == 0 || task.PlacedAt < starts[task.Job]) {
			starts[task.Job] = task.PlacedAt
		}
	}
	return starts
}

func TestWhyCountsALimitInItsEstimate(t *testing.T) {
	c := newCluster(t, share("default", "100%", fifo))
	c.nodes(1, "cpus:8")
	c.submit("earlier", 1, "cpus:8", lasting(time.Hour))
	c.submit("single", 5, "cpus:1", lasting(time.Hour), where(job.Constraint{Attribute: "host", Limit: 1}))
	c.submit("x", 1, "cpus:8", lasting(time.Hour))
	if in := c.why("x").ExpectedStart.Sub(c.Now()).Round(time.Minute); in != 6*time.Hour {
		t.Errorf("it is expected in %s", in)
	}
}
