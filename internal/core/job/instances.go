package job

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// MaxInstances bounds the instances of one job.
const MaxInstances = 1_000_000

// Span is the instances from First to Last, both included.
type Span struct {
	First uint32 `cbor:"1,keyasint,omitempty"`
	Last  uint32 `cbor:"2,keyasint,omitempty"`
}

// Instances is a set of instance numbers, as ascending spans that do not touch.
type Instances []Span

// FirstInstances returns the instances from 0 to n-1.
func FirstInstances(n int) Instances {
	if n <= 0 {
		return nil
	}
	return Instances{{0, uint32(n - 1)}}
}

// OneInstance returns the set of a single instance.
func OneInstance(n uint32) Instances { return Instances{{n, n}} }

// NewInstances joins spans that come in any order and may overlap.
func NewInstances(spans []Span) (Instances, error) {
	var set Instances
	for _, span := range slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return cmp.Compare(a.First, b.First) }) {
		switch last := len(set) - 1; {
		case span.First > span.Last || span.Last >= MaxInstances:
			return nil, refusal.New(refusal.Invalid, "instances %d-%d: a range must ascend and stay below %d", span.First, span.Last, MaxInstances)
		case last >= 0 && span.First <= set[last].Last+1:
			set[last].Last = max(set[last].Last, span.Last)
		default:
			set = append(set, span)
		}
	}
	return set, nil
}

// Highest returns the n highest of the set, or all if it has fewer; n is at least 1.
func (s Instances) Highest(n int) Instances {
	for i, span := range slices.Backward(s) {
		if n -= int(span.Last-span.First) + 1; n <= 0 {
			span.First += uint32(-n)
			return append(Instances{span}, s[i+1:]...)
		}
	}
	return s
}

// Lowest returns the n lowest of the set, or all if it has fewer.
func (s Instances) Lowest(n int) Instances {
	var lowest Instances
	for _, span := range s {
		if n <= 0 {
			break
		}
		span.Last = min(span.Last, span.First+uint32(n-1))
		lowest, n = append(lowest, span), n-int(span.Last-span.First)-1
	}
	return lowest
}

// With returns the instances that are in either set.
func (s Instances) With(other Instances) Instances {
	both, _ := NewInstances(slices.Concat(s, other)) // sets have no invalid span
	return both
}

// Without returns the instances that are not in the other set.
func (s Instances) Without(other Instances) Instances {
	var rest Instances
	for _, span := range s {
		for len(other) > 0 && other[0].First <= span.Last && span.First <= span.Last {
			cut := other[0]
			if cut.First > span.First {
				rest = append(rest, Span{span.First, cut.First - 1})
			}
			if span.First = max(span.First, cut.Last+1); cut.Last <= span.Last {
				other = other[1:]
			}
		}
		if span.First <= span.Last {
			rest = append(rest, span)
		}
	}
	return rest
}

// Within returns the instances that are in both sets.
func (s Instances) Within(other Instances) Instances { return s.Without(s.Without(other)) }

// Valid reports whether the spans ascend, do not overlap and are in range.
func (s Instances) Valid() bool {
	for i, span := range s {
		if span.First > span.Last || span.Last >= MaxInstances || i > 0 && span.First <= s[i-1].Last {
			return false
		}
	}
	return true
}

// maxSpans bounds the ranges and lone numbers that one list may spell out.
const maxSpans = 100_000

// ParseInstances reads a list such as "0-2,7,11-19:2", where :2 is a step.
func ParseInstances(text string) (Instances, error) {
	var spans []Span
	for item := range strings.SplitSeq(text, ",") {
		bounds, by, hasStep := strings.Cut(item, ":")
		from, to, isRange := strings.Cut(bounds, "-")
		if !isRange {
			to = from
		}
		if !hasStep {
			by = "1"
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 32)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 32)
		step, stepErr := strconv.ParseUint(strings.TrimSpace(by), 10, 32)
		if cmp.Or(firstErr, lastErr, stepErr) != nil || step == 0 || hasStep && !isRange {
			return nil, refusal.New(refusal.Invalid, "%.40q is not an instance number or range; write them as 0-2,7, or 1-9:2 for every second", item)
		}
		// NewInstances refuses a range that is out of order or bounds.
		if step == 1 || first > last || last >= MaxInstances {
			spans = append(spans, Span{uint32(first), uint32(last)})
		} else {
			for n := first; n <= last && len(spans) <= maxSpans; n += step {
				spans = append(spans, Span{uint32(n), uint32(n)})
			}
		}
		if len(spans) > maxSpans {
			return nil, refusal.New(refusal.Invalid, "the list has more than %d ranges and lone numbers; use a range without a step, and compute the rest in the task", maxSpans)
		}
	}
	return NewInstances(spans)
}

// Append adds an instance that is above all those in the set.
func (s *Instances) Append(n uint32) {
	if last := len(*s) - 1; last >= 0 && (*s)[last].Last+1 == n {
		(*s)[last].Last = n
		return
	}
	*s = append(*s, Span{n, n})
}

// Insert adds an instance to a set that nothing else shares. Its spans may come to touch.
func (s *Instances) Insert(n uint32) {
	switch i, _ := slices.BinarySearchFunc(*s, n, func(span Span, n uint32) int { return cmp.Compare(span.Last, n) }); {
	case i == len(*s):
		s.Append(n)
	case (*s)[i].First <= n:
	case i > 0 && (*s)[i-1].Last+1 == n:
		(*s)[i-1].Last = n // so that a run of numbers costs no more than one
	default:
		*s = slices.Insert(*s, i, Span{n, n})
	}
}

// TakeLowest removes and returns the lowest of a set that is not empty, and that nothing else shares.
func (s *Instances) TakeLowest() uint32 {
	first := &(*s)[0]
	n := first.First
	if first.First++; n == first.Last {
		*s = (*s)[1:]
	}
	return n
}

// Contains reports whether the set holds an instance.
func (s Instances) Contains(n uint32) bool {
	i, _ := slices.BinarySearchFunc(s, n, func(span Span, n uint32) int { return cmp.Compare(span.Last, n) })
	return i < len(s) && s[i].First <= n
}

// Len returns the number of instances.
func (s Instances) Len() int {
	n := 0
	for _, span := range s {
		n += int(span.Last-span.First) + 1
	}
	return n
}

// All yields the instances in ascending order.
func (s Instances) All() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for _, span := range s {
			for n := span.First; n <= span.Last; n++ {
				if !yield(n) {
					return
				}
			}
		}
	}
}

func (s Instances) String() string {
	items := make([]string, len(s))
	for i, span := range s {
		items[i] = span.String()
	}
	return strings.Join(items, ",")
}

func (s Span) String() string {
	if s.Last == s.First {
		return strconv.Itoa(int(s.First))
	}
	return strconv.Itoa(int(s.First)) + "-" + strconv.Itoa(int(s.Last))
}

// Stepped is String with three or more evenly spaced numbers written as a range with a step.
func (s Instances) Stepped() string {
	var items []string
	for len(s) > 0 {
		n := 0
		for n < len(s) && s[n].First == s[n].Last && (n < 2 || s[n].First-s[n-1].First == s[1].First-s[0].First) {
			n++
		}
		if n < 3 {
			items, s = append(items, s[0].String()), s[1:]
		} else {
			items, s = append(items, Span{s[0].First, s[n-1].First}.String()+":"+strconv.Itoa(int(s[1].First-s[0].First))), s[n:]
		}
	}
	return strings.Join(items, ",")
}
