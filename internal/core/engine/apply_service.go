package engine

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// resizeService brings a service to the submitted count, and replaces no task.
func (s *submission) resizeService() (Action, error) {
	added, surplus := s.wanted(func(instance state.Instance) bool { return !instance.Open() }), s.surplus()
	var retired, leaving job.Instances
	for number := range surplus.All() {
		switch instance := s.state.Instance(state.KeyOf(s.job.ID, number)); {
		case !instance.Open():
			retired.Append(number)
		case !instance.Retiring || int(number) < s.job.Size():
			leaving.Append(number)
		}
	}
	resized := len(added)+len(retired)+len(leaving) > 0 || s.spec.Instances != s.job.Size()
	if !resized && s.matches(s.job.Definition) {
		return Unchanged, nil
	}
	if err := cmp.Or(s.admitQueue(len(added) > 0), s.admitInstances(added), s.admitNodes(false)); err != nil {
		return "", err
	}
	s.define()
	s.remove(retired)
	s.open(added)
	s.cover()
	if s.mustFor(leaving, state.Retire{Job: s.job.ID, Instances: leaving}); len(surplus) > 0 && s.err == nil {
		// At once, so that the request's other documents can have the quota.
		removed, _ := control.Shrink(s.state, s.state.Job(s.job.ID), s.Now())
		s.remove(removed)
	}
	if resized {
		return Scaled, nil
	}
	return Updated, nil
}

func refuseDuringUpdate(j *state.Job) error {
	if u := j.ActiveUpdate(); u != nil {
		return refusal.New(refusal.Conflict, "job %s has an active update (%s); wait for it, or end it with `stint update abort %s` or `stint update rollback %s`",
			j.Key, u.State, j.Key, j.Key).At("job")
	}
	return nil
}

// supersedeUpdate refuses a change during an update, unless nobody asked for that one.
func (s *submission) supersedeUpdate() error {
	s.must(control.Supersede(s.job)...)
	s.job = s.state.Job(s.job.ID)
	return refuseDuringUpdate(s.job)
}

func (s *submission) changeService(caller access.Caller) (Action, error) {
	if u := s.job.ActiveUpdate(); u != nil {
		if !u.State.Backward() && s.matches(s.job.Definition) && u.Partial == s.leavesOut() {
			return Unchanged, nil
		}
		if err := s.supersedeUpdate(); err != nil {
			return "", err
		}
	}
	plan := s.planUpdate()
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
	start := state.StartUpdate{Job: s.job.ID, From: s.job.Version, User: caller.User, Partial: plan.Partial, Surge: s.surge(plan)}
	if s.spec.Policy.Update.Pulse > 0 {
		start.State = state.RollForwardAwaitingPulse
	}
	if s.define(); s.err == nil {
		start.Plan = plan.Steps(s.state, s.job.Config())
	}
	s.must(start)
	return Updated, nil
}

// leavesOut reports whether the submission keeps an instance that differs out of its update.
func (s *submission) leavesOut() bool {
	return s.planUpdate().Partial
}

func (s *submission) admitUpdate(plan control.UpdatePlan) error {
	var replaced quota.Use
	added := 0
	for _, group := range plan.Groups {
		for number := range group.Instances.All() {
			key := state.KeyOf(s.job.ID, number)
			for task := range s.state.TasksOf(s.state.Instance(key)) {
				replaced.AddTimes(s.state.Config(task.Config).Use(1), 1)
			}
			if _, active := s.state.ActiveTask(key); !active {
				added++
			}
		}
	}
	each := s.groups[0].each
	_, after := plan.Sides(s.state, each)
	if err := cmp.Or(s.admitQueue(s.spec.Instances > s.job.Size()), s.admitTasks(added), s.admitNodes(false)); err != nil || after.Equal(quota.Use{}) {
		return err
	}
	err := s.admitQuota(replaced, plan.Charge(s.state, each, s.surge(plan)))
	if exceeded, ok := errors.AsType[*quota.Exceeded](err); ok && s.admitQuota(replaced, plan.Charge(s.state, each, int(s.job.Outgoing))) == nil {
		exceeded.Note(fmt.Sprintf("only the surge of %d is too much: with maxDown: 0, new tasks run beside the old and are charged too", s.surge(plan)))
	}
	return err
}

// surge returns how many new tasks an update may run beside old ones: only those
// that already do, if it can expect to change every task in place.
func (s *submission) surge(plan control.UpdatePlan) int {
	already := int(s.job.Outgoing)
	if !s.spec.Policy.Availability.StartsFirst() {
		return already
	}
	to, stay := s.state.Draft(s.spec.Key.Role, s.user, s.groups[0].config), fit.NewStay(s.state, s.job.ID)
	for _, g := range plan.Groups {
		if g.From != 0 && !g.Removal && (s.state.Config(g.From).Digest.Template != to.Digest.Template || stay.Among(g.Instances, to).Len() < g.Instances.Len()) {
			return max(s.spec.Policy.Availability.Surge, already)
		}
	}
	return already
}
