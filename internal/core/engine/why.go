package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/sched"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// The parts of an answer to Why.
type (
	Explanation = sched.Explanation
	Cause       = sched.Cause
	Shortfall   = sched.Shortfall
	NodeCount   = sched.NodeCount
)

// Why says what a job's tasks wait for, or else how the job stands. It changes nothing.
// Its expected start is only a quick answer, which Trial.Foretell improves on.
func (e *Engine) Why(key job.Key) (Explanation, error) {
	j, err := FindJob(e.state, key)
	if err != nil {
		return Explanation{}, err
	}
	why := Explanation{Job: key, Placed: j.PlacedTasks()}
	why.Causes, why.ExpectedStart = e.scheduler.Why(j.ID)
	e.nameLacking(j, why.Causes)
	throttles, until := e.explainThrottles(j)
	if why.Causes = append(why.Causes, throttles...); until != 0 {
		why.ExpectedStart = min(until, cmp.Or(why.ExpectedStart, until))
	}
	if cause, short := e.explainQuota(j); short {
		why.Causes = append(why.Causes, cause)
	}
	why.EarliestStart = why.ExpectedStart
	slices.SortStableFunc(why.Causes, func(a, b Cause) int { return b.Tasks - a.Tasks })
	// While tasks wait in line, what holds those is what holds the rest.
	for _, kind := range []sched.CauseKind{sched.Leader, sched.MaxRunning} {
		if at := slices.IndexFunc(why.Causes, func(c Cause) bool { return c.Kind == kind }); at >= 0 && j.Tasks[job.Pending] > 0 {
			behind := why.Causes[at]
			why.Causes = append(slices.Delete(why.Causes, at, at+1), behind)
		}
	}
	for _, cause := range why.Causes {
		why.Waiting += cause.Tasks
	}
	why.Waiting = max(why.Waiting, j.Tasks.Sum(job.State.Waiting))
	if len(why.Causes) == 0 {
		why.Summary = e.describeJob(j)
	} else {
		why.Summary = fmt.Sprintf("%d of %d tasks waiting: %s", why.Waiting, why.Waiting+why.Placed, why.Causes[0].Message)
	}
	return why, nil
}

// Impossible says why no node could ever take a job's pending tasks. It is quick where one could.
func (e *Engine) Impossible(id state.JobID) (reason string, impossible bool) {
	return e.scheduler.Impossible(id)
}

// Holds lists the room and headroom that is held for waiting work. It changes nothing.
func (e *Engine) Holds() []sched.Holding { return e.scheduler.Holds() }

// explainQuota covers instances that get no task until the role has quota for it.
func (e *Engine) explainQuota(j *state.Job) (Cause, bool) {
	taskless, c := j.OpenInstances()-j.ActiveTasks()+int(j.Outgoing), e.state.Config(j.Config())
	if taskless <= 0 || c.Class != quota.ProdShared {
		return Cause{}, false
	}
	role := j.Key.Role
	cause := Cause{Kind: sched.Quota, Tasks: taskless, Queue: c.Queue}
	for _, short := range quota.Lacking(e.state.Role(role).Quota, e.state.Names(), e.state.QuotaUsed(role, nil), c.Charge) {
		cause.Shortfalls = append(cause.Shortfalls, Shortfall(short))
	}
	cause.Message = fmt.Sprintf("role %s lacks the quota for %s", role, sched.DescribeShortfalls(cause.Shortfalls, "quota"))
	cause.Remedy = fmt.Sprintf("raise it with `stint quota set %s`, end other production work of the role, or use tier preemptible", role)
	return cause, len(cause.Shortfalls) > 0
}

// describeJob is for a job of which nothing waits.
func (e *Engine) describeJob(j *state.Job) string {
	var counts []string
	for s := job.Assigned; s.Placed(); s++ {
		if n := j.Tasks[s]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, s))
		}
	}
	placed := strings.Join(counts, ", ")
	switch u := j.ActiveUpdate(); {
	case j.Ended:
		return strings.TrimSuffix(fmt.Sprintf("it ended as %s at %s: %s", j.Outcome, e.state.Wall(j.EndedAt).UTC().Format(time.RFC3339), j.Message), ": ")
	case j.Outcome != state.Open:
		return fmt.Sprintf("it ends as %s once its tasks have stopped: %s", j.Outcome, placed)
	case control.GivenUp(e.state, j) != "":
		return fmt.Sprintf("%s; `stint job restart %s` tries again", control.GivenUp(e.state, j), j.Key)
	case control.UpdateWaits(j):
		return fmt.Sprintf("update %d has not begun: %s", u.Number, e.explainDependency(j).Message)
	case u != nil:
		return fmt.Sprintf("no task waits: %s; update %d is %s", cmp.Or(placed, "none runs"), u.Number, u.State)
	case placed != "":
		return "no task waits: " + placed
	case j.Kind == job.Cron:
		return fmt.Sprintf("it waits for its schedule, %s in %s", j.Policy.Cron.Schedule, j.Policy.Cron.TimeZone)
	case j.OpenInstances() > 0:
		return "its last tasks may still be running, and it is at most once: it starts again when their nodes say that they are gone"
	}
	return "it has no instances"
}

// Warnings says where documents that have just been applied leave work that no
// node could take, a template that can find no endpoints, or production work on
// borrowed capacity, from which other queues may evict it.
func (e *Engine) Warnings(documents []document.Document) (warnings []string) {
	const remedy = "other queues may preempt it; raise the queue's capacity, or ask for less"
	for _, d := range documents {
		if d.Queues != nil {
			for _, b := range e.scheduler.QueueBorrowing() {
				warnings = append(warnings, fmt.Sprintf("production work in queue %s runs on borrowed capacity, above the guarantee in %s, so %s",
					b.Queue, sched.DescribeShortfalls(b.Shortfalls, "guarantee"), remedy))
			}
		}
		if d.Job != nil {
			if reason := e.whyNoNode(e.state.JobByKey(d.Job.Key)); reason != "" {
				warnings = append(warnings, fmt.Sprintf("no node could take %s, so it will wait until one can: %s", d.Job.Key, reason))
			}
			if warning := e.emptyLookup(d.Job); warning != "" {
				warnings = append(warnings, warning)
			}
		}
		if d.Job == nil || d.Job.Config.Tier != job.Production {
			continue
		}
		if j := e.state.JobByKey(d.Job.Key); j != nil {
			if b, borrows := e.scheduler.JobBorrowing(j.ID); borrows {
				warnings = append(warnings, fmt.Sprintf("production job %s would run on borrowed capacity, above the guarantee of queue %s in %s, so %s",
					j.Key, b.Queue, sched.DescribeShortfalls(b.Shortfalls, "guarantee"), remedy))
			}
		}
	}
	return warnings
}
