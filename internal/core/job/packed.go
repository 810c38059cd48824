package job

import "slices"

// spanBytes is the memory of one Span.
const spanBytes = 8

// PackedInstances is a set that is kept for long, in the smaller of two forms.
// However scattered, it takes at most a bit for each number: 125 KB for a million.
type PackedInstances struct {
	Spans Instances `cbor:"1,keyasint,omitempty"`
	// Bits has instance n in bit n%8 of byte n/8.
	Bits []byte `cbor:"2,keyasint,omitempty"`
}

// Pack returns a copy of the set.
func (s Instances) Pack() PackedInstances {
	if len(s) == 0 {
		return PackedInstances{}
	}
	size := int(s[len(s)-1].Last/8) + 1
	if spanBytes*len(s) <= size {
		return PackedInstances{Spans: slices.Clone(s)}
	}
	bits := make([]byte, size)
	for n := range s.All() {
		bits[n/8] |= 1 << (n % 8)
	}
	return PackedInstances{Bits: bits}
}

// Unpack returns the set, which must not be changed.
func (p PackedInstances) Unpack() Instances {
	if len(p.Bits) == 0 {
		return p.Spans
	}
	var set Instances
	for n := range uint32(8 * len(p.Bits)) {
		if p.Contains(n) {
			set.Append(n)
		}
	}
	return set
}

// Contains reports whether the set holds an instance.
func (p PackedInstances) Contains(n uint32) bool {
	if len(p.Bits) == 0 {
		return p.Spans.Contains(n)
	}
	return int(n/8) < len(p.Bits) && p.Bits[n/8]&(1<<(n%8)) != 0
}

// Bytes returns the memory of its contents.
func (p PackedInstances) Bytes() int { return spanBytes*len(p.Spans) + len(p.Bits) }
