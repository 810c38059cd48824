package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func (e *Engine) applyJob(caller access.Caller, spec job.Spec, together map[job.Key]*job.Spec) (Outcome, error) {
	s, err := e.resolve(caller, spec)
	if err != nil {
		return Outcome{}, err
	}
	if len(spec.Policy.After) > 0 {
		if err := s.admitAfter(together); err != nil {
			return Outcome{}, err
		}
	}
	outcome, err := s.apply(caller)
	if unknown := e.onNoNode(spec.Config.Resources.Names()); len(unknown) > 0 && outcome.Action != Unchanged {
		outcome.Warnings = append(outcome.Warnings,
			fmt.Sprintf("no node has %s, so %s will wait until one does; check the spelling", strings.Join(unknown, " or "), spec.Key))
	}
	return outcome, err
}

// apply takes a job from whatever it is to what was submitted.
func (s *submission) apply(caller access.Caller) (Outcome, error) {
	outcome := Outcome{Kind: string(s.spec.Kind), Name: s.spec.Key.String(), Action: Unchanged}
	var err error
	switch j := s.job; {
	case j != nil && j.Kind != s.spec.Kind && !j.Ended:
		err = refusal.New(refusal.Conflict, "job %s is a %s job; kill it and let it end before making it a %s job", j.Key, j.Kind, s.spec.Kind).At("kind")
	case j != nil && j.Kind == job.Batch && j.Outcome != state.Open && s.matches(j.Definition):
		outcome.Warnings = []string{fmt.Sprintf("%s has ended (%s); run it again with `stint job restart %s`", j.Key, j.Outcome, j.Key)}
	case j == nil || j.Outcome != state.Open:
		outcome.Action, err = Created, s.start(job.FirstInstances(s.spec.Instances))
	case j.Kind == job.Service:
		outcome.Action, err = s.changeService(caller)
	case j.Kind == job.Batch:
		outcome.Action, outcome.Warnings, err = s.changeBatch()
	case !s.matches(j.Definition):
		outcome.Action = Updated
		if err = s.admitCron(); err == nil {
			s.define()
		}
	}
	if err = cmp.Or(err, s.err); err != nil {
		return outcome, err
	}
	outcome.Job = s.job.ID
	if u := s.state.Job(s.job.ID).ActiveUpdate(); u != nil {
		outcome.Update = u.Number
	}
	return outcome, nil
}

func (s *submission) admitCron() error {
	var replaced, tasks, template quota.Use
	if s.job != nil && s.job.Kind == job.Cron {
		replaced, tasks = s.state.Claim(s.job), s.job.ClaimedTasks()
	}
	template.AddTimes(s.each, int64(s.spec.Instances))
	return cmp.Or(s.admitQueue(s.job == nil || s.job.Outcome != state.Open), s.admitQuota(replaced, quota.Larger(template, tasks)))
}

// start begins a run of a job that is new or has an outcome.
func (s *submission) start(instances job.Instances) error {
	if s.spec.Kind == job.Cron {
		if err := s.admitCron(); err != nil {
			return err
		}
		instances = nil
	} else if err := cmp.Or(s.admitQueue(true), s.admitInstances(instances)); err != nil {
		return err
	}
	existed := s.job != nil
	if s.define(); s.err != nil {
		return s.err
	}
	if awaits := s.spec.Kind == job.Batch && len(s.spec.Policy.After) > 0; existed || awaits {
		s.must(state.StartRun{Job: s.job.ID, AwaitsJobs: awaits})
	}
	if existed {
		s.remove(s.surplus())
	}
	s.open(instances)
	return nil
}

// open sets instances to the job's configuration, and launches those without a
// task at once, so that the next admission counts them.
func (s *submission) open(instances job.Instances) {
	if len(instances) == 0 || s.err != nil {
		return
	}
	j := s.state.Job(s.job.ID)
	idle := instances
	if j.ActiveTasks() > 0 {
		idle = nil
		for number := range instances.All() {
			if _, active := s.state.ActiveTask(state.KeyOf(j.ID, number)); !active {
				idle.Append(number)
			}
		}
	}
	s.must(state.SetInstances{Job: j.ID, Instances: instances, Config: j.Config}, control.FirstLaunch(j, idle))
}

func (s *submission) surplus() job.Instances {
	var surplus job.Instances
	for number, instance := range s.state.Instances(s.job.ID, uint32(s.spec.Instances)) {
		if instance.Config != 0 {
			surplus.Append(number)
		}
	}
	return surplus
}

func (s *submission) remove(surplus job.Instances) {
	if len(surplus) > 0 {
		s.must(state.SetInstances{Job: s.job.ID, Instances: surplus}, control.Kill(s.job.ID, surplus, job.ReasonScaledDown, ""))
	}
}

// wanted returns the instances of the submitted count that match.
func (s *submission) wanted(match func(state.Instance) bool) job.Instances {
	var numbers job.Instances
	for number := range uint32(s.spec.Instances) {
		if match(s.state.Instance(state.KeyOf(s.job.ID, number))) {
			numbers.Append(number)
		}
	}
	return numbers
}

func isAbsent(instance state.Instance) bool { return instance.Config == 0 }

