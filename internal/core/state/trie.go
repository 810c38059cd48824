package state

import (
	"iter"
	"math/bits"
	"slices"
)

// A branch of a trie tells keys apart by one digit of this many bits.
const (
	digitBits = 4
	fanOut    = 1 << digitBits
)

// trie is an ordered map of integers that forks by being copied: it writes in
// place only to branches of its owner, and copies the others first. Ids that
// count upwards fill its leaves, so it is nearly as small and quick as an array.
type trie[K ~uint32 | ~uint64, V any] struct {
	root  *branch[V]
	size  int
	owner *owner
	// near is the leaf last used, as most work goes through ids in order. A frozen
	// trie, which has no owner and many readers, leaves it as it is.
	near *branch[V]
}

// branch holds the keys that agree with first above its digit. No branch is
// empty, and digits in which its keys do not differ may have no branch.
type branch[V any] struct {
	first uint64
	// present has a bit for each digit that has a child, or in a leaf a value.
	present uint32
	// shift is the position of its digit, and 0 in a leaf.
	shift    uint8
	children []*branch[V]
	values   []V
	owner    *owner
}

func (b *branch[V]) covers(key uint64) bool { return (key^b.first)>>b.shift < fanOut }

// locate returns the bit of a key's digit, and its index among those present.
func (b *branch[V]) locate(key uint64) (bit uint32, i int) {
	bit = 1 << (key >> (b.shift % 64) % fanOut)
	return bit, bits.OnesCount32(b.present & (bit - 1))
}

func (b *branch[V]) ownedBy(o *owner) *branch[V] {
	if b.owner == o {
		return b
	}
	return &branch[V]{b.first, b.present, b.shift, slices.Clone(b.children), slices.Clone(b.values), o}
}

func (t *trie[K, V]) detach(o *owner) { t.owner = o }

// find returns a key's value for reading, or nil.
func (t *trie[K, V]) find(key K) *V {
	b := t.near
	if b == nil || b.first != uint64(key)&^(fanOut-1) {
		b = t.root
	}
	for b != nil {
		bit, i := b.locate(uint64(key))
		switch {
		case b.present&bit == 0:
			return nil
		case b.shift > 0:
			b = b.children[i]
		case b.covers(uint64(key)):
			if t.near != b && t.owner != nil {
				t.near = b
			}
			return &b.values[i]
		default:
			return nil
		}
	}
	return nil
}

func (t *trie[K, V]) get(key K) (value V, ok bool) {
	if found := t.find(key); found != nil {
		return *found, true
	}
	return value, false
}

// at returns the value of a key, or the zero value.
func (t *trie[K, V]) at(key K) (value V) {
	if found := t.find(key); found != nil {
		return *found
	}
	return value
}

// slot returns a key's value for writing, which is zero if the key is new. The
// pointer is good until a key is next added or deleted.
func (t *trie[K, V]) slot(id K) *V {
	key := uint64(id)
	link := &t.root
	if b := t.near; b != nil && b.owner == t.owner && b.covers(key) {
		link = &t.near
	}
	for {
		b := *link
		if b == nil || b.owner != t.owner || !b.covers(key) {
			b = t.branchFor(key, b)
			*link = b
		}
		bit, i := b.locate(key)
		if b.present&bit == 0 {
			b.present |= bit
			if b.shift > 0 {
				b.children = widen(b.children, i)
			} else {
				b.values = widen(b.values, i)
				t.size++
			}
		}
		if b.shift == 0 {
			t.near = b
			return &b.values[i]
		}
		link = &b.children[i]
	}
}

// branchFor returns a branch to take the place of b, which covers key and can be written to.
func (t *trie[K, V]) branchFor(key uint64, b *branch[V]) *branch[V] {
	switch {
	case b == nil:
		leaf := &branch[V]{first: key &^ (fanOut - 1), owner: t.owner}
		if key == leaf.first && t.find(K(key-1)) != nil {
			leaf.values = make([]V, 0, fanOut) // keys that count upwards will fill it
		}
		return leaf
	case b.covers(key):
		return b.ownedBy(t.owner)
	}
	shift := uint8((bits.Len64(key^b.first) - 1) / digitBits * digitBits)
	above := &branch[V]{first: key &^ (fanOut<<shift - 1), shift: shift, children: append(make([]*branch[V], 0, 2), b), owner: t.owner}
	above.present, _ = above.locate(b.first)
	return above
}

// widen inserts a zero item, and never makes room for more than a branch can hold.
func widen[T any](items []T, i int) []T {
	if len(items) == cap(items) {
		items = append(make([]T, 0, min(2*len(items)+1, fanOut)), items...)
	}
	var zero T
	items = items[:len(items)+1]
	copy(items[i+1:], items[i:])
	items[i] = zero
	return items
}

func (t *trie[K, V]) set(key K, value V) { *t.slot(key) = value }

// add sets a key's value, and reports whether the key is new.
func (t *trie[K, V]) add(key K, value V) bool {
	before := t.size
	t.set(key, value)
	return t.size > before
}

// remove deletes a key, and returns the value that it had.
func (t *trie[K, V]) remove(key K) (value V, ok bool) {
	if value, ok = t.get(key); ok {
		t.root, t.near = t.root.without(uint64(key), t.owner), nil
		t.size--
	}
	return value, ok
}

// without returns what is left of a branch without one of its keys, or nil.
func (b *branch[V]) without(key uint64, o *owner) *branch[V] {
	bit, i := b.locate(key)
	var rest *branch[V]
	if b.shift > 0 {
		rest = b.children[i].without(key, o)
	}
	switch {
	case rest != nil:
		b = b.ownedBy(o)
		b.children[i] = rest
		return b
	case b.present == bit:
		return nil
	case len(b.children) == 2:
		return b.children[1-i]
	}
	b = b.ownedBy(o)
	if b.present &^= bit; b.shift > 0 {
		b.children = slices.Delete(b.children, i, i+1)
	} else {
		b.values = slices.Delete(b.values, i, i+1)
	}
	return b
}

// ascend yields the keys from the given one upwards, until yield returns false.
func (b *branch[V]) ascend(from uint64, yield func(uint64, *V) bool) bool {
	if b == nil {
		return true
	}
	left, i := b.present, 0
	if from > b.first {
		if !b.covers(from) {
			return true
		}
		var bit uint32
		bit, i = b.locate(from)
		left &^= bit - 1
	}
	for ; left != 0; left, i = left&(left-1), i+1 {
		if b.shift > 0 && !b.children[i].ascend(from, yield) ||
			b.shift == 0 && !yield(b.first+uint64(bits.TrailingZeros32(left)), &b.values[i]) {
			return false
		}
	}
	return true
}

func (t *trie[K, V]) from(first K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		t.root.ascend(uint64(first), func(key uint64, value *V) bool { return yield(K(key), *value) })
	}
}

func (t *trie[K, V]) values(first K) iter.Seq[V] {
	return func(yield func(V) bool) {
		t.root.ascend(uint64(first), func(_ uint64, value *V) bool { return yield(*value) })
	}
}
