package nodeset

import (
	"math/bits"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

// levelBits gives each doubling of an amount eight levels.
const levelBits = 3

// Level rounds an amount down to a coarse scale that keeps its order.
func Level(amount resource.Amount) int {
	if amount < 1<<levelBits {
		return int(max(amount, 0))
	}
	shift := bits.Len64(uint64(amount)) - levelBits - 1
	return shift<<levelBits + int(amount>>shift)
}

// Index holds an amount of each resource for each node, rounded to levels.
type Index struct {
	ladders []ladder // by resource
	scratch Set
}

// Put records what a node has.
func (x *Index) Put(node int, amounts resource.Vector) {
	for len(x.ladders) < len(amounts) {
		x.ladders = append(x.ladders, ladder{})
	}
	for i := range x.ladders {
		x.ladders[i].put(node, Level(amounts.At(i)))
	}
}

// Narrow takes out of the set nodes that surely lack some of the demand.
func (x *Index) Narrow(set *Set, demand resource.Vector) {
	for i, amount := range demand {
		if amount > 0 {
			set.Keep(x.atLeast(i, Level(amount)))
		}
	}
}

// Select is Narrow for a selection.
func (x *Index) Select(s Selection, demand resource.Vector) Selection {
	for i, amount := range demand {
		if amount > 0 {
			s = s.Keep(x.atLeast(i, Level(amount)))
		}
	}
	return s
}

func (x *Index) atLeast(at, level int) Set {
	if at >= len(x.ladders) {
		return nil
	}
	return x.ladders[at].nodesFrom(x.ladders[at].rungFrom(level))
}

// Tightest returns the selected node that accept takes and that has the lowest
// level of one resource, the lowest number among equals; or -1. Levels below
// that of least are passed over.
func (x *Index) Tightest(s Selection, at int, least resource.Amount, accept func(node int) bool) int {
	if Level(least) == 0 {
		s.Drop(x.atLeast(at, 1)).Into(&x.scratch)
		for node := range x.scratch.All() {
			if accept(node) {
				return node
			}
		}
	}
	if at >= len(x.ladders) {
		return -1
	}
	// Each level comes to the same words again, so a long search works them all out once.
	const patience = 8
	var whole [1]term
	tried := 0
	for i, word := range x.ladders[at].upwards(max(Level(least), 1)) {
		if tried++; tried == patience {
			if s.Into(&x.scratch); x.scratch.Empty() {
				break
			}
			s = Selection(whole[:0]).Keep(x.scratch)
		}
		for word = s.among(i, word); word != 0; word &= word - 1 {
			if node := i<<6 | bits.TrailingZeros64(word); accept(node) {
				return node
			}
		}
	}
	return -1
}
