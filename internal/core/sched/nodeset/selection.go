package nodeset

import (
	"iter"
	"math/bits"
)

// Selection is the nodes that are in all of some sets and in none of some others.
// It is worked out only for the nodes that a search comes to, so one that ends
// early costs the same in a cluster of any size. It starts with a Keep, and its
// methods share memory as append does.
type Selection []term

type term struct {
	set     Set
	dropped bool
}

// Keep returns the selected nodes that are also in the set.
func (s Selection) Keep(set Set) Selection { return append(s, term{set, false}) }

// Drop returns the selected nodes that are not in the set.
func (s Selection) Drop(set Set) Selection { return append(s, term{set, true}) }

// Into makes a set of the selected nodes, reusing its memory.
func (s Selection) Into(set *Set) {
	set.Copy(s[0].set)
	for _, t := range s[1:] {
		if t.dropped {
			set.Drop(t.set)
		} else {
			set.Keep(t.set)
		}
	}
}

// Has reports whether a node is selected.
func (s Selection) Has(node int) bool { return s.among(node>>6, 1<<(node&63)) != 0 }

// All yields the selected nodes in ascending order.
func (s Selection) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s[0].set {
			for word = s[1:].among(i, word); word != 0; word &= word - 1 {
				if !yield(i<<6 | bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// among returns which nodes of a set's ith word are selected.
func (s Selection) among(i int, word uint64) uint64 {
	for _, t := range s {
		if t.dropped {
			word &^= t.set.word(i)
		} else {
			word &= t.set.word(i)
		}
	}
	return word
}
