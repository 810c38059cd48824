package wire

import (
	"fmt"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
)

func fromGroup(g job.Group) *stintv1.Group {
	return &stintv1.Group{
		Name: g.Name, Instances: new(narrow(g.Instances)), Resources: FromAmounts(g.Resources), Command: fromCommand(g.Command), Env: g.Env,
		Ports: g.Ports, FixedPorts: fromFixedPorts(g.FixedPorts), Image: g.Image, Constraints: each(g.Constraints, fromConstraint), TimeLimit: fromDuration(g.TimeLimit), Leads: g.Leads,
	}
}

func setGroups(spec *job.Spec, message *stintv1.JobSpec) (err error) {
	if len(message.GetGroups()) == 0 {
		return nil
	}
	if message.Instances != nil {
		return job.ErrInstancesBesideGroups
	}
	groups := make([]job.Group, len(message.GetGroups()))
	for i, m := range message.GetGroups() {
		g := &groups[i]
		*g = job.Group{
			Name: m.GetName(), Instances: 1, Command: toCommand(m.GetCommand()), Env: m.GetEnv(),
			Ports: m.GetPorts(), FixedPorts: toFixedPorts(m.GetFixedPorts(), m.GetPorts()), Image: m.GetImage(), Constraints: each(m.GetConstraints(), toConstraint), Leads: m.GetLeads(),
		}
		setInt(&g.Instances, m.Instances)
		setDuration(&g.TimeLimit, m.GetTimeLimit())
		if g.Resources, err = ToAmounts(fmt.Sprintf("groups[%d].resources", i), m.GetResources()); err != nil {
			return err
		}
	}
	spec.SetGroups(groups)
	return nil
}
