package mesos

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// maxResources bounds a list of resources in a call.
const maxResources = 256

// bag is resources as Mesos counts them: those of one name differ if they are
// reserved differently or are different volumes. Its methods return new bags.
type bag []lot

// lot is some of one kind of resource. It has an amount, or is ports.
type lot struct {
	kind
	amount resource.Amount
	ports  resource.Ranges
	// mount is where a volume is to be seen, which does not tell it from others.
	mount *schema.Volume
}

type kind struct {
	name string
	// reservation is an encoded schema.Reservation, or empty.
	reservation string
	volume      schema.Persistence
}

func (l lot) empty() bool { return l.amount <= 0 && len(l.ports) == 0 }

func (l lot) isVolume() bool { return l.volume.ID != "" }

func (b bag) index(k kind) int { return slices.IndexFunc(b, func(l lot) bool { return l.kind == k }) }

func (b bag) get(k kind) lot {
	if i := b.index(k); i >= 0 {
		return b[i]
	}
	return lot{kind: k}
}

func (b bag) amount(name string) resource.Amount { return b.get(kind{name: name}).amount }

func (b bag) plus(other ...lot) bag {
	sum := slices.Clone(b)
	for _, l := range other {
		if i := sum.index(l.kind); i >= 0 {
			if sum[i].amount += l.amount; len(l.ports) > 0 {
				sum[i].ports = sum[i].ports.Add(l.ports)
			}
		} else if !l.empty() {
			sum = append(sum, l)
		}
	}
	return sum
}

// minus takes away as much as there is.
func (b bag) minus(other ...lot) (rest bag) {
	for _, l := range b {
		for _, taken := range other {
			if taken.kind == l.kind {
				l.amount, l.ports = l.amount-taken.amount, l.ports.Sub(taken.ports)
			}
		}
		if !l.empty() {
			rest = append(rest, l)
		}
	}
	return rest
}

func (b bag) contains(other bag) bool { return len(other.minus(b...)) == 0 }

// plain returns the room that it takes, whatever its reservations. A volume has its room already.
func (b bag) plain() (room bag) {
	for _, l := range b {
		if !l.isVolume() {
			l.reservation = ""
			room = room.plus(l)
		}
	}
	return room
}

// scalars is plain without ports, which cannot be added up over nodes.
func (b bag) scalars() bag {
	return slices.DeleteFunc(b.plain(), func(l lot) bool { return l.name == resource.Ports })
}

func (b bag) String() string {
	parts := make([]string, len(b))
	for i, l := range b {
		if parts[i] = l.name; l.reservation != "" {
			parts[i] += "(reserved)"
		}
		if l.isVolume() {
			parts[i] += "[" + l.volume.ID + "]"
		}
		if len(l.ports) > 0 {
			parts[i] += ":" + l.ports.String()
		} else {
			parts[i] += ":" + l.amount.String()
		}
	}
	return cmp.Or(strings.Join(parts, "; "), "nothing")
}

func amountOf(n float64) resource.Amount {
	return resource.Amount(math.Round(n * float64(resource.One)))
}

func bagOfAmounts(amounts map[string]float64) (b bag) {
	for _, name := range resource.SortedKeys(amounts) {
		if l := (lot{kind: kind{name: name}, amount: amountOf(amounts[name])}); !l.empty() && name != resource.Ports {
			b = append(b, l)
		}
	}
	return b
}

// bagOf reads resources in either of Mesos's ways to write a reservation.
func bagOf(resources []schema.Resource) (b bag, err error) {
	if len(resources) > maxResources {
		return nil, fmt.Errorf("it lists %d resources; list up to %d", len(resources), maxResources)
	}
	for i := range resources {
		l, err := lotOf(&resources[i])
		if err != nil {
			return nil, fmt.Errorf("resource %.80q %w", resources[i].Name, err)
		}
		b = b.plus(l)
	}
	return b, nil
}

