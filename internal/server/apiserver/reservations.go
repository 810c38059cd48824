package apiserver

import (
	"context"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func (r reader) reservation(booked *state.Reservation) *stintv1.Reservation {
	message := &stintv1.Reservation{
		Spec: wire.FromReservation(&booked.Spec), Start: wallTimestamp(booked.Start), End: wallTimestamp(booked.End()),
		InForce: booked.InForce, Nodes: map[string]int32{}, Missing: int32(engine.MissingInstances(r.view, booked)),
	}
	var used resource.Vector
	for _, slot := range booked.Slots {
		n := r.view.Node(slot.Node)
		if n == nil {
			continue
		}
		message.Nodes[n.Name] = int32(slot.Instances)
		for _, part := range n.Parts {
			if part.Booking.Reservation == booked {
				used.Add(part.Used)
			}
		}
	}
	message.Used = r.amounts(used)
	return message
}

func (s *Server) ListReservations(ctx context.Context, request *stintv1.ListReservationsRequest) (*stintv1.ListReservationsResponse, error) {
	r, p, err := s.readPage(ctx, request)
	if err != nil {
		return nil, err
	}
	response := new(stintv1.ListReservationsResponse)
	name := func(booked *state.Reservation) string { return booked.Spec.Name }
	response.Reservations, response.NextPageToken = fill(p, r.view.ReservationsAfter(p.after), name, r.reservation)
	return response, nil
}

func (s *Server) DeleteReservation(ctx context.Context, request *stintv1.DeleteReservationRequest) (*stintv1.DeleteReservationResponse, error) {
	return Change(ctx, request, Subject{Target: request.GetName()}, func(e *engine.Engine, caller access.Caller) (*stintv1.DeleteReservationResponse, error) {
		return &stintv1.DeleteReservationResponse{}, e.DeleteReservation(caller, request.GetName())
	})
}
