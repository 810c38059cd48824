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

// BenchmarkStall reports the longest that the largest requests keep the engine
// from others, with one job that fills the cluster at 100 tasks a node.
func BenchmarkStall(b *testing.B) {
	for _, tasks := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint("tasks=", tasks), func(b *testing.B) {
			longest := map[string]time.Duration{}
			for b.Loop() {
				c := newCluster(b)
				for i := range tasks / 100 {
					c.connect(fmt.Sprint("n", i), "cpus:100;mem:65536")
				}
				turn := func(name string, request func() error) error {
					start := time.Now()
					err := request()
					c.Flush()
					longest[name] = max(longest[name], time.Since(start))
					return err
				}
				apply := func(name string, d document.Document) {
					c.ok(turn(name, func() error { _, err := c.Apply(operator, docs(d)); return err }))
				}
				apply("submit", jobDoc(job.Batch, "web", tasks, "cpus:1"))
				for c.job("web").PlacedTasks() < tasks {
					c.ok(turn("pass", c.Step))
				}
				apply("queues", document.Document{Queues: &queue.Config{Root: queue.Spec{Queues: []queue.Spec{{Name: "default"}, {Name: "other"}}}}})
				apply("edit", jobDoc(job.Batch, "web", tasks, "cpus:1", func(spec *job.Spec) { spec.Config.Priority, spec.UseQueuePriority = -1, false }))
				err := ErrUnfinished
				for errors.Is(err, ErrUnfinished) {
					err = turn("kill", func() error { return c.KillInTurns(operator, keyOf("web"), nil, "") })
				}
				c.ok(err)
			}
			for name, took := range longest {
				b.ReportMetric(took.Seconds()*1000, name+"-ms")
			}
		})
	}
}
