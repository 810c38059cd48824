package resource

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Range is the numbers from Begin to End, both included.
type Range struct {
	Begin uint64 `cbor:"1,keyasint"`
	End   uint64 `cbor:"2,keyasint"`
}

// Ranges are in ascending order, and neither overlap nor touch. Methods return
// new values and never write to their operands.
type Ranges []Range

// NewRanges returns the union of ranges given in any order.
func NewRanges(ranges ...Range) Ranges {
	sorted := slices.Clone(ranges)
	slices.SortFunc(sorted, func(a, b Range) int { return cmp.Compare(a.Begin, b.Begin) })
	var union Ranges
	for _, next := range sorted {
		last := len(union) - 1
		if last >= 0 && (next.Begin <= union[last].End || next.Begin-1 == union[last].End) {
			union[last].End = max(union[last].End, next.End)
		} else {
			union = append(union, next)
		}
	}
	return union
}

// Add returns the union.
func (r Ranges) Add(other Ranges) Ranges { return NewRanges(slices.Concat(r, other)...) }

// Sub returns the numbers of r that are not in other.
func (r Ranges) Sub(other Ranges) Ranges {
	var rest Ranges
spans:
	for _, span := range r {
		for ; len(other) > 0 && other[0].Begin <= span.End; other = other[1:] {
			cut := other[0]
			if cut.End < span.Begin {
				continue
			}
			if cut.Begin > span.Begin {
				rest = append(rest, Range{span.Begin, cut.Begin - 1})
			}
			if cut.End >= span.End {
				continue spans // the same cut may reach into the next span
			}
			span.Begin = cut.End + 1
		}
		rest = append(rest, span)
	}
	return rest
}

// Contains reports whether every number of other is in r.
func (r Ranges) Contains(other Ranges) bool { return len(other.Sub(r)) == 0 }

// Has reports whether one number is in r.
func (r Ranges) Has(number uint64) bool {
	i, _ := slices.BinarySearchFunc(r, number, func(span Range, n uint64) int { return cmp.Compare(span.End, n) })
	return i < len(r) && r[i].Begin <= number
}

// Count returns how many numbers r holds, or the largest int64 if it is more.
func (r Ranges) Count() int64 {
	var count int64
	for _, span := range r {
		if span.End-span.Begin >= uint64(math.MaxInt64-count) {
			return math.MaxInt64
		}
		count += int64(span.End-span.Begin) + 1
	}
	return count
}

// String returns Mesos's text form, "[1-5, 7-10]".
func (r Ranges) String() string {
	parts := make([]string, len(r))
	for i, span := range r {
		parts[i] = fmt.Sprintf("%d-%d", span.Begin, span.End)
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// wellFormed reports whether r keeps the invariant of its type.
func (r Ranges) wellFormed() bool {
	backwards := func(span Range) bool { return span.Begin > span.End }
	return !slices.ContainsFunc(r, backwards) && slices.Equal(r, NewRanges(r...))
}
