package resource

// Kind is the type of a resource's value.
type Kind uint8

// The kinds of value. Their numbers are stored.
const (
	KindScalar Kind = iota
	KindRanges
	KindSet
)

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

// Resources is what a node offers, each pair of name and role at most once.
type Resources []Resource

// Range is the numbers from Begin to End, both included.
type Range struct {
	Begin uint64 `cbor:"1,keyasint"`
	End   uint64 `cbor:"2,keyasint"`
}

// Ranges are in ascending order, and neither overlap nor touch.
type Ranges []Range
