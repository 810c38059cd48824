package sched

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// maxExplained bounds the configurations of one job that are explained.
const maxExplained = 8

// Why returns what holds back a job's pending tasks. If one is first in line or
// has room coming, it also returns when that room will be free; else 0. That is a
// quick answer, which leaves out what other queues do meanwhile. It changes no decision.
func (s *Scheduler) Why(id state.JobID) (causes []Cause, start state.Time) {
	s.Sync()
	j := s.jobs.Get(id)
	if j == nil {
		return nil, 0
	}
	start = never
	allocated := Cause{Kind: Preempting}
	var firsts []*request
	for _, r := range slices.SortedFunc(slices.Values(j.requests), (*request).compare) {
		if r.bucket == nil && !r.ownsRoom {
			return []Cause{s.explainBrokenGang(r)}, 0
		}
		if coming, _ := s.roomIsComing(r); coming {
			start = min(start, s.explainAllocation(r, &allocated))
			continue
		}
		at := slices.IndexFunc(firsts, func(first *request) bool { return first.config == r.config })
		if at < 0 && len(firsts) < maxExplained {
			at, firsts, causes = len(firsts), append(firsts, r), append(causes, Cause{})
		}
		if at >= 0 {
			causes[at].Tasks += len(r.tasks)
		}
	}
	for i, r := range firsts {
		if start = min(start, s.explain(r, &causes[i])); r.replaces != 0 {
			causes[i].Message = fmt.Sprintf("instance %d runs on until its replacement has room: %s", r.tasks[0].Instance, causes[i].Message)
		}
	}
	if allocated.Tasks > 0 {
		causes = append(causes, allocated)
	}
	if start >= unknown {
		return causes, 0
	}
	return causes, max(start, s.now())
}

// Impossible says why no node, as the cluster stands, could ever take a job's
// pending tasks or its gang. It is quick where one could.
func (s *Scheduler) Impossible(id state.JobID) (reason string, impossible bool) {
	s.Sync()
	j := s.jobs.Get(id)
	for i := 0; j != nil && i < min(len(j.requests), maxExplained); i++ {
		r := j.requests[i]
		if r.bucket == nil && !r.ownsRoom || r.replaces != 0 || r.size() == 1 && r.config.Shape.FitsAnEmptyNode() {
			continue
		}
		var cause Cause
		a, mark := s.attempt(r, true), s.liftOwnRoom(r)
		a.explainHopeless(&cause)
		if s.trial().Undo(mark); cause.Kind == Impossible || cause.Kind == Constraints {
			return cause.Message, true
		}
	}
	return "", false
}

// FitsNowhere reports whether no node could take one task of a job's
// configuration, even if it were empty. The task need not be in line.
func (s *Scheduler) FitsNowhere(id state.JobID, config state.ConfigID) bool {
	s.Sync()
	c := s.cluster.Use(config, s.state.Job(id).Kind == job.Service, state.Footing{})
	if c == nil {
		return false
	}
	defer s.cluster.Release(c)
	if c.Shape.Task.Booked || c.Shape.FitsAnEmptyNode() {
		return false
	}
	// Nodes that are booked now will take it later.
	for r := range s.state.ReservationsAfter("") {
		for _, slot := range r.Slots {
			if n := s.cluster.Node(slot.Node); r.InForce && n != nil && fit.Ever(&c.Shape.Task, &n.Node).Fits() {
				return false
			}
		}
	}
	return true
}

func (s *Scheduler) explainBrokenGang(r *request) Cause {
	return Cause{
		Kind: Gang, Tasks: len(r.tasks),
		Message: fmt.Sprintf("a gang starts whole, and only %d of its %d tasks are pending", len(r.tasks), s.state.Job(r.job.ID).OpenInstances()),
		Remedy:  "it goes back in line once the others have stopped and any back-off is over",
	}
}

