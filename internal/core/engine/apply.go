package engine

import (
	"maps"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Action is what applying a document did.
type Action string

// The actions.
const (
	Created   Action = "created"
	Updated   Action = "updated"
	Scaled    Action = "scaled"
	Unchanged Action = "unchanged"
)

// Outcome is the result of one document.
type Outcome struct {
	// Kind is the document's, and Name is its job or role.
	Kind, Name string
	Action     Action
	Job        state.JobID
	// Update is the number of the update that was started or is still active, or 0.
	Update   int
	Warnings []string
}

// Apply admits documents, all or none, and returns an outcome for each. Their
// order does not matter: queues, roles and quota go before the jobs that need them.
func (e *Engine) Apply(caller access.Caller, documents []document.Document) ([]Outcome, error) {
	checked, err := Check(documents)
	if err != nil {
		return nil, err
	}
	return e.ApplyChecked(caller, checked)
}

// Checked is documents that are valid in themselves.
type Checked struct{ documents []document.Document }

// Check is the part of Apply that needs no engine, so that nobody need wait for it.
func Check(documents []document.Document) (Checked, error) {
	if err := checkDocuments(documents); err != nil {
		return Checked{}, err
	}
	return Checked{documents}, nil
}

// ApplyChecked is the rest of Apply.
func (e *Engine) ApplyChecked(caller access.Caller, checked Checked) ([]Outcome, error) {
	documents := checked.documents
	outcomes := make([]Outcome, len(documents))
	p := &pipeline{Engine: e, together: map[job.Key]*job.Spec{}}
	for _, d := range documents {
		if d.Job != nil {
			p.together[d.Job.Key] = d.Job
		}
	}
	applyAll := func() error {
		for _, i := range inTurn(documents) {
			var err error
			switch d := documents[i]; {
			case d.Queues != nil:
				outcomes[i], err = e.applyQueues(caller, *d.Queues)
			case d.Role != nil:
				outcomes[i], err = e.applyRole(caller, d.Role)
			case d.Reservation != nil:
				outcomes[i], err = e.applyReservation(caller, d.Reservation)
			case d.Quota != nil:
				outcomes[i], err = e.applyQuota(caller, d.Quota)
			default:
				outcomes[i], err = p.applyJob(caller, *d.Job)
			}
			if err != nil {
				return refusal.InDocument(err, i)
			}
		}
		return p.followReruns(caller, p.reportTo(outcomes))
	}
	// A document is checked before it changes anything, so a new job alone needs no way back.
	var err error
	if d := documents[0]; len(documents) == 1 && (d.Job == nil || !e.knows(d.Job.Key)) {
		err = applyAll()
	} else {
		err = e.writer.Atomically(applyAll)
	}
	if err := e.conclude(err); err != nil {
		return nil, err
	}
	return outcomes, nil
}

func (e *Engine) knows(key job.Key) bool {
	return e.state.JobByKey(key) != nil || e.state.Pruned(key) != nil
}

// reportTo enters what becomes of a dependent job into its own outcome, or if it
// has none into the first.
func (p *pipeline) reportTo(outcomes []Outcome) func(job.Key, bool, string) {
	var byName map[string]*Outcome
	return func(key job.Key, started bool, text string) {
		if byName == nil {
			byName = map[string]*Outcome{}
			for i := range outcomes {
				byName[outcomes[i].Name] = &outcomes[i]
			}
		}
		outcome := byName[key.String()]
		if outcome == nil {
			outcome = &outcomes[0]
		} else if started {
			outcome.Action, outcome.Job, outcome.Warnings = Created, p.state.JobByKey(key).ID, nil
		}
		outcome.Warnings = append(outcome.Warnings, text)
	}
}

func inTurn(documents []document.Document) []int {
	order := make([]int, 0, len(documents))
	for _, jobs := range []bool{false, true} {
		for i, d := range documents {
			if (d.Job != nil) == jobs {
				order = append(order, i)
			}
		}
	}
	return order
}

// These keep a small request from making a large log entry, and others wait for it.
const (
	maxGroupBytes = 16 << 20
	maxGroups     = 20_000
)

func checkDocuments(documents []document.Document) error {
	if len(documents) == 0 || len(documents) > document.MaxPerRequest {
		return refusal.New(refusal.Invalid, "the request has %d documents; apply from 1 to %d at a time", len(documents), document.MaxPerRequest)
	}
	seen, groups, groupBytes := map[string]bool{}, 0, 0
	for i, d := range documents {
		if d.Job != nil && len(d.Job.Groups) > 0 {
			if groups += len(d.Job.Groups); groups > maxGroups {
				return refusal.InDocument(refusal.Field("groups", "by this job the documents have more than %d groups; apply fewer at a time", maxGroups), i)
			}
			if groupBytes += d.Job.GroupBytes(); groupBytes > maxGroupBytes {
				return refusal.InDocument(refusal.Field("groups", "each group stores its job's text again, and by this job that comes to more than %d MiB; apply fewer at a time", maxGroupBytes>>20), i)
			}
		}
		if err := d.Validate(); err != nil {
			return refusal.InDocument(err, i)
		}
		subject := d.Subject()
		if seen[subject] {
			return refusal.InDocument(refusal.New(refusal.Invalid, "%s is stated twice; keep one of the two documents", subject), i)
		}
		seen[subject] = true
	}
	return nil
}

// createdIf is the action for what always exists, but is new to whoever states it for the first time.
func createdIf(unstated bool) Action {
	if unstated {
		return Created
	}
	return Updated
}

func (e *Engine) applyQueues(caller access.Caller, config queue.Config) (Outcome, error) {
	outcome := Outcome{Kind: "queues", Name: queue.RootName, Action: Unchanged}
	if !caller.Administers(e.state.Queues().Root()) {
		return outcome, caller.RequireAdmin("change the queue tree")
	}
	if config.Equal(e.state.Queues().Config()) {
		return outcome, nil
	}
	action := createdIf(e.state.Queues().Config().Equal(queue.Default()))
	if err := e.writer.Do(state.SetQueues{Config: config}); err != nil {
		return outcome, err
	}
	outcome.Action = action
	if total := e.state.Capacity(""); total != nil {
		outcome.Warnings = e.state.Queues().Warnings(e.state.Names().Quantities(total))
	}
	return outcome, nil
}

func (e *Engine) applyRole(caller access.Caller, d *document.Role) (Outcome, error) {
	outcome := Outcome{Kind: "role", Name: d.Name, Action: Unchanged}
	if err := caller.RequireAdmin("change a role"); err != nil {
		return outcome, err
	}
	bounds := state.Bounds{Tasks: d.MaxTasks, Jobs: d.MaxJobs, Bytes: d.MaxStorage}
	if role := e.state.Role(d.Name); role.Account != d.Account || role.Bounds != bounds || !slices.Equal(role.Members, d.Members) {
		outcome.Action = createdIf(role.Account == "" && role.Bounds == state.Bounds{} && len(role.Members) == 0)
		e.must(state.SetRole{Name: d.Name, Members: d.Members, Account: d.Account, Bounds: bounds})
	}
	return outcome, nil
}

func (e *Engine) applyQuota(caller access.Caller, d *document.Quota) (Outcome, error) {
	outcome := Outcome{Kind: "quota", Name: d.Role, Action: Unchanged}
	if err := caller.RequireAdmin("change a quota"); err != nil {
		return outcome, err
	}
	role := e.state.Role(d.Role)
	set := state.SetQuota{Role: d.Role, Quota: d.Quota, Limit: d.Limit}
	if d.KeepQuota {
		set.Quota = role.Quota
	}
	if d.KeepLimit {
		set.Limit = role.Limit
	}
	if maps.Equal(set.Quota, role.Quota) && maps.Equal(set.Limit, role.Limit) {
		return outcome, nil
	}
	if !d.KeepQuota {
		if err := quota.CheckNew(d.Role, set.Quota, e.state.Names(), e.state.QuotaUsed(d.Role, nil)); err != nil {
			return outcome, err
		}
	}
	e.must(set)
	outcome.Action = createdIf(len(role.Quota)+len(role.Limit) == 0)
	if unknown := e.onNoNode(slices.Concat(d.Quota.Names(), d.Limit.Names())); len(unknown) > 0 {
		outcome.Warnings = []string{"no node has " + strings.Join(unknown, " or ") + "; check the spelling"}
	}
	return outcome, nil
}

// onNoNode returns the resources among names that the cluster lacks, unless it
// has no nodes at all.
func (e *Engine) onNoNode(names []string) []string {
	pools := e.state.Pools()
	return slices.DeleteFunc(names, func(name string) bool {
		i := e.state.Names().Index(name)
		return len(pools) == 0 || i >= 0 && slices.ContainsFunc(pools, func(pool string) bool { return e.state.Capacity(pool).At(i) > 0 })
	})
}
