package wire

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// FromReservation states a reservation as its user did.
func FromReservation(r *document.Reservation) *stintv1.ReservationSpec {
	message := &stintv1.ReservationSpec{
		Name: r.Name, Role: r.Role, Instances: new(narrow(r.Instances)), Resources: FromAmounts(r.Resources),
		Pool: r.Pool, Constraints: each(r.Constraints, fromConstraint), Nodes: r.Nodes,
		StartAfter: fromDuration(r.Start.After), Duration: fromDuration(r.Duration),
	}
	if r.Start.At != 0 {
		message.Start = timestamppb.New(time.UnixMilli(r.Start.At))
	}
	return message
}

func toReservation(message *stintv1.ReservationSpec) (r *document.Reservation, err error) {
	r = &document.Reservation{
		Name: message.GetName(), Role: message.GetRole(), Instances: 1,
		Pool: message.GetPool(), Constraints: each(message.GetConstraints(), toConstraint), Nodes: message.GetNodes(),
		Start:    document.Start{At: message.GetStart().AsTime().UnixMilli(), After: message.GetStartAfter().AsDuration()},
		Duration: message.GetDuration().AsDuration(),
	}
	if message != nil {
		setInt(&r.Instances, message.Instances)
	}
	r.Resources, err = ToAmounts("resources", message.GetResources())
	return r, err
}

func fromTopology(t job.Topology) *stintv1.Topology {
	if t.IsZero() {
		return nil
	}
	return &stintv1.Topology{Require: t.Require, Prefer: t.Prefer}
}

func toTopology(message *stintv1.Topology) job.Topology {
	return job.Topology{Require: message.GetRequire(), Prefer: message.GetPrefer()}
}
