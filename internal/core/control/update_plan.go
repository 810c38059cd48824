package control

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// UpdatePlan is how a service's instances get to a new configuration and count.
type UpdatePlan struct {
	// Groups are additions, then replacements, then removals. Their To is not
	// set, as the new configuration may have no id yet.
	Groups []PlannedGroup
	// Partial is set if instances that differ were left out.
	Partial bool
}

// PlannedGroup is steps that make the same change.
type PlannedGroup struct {
	Instances job.Instances
	From      state.ConfigID
	Removal   bool
}

// PlanUpdate compares a service's instances with those wanted. Instances whose
// configuration is current need no step; only, if set, limits the update.
func PlanUpdate(s *state.State, j *state.Job, instances int, current func(state.ConfigID) bool, only job.Instances) UpdatePlan {
	return planUpdate(s, j, job.FirstInstances(instances), instances, current, only)
}

// PlanUpdateOf is PlanUpdate for some instances, and removes none.
func PlanUpdateOf(s *state.State, j *state.Job, wanted job.Instances, current func(state.ConfigID) bool, only job.Instances) UpdatePlan {
	return planUpdate(s, j, wanted, job.MaxInstances, current, only)
}

// planUpdate removes the instances from the given number on.
func planUpdate(s *state.State, j *state.Job, wanted job.Instances, instances int, current func(state.ConfigID) bool, only job.Instances) UpdatePlan {
	var plan UpdatePlan
	var additions, replacements, removals []PlannedGroup
	add := func(groups *[]PlannedGroup, number uint32, from state.ConfigID) {
		if len(only) > 0 && !only.Contains(number) {
			plan.Partial = true
			return
		}
		if n := len(*groups); n == 0 || (*groups)[n-1].From != from {
			*groups = append(*groups, PlannedGroup{From: from, Removal: int(number) >= instances})
		}
		(*groups)[len(*groups)-1].Instances.Append(number)
	}
	for number := range wanted.All() {
		if instance := s.Instance(state.KeyOf(j.ID, number)); !instance.Open() {
			add(&additions, number, 0)
		} else if !current(instance.Config) {
			add(&replacements, number, instance.Config)
		}
	}
	for number, instance := range s.Instances(j.ID, uint32(instances)) {
		if instance.Open() {
			add(&removals, number, instance.Config)
		}
	}
	plan.Groups = slices.Concat(additions, replacements, removals)
	return plan
}

// Replaces reports whether any instance changes its configuration.
func (p UpdatePlan) Replaces() bool {
	return slices.ContainsFunc(p.Groups, func(g PlannedGroup) bool { return g.From != 0 && !g.Removal })
}

// Sides returns the use of the plan's instances before and after, where each
// is what one new task uses.
func (p UpdatePlan) Sides(s *state.State, each quota.Use) (before, after quota.Use) {
	for _, group := range p.Groups {
		if group.From != 0 {
			before.AddTimes(s.Config(group.From).Use(1), int64(group.Instances.Len()))
		}
		if !group.Removal {
			after.AddTimes(each, int64(group.Instances.Len()))
		}
	}
	return before, after
}

// Charge returns what the update is charged, where each is what one new task
// uses and surge is how many may run beside old ones.
func (p UpdatePlan) Charge(s *state.State, each quota.Use, surge int) quota.Use {
	largest, replacements := each, 0
	for _, group := range p.Groups {
		if group.From != 0 && !group.Removal {
			largest, replacements = quota.Larger(largest, s.Config(group.From).Use(1)), replacements+group.Instances.Len()
		}
	}
	before, after := p.Sides(s, each)
	return quota.OfUpdate(before, after, largest, min(surge, replacements))
}

// Steps puts the plan in order. A step that would take the job above what the
// update is charged goes after those that free room.
func (p UpdatePlan) Steps(s *state.State, to state.ConfigID) []state.StepGroup {
	before, after := p.Sides(s, s.Config(to).Use(1))
	room := quota.Larger(before, after)
	room.AddTimes(before, -1)

	type pending struct {
		state.StepGroup
		growth quota.Use
	}
	groups := make([]pending, len(p.Groups))
	for i, group := range p.Groups {
		groups[i].StepGroup = state.StepGroup{Instances: slices.Clone(group.Instances), From: group.From}
		if !group.Removal {
			groups[i].To, groups[i].growth = to, s.Config(to).Use(1)
		}
		if group.From != 0 {
			groups[i].growth.AddTimes(s.Config(group.From).Use(1), -1)
		}
	}
	var steps []state.StepGroup
	for len(groups) > 0 {
		// If no step fits, the first goes anyway, and its task waits for quota.
		i := max(slices.IndexFunc(groups, func(g pending) bool { return room.Covers(g.growth) }), 0)
		group := &groups[i]
		room.AddTimes(group.growth, -1)
		number := group.Instances[0].First
		if n := len(steps); n == 0 || steps[n-1].From != group.From || steps[n-1].To != group.To || steps[n-1].Instances[len(steps[n-1].Instances)-1].Last > number {
			steps = append(steps, state.StepGroup{From: group.From, To: group.To})
		}
		steps[len(steps)-1].Instances.Append(number)
		if group.Instances[0].First++; number == group.Instances[0].Last {
			group.Instances = group.Instances[1:]
		}
		if len(group.Instances) == 0 {
			groups = slices.Delete(groups, i, i+1)
		}
	}
	return steps
}
