package virtual

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

const (
	noExitCode = -1
	// brokenRun is how long a task lasts on a broken node.
	brokenRun = 10 * time.Millisecond
)

// want is what the leader wants of a task.
type want uint8

const (
	forget want = iota
	run
	stop
)

type order struct {
	task             state.TaskID
	instance         state.InstanceKey
	want             want
	conduct          workload.Conduct
	timeLimit, lease time.Duration
	// notice is how long a task that is to stop goes on first, to write its checkpoint.
	notice time.Duration
}

func (c *Cluster) orderFor(view *state.State, id state.TaskID) order {
	task, _ := view.Task(id)
	o := order{task: id, instance: task.Key()}
	switch {
	case task.State.Stopping() || task.Lingering:
		if o.want = stop; task.Evicted() {
			o.notice = view.Config(task.Config).Checkpoint.Notice()
		}
	case task.State.Placed():
		config := view.Config(task.Config)
		o.want, o.conduct, o.timeLimit = run, c.config.Conduct(view, task), config.TimeLimit
		if config.AtMostOnce {
			o.lease = config.LostAfter
		}
	}
	return o
}

// process is a task on its node. It is remembered until its end has committed.
type process struct {
	order
	agent    *agent
	last     engine.Report
	stopping bool
	started  time.Duration
	// healthyAt is when it passes its check again, if it has ever failed it.
	healthyAt time.Duration
}

// reconcile takes orders for all of the node's tasks.
func (a *agent) reconcile(orders []order) {
	listed := map[state.TaskID]bool{}
	for _, o := range orders {
		listed[o.task] = true
		a.obey(o)
	}
	for _, p := range a.sorted() {
		if !listed[p.task] {
			p.forget()
		}
	}
}

func (a *agent) obey(o order) {
	switch p := a.processes[o.task]; {
	case p == nil && o.want == run:
		a.remember(o).start()
	case p == nil && o.want == stop:
		a.remember(o).end(job.Killed, job.NoReason, noExitCode)
	case p != nil && o.want == run && o.timeLimit != p.timeLimit:
		p.timeLimit = o.timeLimit
		p.watchTimeLimit()
	case p != nil && o.want == stop && o.notice > 0:
		a.cluster.clock.after(o.notice, p.stop)
	case p != nil && o.want == stop:
		p.stop()
	case p != nil && o.want == forget:
		p.forget()
	}
}

func (a *agent) remember(o order) *process {
	if a.processes == nil {
		a.processes = map[state.TaskID]*process{}
	}
	p := &process{order: o, agent: a, last: engine.Report{Task: o.task, State: job.Assigned, ExitCode: noExitCode}}
	a.processes[o.task] = p
	return p
}

func (a *agent) sorted() []*process {
	if len(a.processes) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Values(a.processes), func(p, q *process) int { return cmp.Compare(p.task, q.task) })
}

func (p *process) alive() bool { return !p.last.State.Ended() }

func (p *process) start() {
	clock, conduct := &p.agent.cluster.clock, p.conduct
	if p.agent.broken {
		conduct = workload.Conduct{RunsFor: brokenRun, Exits: 1}
		p.conduct = conduct
	}
	p.enter(job.Starting)
	p.fetch(conduct.FetchesFor)
	if conduct.StartsIn == 0 {
		p.enter(job.Running)
	} else {
		clock.after(conduct.StartsIn, func() { p.enter(job.Running) })
	}
	p.started = clock.now
	p.watchTimeLimit()
	switch lifetime := p.lifetime(); {
	case lifetime == workload.Never:
	case conduct.Exits == 0:
		p.after(lifetime, func() { p.exit(job.Finished, job.ReasonExited, 0) })
	default:
		p.after(lifetime, func() { p.exit(job.Failed, job.ReasonExited, conduct.Exits) })
	}
}

// fetch reports progress each minute for so long.
func (p *process) fetch(left time.Duration) {
	if left < time.Minute {
		return
	}
	p.agent.cluster.clock.after(time.Minute, func() {
		if p.last.State == job.Starting && !p.stopping {
			p.agent.report(engine.Report{Task: p.task, State: job.Starting, ExitCode: noExitCode, Progress: true})
			p.fetch(left - time.Minute)
		}
	})
}

func (p *process) failChecks(lasts time.Duration) {
	if p.last.State != job.Running && p.last.Reason != job.ReasonUnhealthy || p.stopping {
		return
	}
	clock := &p.agent.cluster.clock
	p.last.State, p.last.Reason, p.healthyAt = job.Starting, job.ReasonUnhealthy, workload.Never
	if p.agent.report(p.last); lasts == workload.Never {
		return
	}
	until := clock.now + max(lasts, time.Millisecond)
	p.healthyAt = until
	clock.after(until-clock.now, func() {
		if p.healthyAt == until {
			p.enter(job.Running)
		}
	})
}

func (p *process) lifetime() time.Duration {
	if p.conduct.StartsIn == workload.Never || p.conduct.RunsFor == workload.Never {
		return workload.Never
	}
	return p.conduct.StartsIn + p.conduct.RunsFor
}

// after runs do once the process is so old, or now if it is older.
func (p *process) after(age time.Duration, do func()) {
	clock := &p.agent.cluster.clock
	clock.after(max(p.started+age-clock.now, 0), do)
}

// watchTimeLimit ends the process at its present limit, unless that changes first.
func (p *process) watchTimeLimit() {
	if limit := p.timeLimit; limit > 0 && p.lifetime() > limit {
		p.after(limit.Round(time.Millisecond), func() {
			if p.timeLimit == limit {
				p.exit(job.Failed, job.ReasonTimeLimit, noExitCode)
			}
		})
	}
}

func (p *process) enter(s job.State) {
	if p.alive() && !p.stopping {
		p.last.State, p.last.Reason = s, job.NoReason
		p.agent.report(p.last)
	}
}

// exit ends a process of its own accord. One that was told to stop counts as killed.
func (p *process) exit(s job.State, reason job.Reason, code int) {
	if p.stopping {
		s, reason = job.Killed, job.NoReason
	}
	p.end(s, reason, code)
}

func (p *process) stop() {
	if !p.alive() || p.stopping {
		return
	}
	p.stopping = true
	if p.conduct.StopsIn == 0 {
		p.end(job.Killed, job.NoReason, p.conduct.Exits)
		return
	}
	p.agent.cluster.clock.after(p.conduct.StopsIn, func() { p.end(job.Killed, job.NoReason, p.conduct.Exits) })
}

func (p *process) end(s job.State, reason job.Reason, code int) {
	if p.alive() {
		p.last.State, p.last.Reason, p.last.ExitCode = s, reason, code
		p.agent.report(p.last)
	}
}

// forget drops a task that the leader has done with, killing it if it still runs.
func (p *process) forget() {
	p.last.State = job.Killed
	delete(p.agent.processes, p.task)
}
