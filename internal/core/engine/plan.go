package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// planHorizon is how far ahead a plan follows the scheduler, which may rest
	// between searches for victims.
	planHorizon = 30 * time.Second
	// maxPlanExplained bounds the waiting jobs that a plan explains.
	maxPlanExplained = 100
)

// Plan is what applying some documents would do at once.
type Plan struct {
	// Changes has one entry for each document.
	Changes    []PlannedChange
	Quotas     []PlannedQuota
	Placements []PlannedPlacement
	Victims    []PlannedVictim
	// Waiting explains the documents' jobs that would not start in full.
	Waiting  []Explanation
	Warnings []string
}

// PlannedChange is what one document would change.
type PlannedChange struct {
	Kind, Name string
	// Action is create, update or unchanged.
	Action string
	Fields []FieldChange
}

// PlannedQuota is a role's production use on shared nodes, beside its quota afterwards.
type PlannedQuota struct {
	Role          string
	Quota         resource.Limits
	Before, After resource.Quantities
}

// PlannedPlacement is tasks of one job that would start on one node.
type PlannedPlacement struct {
	Job   job.Key
	Node  string
	Tasks int
	// AfterEviction is set if they start only once victims have gone.
	AfterEviction bool
}

// PlannedVictim is a task that would be preempted.
type PlannedVictim struct {
	Job      job.Key
	Instance uint32
	Task     state.TaskID
	Node     string
	Message  string
}

// Plan applies documents to the copy and lets it schedule, with tasks that stop
// as soon as they are told to. It returns the refusal that Apply would. Its cost
// grows with the cluster, so it belongs on another goroutine than the engine's.
func (t *Trial) Plan(caller access.Caller, documents []document.Document) (Plan, error) {
	e := t.engine()
	// What would happen anyway is not the documents' doing.
	if err := e.playOut(&Plan{}); err != nil {
		return Plan{}, err
	}
	before := e.state.Freeze()
	outcomes, err := e.Apply(caller, documents)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Quotas: plannedQuotas(before, e.state, documents)}
	for i, outcome := range outcomes {
		action := map[Action]string{Created: "create", Unchanged: "unchanged"}[outcome.Action]
		change := PlannedChange{Kind: outcome.Kind, Name: outcome.Name, Action: cmp.Or(action, "update")}
		if outcome.Action != Unchanged {
			change.Fields = difference(fieldsOf(before, documents[i]), fieldsOf(e.state, documents[i]))
		}
		// The defaults that a new job departs from were never its values.
		for at, field := range change.Fields {
			if documents[i].Job != nil && before.JobByKey(documents[i].Job.Key) == nil && field.New != "" {
				change.Fields[at].Old = ""
			}
		}
		plan.Changes, plan.Warnings = append(plan.Changes, change), append(plan.Warnings, outcome.Warnings...)
	}
	plan.Warnings = append(plan.Warnings, e.Warnings(documents)...)
	if err := e.playOut(&plan); err != nil {
		return Plan{}, err
	}
	for _, d := range documents {
		if d.Job == nil || len(plan.Waiting) == maxPlanExplained {
			continue
		}
		if why, err := e.Why(d.Job.Key); err == nil && why.Waiting > 0 {
			plan.Waiting = append(plan.Waiting, why)
			if e.state.JobByKey(d.Job.Key).Outgoing > 0 {
				plan.Warnings = append(plan.Warnings, fmt.Sprintf(
					"with maxDown: 0, a new task of %s needs room beside the old one, and would wait; make room for the surge, or use maxDown: 1", d.Job.Key))
			}
		}
	}
	e.foretell(plan.Waiting, e.Now().Add(foresight))
	return plan, nil
}

func plannedQuotas(before, after *state.State, documents []document.Document) (quotas []PlannedQuota) {
	stated := map[string]bool{}
	for _, d := range documents {
		if d.Quota != nil {
			stated[d.Quota.Role] = true
		} else if d.Job != nil {
			stated[d.Job.Key.Role] = stated[d.Job.Key.Role] || d.Job.Config.Tier == job.Production
		}
	}
	for _, role := range slices.Sorted(maps.Keys(stated)) {
		use := func(s *state.State) resource.Quantities {
			return s.Names().Quantities(s.QuotaUsed(role, nil))
		}
		if q := (PlannedQuota{role, after.Role(role).Quota, use(before), use(after)}); stated[role] || !q.Before.Equal(q.After) {
			quotas = append(quotas, q)
		}
	}
	return quotas
}

// playOut schedules until nothing more happens, and enters what did into a plan.
func (e *Engine) playOut(plan *Plan) error {
	if err := e.finishTurns(); err != nil {
		return err
	}
	horizon, counts := e.Now().Add(planHorizon), map[PlannedPlacement]int{}
	var stopping []state.Task
	if e.state.TaskCounts().Sum(job.State.Stopping) > 0 {
		for task := range e.state.Tasks(0) {
			if task.State.Stopping() {
				stopping = append(stopping, task)
			}
		}
	}
	for evicted := false; e.err == nil; {
		if at, due := e.scheduler.NextPass(); due && at <= horizon && (at == e.Now() || len(stopping) == 0) {
			e.SetTime(at)
			e.err = e.scheduler.Pass()
		} else if len(stopping) > 0 {
			for _, task := range stopping {
				e.report(task.Node, []Report{{Task: task.ID, State: job.Killed, ExitCode: -1}})
			}
			stopping, evicted = nil, len(plan.Victims) > 0
		} else {
			break
		}
		batch, _ := e.Drain()
		for _, change := range batch.Changes {
			task := change.Task
			if change.Kind != state.TaskChanged || task.State != job.Assigned && !task.State.Stopping() {
				continue
			}
			key, node := e.state.Job(task.Job).Key, e.state.NodeName(task.Node)
			if task.State == job.Assigned {
				counts[PlannedPlacement{Job: key, Node: node, AfterEviction: evicted}]++
				continue
			}
			if stopping = append(stopping, task); task.State == job.Preempting {
				plan.Victims = append(plan.Victims, PlannedVictim{key, task.Instance, task.ID, node, e.state.Detail(task.ID).Message})
			}
		}
	}
	for placement, tasks := range counts {
		placement.Tasks = tasks
		plan.Placements = append(plan.Placements, placement)
	}
	slices.SortFunc(plan.Placements, func(a, b PlannedPlacement) int {
		if order := cmp.Or(a.Job.Compare(b.Job), cmp.Compare(a.Node, b.Node)); order != 0 || a.AfterEviction == b.AfterEviction {
			return order
		} else if a.AfterEviction {
			return 1
		}
		return -1
	})
	return e.err
}
