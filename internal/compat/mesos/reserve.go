package mesos

// A reservation that kept room would let a framework hoard. So here it is only a
// label: the framework's entry for a node says what it has reserved there, and as
// much of that as has room is offered to it as reserved. What gets the room back
// is its queue's guarantee.
//
// A persistent volume is one of the role's volumes in Stint. That does hold its
// disk, and it outlasts the framework; its annotation says how to offer it.

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

const (
	reservedEntry    = "reserved"
	volumeAnnotation = "mesos.resource"
	volumesFresh     = 10 * time.Second
	// maxReservedBytes bounds the reservations on one node, with their labels.
	maxReservedBytes = 64 << 10
	// keptOperations bounds the results that can be reconciled.
	keptOperations = 10_000
)

// volumes is those of a role that are idle, by node.
type volumes struct {
	idle map[string]bag
	read time.Time
}

func reservedName(r *role, node string) string { return r.acts + "/" + reservedEntry + "/" + node }

func encodeBag(b bag) []byte {
	return schema.Protobuf.Append(nil, &schema.Reserve{Resources: b.resources(style{})})
}

// decodeBag returns nothing for what encodeBag did not write.
func decodeBag(data []byte) bag {
	var list schema.Reserve
	if schema.Protobuf.Decode(data, &list) != nil {
		return nil
	}
	b, _ := bagOf(list.Resources)
	return b
}

func (s *session) loadReserved(entry *stintv1.DriverEntry) {
	s.reserved[entry.GetName()] = decodeBag(entry.GetValue())
}

func (s *session) setReserved(r *role, node string, b bag) {
	if name := reservedName(r, node); len(b) == 0 {
		delete(s.reserved, name)
		s.removeEntry(name)
	} else {
		s.reserved[name] = b
		s.putEntry(name, encodeBag(b))
	}
}

func (s *session) readVolumes(r *role) error {
	if r.name == anyRole || time.Since(r.volumes.read) < volumesFresh {
		return nil
	}
	r.volumes = volumes{map[string]bag{}, time.Now()}
	return eachPage(func(token string) (string, error) {
		page, err := ask(s.ctx, s.api.Volumes.ListVolumes, &stintv1.ListVolumesRequest{Within: r.acts, PageSize: pageSize, PageToken: token})
		for _, v := range page.GetVolumes() {
			if data, _ := base64.StdEncoding.DecodeString(v.GetAnnotations()[volumeAnnotation]); v.GetStatus() == "IDLE" && len(data) > 0 {
				r.volumes.idle[v.GetNode()] = r.volumes.idle[v.GetNode()].plus(decodeBag(data)...)
			}
		}
		return page.GetNextPageToken(), err
	})
}

// labelled returns room with the framework's unused reservations marked on it, and with idle volumes.
func (s *session) labelled(r *role, node string, room bag) bag {
	if r.name == anyRole || len(s.reserved)+len(r.volumes.idle) == 0 {
		return room
	}
	unused := s.reserved[reservedName(r, node)].plus(r.volumes.idle[node]...)
	for t := range s.tasksOn[node] {
		if len(unused) > 0 && !t.ended() {
			unused = unused.minus(t.held()...)
		}
	}
	for _, l := range unused {
		if !l.isVolume() {
			free := room.get(kind{name: l.name})
			l.amount, l.ports = min(l.amount, free.amount), l.ports.Sub(l.ports.Sub(free.ports))
			room = room.minus(lot{kind: free.kind, amount: l.amount, ports: l.ports})
		}
		room = room.plus(l)
	}
	return room
}

