package mirror

import (
	"math/bits"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Allocation is room that is kept for an instance.
//
// The instance's own task may be running in it: the one that is about to be
// replaced, or a smaller one that an update may yet take back. The allocation's
// occupant then takes only the rest, so 4 cpus kept around a task of 1 take 3.
type Allocation struct {
	state.Allocation
	// Beside is that task, or 0.
	Beside state.TaskID
	// If that task is in another queue, or is another user's, entered has the accounts
	// that it is not charged to. They are charged the overlap too, and so the whole room.
	entered []*Account
	overlap *Config
}

// Allocation returns the occupant of the room that is kept for an instance, or nil.
func (c *Cluster) Allocation(key state.InstanceKey) *Occupant {
	if len(c.allocations) == 0 {
		return nil
	}
	return c.allocations[key]
}

// TaskIn returns the instance's task that runs in an allocation and is not stopping, or 0.
func (c *Cluster) TaskIn(a state.Allocation) state.TaskID {
	if o := c.tasks.Get(c.State.Instance(a.Instance).Task); o != nil && !o.Leaving && o.Node.ID == a.Node {
		return o.Task
	}
	return 0
}

// Allocate enters an allocation of a configuration, as made at the given time.
func (c *Cluster) Allocate(j *Job, config *Config, a state.Allocation, made state.Time) *Occupant {
	o := &Occupant{
		Instance: a.Instance.Number(), Job: j, Config: config, Node: c.nodes[a.Node], GPUs: a.GPUs, Placed: made,
		Allocation: &Allocation{Allocation: a, Beside: c.TaskIn(a)},
	}
	if task := c.tasks.Get(o.Allocation.Beside); task != nil {
		o.Config, o.GPUs = config.less(task, a.GPUs)
		o.Allocation.noteOverlap(config, o.Config, task.Config.Class)
	}
	c.Add(o)
	return o
}

func (a *Allocation) noteOverlap(whole, rest *Config, from *Class) {
	a.entered = slices.DeleteFunc(slices.Clone(whole.Class.accounts), from.ChargedTo)
	a.overlap = &Config{Config: &state.Config{Vector: whole.Vector.Clone()}, Class: whole.Class}
	a.overlap.Vector.Sub(rest.Vector)
}

// postOverlap enters the part of an allocation that its instance's task has on the node.
func (o *Occupant) postOverlap(sign int) {
	part := Occupant{Config: o.Allocation.overlap, End: o.End}
	if class := o.Config.Class; class.dedicated || class.booked {
		part.unshared = part.Config.Vector
	}
	for _, a := range o.Allocation.entered {
		a.postFuture(&part, sign)
	}
}

// less returns a configuration that takes what this one does on some devices, less what a task has.
func (config *Config) less(task *Occupant, gpus uint64) (*Config, uint64) {
	rest, record := *config, *config.Config
	rest.Config, rest.users, record.Vector = &record, 0, config.Vector.Clone()
	rest.Shape.users++
	rest.Class.users++
	record.FixedPorts = slices.DeleteFunc(slices.Clone(record.FixedPorts), func(port job.FixedPort) bool { return slices.Contains(task.Ports, uint16(port.Number)) })
	if (config.Class.Tier == Revocable) != (task.Config.Class.Tier == Revocable) {
		return &rest, gpus
	}
	for i, amount := range record.Vector {
		record.Vector[i] = max(amount-task.Config.Vector.At(i), 0)
	}
	switch devices, each := config.Devices(); {
	case devices == 0, devices == 1 && gpus&task.GPUs != 0:
	case each == resource.One:
		gpus &^= task.GPUs
		record.Vector[resource.GPUsAt] = resource.One * resource.Amount(bits.OnesCount64(gpus))
	default:
		record.Vector[resource.GPUsAt] = each
	}
	// What is left of its ports is the fixed ones that the task lacks, and so many of the others.
	assigned := int(record.Vector.At(resource.PortsAt)/resource.One) - len(record.FixedPorts)
	record.Ports = slices.DeleteFunc(slices.Clone(record.Ports), func(name string) bool {
		if config.FixedNumber(name) != 0 {
			return record.FixedNumber(name) == 0
		}
		assigned--
		return assigned < 0
	})
	return &rest, gpus
}