// explainAllocation adds a request to the cause, and returns when the kill grace
// of the tasks that are stopping in its room will have run out.
func (s *Scheduler) explainAllocation(r *request, cause *Cause) state.Time {
	start := s.now()
	for _, task := range r.tasks {
		n := s.roomOf(r, task).Node
		for _, o := range n.Occupants {
			if o.Leaving {
				stopping, _ := s.state.Task(o.Task)
				start = max(start, stopping.Changed.Add(o.Config.StopTime()))
			}
		}
		if cause.Tasks++; cause.Tasks == 1 {
			cause.Message = fmt.Sprintf("room on %s is kept for it while preempted tasks stop", n.Name)
		} else {
			cause.Message = fmt.Sprintf("room is kept for %d tasks, one of them on %s, while preempted tasks stop", cause.Tasks, n.Name)
		}
	}
	cause.Queue = r.config.Queue
	cause.Remedy = "nothing is needed: it starts when they have exited, at the latest after their kill grace"
	return start
}

// explain fills in the cause that holds a request, the most lasting first. If the
// request is first in line, it returns its earliest start.
func (s *Scheduler) explain(r *request, cause *Cause) state.Time {
	r.leaf.pool.Reshare()
	couldFit := r.bucket == nil || r.bucket.couldFit()
	defer s.trial().Undo(s.liftOwnRoom(r))
	cause.Queue, cause.Position = r.leaf.Spec.Path, 1+r.ahead()
	a := s.attempt(r, cause.Position == 1 || r.hold != nil)
	cause.Nodes = a.tallyNodes().counts
	if a.explainHopeless(cause) || s.explainJobLimit(r, cause) {
		return never
	}
	start := unknown
	if cause.Position == 1 {
		start = a.earliestStart()
	}
	ceilings := r.class().Ceilings(nil, r.need)
	if passed := mirror.FirstPassed(ceilings, r.need); passed >= 0 {
		// A maximum that is only inherited is best raised where it is stated.
		for c := ceilings; c[passed].Kind == mirror.QueueMaximum && passed+1 < len(c) && c[passed].Max.Equal(c[passed+1].Max); {
			passed++
		}
		s.explainCeiling(r, &ceilings[passed], cause)
		return start
	}
	if a.explainNoRoom(cause, couldFit) {
		return start
	}
	for i := range ceilings {
		if h := a.keeper(&ceilings[i]); h != nil {
			s.explainHold(r, h, "the headroom under "+r.describeCeiling(&ceilings[i]), cause)
			return start
		}
	}
	cause.Kind, cause.Message, cause.Remedy = Starting, "it fits, and is about to be placed", "nothing is needed"
	return s.now()
}

// ahead counts the tasks and gangs that stand before a request in its leaf's line.
func (r *request) ahead() (ahead int) {
	compare := func(a, b *request) int {
		x, y := a.class(), b.class()
		if order := cmp.Compare(y.Priority, x.Priority); order != 0 || !r.leaf.Fair() {
			return cmp.Or(order, a.compare(b))
		}
		return cmp.Or(cmp.Compare(x.User.Usage(), y.User.Usage()), a.compare(b))
	}
	for _, b := range r.leaf.buckets {
		before, _ := slices.BinarySearchFunc(b.requests, r, compare)
		for _, other := range b.requests[:before] {
			ahead += len(other.tasks) / other.size()
		}
	}
	return ahead
}

func (s *Scheduler) explainJobLimit(r *request, cause *Cause) bool {
	limit, stopped := s.cluster.Running.Stops(r.job)
	if !stopped {
		return false
	}
	who, setting := "user "+r.config.User, "userMaxRunningJobs"
	if limit.Queue != nil {
		who, setting, cause.Queue = "queue "+limit.Queue.Path, "the queue's maxRunningJobs", limit.Queue.Path
	}
	cause.Kind = RunningJobs
	cause.Message = fmt.Sprintf("%s has %s running, and may run %d at once", who, plural(limit.Running, "job"), limit.Allowed)
	cause.Remedy = "wait for one of them to end, or raise " + setting
	return true
}

