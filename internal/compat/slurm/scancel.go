package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/core/job"
)

const (
	scancelFlags = `account/A= batch/b clusters|cluster/M= ctld full/f help|usage hurry/H me name|jobname/n= nodelist/w= partition/p= qos/q= quiet/Q signal/s=
		state/t= user/u= verbose/v`

	// concurrentCalls lets requests share the servers' writes to disk.
	concurrentCalls = 16
	// startPatience is how long a signal waits for a task that has a node and no process yet.
	startPatience = 30 * time.Second
)

func (c *command) scancel(ctx context.Context, args []string) error {
	options, rest, err := c.parse(scancelFlags, "[JOB...]", args)
	if err != nil {
		return err
	}
	ids, err := parseIDs(syntax.SplitList(strings.Join(rest, ",")))
	if err != nil {
		return err
	}
	filters := []string{"account", "name", "nodelist", "partition", "qos", "state", "user"}
	// An empty filter or id, as from a variable that is unset, must not stand for every job.
	for _, name := range filters {
		if options.Has(name) && len(options.List(name)) == 0 {
			return fmt.Errorf("--%s is empty; give it a value", name)
		}
	}
	if len(ids) == 0 && (len(rest) > 0 || options.Last(append(filters, "me")...).Name == "") {
		return errors.New("No job identification provided") //nolint:staticcheck // Slurm's words
	}
	var sent job.Signal
	if text, given := options.Lookup("signal"); given {
		if sent, err = job.ParseSignal(text); err != nil {
			return optionError("signal", err)
		}
	}
	toScript := options.Has("batch") || options.Has("full")
	for _, id := range ids {
		if id.Step == "batch" {
			toScript = true
		} else if id.Step != "" {
			return fmt.Errorf("step %d.%.20s cannot be named from outside; signal its srun, or all the steps with --signal", id.Number, id.Step)
		}
	}
	targets, err := c.cancelTargets(ctx, options, ids)
	if err != nil {
		return err
	}
	if sent == "" || sent == "KILL" {
		// A job that cancels itself must live to hear the answer.
		signal.Ignore(syscall.SIGTERM)
		defer signal.Reset(syscall.SIGTERM)
		// The newest go first, or they would start when the jobs that they wait for have gone.
		slices.Reverse(targets)
		return c.forEach(targets, "Kill job error on job id", func(r *row) error {
			_, err := c.api.KillJob(ctx, &stintv1.KillJobRequest{Job: r.GetJob(), Instances: r.instances()})
			return err
		})
	}
	if len(targets) == 0 && len(ids) > 0 {
		return fmt.Errorf("Kill job error on job id %d: Invalid job id specified", ids[0].Number) //nolint:staticcheck // Slurm's words
	}
	return c.forEach(targets, "Kill job error on job id", func(r *row) error { return c.signal(ctx, r, sent, toScript, options.Has("full")) })
}

// cancelTargets returns a row for each job that is going on and passes the filters.
func (c *command) cancelTargets(ctx context.Context, options syntax.Options, ids []syntax.ID) (targets []row, err error) {
	states, err := parseStates(options.List("state"), activeStates)
	if err != nil {
		return nil, err
	}
	matches, err := matcher(options, states&activeStates)
	if err := cmp.Or(err, c.connect()); err != nil {
		return nil, err
	}
	request := requestFor(ids)
	request.EndedSince = c.now.AddDate(1, 0, 0).UnixMilli()
	if request.Users, err = c.users(ctx, options); err != nil {
		return nil, err
	}
	if len(request.Users)+len(ids) == 0 {
		// Slurm would try others' jobs too, and be refused. Here a colleague in the same role would not be.
		identity, err := c.identity(ctx)
		if err != nil {
			return nil, err
		}
		if !identity.GetAdmin() {
			request.Users = []string{identity.GetUser()}
		}
	}
	jobs, err := c.list(ctx, request)
	rows := slices.DeleteFunc(jobs.rows(ids), func(r row) bool { return !matches(&r) })
	// An array is stopped as a whole unless members were chosen, so that it ends as cancelled.
	chooses := options.Has("state") || options.Has("nodelist")
	return mergeRows(rows, jobs, ids, chooses), err
}

// mergeRows leaves one row for each job. It names the members of an array only
// if keepMembers is set or no id stands for the whole.
func mergeRows(rows []row, jobs listing, ids []syntax.ID, keepMembers bool) (merged []row) {
	whole := map[*listedJob]bool{}
	for _, id := range ids {
		if j, members := jobs.resolve(id); members == nil {
			whole[j] = true
		}
	}
	for len(rows) > 0 {
		first := rows[0]
		var spans []job.Span
		for ; len(rows) > 0 && rows[0].listedJob == first.listedJob; rows = rows[1:] {
			if spans = append(spans, rows[0].members...); rows[0].state == running {
				first.state, first.task = running, rows[0].task
			}
		}
		if first.members = nil; len(spans) > 0 && (keepMembers || len(ids) > 0 && !whole[first.listedJob]) {
			first.members, _ = job.NewInstances(spans) // they are the job's own
		}
		merged = append(merged, first)
	}
	return merged
}

// forEach acts on several jobs at once, and tells of each that fails.
func (c *command) forEach(rows []row, failure string, do func(*row) error) (outcome error) {
	var workers sync.WaitGroup
	var mu sync.Mutex
	next, lost := 0, false
	for range min(concurrentCalls, len(rows)) {
		workers.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			for next < len(rows) && !lost {
				r := &rows[next]
				next++
				mu.Unlock()
				err := do(r)
				if mu.Lock(); err != nil {
					c.notef("error: %s %s: %s", failure, r.id(), describe(err))
					outcome, lost = exitCode(1), unreachable(err)
				}
			}
		})
	}
	workers.Wait()
	return outcome
}

// signal goes to a job's steps, to its script, or to all its processes.
func (c *command) signal(ctx context.Context, r *row, sent job.Signal, toScript, toAll bool) error {
	if r.state == pending {
		return errors.New("Job is pending execution") //nolint:staticcheck // Slurm's words
	}
	if r.task.GetState() != job.Running.String() {
		patient, cancel := context.WithTimeout(ctx, startPatience)
		defer cancel()
		_, _ = c.await(patient, r.GetJob(), func(j *stintv1.Job) bool { // what has started by then gets the signal
			return j.GetTasks()[job.Assigned.String()]+j.GetTasks()[job.Starting.String()] == 0
		})
	}
	send := func(instances string, to job.Target) error {
		reply, err := c.api.SignalJob(ctx, &stintv1.SignalJobRequest{Job: r.GetJob(), Instances: instances, Signal: string(sent), To: string(to)})
		if silent := reply.GetSilentNodes(); len(silent) > 0 {
			return fmt.Errorf("the signal did not reach %s", syntax.FoldHosts(silent))
		}
		return err
	}
	script := r.instances()
	if r.GetGang() {
		script = "0"
	}
	switch {
	case toAll && r.nodes > 1:
		return cmp.Or(send(script, job.ToAll), send(fmt.Sprint("1-", r.nodes-1), job.ToSteps))
	case toAll:
		return send(script, job.ToAll)
	case toScript:
		return send(script, job.ToMain)
	}
	return send(r.instances(), job.ToSteps)
}
