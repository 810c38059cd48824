package control

// A job that comes after others is judged when it begins to wait, and again only
// at an event that could change the verdict, for which it has signed up.
//
// A new service waits as a batch job does. One that runs goes on serving, and
// it is its update that waits: so a new version never meets the database before
// the migration that was applied with it.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// event is something that a job does, and that others can wait for.
type event struct {
	job  state.JobID
	kind eventKind
	// instance is set for instanceEnds.
	instance uint32
}

type eventKind uint8

const (
	jobEnds eventKind = iota
	taskRuns
	instanceEnds
	// anyInstanceEnds concerns the waiting job's instance of the same number. It
	// comes many times, so those who wait for it stay signed up.
	anyInstanceEnds
)

func (c *Controller) await(e event, waiting state.JobID) {
	if c.awaiting[e] == nil {
		c.awaiting[e] = map[state.JobID]bool{}
	}
	c.awaiting[e][waiting] = true
}

func (c *Controller) announce(e event) {
	if len(c.awaiting) == 0 {
		return
	}
	for waiting := range c.awaiting[e] {
		c.jobs = append(c.jobs, waiting)
	}
	delete(c.awaiting, e)
}

func (c *Controller) announceInstance(key state.InstanceKey) {
	if len(c.awaiting) == 0 {
		return
	}
	c.announce(event{key.Job(), instanceEnds, key.Number()})
	for waiting := range c.awaiting[event{job: key.Job(), kind: anyInstanceEnds}] {
		c.instances = append(c.instances, state.KeyOf(waiting, key.Number()))
	}
}

func (c *Controller) announceEnd(id state.JobID) {
	c.announce(event{job: id, kind: jobEnds})
	each := event{job: id, kind: anyInstanceEnds}
	for waiting := range c.awaiting[each] {
		c.markInstances(waiting, state.Instance.Open)
	}
	delete(c.awaiting, each)
}

// Verdict is how a dependency stands. It is zero once it is met.
type Verdict struct {
	// Waits is what the other job has yet to do, such as "succeed".
	Waits string
	// Never is a sentence that says why it can no longer be met.
	Never string

	// The verdict may change on that event, or else at that time.
	on event
	at state.Time
}

func never(d job.Dependency, format string, args ...any) Verdict {
	return Verdict{Never: fmt.Sprintf("it comes after %s, ", d) + fmt.Sprintf(format, args...)}
}

// Judge says how a dependency stands for a job as a whole. Success is never assumed.
func Judge(s *state.State, d job.Dependency, now state.Time) Verdict {
	j := s.JobByKey(d.Key)
	switch {
	case j == nil:
		return judgePruned(s, d)
	case d.Instances != "":
		return judgeSome(s, d, j)
	case j.Outcome != state.Open && (j.Ended || d.When == job.OnStart || judgeOutcome(d, j.Outcome).Never != ""):
		return judgeOutcome(d, j.Outcome)
	case d.When == job.OnStart && hasStarted(j):
		return Verdict{}
	case d.When == job.OnStart:
		return Verdict{Waits: "start", on: event{job: j.ID, kind: taskRuns}}
	case d.When == job.OnSuccess && j.Kind == job.Service:
		return judgeUp(s, j, now)
	}
	return Verdict{Waits: goal(d.When), on: event{job: j.ID, kind: jobEnds}}
}

func hasStarted(j *state.Job) bool {
	return j.Tasks[job.Starting]+j.Tasks[job.Running]+j.Outcomes[state.Succeeded]+j.Outcomes[state.Failed] > 0
}

func goal(when job.When) string {
	switch when {
	case job.OnFailure:
		return "fail"
	case job.OnEither:
		return "end"
	case job.OnStart:
		return "start"
	}
	return "succeed"
}

func judgeOutcome(d job.Dependency, outcome state.Outcome) Verdict {
	met := outcome == state.Succeeded
	switch d.When {
	case job.OnFailure:
		met = !met
	case job.OnEither:
		met = true
	case job.OnStart:
		met = outcome != state.Cancelled
	}
	if met {
		return Verdict{}
	}
	return never(d, "which ended as %s", outcome)
}

func judgePruned(s *state.State, d job.Dependency) Verdict {
	pruned := s.Pruned(d.Key)
	if pruned == nil {
		return never(d, "of which nothing is known any more; run that again, or take it out of after")
	}
	some := d.Awaited()
	if some == nil {
		return judgeOutcome(d, pruned.Outcome)
	}
	worst := state.Succeeded
	for number := range some.All() {
		outcome, had := pruned.OutcomeOf(number)
		if !had {
			return never(d, "which has no instance %d", number)
		}
		worst = max(worst, outcome)
	}
	return judgeOutcome(d, worst)
}

// judgeUp wants all of a service up, on the version that it is to keep.
func judgeUp(s *state.State, j *state.Job, now state.Time) Verdict {
	v := Verdict{Waits: "be up", on: event{job: j.ID, kind: taskRuns}}
	switch {
	case j.ActiveUpdate() != nil:
		v.Waits = "finish its update"
	case j.Outgoing > 0:
		// The job's counts do not tell which of an instance's two tasks is up.
		if len(s.InstancesWhere(j.ID, func(_ uint32, instance state.Instance) bool { return instance.Open() && !serves(s, j, instance, now) })) == 0 {
			return Verdict{}
		}
		if young := youngTasks(s, j, now); len(young) > 0 {
			v.at = upFrom(j, young[0])
		}
	case j.OpenInstances() > 0 && j.Down() <= 0:
		young := youngTasks(s, j, now)
		if len(young) == 0 {
			return Verdict{}
		}
		v.at = upFrom(j, young[len(young)-1])
	}
	return v
}