func lotOf(r *schema.Resource) (l lot, err error) {
	l.name = r.Name
	switch {
	case r.Revocable != nil || r.Shared != nil || r.ProviderID != "" || r.Disk != nil && r.Disk.Source != nil:
		return l, errors.New("is revocable, shared, or from a provider or a disk of its own; Stint offers none such")
	case len(r.Reservations) > 1:
		return l, errors.New("has a refined reservation; Stint takes one reservation for each resource")
	case r.Type == "SCALAR" && r.Scalar != nil && r.Name != resource.Ports:
		if !(r.Scalar.Value >= 0 && r.Scalar.Value <= wire.FromAmount(resource.MaxPerHolder)) {
			return l, fmt.Errorf("has the amount %v, which is out of range", r.Scalar.Value)
		}
		l.amount = amountOf(r.Scalar.Value)
	case r.Type == "RANGES" && r.Ranges != nil && r.Name == resource.Ports:
		spans := make([]resource.Range, len(r.Ranges.Range))
		for i, span := range r.Ranges.Range {
			if spans[i] = resource.Range(span); span.Begin > span.End || span.End > math.MaxUint16 {
				return l, fmt.Errorf("has the range %d-%d, which is not one of ports", span.Begin, span.End)
			}
		}
		l.ports = resource.NewRanges(spans...)
	default:
		return l, errors.New("has no value of the type that was offered")
	}
	if reservation := reservationOf(r); reservation != nil {
		l.reservation = string(schema.Protobuf.Append(nil, reservation))
	}
	if r.Disk != nil && r.Disk.Persistence != nil {
		if l.volume, l.mount = *r.Disk.Persistence, r.Disk.Volume; r.Name != resource.Disk || !l.isVolume() {
			return l, errors.New("cannot be a volume, which is disk with a persistence id")
		}
	}
	return l, nil
}

func reservationOf(r *schema.Resource) *schema.Reservation {
	reservation := schema.Reservation{Role: r.Role, Type: "STATIC"}
	switch {
	case len(r.Reservations) > 0:
		reservation = r.Reservations[0]
	case r.Role == "" || r.Role == anyRole:
		return nil
	case r.Reservation != nil:
		reservation.Type, reservation.Principal, reservation.Labels = "DYNAMIC", r.Reservation.Principal, r.Reservation.Labels
	}
	if reservation.Labels != nil && len(reservation.Labels.Labels) == 0 {
		reservation.Labels = nil
	}
	return &reservation
}

func (l lot) reservedBy() (reservation schema.Reservation) {
	_ = schema.Protobuf.Decode([]byte(l.reservation), &reservation) // lotOf encoded it
	return reservation
}

// style is how a reader expects resources to be written. The zero one is the newest.
type style struct {
	// older writes a reservation with role and reservation.
	older     bool
	allocated *schema.AllocationInfo
}

func (b bag) resources(s style) []schema.Resource {
	resources := make([]schema.Resource, len(b))
	for i, l := range b {
		r := &resources[i]
		*r = schema.Resource{Name: l.name, Type: "SCALAR", Scalar: &schema.Scalar{Value: wire.FromAmount(l.amount)}, AllocationInfo: s.allocated}
		if len(l.ports) > 0 {
			r.Type, r.Scalar, r.Ranges = "RANGES", nil, &schema.Ranges{}
			for _, span := range l.ports {
				r.Ranges.Range = append(r.Ranges.Range, schema.Range(span))
			}
		}
		switch {
		case l.reservation != "" && s.older:
			reservation := l.reservedBy()
			r.Role, r.Reservation = reservation.Role, &schema.Reservation{Principal: reservation.Principal, Labels: reservation.Labels}
		case l.reservation != "":
			r.Reservations = []schema.Reservation{l.reservedBy()}
		case s.older:
			r.Role = anyRole
		}
		if l.isVolume() {
			r.Disk = &schema.DiskInfo{Persistence: &l.volume, Volume: l.mount}
		}
	}
	return resources
}
