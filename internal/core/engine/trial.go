package engine

import (
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Trial is a copy of an engine on which to try out one future: a Plan, or Foretell.
// Either costs in proportion to the cluster, so it belongs on another goroutine
// than the engine's.
type Trial struct {
	view    *state.State
	now     state.Time
	options Options
	memory  sched.Memory
}

// Trial takes the copy, which is quick. It shares nothing that the engine writes to.
func (e *Engine) Trial() *Trial {
	e.scheduler.Sync()
	return &Trial{e.state.Freeze(), e.Now(), e.options, e.scheduler.Memory()}
}

func (t *Trial) engine() *Engine {
	// No agent connects to a copy, and none is to be given up for that.
	options := t.options
	options.Control.LeaderGrace = foresight
	e := New(t.view, t.now, options)
	e.scheduler.Recall(t.memory)
	return e
}

// Bounds on foretelling a start, beyond which only the scheduler's quick answer is given.
const (
	// maxTasksForetold is the active tasks of a cluster that is still copied for it.
	maxTasksForetold = 200_000
	// maxEndsForetold counts the tasks that are played to their end, and
	// maxEffortForetold the scheduler's effort, of which a second buys some millions.
	maxEndsForetold   = 20_000
	maxEffortForetold = 3_000_000
	foresight         = 10 * 365 * 24 * time.Hour
)

// Foretellable reports whether Foretell could find a start for an explanation.
func Foretellable(why *Explanation) bool {
	return slices.ContainsFunc(why.Causes, func(c Cause) bool {
		return c.Kind != sched.NoNodes && c.Kind != sched.Impossible && c.Kind != sched.Quota && c.Kind != sched.Held && c.Kind != sched.Starting
	})
}

// Foretell sets the expected start of an explanation that the engine gave when
// the trial was taken.
func (t *Trial) Foretell(why *Explanation) {
	if t.view.TaskCounts().Sum(job.State.Active) <= maxTasksForetold {
		all := []Explanation{*why}
		t.engine().foretell(all)
		*why = all[0]
	}
}

// foretell finds when each job's next task starts by letting it happen: it runs
// the engine, which must be a copy, with tasks that end when they are expected to.
// So every rule that the scheduler has counts, and none is written a second time.
func (e *Engine) foretell(explanations []Explanation) {
	// A task that runs now may be evicted and start again, which is not the start that is asked for.
	waiting, newest := map[state.JobID]*Explanation{}, map[state.JobID]state.TaskID{}
	for i := range explanations {
		if why := &explanations[i]; Foretellable(why) {
			j := e.state.JobByKey(why.Job)
			if waiting[j.ID], newest[j.ID] = why, state.MaxTaskID; !j.Policy.Gang && j.Tasks.Sum(job.State.Waiting) > 0 {
				newest[j.ID] = e.state.Counters().LastTask
			}
		}
	}
	if len(waiting) == 0 {
		return
	}
	p := playback{Engine: e, ends: lists.Heap[ending]{Less: func(a, b ending) bool { return a.at < b.at || a.at == b.at && a.task < b.task }}}
	for task := range e.state.Tasks(0) {
		p.observe(task)
	}
	effort := e.scheduler.Effort()
	for horizon := e.Now().Add(foresight); len(waiting) > 0; {
		if p.ended > maxEndsForetold || e.scheduler.Effort()-effort > maxEffortForetold || p.step() != nil {
			return
		}
		batch, changed := e.Drain()
		for _, change := range batch.Changes {
			if change.Kind != state.TaskChanged {
				continue
			}
			if why := waiting[change.Job]; why != nil && change.Task.State == job.Assigned && change.Task.ID <= newest[change.Job] {
				why.ExpectedStart = e.Now()
				delete(waiting, change.Job)
			}
			p.observe(change.Task)
		}
		if !changed && !p.advance(horizon) {
			break
		}
	}
	for _, why := range waiting {
		why.ExpectedStart = 0
	}
}

// playback stands in for the agents of a copy.
type playback struct {
	*Engine
	starting []state.TaskID
	ends     lists.Heap[ending]
	// ended counts the ends so far, and idle the moments since the last at which only a timer was due.
	ended, idle int
}

type ending struct {
	at   state.Time
	task state.TaskID
}

// observe makes a placed task run until its expected end, and a stopping one use all of its kill grace.
func (p *playback) observe(task state.Task) {
	if task.State == job.Assigned || task.State == job.Starting {
		p.starting = append(p.starting, task.ID)
		return
	}
	if end, known := p.scheduler.ExpectedEnd(task.ID); known {
		p.ends.Push(ending{end, task.ID})
	}
	if config := p.state.Config(task.Config); config != nil && task.State.Stopping() {
		p.ends.Push(ending{task.Changed.Add(config.StopTime()), task.ID})
	}
}

// step reports what is due by now, and lets the engine follow.
func (p *playback) step() error {
	report := func(id state.TaskID, to job.State) {
		task, _ := p.state.Task(id)
		p.report(task.Node, []Report{{Task: id, State: to}})
	}
	for _, id := range p.starting {
		report(id, job.Running)
	}
	for p.starting = p.starting[:0]; !p.ends.Empty() && p.ends.Top().at <= p.Now(); p.ended, p.idle = p.ended+1, 0 {
		report(p.ends.Pop().task, job.Finished)
	}
	return p.Step()
}

// advance moves the time to when something next happens, and reports whether anything will.
func (p *playback) advance(horizon state.Time) bool {
	// With no end in sight, timers still end back-offs, but those of cron and history go on for ever.
	const mostIdle = 100
	next, due := p.NextStep()
	if !p.ends.Empty() && (!due || p.ends.Top().at < next) {
		next, due = p.ends.Top().at, true
	} else if p.ended++; p.ends.Empty() {
		p.idle++
	}
	p.SetTime(next)
	return due && next < horizon && p.idle <= mostIdle
}
