package engine

import (
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched"
	"github.com/stint-scheduler/stint/internal/core/sched/estimate"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/state"
)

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
		t.engine().foretell(all, t.now.Add(foresight))
		*why = all[0]
	}
}

// foretell finds when each job's next task starts by letting it happen: it runs
// the engine, which must be a copy, with tasks that end when they are expected to.
// So every rule that the scheduler has counts, and none is written a second time.
// Where past runs had a say, two more copies with quick and slow tasks give the range.
func (e *Engine) foretell(explanations []Explanation, horizon state.Time) {
	if !slices.ContainsFunc(explanations, func(why Explanation) bool { return Foretellable(&why) }) {
		return
	}
	quick, slow := e.Trial(), e.Trial()
	usual, guessed := e.play(explanations, quick.view, estimate.Usual, horizon)
	earliest, latest := usual, usual
	if guessed {
		earliest, _ = quick.engine().play(explanations, quick.view, estimate.Quick, horizon)
		latest, _ = slow.engine().play(explanations, quick.view, estimate.Slow, horizon)
	}
	for why, start := range usual {
		if why.ExpectedStart, why.EarliestStart, why.LatestStart = start, start, 0; start == 0 {
			continue
		}
		// Where tasks end sooner, a job may start later, so the three can come in any order.
		for _, other := range [...]state.Time{earliest[why], latest[why]} {
			if other != 0 {
				why.EarliestStart = min(why.EarliestStart, other)
			}
		}
		if latest[why] != 0 {
			why.LatestStart = max(start, earliest[why], latest[why])
		}
	}
}

// play returns the starts that it finds at a pace, with 0 for those that do not come by the horizon,
// and whether any task's end rested on the runs that a view has.
func (e *Engine) play(explanations []Explanation, view *state.State, pace estimate.Pace, horizon state.Time) (starts map[*Explanation]state.Time, guessed bool) {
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
	starts = map[*Explanation]state.Time{}
	p := e.playback(view, pace)
	p.quietsCron = true
	whole := len(waiting) == 0 || p.run(horizon, func(task state.Task) bool {
		if why := waiting[task.Job]; why != nil && task.State == job.Assigned && task.ID <= newest[task.Job] {
			starts[why] = e.Now()
			delete(waiting, task.Job)
		}
		return len(waiting) > 0
	})
	if !whole {
		return starts, p.guessed
	}
	for _, why := range waiting {
		starts[why] = 0
	}
	return starts, p.guessed
}

// playback stands in for the agents of a copy.
type playback struct {
	*Engine
	// runs are those from before it began, and guessed is set once any has been used.
	runs     *estimate.Book
	pace     estimate.Pace
	guessed  bool
	starting []state.TaskID
	ends     lists.Heap[ending]
	// ended counts the ends so far, and idle the moments since the last at which only a timer was due.
	ended, idle int
	// workEnds is the last end in sight of a task that no schedule brings back.
	workEnds   state.Time
	firings    map[state.JobID]firings
	quietsCron bool
}

func (e *Engine) playback(view *state.State, pace estimate.Pace) *playback {
	p := &playback{Engine: e, runs: estimate.NewBook(view), pace: pace, ends: lists.Heap[ending]{Less: func(a, b ending) bool { return a.at < b.at || a.at == b.at && a.task < b.task }}}
	p.firings = map[state.JobID]firings{}
	for task := range e.state.Tasks(0) {
		p.observe(task)
	}
	return p
}

// run plays up to the horizon, and shows each task that changes to watch, for as
// long as that returns true. It reports false if it had to give up before.
func (p *playback) run(horizon state.Time, watch func(state.Task) bool) bool {
	for effort := p.scheduler.Effort(); ; {
		if p.ended > maxEndsForetold || p.scheduler.Effort()-effort > maxEffortForetold || p.step() != nil {
			return false
		}
		batch, changed := p.Drain()
		var jobs []state.JobID
		for _, change := range batch.Changes {
			if change.Kind == state.JobChanged {
				jobs = append(jobs, change.Job)
			}
			if change.Kind != state.TaskChanged {
				continue
			}
			if p.observe(change.Task); !watch(change.Task) {
				return true
			}
		}
		// This may write, so it waits until the batch has been read.
		for _, id := range jobs {
			p.observeSchedule(id)
		}
		if !changed && !p.advance(horizon) {
			return true
		}
	}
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
	j, config := p.state.Job(task.Job), p.state.Config(task.Config)
	if j == nil || config == nil || !task.State.Placed() {
		return
	}
	if task.State.Stopping() {
		p.ends.Push(ending{task.Changed.Add(config.StopTime()), task.ID})
	}
	if j.Kind == job.Service {
		return
	}
	runs := p.runs.Of(config.User).Runs()
	if len(runs) == 0 && config.TimeLimit == 0 {
		runs = p.runs.Everyone()
	}
	p.guessed = p.guessed || len(runs) > 0
	if length := runs.At(p.pace, estimate.WorkOf(j, config), p.Now().Sub(task.PlacedAt)); length != estimate.Unbounded {
		p.ends.Push(ending{task.PlacedAt.Add(length), task.ID})
		if j.Kind != job.Cron {
			p.workEnds = max(p.workEnds, task.PlacedAt.Add(length))
		}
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
	// With no end in sight, timers still end back-offs, but some, such as those of history, go on for ever.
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
