package resource

import "slices"

// Vector holds amounts by their position in a cluster's Names. Positions past
// its end are zero. Methods on a pointer write in place; the others never do.
type Vector []Amount

// At returns the amount at a position.
func (v Vector) At(i int) Amount {
	if i < len(v) {
		return v[i]
	}
	return 0
}

// Set stores the amount at a position.
func (v *Vector) Set(i int, amount Amount) {
	v.grow(i + 1)
	(*v)[i] = amount
}

// Add adds other to v.
func (v *Vector) Add(other Vector) { v.AddTimes(other, 1) }

// Sub takes other from v. The result may be negative.
func (v *Vector) Sub(other Vector) { v.AddTimes(other, -1) }

// AddTimes adds n times other to v.
func (v *Vector) AddTimes(other Vector, n int64) {
	v.grow(len(other))
	sum := *v
	for i, amount := range other {
		sum[i] += amount * Amount(n)
	}
}

// Raise lifts each amount of v to at least other's.
func (v *Vector) Raise(other Vector) {
	v.grow(len(other))
	for i, amount := range other {
		(*v)[i] = max((*v)[i], amount)
	}
}

func (v *Vector) grow(length int) {
	if missing := length - len(*v); missing > 0 {
		*v = append(*v, make(Vector, missing)...)
	}
}

// Clone returns a copy that shares no memory with v.
func (v Vector) Clone() Vector { return slices.Clone(v) }

// Unshare replaces vectors by copies, which it makes in one piece of memory.
func Unshare(vectors ...*Vector) {
	length := 0
	for _, v := range vectors {
		length += len(*v)
	}
	memory := make(Vector, length)
	for _, v := range vectors {
		if n := copy(memory, *v); n > 0 {
			*v, memory = memory[:n:n], memory[n:]
		} else {
			*v = nil
		}
	}
}

// IsZero reports whether every amount is zero.
func (v Vector) IsZero() bool {
	return !slices.ContainsFunc(v, func(amount Amount) bool { return amount != 0 })
}

// Equal reports whether the two hold the same amounts, whatever their lengths.
func (v Vector) Equal(other Vector) bool {
	for i := range max(len(v), len(other)) {
		if v.At(i) != other.At(i) {
			return false
		}
	}
	return true
}

// Covers reports whether v has enough of everything that demand asks for.
// Resources that it does not ask for are ignored, even where v is negative.
func (v Vector) Covers(demand Vector) bool {
	for i, amount := range demand {
		if amount > 0 && amount > v.At(i) {
			return false
		}
	}
	return true
}
