package faultsim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func isStart(change state.Change) bool {
	return change.From == job.Pending && change.Task.State == job.Assigned
}

// checkPlacements holds that a task, or a whole gang, starts only where and when it may.
func (s *step) checkPlacements() error {
	started := s.tasks(isStart)
	if len(started) == 0 {
		return nil
	}
	count := s.before()
	for _, w := range started {
		if err := s.checkNode(count, w); err != nil {
			return fmt.Errorf("%s: %w", count.name(w), err)
		}
		count = count.with(w)
	}
	for _, check := range []func([]work) error{s.checkGang, s.checkRack, s.checkBooked, s.checkLimits, s.checkKeptRoom, s.checkHold} {
		if err := check(started); err != nil {
			return fmt.Errorf("%s: %w", count.name(started[0]), err)
		}
	}
	return nil
}

func (s *step) checkNode(count *census, w work) error {
	node := count.view.Node(w.Node)
	if !takesTasksOf(node, w.config) {
		return fmt.Errorf("node: %s is %s and %s", node.Name, node.Status, node.Mode)
	}
	if !accepts(node, w.config) {
		return fmt.Errorf("constraint: it may not run on %s", node.Name)
	}
	if fault := count.unsuited(node, w); fault != "" {
		return errors.New(fault)
	}
	if attribute := count.crowded(node, w); attribute != "" {
		return fmt.Errorf("constraint: its job is at its limit for the %s of %s", attribute, node.Name)
	}
	if short := count.short(node, w.config); len(short) > 0 {
		return fmt.Errorf("node: %s has too few %s", node.Name, short[0])
	}
	devices, share := devicesOf(w.config)
	for device, used := range count.deviceUse(node) {
		if w.GPUs&(1<<device) != 0 && used+share <= one {
			devices--
		}
	}
	if devices != 0 {
		return fmt.Errorf("device: GPUs %b of %s, which are used by %v, do not serve a demand of %v", w.GPUs, node.Name, count.deviceUse(node), w.config.demand)
	}
	ports := s.now.Detail(w.ID).Ports
	for _, other := range count.on(node.ID) {
		if slices.ContainsFunc(s.now.Detail(other.ID).Ports, func(port uint16) bool { return slices.Contains(ports, port) }) {
			return fmt.Errorf("port: it shares one of %v with %s", ports, other.ID)
		}
	}
	if len(ports) != len(w.config.Ports) {
		return fmt.Errorf("port: it has %v for %v", ports, w.config.Ports)
	}
	return nil
}

func (s *step) checkGang(started []work) error {
	id := started[0].Job
	if !s.before().policy(id).Gang {
		return nil
	}
	if len(s.now.Job(id).Groups) > 1 {
		s.seen["gang of groups"]++
	}
	for number, instance := range s.now.Instances(id, 0) {
		if instance.Open() && !slices.ContainsFunc(started, func(w work) bool { return w.ID == instance.Task }) {
			return fmt.Errorf("gang: it was placed without instance %d", number)
		}
	}
	return nil
}

// accepts reports whether a node's pool and attributes allow a configuration.
func accepts(node *state.Node, c *config) bool {
	if owner, dedicated := node.Attributes[job.DedicatedAttribute]; node.Pool != c.Pool || dedicated && (owner != c.Role || !c.Dedicated()) {
		return false
	}
	return !slices.ContainsFunc(c.Constraints, func(constraint job.Constraint) bool {
		values := node.Values(constraint.Attribute)
		has := func(value string) bool { return slices.Contains(values, value) }
		return len(constraint.In) > 0 && !slices.ContainsFunc(constraint.In, has) || slices.ContainsFunc(constraint.NotIn, has) ||
			constraint.Limit > 0 && len(values) == 0
	})
}

func hasLimit(c *config) bool {
	return slices.ContainsFunc(c.Constraints, func(constraint job.Constraint) bool { return constraint.Limit > 0 })
}

// crowded returns an attribute whose limit leaves no place on a node for one more task.
func (c *census) crowded(node *state.Node, w work) string {
	for _, constraint := range w.config.Constraints {
		if constraint.Limit == 0 {
			continue
		}
		for _, value := range node.Values(constraint.Attribute) {
			if len(those(c.placed, func(other work) bool {
				return other.Job == w.Job && slices.Contains(c.view.Node(other.Node).Values(constraint.Attribute), value)
			})) >= constraint.Limit {
				return constraint.Attribute
			}
		}
	}
	return ""
}

// short returns the resources of which a node has too little for one more task.
func (c *census) short(node *state.Node, asked *config) (short []string) {
	hardware, tasks := c.hardware(node), append(c.on(node.ID), work{config: asked})
	for _, name := range asked.demand.Names() {
		revocable := func(other *config) bool { return name == resource.CPUs && other.Tier == job.Revocable }
		if revocable(asked) {
			if sum(tasks, name, revocable) > node.Revocable[name] {
				short = append(short, name)
			}
			continue
		}
		// Each role takes from the shared part what its reservation does not cover.
		var shared, own resource.Amount
		for _, role := range roles {
			used := sum(tasks, name, func(other *config) bool { return other.Role == role && !revocable(other) })
			beyond := max(used-amountOf(hardware, role, name), 0)
			if shared += beyond; role == asked.Role {
				own = beyond
			}
		}
		if own > 0 && shared > amountOf(hardware, "", name) {
			short = append(short, name)
		}
	}
	return short
}

// amountOf returns what is reserved for a role, or for "" what is shared.
func amountOf(hardware resource.Resources, role, name string) resource.Amount {
	return hardware.ForRole(role).Quantities()[name]
}

func devicesOf(c *config) (devices int, share resource.Amount) {
	gpus := c.demand[resource.GPUs]
	return int((gpus + one - 1) / one), min(gpus, one)
}

// deviceUse returns how much is taken of each of a node's GPUs.
func (c *census) deviceUse(node *state.Node) []resource.Amount {
	used := make([]resource.Amount, amountOf(c.hardware(node), "", resource.GPUs)/one)
	for _, w := range c.on(node.ID) {
		for device := range used {
			if _, share := devicesOf(w.config); w.GPUs&(1<<device) != 0 {
				used[device] += share
			}
		}
	}
	return used
}

// fits reports whether a node would take a waiting task.
func (c *census) fits(node *state.Node, w work) bool {
	if !takesTasksOf(node, w.config) || node.Fault != "" || c.unsuited(node, w) != "" || !accepts(node, w.config) || c.crowded(node, w) != "" || len(c.short(node, w.config)) > 0 {
		return false
	}
	devices, share := devicesOf(w.config)
	if devices == 0 {
		return true
	}
	return len(slices.DeleteFunc(c.deviceUse(node), func(used resource.Amount) bool { return used+share > one })) >= devices
}
