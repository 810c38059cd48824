package cli

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

// addEngineFlags sets options to the defaults, and lets flags change them.
// The leader's are in force, so every server should be given the same.
func addEngineFlags(cmd *cobra.Command, options *engine.Options) {
	*options = engine.DefaultOptions()
	flags, control := cmd.Flags(), &options.Control
	duration := func(value *time.Duration, name string, least time.Duration, usage string) {
		flags.Var(boundedDuration{value, least}, name, usage)
	}
	count := func(value *int, name, usage string) { flags.Var(positiveCount{value}, name, usage) }

	duration(&control.ShortRun, "short-run", 0, "a task that ends sooner counts towards its instance's back-off")
	duration(&control.LeastBackOff, "least-back-off", time.Millisecond, "the wait after a second short run in a row; it then doubles")
	duration(&control.MostBackOff, "most-back-off", time.Millisecond, "the longest wait after short runs")
	duration(&control.PassingTimeout, "passing-timeout", time.Second, "how long a task may take to start, or outlast its kill grace")
	// This is also the margin between the end of a lease and the next task's start.
	duration(&control.SilentAfter, "silent-after", 5*time.Second, "how long a node may go unheard before its tasks are PARTITIONED")
	duration(&control.LeaderGrace, "leader-grace", 5*time.Second, "how long a new leader gives all nodes to reconnect")
	count(&control.LostBurst, "lost-burst", "how many silent nodes' tasks may be replaced at once")
	duration(&control.LostEvery, "lost-every", 0, "the time between further silent nodes")
	duration(&control.DrainTimeout, "drain-timeout", 0, "when a drain that states no timeout evicts what is left; unset, never")
	duration(&control.HistoryAge, "history-age", time.Minute, "how long ended tasks and jobs, and lost nodes, are kept")
	count(&control.EndedJobs, "history-jobs", "how many ended jobs are kept")
	count(&control.EndedTasks, "history-tasks", "how many ended tasks are kept")
	count(&control.EndedTasksPerInstance, "history-per-instance", "how many ended tasks of one instance are kept")
	count(&control.PrunedJobs, "history-outcomes", "of how many batch jobs the outcome is kept once the rest is dropped")
	flags.BoolVar(&options.Sched.NoPreemption, "no-preemption", false, "never evict a task for another")
}

type boundedDuration struct {
	value *time.Duration
	least time.Duration
}

func (d boundedDuration) Type() string   { return "duration" }
func (d boundedDuration) String() string { return strict.FormatDuration(*d.value) }

func (d boundedDuration) Set(text string) (err error) {
	if *d.value, err = strict.ParseDuration(text); err == nil && (*d.value < d.least || *d.value > job.MaxDuration) {
		return errors.New("give from " + strict.FormatDuration(d.least) + " to ten years")
	}
	return err
}

type positiveCount struct{ value *int }

func (c positiveCount) Type() string   { return "count" }
func (c positiveCount) String() string { return strconv.Itoa(*c.value) }

func (c positiveCount) Set(text string) (err error) {
	if *c.value, err = strconv.Atoi(text); err != nil || *c.value < 1 || *c.value > 100_000_000 {
		return errors.New("give a whole number from 1 to 100000000")
	}
	return nil
}
