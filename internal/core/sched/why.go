package sched

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// maxExplained bounds the configurations of one job that are explained.
const maxExplained = 8

// Why returns what holds back a job's pending tasks, and when the first should
// start, or 0. It changes no decision.
func (s *Scheduler) Why(id state.JobID) (causes []Cause, start state.Time) {
	s.Sync()
	j := s.jobs[id]
	if j == nil {
		return nil, 0
	}
	start = never
	claimed := Cause{Kind: Preempting}
	var firsts []*request
	for _, r := range j.requests {
		if r.lane == nil && len(r.claims) == 0 {
			return []Cause{s.explainBrokenGang(r)}, 0
		}
		if claimed.Tasks += len(r.claims); len(r.claims) > 0 && claimed.Message == "" {
			start = s.explainClaims(r, &claimed)
		}
		if r.lane == nil {
			continue
		}
		at := slices.IndexFunc(firsts, func(first *request) bool { return first.variant == r.variant })
		if at < 0 && len(firsts) < maxExplained {
			at, firsts, causes = len(firsts), append(firsts, r), append(causes, Cause{})
		}
		if at >= 0 {
			causes[at].Tasks += len(r.tasks) - len(r.claims)
			firsts[at] = slices.MinFunc([]*request{firsts[at], r}, (*request).compare)
		}
	}
	for i, r := range firsts {
		start = min(start, s.explain(r, &causes[i]))
	}
	if claimed.Tasks > 0 {
		causes = append(causes, claimed)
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
	j := s.jobs[id]
	if j == nil || len(j.requests) == 0 {
		return "", false
	}
	r := j.requests[0]
	if r.lane == nil || r.size() == 1 && r.variant.shape.fitsAnEmptyNode() {
		return "", false
	}
	var cause Cause
	a := s.attempt(r, true)
	a.survey().explainHopeless(&cause)
	return cause.Message, cause.Kind == Impossible || cause.Kind == Constraints
}

func (s *Scheduler) explainBrokenGang(r *request) Cause {
	return Cause{
		Kind: Gang, Tasks: len(r.tasks),
		Message: fmt.Sprintf("a gang starts whole, and only %d of its %d tasks are pending", len(r.tasks), s.state.Job(r.job.id).OpenInstances()),
		Remedy:  "it goes back in line once the others have stopped and any back-off is over",
	}
}

// explainClaims returns when the victims' kill grace will have run out.
func (s *Scheduler) explainClaims(r *request, cause *Cause) state.Time {
	n, start := r.claims[0].node, s.now()
	for _, o := range n.occupants {
		if task, _ := s.state.Task(o.id); o.leaving {
			start = max(start, task.Changed.Add(o.variant.config.KillGrace))
		}
	}
	cause.Queue = r.variant.config.Queue
	cause.Message = fmt.Sprintf("room on %s is kept for it while preempted tasks stop", n.name)
	if len(r.claims) > 1 {
		cause.Message = fmt.Sprintf("room is kept for %d tasks, the first on %s, while preempted tasks stop", len(r.claims), n.name)
	}
	cause.Remedy = "nothing is needed: it starts when they have exited, at the latest after their kill grace"
	return start
}

// explain fills in the cause that holds a request, the most lasting first, and returns its expected start.
func (s *Scheduler) explain(r *request, cause *Cause) state.Time {
	leaf := r.variant.cohort.leaf
	leaf.pool.reshare()
	ahead := r.ahead()
	cause.Queue, cause.Position = leaf.queue.Path, 1
	for _, other := range ahead {
		cause.Position += (len(other.tasks) - len(other.claims)) / other.size()
	}
	a := s.attempt(r, len(ahead) == 0 || r.hold != nil)
	survey := a.survey()
	cause.Nodes = survey.counts
	ceilings := r.variant.cohort.appendCeilings(nil, r.need)
	if survey.explainHopeless(cause) || s.explainJobLimit(r, cause) {
		return never
	}
	start := a.expectedStart(ahead, ceilings)
	if passed := firstPassed(ceilings, r.need); passed >= 0 {
		// A maximum that is only inherited is best raised where it is stated.
		for c := ceilings; c[passed].kind == QueueMaximum && passed+1 < len(c) && c[passed].max.Equal(c[passed+1].max); {
			passed++
		}
		s.explainCeiling(r, &ceilings[passed], cause)
		return start
	}
	if survey.admitted < r.size() {
		survey.explainNoRoom(cause)
		return start
	}
	for i := range ceilings {
		if h := a.keeper(&ceilings[i]); h != nil {
			s.explainHold(r, h, "the headroom under "+r.describe(&ceilings[i]), cause)
			return start
		}
	}
	cause.Kind, cause.Message, cause.Remedy = Starting, "it fits, and is about to be placed", "nothing is needed"
	return s.now()
}

// ahead returns the requests that stand before one in its leaf, in order.
func (r *request) ahead() (ahead []*request) {
	leaf := r.variant.cohort.leaf
	compare := func(a, b *request) int {
		x, y := a.variant.cohort, b.variant.cohort
		if order := cmp.Compare(y.priority, x.priority); order != 0 || !leaf.fair() {
			return cmp.Or(order, a.compare(b))
		}
		return cmp.Or(cmp.Compare(x.member.usage(), y.member.usage()), a.compare(b))
	}
	for _, l := range leaf.lanes {
		before, _ := slices.BinarySearchFunc(l.requests, r, compare)
		ahead = append(ahead, l.requests[:before]...)
	}
	if len(ahead) <= maxReplayed {
		slices.SortFunc(ahead, compare)
	}
	return ahead
}

func (s *Scheduler) explainJobLimit(r *request, cause *Cause) bool {
	limit, stopped := s.running.stops(r)
	if !stopped {
		return false
	}
	who, setting := "user "+r.variant.cohort.user, "userMaxRunningJobs"
	if limit.queue != nil {
		who, setting, cause.Queue = "queue "+limit.queue.Path, "the queue's maxRunningJobs", limit.queue.Path
	}
	cause.Kind = RunningJobs
	cause.Message = fmt.Sprintf("%s has %s running, and may run %d at once", who, plural(limit.running, "job"), limit.allowed)
	cause.Remedy = "wait for one of them to end, or raise " + setting
	return true
}

func (r *request) describe(c *ceiling) string {
	switch c.kind {
	case UserLimit:
		return fmt.Sprintf("the limit of user %s in queue %s", r.variant.cohort.user, c.branch.queue.Path)
	case RoleLimit:
		return "the limit of role " + r.variant.config.Role
	}
	return "the maximum of queue " + c.branch.queue.Path
}

func (s *Scheduler) explainCeiling(r *request, c *ceiling, cause *Cause) {
	var missing resource.Vector
	for i, name := range s.state.Names()[:len(r.need)] {
		if over := c.over(i, r.need, c.account.taken(i)); over > 0 {
			cause.Shortfalls = append(cause.Shortfalls, Shortfall{name, r.need[i], c.account.taken(i), c.max[i]})
			missing.Set(i, over)
		}
	}
	cause.Kind, cause.Queue = c.kind, c.branch.queue.Path
	cause.Message = fmt.Sprintf("it would pass %s: %s", r.describe(c), DescribeShortfalls(cause.Shortfalls, "allowed"))
	raise := "raise the queue's max"
	switch {
	case c.kind == UserLimit:
		raise = "raise the queue's userLimitFactor or minUserLimitPercent"
	case c.kind == RoleLimit:
		raise = "raise the role's limit in its quota document"
	case c.branch.queue.NoPreemption && c.branch.queue.IsLeaf():
		raise = "raise the queue's capacity, since one that is not preemptible cannot borrow"
	}
	switch {
	case !c.fitsBeside(r.need, nil):
		cause.Remedy = "it holds nothing, as it would never fit; ask for less, or " + raise
	case !c.fitsBeside(r.need, c.account.lasting):
		cause.Remedy = "services use that headroom, so it holds nothing; shrink them, or " + raise
	default:
		cause.Remedy = fmt.Sprintf("wait for tasks there to free %s, or %s", s.readable(missing), raise)
	}
}

func (s *Scheduler) explainHold(r *request, h *hold, what string, cause *Cause) {
	holder := s.state.Job(h.request.job.id).Key
	cause.Kind, cause.Message = Hold, fmt.Sprintf("%s is held for %s of queue %s", what, holder, h.leaf.queue.Path)
	if h.leaf == r.variant.cohort.leaf {
		cause.Kind = Line
		cause.Message = fmt.Sprintf("it is number %d in line in queue %s, and %s is held for %s", cause.Position, cause.Queue, what, holder)
	}
	cause.Remedy = fmt.Sprintf("wait for %s to start; the tasks that it waits for have no time limit, so nothing may go ahead in its room", holder)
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
