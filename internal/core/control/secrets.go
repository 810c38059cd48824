package control

// A service's configuration names the revisions of its secrets. When a secret gets
// a new value, each service that uses it is updated to a version that differs only
// in that. A rollback returns it to the old value, and the new one is not tried again unasked.

import (
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// SecretsUser stands for the user of an update that a changed secret began.
const SecretsUser = "(changed secret)"

// Supersede returns the commands that call off a job's update if a changed secret
// began it, for one that brings the newest secrets too. Otherwise it returns none.
func Supersede(j *state.Job) []state.Command {
	u := j.ActiveUpdate()
	if u == nil || u.User != SecretsUser || u.State.Backward() {
		return nil
	}
	return []state.Command{
		state.SetUpdateState{Job: j.ID, State: state.UpdateAborted, Message: "the next update takes its place"},
		state.UseVersion{Job: j.ID, Version: u.From},
	}
}

// observeRecord has a role's services looked at when one of its secrets has changed.
func (c *Controller) observeRecord(key string) {
	if name, changed := strings.CutPrefix(key, state.RevisionRecords+"/"); changed {
		role, _, _ := strings.Cut(name, "/")
		c.doubtSecrets(role)
	}
}

func (c *Controller) doubtSecrets(role string) {
	for j := range c.state.JobsNamed(role+"/", "") {
		if j.Kind == job.Service && j.Outcome == state.Open {
			c.staleSecrets[j.ID] = true
			mark(&c.jobs, j.ID)
		}
	}
}

// loadSecrets finds the updates that the last leader may have had yet to begin.
func (c *Controller) loadSecrets() {
	last := ""
	for record := range c.state.Records(state.RevisionRecords, "") {
		if role, _, _ := strings.Cut(record.Name, "/"); role != last {
			last = role
			c.doubtSecrets(role)
		}
	}
}

// settleSecrets begins the update that takes a service to its secrets' newest values, once it can.
func (c *Controller) settleSecrets(j *state.Job) {
	if !c.staleSecrets[j.ID] {
		return
	}
	wanted, stale := c.withNewestSecrets(j.Config())
	if j.ActiveUpdate() != nil {
		// Whatever comes of the update, the job is looked at again when it ends.
		if supersede := Supersede(j); stale && supersede != nil {
			c.do(supersede...)
			c.updateSecrets(c.state.Job(j.ID), true)
		}
		return
	}
	if stale && !c.hasFailed(j, state.DigestOf(&wanted)) {
		c.updateSecrets(j, false)
	} else {
		delete(c.staleSecrets, j.ID)
	}
}

// withNewestSecrets also reports whether that is another configuration.
func (c *Controller) withNewestSecrets(id state.ConfigID) (job.Config, bool) {
	had := c.state.Config(id)
	config := had.Config
	config.SecretRevisions = c.state.NewestRevisions(had.Role, &config.Template)
	return config, !slices.Equal(config.SecretRevisions, had.SecretRevisions)
}

// hasFailed reports whether an update to a template has turned back before.
func (c *Controller) hasFailed(j *state.Job, digest state.Digest) bool {
	return slices.ContainsFunc(j.Updates, func(u state.Update) bool {
		to := j.VersionNumbered(u.To)
		turnedBack := slices.ContainsFunc(u.History, func(change state.UpdateChange) bool { return change.State.Backward() })
		return (turnedBack || u.State == state.RolledBack) && to != nil && c.state.Config(to.Config()).Digest.Template == digest.Template
	})
}

// updateSecrets changes nothing else of any instance, so one that an earlier update
// left on another version stays on it. If it follows such an update that was called
// off, a rollback goes back to before that one.
func (c *Controller) updateSecrets(j *state.Job, follows bool) {
	renewed := map[state.ConfigID]state.ConfigID{}
	renew := func(id state.ConfigID) state.ConfigID {
		if renewed[id] == 0 {
			had := c.state.Config(id)
			config, _ := c.withNewestSecrets(id)
			if renewed[id] = c.state.ConfigByDigest(had.Role, had.User, state.DigestOf(&config)); renewed[id] == 0 {
				c.do(state.DefineConfig{Role: had.Role, User: had.User, Config: config})
				renewed[id] = c.state.Counters().LastConfig
			}
		}
		return renewed[id]
	}
	start := state.StartUpdate{Job: j.ID, From: j.Version, User: SecretsUser, Surge: c.surgeFor(j)}
	if j.Policy.Update.Pulse > 0 {
		start.State = state.RollForwardAwaitingPulse
	}
	c.do(state.PutJob{Key: j.Key, JobKind: j.Kind, Groups: []state.Group{{Config: renew(j.Config()), Instances: j.Instances()}}, Policy: j.Policy, Asked: j.Asked, By: SecretsUser})
	for number := range c.state.Job(j.ID).Instances().All() {
		key := state.KeyOf(j.ID, number)
		instance := c.state.Instance(key)
		if !instance.Open() || renew(instance.Config) == instance.Config {
			continue
		}
		// A step is charged unasked, so one whose instance waits for quota gets none.
		if task, active := c.state.ActiveTask(key); c.state.Config(instance.Config).Class == quota.ProdShared && (!active || !c.state.Config(task.Config).Use(1).Covers(c.state.Config(instance.Config).Use(1))) {
			c.do(state.SetInstances{Job: j.ID, Instances: job.OneInstance(number), Config: renew(instance.Config), KeepFailures: true})
			continue
		}
		group := state.StepGroup{From: instance.Config, To: renew(instance.Config)}
		if step, _ := c.state.Step(key); follows && step.From != 0 {
			group.From = step.From
		}
		if n := len(start.Plan); n == 0 || start.Plan[n-1].From != group.From || start.Plan[n-1].To != group.To {
			start.Plan = append(start.Plan, group)
		}
		start.Plan[len(start.Plan)-1].Instances.Append(number)
	}
	c.do(start)
}

// surgeFor returns how many new tasks an update can be charged beside the old. With
// too little quota for that it is charged none, and each waits until there is some.
func (c *Controller) surgeFor(j *state.Job) int {
	surge, config := max(j.Policy.Availability.Surge, int(j.Outgoing)), c.state.Config(j.Config())
	var extra resource.Vector
	extra.AddTimes(config.Charge, int64(surge-int(j.Outgoing)))
	if config.Class == quota.ProdShared && len(quota.Lacking(c.state.Role(config.Role).Quota, c.state.Names(), c.state.QuotaUsed(config.Role, nil), extra)) > 0 {
		return int(j.Outgoing)
	}
	return surge
}