func (r *request) describeCeiling(c *mirror.Ceiling) string {
	switch c.Kind {
	case mirror.UserLimit:
		return fmt.Sprintf("the limit of user %s in queue %s", r.config.User, c.Queue.Spec.Path)
	case mirror.RoleLimit:
		return "the limit of role " + r.config.Role
	}
	return "the maximum of queue " + c.Queue.Spec.Path
}

func (s *Scheduler) explainCeiling(r *request, c *mirror.Ceiling, cause *Cause) {
	var missing resource.Vector
	for i, name := range s.state.Names()[:len(r.need)] {
		if over := c.Over(i, r.need, c.Account.Taken(i)); over > 0 {
			cause.Shortfalls = append(cause.Shortfalls, Shortfall{name, r.need[i], c.Account.Taken(i), c.Max[i]})
			missing.Set(i, over)
		}
	}
	cause.Kind, cause.Queue = QueueMaximum, c.Queue.Spec.Path
	cause.Message = fmt.Sprintf("it would pass %s: %s", r.describeCeiling(c), DescribeShortfalls(cause.Shortfalls, "allowed"))
	raise := "raise the queue's max"
	switch {
	case c.Kind == mirror.UserLimit:
		cause.Kind, raise = UserLimit, "raise the queue's userLimitFactor or minUserLimitPercent"
	case c.Kind == mirror.RoleLimit:
		cause.Kind, raise = RoleLimit, "raise the role's limit in its quota document"
	case c.Queue.Spec.NoPreemption && c.Queue.Spec.IsLeaf():
		raise = "raise the queue's capacity, since one that is not preemptible cannot borrow"
	}
	switch {
	case !c.FitsBeside(r.need, nil):
		cause.Remedy = "it holds nothing, as it would never fit; ask for less, or " + raise
	case !c.FitsBeside(r.need, c.Account.Lasting):
		cause.Remedy = "services use that headroom, so it holds nothing; shrink them, or " + raise
	default:
		cause.Remedy = fmt.Sprintf("wait for tasks there to free %s, or %s", s.readable(missing), raise)
	}
}

func (s *Scheduler) explainHold(r *request, h *hold, what string, cause *Cause) {
	holder := s.state.Job(h.request.job.ID).Key
	cause.Kind, cause.Message = Hold, fmt.Sprintf("%s is held for %s of queue %s", what, holder, h.leaf.Spec.Path)
	if h.leaf == r.leaf {
		cause.Kind = Line
		cause.Message = fmt.Sprintf("it is number %d in line in queue %s, and %s is held for %s", cause.Position, cause.Queue, what, holder)
	}
	cause.Remedy = fmt.Sprintf("wait for %s to start; nothing tells when the tasks that it waits for will end, so nothing may go ahead in its room", holder)
	if h.start < unknown {
		cause.Remedy = fmt.Sprintf("wait for %s to start, or give this job a timeLimit of at most %s so that it can go ahead", holder, max(h.start, s.now()).Sub(s.now()).Truncate(time.Second))
	}
}

// DescribeShortfalls words shortfalls for people, with the given word for what is allowed.
func DescribeShortfalls(shortfalls []Shortfall, allowed string) string {
	parts := make([]string, len(shortfalls))
	for i, short := range shortfalls {
		format := func(amount resource.Amount) string { return resource.Format(short.Resource, amount) }
		parts[i] = fmt.Sprintf("%s (asks %s, in use %s, %s %s)", short.Resource, format(short.Asked), format(short.Used), allowed, format(short.Allowed))
	}
	return strings.Join(parts, ", ")
}

func (s *Scheduler) readable(v resource.Vector) string {
	return s.state.Names().Quantities(v).Readable()
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