// convert makes an operation other than a launch on an offer, and returns what it made.
func (s *session) convert(o *offer, op *schema.Operation) (bag, error) {
	var stated []schema.Resource
	switch {
	case op.Type == "RESERVE" && op.Reserve != nil && len(op.Reserve.Source) == 0:
		stated = op.Reserve.Resources
	case op.Type == "UNRESERVE" && op.Unreserve != nil:
		stated = op.Unreserve.Resources
	case op.Type == "CREATE" && op.Create != nil:
		stated = op.Create.Volumes
	case op.Type == "DESTROY" && op.Destroy != nil:
		stated = op.Destroy.Volumes
	default:
		return nil, errors.New("it is incomplete, or not one that Stint makes: LAUNCH, LAUNCH_GROUP, RESERVE without a source, UNRESERVE, CREATE or DESTROY")
	}
	marked, err := bagOf(stated)
	if err != nil {
		return nil, err
	}
	// unmarked is the same resources without the reservation, or without the volume.
	var unmarked bag
	ofVolumes := op.Type == "CREATE" || op.Type == "DESTROY"
	for _, l := range marked {
		switch reservation := l.reservedBy(); {
		case reservation.Type != "DYNAMIC" || reservation.Role != o.role.name || o.role.name == anyRole:
			return nil, fmt.Errorf("its %s must have a dynamic reservation for the role of the offer, which cannot be '*'", l.name)
		case l.isVolume() != ofVolumes:
			return nil, errors.New("only CREATE and DESTROY take persistent volumes, and they take nothing else")
		case ofVolumes:
			l.volume, l.mount = schema.Persistence{}, nil
		default:
			l.reservation = ""
		}
		unmarked = unmarked.plus(l)
	}
	from, to := unmarked, marked
	if op.Type == "UNRESERVE" || op.Type == "DESTROY" {
		from, to = marked, unmarked
	}
	if !o.bag.contains(from) {
		return nil, fmt.Errorf("it needs %s, and the offer has %s", from, o.bag)
	}
	isNoReservation := func(l lot) bool { return l.reservation == "" || l.isVolume() }
	reserved := slices.DeleteFunc(s.reserved[reservedName(o.role, o.node)].minus(from...).plus(to...), isNoReservation)
	if len(reserved) > maxResources || len(encodeBag(reserved)) > maxReservedBytes {
		return nil, fmt.Errorf("the agent would have more than %d reservations, or %d KiB of them", maxResources, maxReservedBytes>>10)
	}
	if ofVolumes {
		if err := s.changeVolumes(o, marked, op.Type == "CREATE"); err != nil {
			return nil, err
		}
	}
	s.setReserved(o.role, o.node, reserved)
	o.bag = o.bag.minus(from...).plus(to...)
	return to, nil
}

// volumeName is that within the role. Mesos's ids need only be unique on their agent.
func volumeName(node, id string) string { return uniqueName("mesos-" + node + "/" + id) }

func (s *session) changeVolumes(o *offer, volumes bag, create bool) (err error) {
	o.role.volumes.read = time.Time{}
	for _, l := range volumes {
		if name := volumeName(o.node, l.volume.ID); create {
			_, err = ask(s.ctx, s.api.Volumes.CreateVolume, &stintv1.CreateVolumeRequest{
				RequestId: rand.Text(), Role: o.role.acts, Name: name, Node: o.node, Size: wire.FromAmount(l.amount),
				Annotations: map[string]string{volumeAnnotation: base64.StdEncoding.EncodeToString(encodeBag(bag{l}))},
			})
		} else {
			_, err = ask(s.ctx, s.api.Volumes.DeleteVolumes, &stintv1.DeleteVolumesRequest{RequestId: rand.Text(), Volume: o.role.acts + "/" + name})
		}
		if err != nil {
			return fmt.Errorf("volume %.200s: %s", l.volume.ID, messageOf(err))
		}
	}
	return nil
}

// report tells a framework how an operation went, if it has asked to hear.
func (s *session) report(status schema.OperationStatus) {
	if status.OperationID == "" {
		return
	}
	if len(s.operations) >= keptOperations {
		clear(s.operations)
	}
	s.operations[status.OperationID] = schema.OperationStatus{OperationID: status.OperationID, State: status.State, AgentID: status.AgentID}
	s.send(&schema.Event{Type: "UPDATE_OPERATION_STATUS", UpdateOperationStatus: &schema.UpdateOperationStatus{Status: status}})
}

func (s *session) reconcileOperations(call *schema.ReconcileOperations) {
	asked := slices.Sorted(maps.Keys(s.operations))
	if len(call.Operations) > 0 {
		asked = nil
		for _, op := range call.Operations {
			asked = append(asked, op.OperationID)
		}
	}
	for _, id := range asked {
		status, known := s.operations[id]
		if !known {
			status = schema.OperationStatus{OperationID: id, State: "OPERATION_UNKNOWN"}
		}
		s.send(&schema.Event{Type: "UPDATE_OPERATION_STATUS", UpdateOperationStatus: &schema.UpdateOperationStatus{Status: status}})
	}
}
