// Package nodeset finds nodes quickly. Nodes are small dense numbers, a Set is
// a bit for each, and an Index narrows a Set or Selection to those that may have enough
// of every resource. An Index never leaves out a node that has enough.
package nodeset

import (
	"iter"
	"math/bits"
	"slices"
)

// Set is a set of node numbers. The zero value is empty.
type Set []uint64

// Has reports whether the node is in the set.
func (s Set) Has(node int) bool { return s.word(node>>6)&(1<<(node&63)) != 0 }

func (s Set) word(i int) uint64 {
	if i < len(s) {
		return s[i]
	}
	return 0
}

// Put adds the node to the set, or takes it out.
func (s *Set) Put(node int, in bool) {
	word, bit := node>>6, uint64(1)<<(node&63)
	if missing := word + 1 - len(*s); missing > 0 {
		if !in {
			return
		}
		*s = append(*s, make(Set, missing)...)
	}
	if in {
		(*s)[word] |= bit
	} else {
		(*s)[word] &^= bit
	}
}

// Copy makes s equal to other, reusing its memory.
func (s *Set) Copy(other Set) { *s = append((*s)[:0], other...) }

// Keep leaves only the nodes that are also in other.
func (s *Set) Keep(other Set) {
	kept := (*s)[:min(len(*s), len(other))]
	for i, word := range other[:len(kept)] {
		kept[i] &= word
	}
	*s = kept
}

// Add puts in the nodes that are in other.
func (s *Set) Add(other Set) {
	*s = append(*s, make(Set, max(len(other)-len(*s), 0))...)
	for i, word := range other {
		(*s)[i] |= word
	}
}

// Drop takes out the nodes that are in other.
func (s Set) Drop(other Set) {
	for i, word := range other[:min(len(s), len(other))] {
		s[i] &^= word
	}
}

// Empty reports whether the set has no node.
func (s Set) Empty() bool {
	return !slices.ContainsFunc(s, func(word uint64) bool { return word != 0 })
}

// Len returns the number of nodes.
func (s Set) Len() int {
	n := 0
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// All yields the nodes in ascending order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i<<6 | bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// First returns the set of the nodes from 0 to n-1.
func First(n int) Set {
	s := slices.Repeat(Set{^uint64(0)}, n>>6)
	return append(s, 1<<(n&63)-1)
}

// PutAll is Put for each of the nodes.
func (s *Set) PutAll(nodes []int, in bool) {
	for _, node := range nodes {
		s.Put(node, in)
	}
}
