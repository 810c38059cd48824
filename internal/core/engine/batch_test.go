package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func capped(most int) func(*job.Spec) { return func(spec *job.Spec) { spec.Policy.MaxRunning = most } }

func TestWhyAndPlanKnowWhatHoldsASweepBack(t *testing.T) {
	c := newCluster(t, bigNode)
	sweep := jobDoc(job.Batch, "sweep", 10, "", capped(2), func(spec *job.Spec) { spec.Config.TimeLimit = time.Hour })
	plan, err := c.Trial().Plan(operator, docs(sweep))
	c.ok(err)
	if len(plan.Placements) != 1 || plan.Placements[0].Tasks != 2 || plan.Waiting[0].Waiting != 8 || plan.Waiting[0].ExpectedStart != c.Now().Add(time.Hour) {
		t.Errorf("got %+v", plan)
	}
	c.apply(sweep)
	c.ok(c.Hold(operator, keyOf("sweep"), job.Instances{{First: 7, Last: 9}}))
	c.run(time.Second)
	why, err := c.Why(keyOf("sweep"))
	c.ok(err)
	var got []string
	for _, cause := range why.Causes {
		got = append(got, fmt.Sprint(cause.Tasks, " ", cause.Kind))
	}
	if strings.Join(got, ", ") != "5 max-running, 3 held" {
		t.Errorf("got %+v", why)
	}
}

func TestWhyBlamesTheCapOnlyIfTheTasksWithinItRun(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Batch, "sweep", 10, "cpus:65", capped(2)))
	c.run(time.Second)
	if why, err := c.Why(keyOf("sweep")); err != nil || len(why.Causes) != 2 || why.Causes[0].Kind != "impossible" {
		t.Errorf("got %+v, %v", why, err)
	}
}

func TestAnEditRunsNoFailedInstanceAgain(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Batch, "sweep", 3, "", capped(1)))
	c.run(time.Second)
	c.exit("sweep", 0, 1)
	_, err := c.Edit(operator, keyOf("sweep"), Edit{TimeLimit: new(time.Hour), MaxRunning: new(0)})
	c.ok(err)
	c.run(time.Second)
	c.expectStates("sweep", "FAILED RUNNING RUNNING")
}

func TestAGangRunsAgainWithAnEditThatAFinishedMemberMissed(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Batch, "gang", 2, "", func(spec *job.Spec) {
		spec.Policy.Gang, spec.Policy.MaxFailures, spec.Config.TimeLimit = true, 2, time.Hour
	}))
	c.run(time.Second)
	c.exit("gang", 0, 0)
	_, err := c.Edit(operator, keyOf("gang"), Edit{TimeLimit: new(2 * time.Hour)})
	c.ok(err)
	c.exit("gang", 1, 1)
	c.run(time.Second)
	c.expectStates("gang", "RUNNING RUNNING")
	if limit := c.state.Config(c.task("gang", 0).Config).TimeLimit; limit != 2*time.Hour {
		t.Errorf("the member that had finished has a limit of %s", limit)
	}
}

func TestRestartsAreCountedWithinARun(t *testing.T) {
	c := newCluster(t, bigNode)
	restarts := func() uint16 { return c.state.Instance(state.KeyOf(c.job("work").ID, 0)).Restarts }
	c.apply(jobDoc(job.Batch, "work", 1, ""))
	for range 3 {
		c.run(time.Second)
		c.ok(c.Restart(operator, keyOf("work"), nil))
	}
	c.run(time.Second)
	c.restartFromSnapshot()
	if c.reconnectAll(); restarts() != 3 {
		t.Errorf("%d restarts, want 3", restarts())
	}
	c.exit("work", 0, 0)
	c.ok(c.RestartAll(operator, keyOf("work")))
	if restarts() != 0 {
		t.Errorf("a new run begins with %d restarts", restarts())
	}
}

func TestEachRunGivesOneNoticeOfItsStartAndOneOfItsEnd(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Cron, "hourly", 2, "", func(spec *job.Spec) { spec.Policy.Notify = &job.Notify{When: []job.Occasion{job.AtStart, job.AtEnd}} }))
	for code := range 2 {
		c.run(time.Hour + time.Minute)
		c.exit("hourly", 0, code)
		c.restartFromSnapshot()
		c.reconnectAll()
		c.run(time.Second)
		c.exit("hourly", 1, 0)
	}
	var got []string
	for notice := range c.state.Notices(operator.User, 0) {
		got = append(got, notice.Status())
	}
	if strings.Join(got, " ") != "STARTED SUCCEEDED STARTED FAILED" {
		t.Errorf("got %v", got)
	}
}

func TestARunThatIsKilledForTheNextGivesANoticeOfFailure(t *testing.T) {
	c := newCluster(t, bigNode)
	c.apply(jobDoc(job.Cron, "hourly", 1, "", func(spec *job.Spec) {
		spec.Policy.Cron.OnOverlap, spec.Policy.Notify = job.OverlapKill, &job.Notify{When: []job.Occasion{job.AtFailure}}
	}))
	c.run(3*time.Hour + time.Minute)
	if got := slices.Collect(c.state.Notices(operator.User, 0)); len(got) != 2 || got[1].Outcome != state.Killed {
		t.Errorf("three runs, of which two were killed, gave %+v", got)
	}
}

func TestWorkThatNoNodeCouldTakeDrawsAWarning(t *testing.T) {
	c := newCluster(t, bigNode)
	for i, test := range []struct {
		resources, want string
		edit            func(*job.Spec)
	}{
		{"cpus:64", "", capped(1)},
		{"cpus:65", "cpus", capped(0)},
		{"cpus:65", "cpus", func(spec *job.Spec) { spec.Hold = true }},
		{"cpus:40", "the gang has 2 tasks", func(spec *job.Spec) { spec.Policy.Gang = true }},
		{"", "pool tpyo", func(spec *job.Spec) { spec.Config.Pool = "tpyo" }},
		{"", "constraints", func(spec *job.Spec) {
			spec.Config.Constraints = []job.Constraint{{Attribute: "rack", In: []string{"z"}}}
		}},
	} {
		d := jobDoc(job.Batch, fmt.Sprint("work", i), 2, test.resources, test.edit)
		c.apply(d)
		if got := strings.Join(c.Warnings(docs(d)), ""); !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("case %d: got %q, want %q in it", i, got, test.want)
		}
		c.run(time.Second)
	}
}

// BenchmarkCappedSweep measures one task's end and its successor's start, which should not depend on the sweep's size.
func BenchmarkCappedSweep(b *testing.B) {
	for _, size := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var c *cluster
			rest := func() {
				for due := true; due; {
					c.ok(c.Step())
					c.Drain()
					at, timed := c.NextStep()
					due = timed && at == c.Now()
				}
			}
			for i := range b.N {
				if i%size == 0 {
					b.StopTimer()
					c = newCluster(b, bigNode)
					c.apply(jobDoc(job.Batch, "sweep", size, "", capped(4)))
					rest()
					b.StartTimer()
				}
				c.exit("sweep", uint32(i%size), 0)
				rest()
			}
		})
	}
}