// reshape redefines a job at once: it adds instances, removes those beyond its
// count, and gives the stale ones its configuration. Placed tasks of those stay.
func (s *submission) reshape(added, stale job.Instances) (Action, error) {
	surplus := s.surplus()
	resized := len(added)+len(surplus) > 0
	if !resized && s.matches(s.job.Definition) {
		return Unchanged, nil
	}
	changed, _ := job.NewInstances(slices.Concat(stale, added))
	if err := cmp.Or(s.admitQueue(len(added) > 0), s.admitInstances(changed)); err != nil {
		return "", err
	}
	s.define()
	s.remove(surplus)
	if len(stale) > 0 {
		s.must(state.MoveInstances{Job: s.job.ID, Instances: stale, Waiting: job.Killed, Reason: job.ReasonUpdated})
	}
	s.open(changed)
	if resized && len(stale) == 0 {
		return Scaled, nil
	}
	return Updated, nil
}

// resizeService brings a service to the submitted count, and replaces no task.
func (s *submission) resizeService() (Action, error) {
	return s.reshape(s.wanted(func(instance state.Instance) bool { return !instance.Open() }), nil)
}

func refuseDuringUpdate(j *state.Job) error {
	if u := j.ActiveUpdate(); u != nil {
		return refusal.New(refusal.Conflict, "job %s has an active update (%s); wait for it, or end it with `stint update abort %s` or `stint update rollback %s`",
			j.Key, u.State, j.Key, j.Key).At("job")
	}
	return nil
}

func (s *submission) changeService(caller access.Caller) (Action, error) {
	if u := s.job.ActiveUpdate(); u != nil {
		if !u.State.Backward() && s.matches(s.job.Definition) && u.Partial == s.leavesOut() {
			return Unchanged, nil
		}
		return "", refuseDuringUpdate(s.job)
	}
	plan := control.PlanUpdate(s.state, s.job, s.spec.Instances, s.isCurrent, s.spec.UpdateOnly)
	switch {
	case len(plan.Groups) == 0 && plan.Partial:
		return Unchanged, nil
	case !plan.Partial && !plan.Replaces():
		return s.resizeService()
	}
	return s.startUpdate(caller, plan)
}

func (s *submission) startUpdate(caller access.Caller, plan control.UpdatePlan) (Action, error) {
	if err := s.admitUpdate(plan); err != nil {
		return "", err
	}
	start := state.StartUpdate{Job: s.job.ID, From: s.job.Version, User: caller.User, Partial: plan.Partial}
	if s.spec.Policy.Update.Pulse > 0 {
		start.State = state.RollForwardAwaitingPulse
	}
	if s.define(); s.err == nil {
		start.Plan = plan.Steps(s.state, s.job.Config)
	}
	s.must(start)
	return Updated, nil
}

// leavesOut reports whether the submission keeps an instance that differs out of its update.
func (s *submission) leavesOut() bool {
	return control.PlanUpdate(s.state, s.job, s.spec.Instances, s.isCurrent, s.spec.UpdateOnly).Partial
}

func (s *submission) admitUpdate(plan control.UpdatePlan) error {
	var replaced quota.Use
	added := 0
	for _, group := range plan.Groups {
		for number := range group.Instances.All() {
			if task, active := s.state.ActiveTask(state.KeyOf(s.job.ID, number)); active {
				replaced.AddTimes(s.state.Config(task.Config).Use(1), 1)
			} else {
				added++
			}
		}
	}
	before, after := plan.Sides(s.state, s.each)
	if err := cmp.Or(s.admitQueue(s.spec.Instances > s.job.Instances), s.admitTasks(added)); err != nil || after.Equal(quota.Use{}) {
		return err
	}
	return s.admitQuota(replaced, quota.Larger(before, after))
}

// changeBatch edits a batch job that has not ended. Work in progress is never
// thrown away for an edit: only tasks that wait, and later ones, get it.
func (s *submission) changeBatch() (Action, []string, error) {
	j := s.job
	if s.matches(j.Definition) {
		return Unchanged, nil, nil
	}
	begun := j.PlacedTasks() > 0 || j.OpenInstances() != j.Instances
	reshaped := j.Policy.Gang != s.spec.Policy.Gang || j.Instances != s.spec.Instances || !s.isCurrent(j.Config)
	if (j.Policy.Gang || s.spec.Policy.Gang) && begun && reshaped {
		return "", nil, refusal.New(refusal.Conflict, "job %s has started, and a gang changes only as a whole; kill it first with `stint job kill %s`", j.Key, j.Key).At("job")
	}
	if !j.AwaitsJobs && len(s.spec.Policy.After) > 0 && !slices.Equal(j.Policy.After, s.spec.Policy.After) {
		return "", nil, refusal.New(refusal.Conflict, "job %s no longer waits for other jobs; kill it first to give it new ones to come after", j.Key).At("after")
	}
	stale := s.wanted(func(instance state.Instance) bool { return instance.Open() && !s.isCurrent(instance.Config) })
	var warnings []string
	if placed := j.PlacedTasks(); placed > 0 && len(stale) > 0 {
		warnings = []string{fmt.Sprintf("%d tasks of %s have started and keep their configuration; replace them with `stint job restart %s`", placed, j.Key, j.Key)}
	}
	action, err := s.reshape(s.wanted(isAbsent), stale)
	return action, warnings, err
}
