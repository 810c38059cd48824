package resource

import (
	"slices"
	"strings"
)

// Kind is the type of a resource's value.
type Kind uint8

// The kinds of value. Their numbers are stored.
const (
	KindScalar Kind = iota
	KindRanges
	KindSet
)

func (k Kind) String() string {
	switch k {
	case KindScalar:
		return "a number"
	case KindRanges:
		return "ranges"
	case KindSet:
		return "a set"
	}
	return "an unknown kind of value"
}

// Resource is one named thing that a node offers.
type Resource struct {
	Name string `cbor:"1,keyasint"`
	// Role is the one role that it serves; empty means any.
	Role   string   `cbor:"2,keyasint,omitempty"`
	Kind   Kind     `cbor:"3,keyasint,omitempty"`
	Scalar Amount   `cbor:"4,keyasint,omitempty"`
	Ranges Ranges   `cbor:"5,keyasint,omitempty"`
	Set    []string `cbor:"6,keyasint,omitempty"`
}

// Amount returns a scalar's value, or the number of members of ranges or a
// set. A count too large to write down is returned as just above MaxAmount.
func (r Resource) Amount() Amount {
	switch r.Kind {
	case KindRanges:
		return min(Amount(r.Ranges.Count()), MaxAmount/One+1) * One
	case KindSet:
		return Amount(len(r.Set)) * One
	}
	return r.Scalar
}

// String returns Mesos's text form, "cpus(shop):2".
func (r Resource) String() string {
	label := r.Name
	if r.Role != "" {
		label += "(" + r.Role + ")"
	}
	switch r.Kind {
	case KindRanges:
		return label + ":" + r.Ranges.String()
	case KindSet:
		return label + ":{" + strings.Join(r.Set, ", ") + "}"
	}
	return label + ":" + r.Scalar.String()
}

func (r Resource) isEmpty() bool { return r.Amount() <= 0 }

// sameSlot reports whether two resources merge when added.
func (r Resource) sameSlot(other Resource) bool {
	return r.Name == other.Name && r.Role == other.Role && r.Kind == other.Kind
}

func (r Resource) plus(other Resource) Resource {
	r.Scalar += other.Scalar
	r.Ranges = r.Ranges.Add(other.Ranges)
	r.Set = slices.Concat(r.Set, without(other.Set, r.Set))
	return r
}

func (r Resource) minus(other Resource) Resource {
	r.Scalar = max(0, r.Scalar-other.Scalar)
	r.Ranges = r.Ranges.Sub(other.Ranges)
	r.Set = without(r.Set, other.Set)
	return r
}

// without returns, in their order, the items that are not among unwanted.
func without(items, unwanted []string) []string {
	unwanted = slices.Sorted(slices.Values(unwanted))
	var rest []string
	for _, item := range items {
		if _, found := slices.BinarySearch(unwanted, item); !found {
			rest = append(rest, item)
		}
	}
	return rest
}
