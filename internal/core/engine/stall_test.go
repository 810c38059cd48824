package engine

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func TestALargeJobIsKilledInTurnsFromTheTop(t *testing.T) {
	const most, instances = 10, 25
	for _, named := range []job.Instances{nil, {{First: 0, Last: 1}, {First: 3, Last: instances - 1}}} {
		c := newCluster(t, "cpus:2;mem:1024")
		c.apply(jobDoc(job.Batch, "many", instances, "cpus:1"))
		c.ok(c.Step())
		for turn := 1; turn <= 2; turn++ {
			err := c.kill(operator, keyOf("many"), named, "enough", most)
			if j := c.job("many"); !errors.Is(err, ErrUnfinished) || j.OpenInstances() != instances-turn*most || j.Tasks[job.Assigned] != 2 {
				t.Fatalf("turn %d gave %v and left %v", turn, err, j.Tasks)
			}
			c.ok(c.Step())
		}
		c.ok(c.kill(operator, keyOf("many"), named, "enough", most))
		c.commit()
		wantOutcome, wantOpen := state.Killed, 0
		if named != nil {
			wantOutcome, wantOpen = state.Open, 1
		}
		if j := c.job("many"); j.Outcome != wantOutcome || j.OpenInstances() != wantOpen || j.Tasks[job.Killing] != 2 {
			t.Errorf("killing %v left the job %s with %v", named, j.Outcome, j.Tasks)
		}
	}
}

// BenchmarkStall reports the longest that the largest requests, or any of their turns, keep the
// engine from others. Their job first waits, and then fills the cluster at 100 tasks a node.
func BenchmarkStall(b *testing.B) {
	for _, tasks := range []int{10_000, 100_000, 1_000_000} {
		for _, tier := range []job.Tier{job.Preemptible, job.Production} {
			b.Run(fmt.Sprintf("tasks=%d/%s", tasks, tier), func(b *testing.B) {
				longest := map[string]time.Duration{}
				for b.Loop() {
					stall(b, tasks, tier, longest)
				}
				for name, took := range longest {
					b.ReportMetric(took.Seconds()*1000, name+"-ms")
				}
			})
		}
	}
}

func stall(b *testing.B, tasks int, tier job.Tier, longest map[string]time.Duration) {
	c := newCluster(b)
	turn := func(name string, request func() error) error {
		start := time.Now()
		err := request()
		c.Flush()
		longest[name] = max(longest[name], time.Since(start))
		return err
	}
	do := func(name string, request func() error) {
		for c.ok(turn(name, request)); len(c.Behind()) > 0; {
			c.ok(turn(name, c.Step))
		}
	}
	apply := func(name string, d document.Document) {
		do(name, func() error { _, err := c.Apply(operator, docs(d)); return err })
	}
	web := func(resources string, priority, maxRunning int) document.Document {
		return jobDoc(job.Batch, "web", tasks, resources, func(spec *job.Spec) {
			spec.Config.Tier, spec.Config.Priority, spec.UseQueuePriority, spec.Policy.MaxRunning = tier, priority, false, maxRunning
		})
	}
	c.apply(quotaDoc(fmt.Sprintf("cpus:%d;mem:%d", 2*tasks, 1024*tasks)))
	apply("submit", web("cpus:2", 0, 0))
	apply("edit-waiting", web("cpus:1", 0, 0))
	do("hold", func() error { return c.Hold(operator, keyOf("web"), nil) })
	do("release", func() error { return c.Release(operator, keyOf("web"), nil) })
	apply("cap", web("cpus:1", 0, 1))
	apply("uncap", web("cpus:1", 0, 0))
	for i := range tasks / 100 {
		c.connect(fmt.Sprint("n", i), "cpus:100;mem:65536")
	}
	for c.Flush(); c.job("web").PlacedTasks() < tasks; {
		c.ok(turn("pass", c.Step))
	}
	apply("queues", document.Document{Queues: &queue.Config{Root: queue.Spec{Queues: []queue.Spec{{Name: "default"}, {Name: "other"}}}}})
	apply("edit-running", web("cpus:1", -1, 0))
	err := ErrUnfinished
	for errors.Is(err, ErrUnfinished) {
		err = turn("kill", func() error { return c.KillInTurns(operator, keyOf("web"), nil, "") })
	}
	c.ok(err)
}