// judgeSome takes the named instances as if they were the whole job.
func judgeSome(s *state.State, d job.Dependency, j *state.Job) (v Verdict) {
	outcome := state.Succeeded
	for number := range d.Awaited().All() {
		instance := s.Instance(state.KeyOf(j.ID, number))
		task, _ := s.Task(instance.Task)
		switch {
		case instance.Config == 0:
			return never(d, "which has no instance %d", number)
		case d.When == job.OnStart && instance.Open():
			if !task.Started || !task.State.Active() {
				v = Verdict{Waits: "start", on: event{job: j.ID, kind: taskRuns}}
			}
		case j.Policy.Gang && !j.Ended && d.When != job.OnStart: // its successes may yet be undone
			v = Verdict{Waits: goal(d.When), on: event{job: j.ID, kind: jobEnds}}
		case instance.Open() || task.State.Active() && d.When != job.OnStart:
			v = Verdict{Waits: goal(d.When), on: event{j.ID, instanceEnds, number}}
		default:
			outcome = max(outcome, instance.Outcome)
		}
	}
	if v.Waits != "" {
		return v
	}
	return judgeOutcome(d, outcome)
}

// judgeInstance says how a dependency that goes by instance stands for one. Where
// the other job has none of that number, or is a gang, the whole of it must succeed.
func judgeInstance(s *state.State, d job.Dependency, number uint32) Verdict {
	j := s.JobByKey(d.Key)
	if j == nil {
		if pruned := s.Pruned(d.Key); pruned != nil && !pruned.Gang {
			if outcome, had := pruned.OutcomeOf(number); had {
				return judgeOutcome(d, outcome)
			}
		}
		return judgePruned(s, d)
	}
	outcome := j.Outcome
	if other := s.Instance(state.KeyOf(j.ID, number)); other.Config != 0 && !j.Policy.Gang {
		outcome = other.Outcome
	}
	if outcome == state.Open {
		return Verdict{Waits: "succeed", on: event{job: j.ID, kind: anyInstanceEnds}}
	}
	return judgeOutcome(d, outcome)
}

// judgeAll returns the first of a job's dependencies that it still waits for, and
// signs it up for them; or why one of them will never be met.
func (c *Controller) judgeAll(j *state.Job) (awaited *job.Dependency, never string) {
	for i, d := range j.Policy.After {
		if d.ByInstance() {
			continue
		}
		v := Judge(c.state, d, c.now())
		if v.Never != "" {
			return nil, v.Never
		}
		if v.Waits == "" {
			continue
		}
		if c.await(v.on, j.ID); v.at != 0 {
			c.timers.set(jobTimer, uint64(j.ID), v.at)
		}
		if awaited == nil {
			awaited = &j.Policy.After[i]
		}
	}
	return awaited, ""
}

// awaitJobs releases a job once it has nothing more to wait for, and cancels it when it never will.
func (c *Controller) awaitJobs(j *state.Job) {
	switch awaited, never := c.judgeAll(j); {
	case never != "":
		c.do(state.ReleaseJob{Job: j.ID})
		c.pass(j.ID, c.state.AllInstances(j.ID), passage{job.ReasonDependency, never})
		if j.Kind == job.Service {
			if j.ActiveUpdate() != nil {
				c.do(state.SetUpdateState{Job: j.ID, State: state.UpdateAborted, Message: never})
			}
			c.do(state.EndJob{Job: j.ID, Outcome: state.Cancelled, Message: never})
		}
	case awaited == nil:
		c.do(state.ReleaseJob{Job: j.ID})
		c.markInstances(j.ID, state.Instance.Open)
	}
}

// updateWaits begins the message of an update that waits for another job.
const updateWaits = "it waits for "

// UpdateWaits reports whether a job's update has yet to take its first step, for the sake of another job.
func UpdateWaits(j *state.Job) bool {
	u := j.ActiveUpdate()
	return u != nil && u.Taken == 0 && strings.HasPrefix(u.Message, updateWaits)
}

// mayBeginUpdate holds back an update's first step for the jobs that its service
// comes after, and fails it if that wait would be for ever. It changes the update's
// message when the wait ends, from which the update's deadline then counts.
func (c *Controller) mayBeginUpdate(j *state.Job) bool {
	u := j.ActiveUpdate()
	if u.Taken > 0 || u.State.Backward() || len(j.Policy.After) == 0 {
		return true
	}
	say := func(message string) {
		if u.Message != message {
			c.do(state.SetUpdateState{Job: j.ID, State: u.State, Message: message})
		}
	}
	switch awaited, never := c.judgeAll(j); {
	case never != "":
		c.failUpdate(j, never)
	case awaited != nil:
		say(updateWaits + awaited.String())
	case UpdateWaits(j):
		say("the jobs that it comes after are ready")
	default:
		return true
	}
	return false
}

// byInstance returns those of a job's dependencies that go instance by instance.
func byInstance(j *state.Job) []job.Dependency {
	if !slices.ContainsFunc(j.Policy.After, job.Dependency.ByInstance) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(j.Policy.After), func(d job.Dependency) bool { return !d.ByInstance() })
}
