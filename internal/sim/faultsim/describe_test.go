package faultsim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
)

// describe puts a document on one line of a run's story.
func describe(d document.Document) string {
	switch {
	case d.Queues != nil:
		return describeQueue(d.Queues.Root) + fmt.Sprint(" userMaxRunningJobs=", d.Queues.UserMaxRunningJobs)
	case d.Reservation != nil:
		return fmt.Sprintf("reservation %+v", *d.Reservation)
	case d.Quota != nil:
		return fmt.Sprintf("quota %s {%v} limit {%v}", d.Quota.Role, d.Quota.Quota, d.Quota.Limit)
	}
	spec, c := d.Job, d.Job.Config
	text := fmt.Sprintf("%s %s x%d queue=%s %s {%v} %s", spec.Kind, spec.Key, spec.Instances, c.Queue, c.Tier, c.Resources, c.Command.Shell) +
		stated("priority", c.Priority, "pool", c.Pool, "ports", len(c.Ports), "fixed", c.FixedPorts, "volumes", c.Volumes, "everyNode", c.EveryNode, "constraints", c.Constraints, "atMostOnce", c.AtMostOnce,
			"annotations", c.Annotations, "ifStarted", spec.IfStarted, "after", spec.Policy.After, "reservation", c.Reservation, "require", c.Topology.Require)
	for _, g := range spec.Groups {
		text += fmt.Sprintf(" [%s x%d {%v}%s]", g.Name, g.Instances, g.Resources, stated("limit", g.TimeLimit.Seconds(), "constraints", g.Constraints, "leads", g.Leads))
	}
	if spec.Kind == job.Service {
		return text + fmt.Sprintf(" %v only=%v %+v %+v", c.Env, spec.UpdateOnly, spec.Policy.Update, spec.Policy.Availability)
	}
	return text + fmt.Sprintf(" %v limit=%v", c.Env, c.TimeLimit) + stated("maxFailures", spec.Policy.MaxFailures, "gang", spec.Policy.Gang,
		"indices", spec.Indices, "maxRunning", spec.Policy.MaxRunning, "hold", spec.Hold, "noRerun", spec.Policy.NoRerun, "schedule", spec.Policy.Cron.Schedule, "onOverlap", spec.Policy.Cron.OnOverlap)
}

func describeQueue(q queue.Spec) string {
	var children []string
	for _, child := range q.Queues {
		children = append(children, describeQueue(child))
	}
	return fmt.Sprintf("%s(%v%s %s)", q.Name, q.Capacity, stated("max", q.Max.String(), "ordering", q.Ordering, "preemptible", q.Preemptible,
		"minRunTime", q.MinRunTime, "maxRunningJobs", q.MaxRunningJobs, "userLimitFactor", q.UserLimitFactor,
		"minUserLimitPercent", q.MinUserLimitPercent, "stopped", q.Stopped), strings.Join(children, " "))
}

// stated writes those of the pairs of name and value that are not zero.
func stated(pairs ...any) (text string) {
	for i := 0; i < len(pairs); i += 2 {
		value, _ := json.Marshal(pairs[i+1])
		if _, explicit := pairs[i+1].(*bool); explicit && string(value) != "null" || !slices.Contains([]string{"0", `""`, "null", "false"}, string(value)) {
			text += fmt.Sprintf(" %s=%s", pairs[i], value)
		}
	}
	return text
}

// describeCluster ends a story with the queues, the nodes and the tasks as they were judged.
func describeCluster(c *census) string {
	var text strings.Builder
	list := func(tasks []work) {
		for _, w := range tasks {
			fmt.Fprintf(&text, "    %s/%d %s %s %s {%v} waited=%v ran=%v%s\n", c.name(w), w.Instance, w.State, w.config.Queue, w.config.Tier, w.config.demand,
				c.view.Now().Sub(cmp.Or(w.Since, c.view.Now())), c.view.Now().Sub(cmp.Or(w.PlacedAt, c.view.Now())), stated("priority", w.config.Priority, "pool", w.config.Pool,
					"limit", w.config.TimeLimit.Seconds(), "gang", c.policy(w.Job).Gang, "constraints", w.config.Constraints, "devices", w.GPUs, "lingers", w.Lingering))
		}
	}
	fmt.Fprintln(&text, "then, with", describe(document.Document{Queues: new(c.view.Queues().Config())}))
	for _, q := range c.view.Queues().Queues() {
		fmt.Fprintf(&text, "  %s is guaranteed {%v}\n", q.Path, c.view.Names().Quantities(c.view.Shares("")[q.Index].Guarantee))
	}
	for role := range c.view.Roles() {
		fmt.Fprintf(&text, "  role %s has quota {%v} and limit {%v}\n", role.Name, role.Quota, role.Limit)
	}
	for node := range c.view.Nodes() {
		fmt.Fprintf(&text, "  %s %s %s {%v} %v %s\n", node.Name, node.Status, node.Mode, node.Resources, node.Attributes, node.Pool)
		list(append(c.on(node.ID), those(c.kept, func(w work) bool { return w.Node == node.ID })...))
	}
	fmt.Fprintln(&text, "  pending, one of each kind")
	list(those(c.pending, func(w work) bool {
		return w.ID == those(c.pending, func(like work) bool { return like.Job == w.Job && like.config == w.config })[0].ID
	}))
	return text.String()
}
