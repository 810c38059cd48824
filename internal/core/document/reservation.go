package document

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// MaxBooked bounds the instances, and the nodes, that one reservation names.
const MaxBooked = 100_000

// Reservation books room for a time: instances of some resources, or else whole nodes.
type Reservation struct {
	Name string `cbor:"1,keyasint"`
	// Role is whose jobs may use the room. Nodes that are booked for maintenance have none.
	Role      string              `cbor:"2,keyasint,omitempty"`
	Instances int                 `cbor:"3,keyasint,omitempty"`
	Resources resource.Quantities `cbor:"4,keyasint,omitempty"`
	// Pool, Constraints and Nodes say where the instances may lie.
	Pool        string           `cbor:"5,keyasint,omitempty"`
	Constraints []job.Constraint `cbor:"6,keyasint,omitempty"`
	Nodes       []string         `cbor:"7,keyasint,omitempty"`
	Start       Start            `cbor:"8,keyasint,omitzero"`
	Duration    time.Duration    `cbor:"9,keyasint"`
}

// Start is a time as its user wrote it: At, in milliseconds since 1970 by the wall
// clock, or else so long After the document is first applied.
type Start struct {
	At    int64         `cbor:"1,keyasint,omitempty"`
	After time.Duration `cbor:"2,keyasint,omitempty"`
}

// TakesWholeNodes reports whether it books all of the nodes that it names.
func (r *Reservation) TakesWholeNodes() bool { return len(r.Resources) == 0 }

func (r *Reservation) validate() error {
	latest := time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
	switch whole := r.TakesWholeNodes(); {
	case whole && len(r.Nodes) == 0:
		return refusal.Field("resources", "the reservation books nothing; give the resources of each instance, or nodes to book whole")
	case whole && (r.Instances > 1 || r.Pool != "" || len(r.Constraints) > 0):
		return refusal.Field("nodes", "without resources the nodes are booked whole, so instances, pool and constraints have no meaning; remove them, or give resources")
	case !whole && r.Role == "":
		return refusal.Field("role", "the reservation has no role, so nobody could use its room; name one, or for maintenance give only nodes")
	case r.Instances < 1 || r.Instances > MaxBooked:
		return refusal.Field("instances", "instances is %d; it must be from 1 to %d", r.Instances, MaxBooked)
	case len(r.Nodes) > MaxBooked:
		return refusal.Field("nodes", "nodes has %d entries; the limit is %d", len(r.Nodes), MaxBooked)
	case r.Duration < time.Second || r.Duration > job.MaxDuration:
		return refusal.Field("duration", "duration is %s; it must be from 1s to ten years", r.Duration)
	case r.Start.At < 0 || r.Start.At > latest || r.Start.After < 0 || r.Start.After > job.MaxDuration || r.Start.At != 0 && r.Start.After != 0:
		return refusal.Field("start", "start is out of range; give one time, or a wait of up to ten years")
	case r.Resources[resource.GPUs]%resource.One != 0:
		return refusal.Field("resources.gpus", "GPUs are booked whole; give a whole number, which jobs may then share")
	case slices.ContainsFunc(r.Constraints, func(c job.Constraint) bool { return c.Limit > 0 }):
		return refusal.Field("constraints", "a reservation's constraints take in and notIn; remove the limit")
	}
	for i, name := range r.Nodes {
		if err := job.CheckName(fmt.Sprintf("nodes[%d]", i), "node name", name); err != nil {
			return err
		}
	}
	return cmp.Or(job.CheckName("name", "reservation", r.Name), checkOptionalName("role", r.Role), checkOptionalName("pool", r.Pool),
		job.CheckResources(r.Resources), job.CheckConstraints(r.Constraints, r.Role))
}

func checkOptionalName(field, name string) error {
	if name == "" {
		return nil
	}
	return job.CheckName(field, field, name)
}
