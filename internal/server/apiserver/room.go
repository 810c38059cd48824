package apiserver

import (
	"cmp"
	"context"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// maxRoomNodes bounds the time for which FindRoom holds the engine.
const maxRoomNodes = 1000

// FindRoom takes a turn on the engine, which alone knows what is held and who borrows.
func (s *Server) FindRoom(ctx context.Context, request *stintv1.FindRoomRequest) (*stintv1.FindRoomResponse, error) {
	role, limit := request.GetRole(), cmp.Or(int(request.GetLimit()), maxRoomNodes)
	if limit < 0 || limit > maxRoomNodes || len(request.GetNodes()) > maxRoomNodes {
		return nil, refusal.Field("limit", "ask about 1 to %d nodes at a time", maxRoomNodes)
	}
	response, view := new(stintv1.FindRoomResponse), s.config.Replica.View()
	var nodes []state.NodeID
	for _, name := range request.GetNodes() {
		if n := view.NodeByName(name); n != nil {
			nodes = append(nodes, n.ID)
		}
	}
	if len(request.GetNodes()) == 0 {
		for n := range view.NodesAfter(request.GetAfter()) {
			if len(nodes) == limit {
				response.Last = view.NodeName(nodes[limit-1])
				break
			}
			nodes = append(nodes, n.ID)
		}
	}
	var room engine.Vacancies
	err := callFrom(ctx).onEngine(ctx, func(e *engine.Engine) (err error) {
		response.Queue, room, err = e.FindRoom(CallerFrom(ctx), role, request.GetQueue(), request.GetPool(), nodes)
		return err
	})
	if err != nil {
		return nil, err
	}
	r := reader{view: s.config.Replica.View()}
	response.Examined, response.Guaranteed, response.Headroom = int32(len(nodes)), r.scalars(room.Guaranteed), map[string]float64{}
	for i, left := range room.Headroom {
		if name := r.view.Names()[i]; left < resource.Unlimited && name != resource.Lacking {
			response.Headroom[name] = wire.FromAmount(left)
		}
	}
	left := r.view.Names().Vector(resource.Quantities(r.view.Role(role).Quota))
	left.Sub(r.view.RoleAccount(role).Charged[quota.ProdShared])
	response.Quota = r.scalars(left)
	for _, vacancy := range room.Nodes {
		if n := r.view.Node(vacancy.Node); n != nil {
			message := &stintv1.NodeRoom{
				Node: n.Name, Address: n.Address, Attributes: n.Attributes, Maintenance: n.Mode.String(), Free: r.scalars(vacancy.Free), Reclaimable: r.scalars(vacancy.Reclaimable),
			}
			for _, span := range n.FreePorts(role) {
				message.Ports = append(message.Ports, uint32(span.Begin), uint32(span.End))
			}
			response.Nodes = append(response.Nodes, message)
		}
	}
	return response, nil
}

// scalars returns the positive amounts of all but ports, or nil.
func (r reader) scalars(v resource.Vector) (amounts map[string]float64) {
	for i, amount := range v {
		if name := r.view.Names()[i]; amount > 0 && i != resource.PortsAt && name != resource.Lacking {
			if amounts == nil {
				amounts = map[string]float64{}
			}
			amounts[name] = wire.FromAmount(amount)
		}
	}
	return amounts
}
