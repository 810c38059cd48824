package sched_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// waste counts the evictions of a run, and those that better planning might have spared.
type waste struct {
	evictions int
	// justPlaced were placed at the instant of their eviction, and restarted were
	// replaced elsewhere at the instant that they stopped.
	justPlaced, restarted int
	// inVain were evicted for a job that then started no task before the cluster came to rest.
	inVain int
}

// playMix submits random jobs of all tiers, priorities and sizes to a small
// cluster, and lets it come to rest after each. Victims take a second to stop.
func playMix(t testing.TB, seed uint64) (w waste) {
	dice := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...string) string { return choices[dice.IntN(len(choices))] }
	c := newCluster(t, share("x", "50%", over(share("a", "1w"), share("b", "1w"))), share("c", "50%"))
	c.slowExits = true
	c.nodes(1+dice.IntN(5), "cpus:8;mem:16384;gpus:2")
	for i := range 10 {
		edits := []edit{in(pick("a", "b", "c")), priority(dice.IntN(5) / 3)}
		if dice.IntN(4) == 0 {
			edits = append(edits, tier(job.Production))
		}
		if dice.IntN(6) == 0 {
			edits = append(edits, gang)
		}
		resources := fmt.Sprintf("cpus:%s;mem:%s;gpus:%s", pick("1", "1", "2", "4"), pick("1024", "4096", "8192"), pick("0", "0", "0", "0.5", "1"))
		if c.offer(fmt.Sprint("j", i), 1+dice.IntN(7), resources, edits...); dice.IntN(3) > 0 || i == 9 {
			from, evicted := c.Now(), len(c.evictions)
			c.stopVictims(seed)
			for _, line := range c.evictions[evicted:] {
				w.inVain += lists.Count(!c.startedSince(strings.Split(strings.Fields(line)[3], "/")[2], from))
			}
			c.wait(100 * time.Second)
		}
	}
	for task := range c.State().Tasks(0) {
		if previous, evicted := c.State().Task(task.Previous); evicted {
			w.evictions++
			if previous.PlacedAt.Add(time.Second) == previous.Changed {
				w.justPlaced++
			}
			if task.Node != 0 && task.PlacedAt == task.Created {
				w.restarted++
			}
		}
	}
	return w
}

func (c *cluster) startedSince(name string, from state.Time) bool {
	id := c.State().JobByKey(key(strings.TrimSuffix(name, ":"))).ID
	return slices.ContainsFunc(slices.Collect(c.State().Tasks(0)), func(t state.Task) bool { return t.Job == id && t.Started && t.StartedAt >= from })
}

// stopVictims ends the tasks that are stopping, a second later, until no more are.
func (c *cluster) stopVictims(seed uint64) {
	const mostRounds = 30
	c.run()
	for round := 0; c.State().TaskCounts()[job.Preempting] > 0; round++ {
		if round == mostRounds {
			c.Fatalf("seed %d: evictions go on: %q", seed, c.evictions)
		}
		c.SetTime(c.Now().Add(time.Second))
		var victims []state.Task
		for task := range c.State().Tasks(0) {
			if task.State == job.Preempting {
				victims = append(victims, task)
			}
		}
		for _, task := range victims {
			c.report(task, job.Killed)
		}
		c.run()
	}
}

func TestEvictionsEndAndEvictorsStartInRandomMixes(t *testing.T) {
	for seed := range uint64(500) {
		if w := playMix(t, seed); w.inVain > 0 {
			t.Errorf("seed %d: %d tasks were evicted in vain", seed, w.inVain)
		}
	}
}

func BenchmarkEvictionsInRandomMixes(b *testing.B) {
	const runs = 1000
	var all waste
	var most, runsWithJustPlaced int
	for seed := range uint64(runs * b.N) {
		w := playMix(b, seed)
		all = waste{all.evictions + w.evictions, all.justPlaced + w.justPlaced, all.restarted + w.restarted, all.inVain + w.inVain}
		most, runsWithJustPlaced = max(most, w.evictions), runsWithJustPlaced+min(w.justPlaced, 1)
	}
	b.ReportMetric(float64(all.evictions)/float64(runs*b.N), "evictions/run")
	b.ReportMetric(float64(all.inVain), "in-vain")
	b.ReportMetric(float64(most), "most-evictions")
	b.ReportMetric(100*float64(all.restarted)/float64(all.evictions), "%victims-restart-at-once")
	b.ReportMetric(100*float64(runsWithJustPlaced)/float64(runs*b.N), "%runs-evict-as-they-place")
}
