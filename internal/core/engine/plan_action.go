package engine

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// maxPlannedInstances bounds the entries of an ActionPlan's Instances.
const maxPlannedInstances = 100

// ActionPlan is what a request other than Apply would do.
type ActionPlan struct {
	Plan
	Instances []PlannedInstances
}

// PlannedInstances is instances of one job that would fare alike.
type PlannedInstances struct {
	Job       job.Key
	Effect    Effect
	Instances job.Instances
}

// Effect is what a request does to an instance, at once or when its turn comes.
type Effect string

// The effects.
const (
	EffectStart   Effect = "start"
	EffectReplace Effect = "replace"
	EffectStop    Effect = "stop"
	EffectHold    Effect = "hold"
	EffectRelease Effect = "release"
	// EffectLeave is for a task whose node is drained.
	EffectLeave Effect = "leave"
	// EffectStrand is for one that cannot leave it, since its volumes are there.
	EffectStrand Effect = "strand"
	// EffectStay is for an instance that an update was still to change.
	EffectStay Effect = "stay"
)

// PlanAction is Plan for any request. Subject is the job that it is about, or else zero.
func (t *Trial) PlanAction(subject job.Key, request func(*Engine) error) (ActionPlan, error) {
	e := t.engine()
	if err := e.playOut(&Plan{}); err != nil {
		return ActionPlan{}, err
	}
	before := e.state.Freeze()
	err := request(e)
	for errors.Is(err, ErrUnfinished) {
		err = request(e)
	}
	if err != nil {
		return ActionPlan{}, err
	}
	var plan ActionPlan
	if err := e.playOut(&plan.Plan); err != nil {
		return ActionPlan{}, err
	}
	j := e.state.JobByKey(subject)
	if j == nil {
		plan.Instances = leavers(before, e.state)
		return plan, nil
	}
	spec := e.state.Spec(j, j.Definition)
	about := document.Document{Job: &spec}
	change := PlannedChange{Kind: string(j.Kind), Name: subject.String(), Action: "update", Fields: difference(fieldsOf(before, about), fieldsOf(e.state, about))}
	if len(change.Fields) == 0 {
		change.Action = "unchanged"
	}
	plan.Changes, plan.Quotas = []PlannedChange{change}, plannedQuotas(before, e.state, []document.Document{about})
	plan.Instances = append(effectsOn(before, e.state, j), effectsOnOthers(before, e.state, j.ID)...)
	plan.Instances = plan.Instances[:min(len(plan.Instances), maxPlannedInstances)]
	if why, err := e.Why(subject); err == nil && why.Waiting > 0 {
		plan.Waiting = []Explanation{why}
	}
	return plan, nil
}

func effectsOn(before, after *state.State, j *state.Job) (planned []PlannedInstances) {
	byEffect := map[Effect]job.Instances{}
	for number := range before.AllInstances(j.ID).With(after.AllInstances(j.ID)).With(j.Instances()).All() {
		if effect := effectOn(before, after, state.KeyOf(j.ID, number)); effect != "" {
			instances := byEffect[effect]
			instances.Append(number)
			byEffect[effect] = instances
		}
	}
	for _, effect := range slices.Sorted(maps.Keys(byEffect)) {
		planned = append(planned, PlannedInstances{j.Key, effect, byEffect[effect]})
	}
	return planned
}

// effectsOnOthers covers the jobs that end with the subject, since they were to run after it.
func effectsOnOthers(before, after *state.State, subject state.JobID) (planned []PlannedInstances) {
	for j := range after.Jobs() {
		if len(planned) >= maxPlannedInstances {
			break
		}
		if was := before.Job(j.ID); j.ID != subject && was != nil && was.OpenInstances() != j.OpenInstances() {
			planned = append(planned, effectsOn(before, after, j)...)
		}
	}
	return planned
}

func effectOn(before, after *state.State, key state.InstanceKey) Effect {
	was, is := before.Instance(key), after.Instance(key)
	wanted := func(instance state.Instance) bool { return instance.Open() && !instance.Retiring }
	target, due := dueInUpdate(after, key)
	_, wasDue := dueInUpdate(before, key)
	oldTask, _ := before.Task(was.Task)
	task, _ := after.Task(is.Task)
	switch {
	case wanted(was) && (!wanted(is) || due && target == 0):
		return EffectStop
	case !wanted(was) && (wanted(is) || due && target != 0):
		return EffectStart
	case !wanted(is):
		return ""
	case due || is.Restart && !was.Restart || is.Task != was.Task || task.State.Stopping() && !oldTask.State.Stopping():
		return EffectReplace
	case wasDue:
		return EffectStay
	case is.Held && !was.Held && !task.State.Placed():
		return EffectHold
	case was.Held && !is.Held && !oldTask.State.Placed():
		return EffectRelease
	}
	return ""
}

// dueInUpdate reports whether an update that is not paused has yet to change an instance, and to what.
func dueInUpdate(s *state.State, key state.InstanceKey) (target state.ConfigID, due bool) {
	u := s.Job(key.Job()).ActiveUpdate()
	if u == nil || u.State == u.State.Paused() {
		return 0, false
	}
	step, planned := s.Step(key)
	target = step.Target(u.State)
	return target, planned && (step.Status == state.StepWaiting || step.Status == state.StepInFlight && s.Instance(key).Config != target)
}

// leavers returns the instances that were on nodes whose drain has begun.
func leavers(before, after *state.State) (planned []PlannedInstances) {
	byJob, effects := map[state.JobID]job.Instances{}, map[state.JobID]Effect{}
	for n := range after.Nodes() {
		if n.Mode != state.Draining && n.Mode != state.Drained || before.Node(n.ID).Mode == n.Mode {
			continue
		}
		for task := range before.NodeTasks(n.ID) {
			if instances := byJob[task.Job]; task.State.Active() && !instances.Contains(task.Instance) {
				instances.Insert(task.Instance)
				byJob[task.Job] = instances
				if len(before.Config(task.Config).Volumes) > 0 {
					effects[task.Job] = EffectStrand
				}
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byJob)) {
		planned = append(planned, PlannedInstances{before.Job(id).Key, cmp.Or(effects[id], EffectLeave), byJob[id]})
	}
	// The stranded come first, so that no bound hides them.
	slices.SortStableFunc(planned, func(a, b PlannedInstances) int { return cmp.Compare(b.Effect, a.Effect) })
	return planned[:min(len(planned), maxPlannedInstances)]
}
