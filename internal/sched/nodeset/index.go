package nodeset

import (
	"math/bits"

	"github.com/stint-scheduler/stint/internal/resource"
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
}

// ladder has, for each level above zero, the nodes at that level or higher.
type ladder struct {
	levels  []uint16 // by node
	atLeast []Set
	exactly []int32 // how many nodes are at each level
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

func (l *ladder) put(node, level int) {
	for len(l.levels) <= node {
		l.levels = append(l.levels, 0)
	}
	old := int(l.levels[node])
	if old == level {
		return
	}
	for len(l.atLeast) <= level {
		l.atLeast, l.exactly = append(l.atLeast, nil), append(l.exactly, 0)
	}
	l.levels[node] = uint16(level)
	l.exactly[old]--
	l.exactly[level]++
	for step := min(old, level) + 1; step <= max(old, level); step++ {
		l.atLeast[step].Put(node, level > old)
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

func (x *Index) atLeast(at, level int) Set {
	if at >= len(x.ladders) || level >= len(x.ladders[at].atLeast) {
		return nil
	}
	return x.ladders[at].atLeast[level]
}

// Tightest returns the node of the set that accept takes and that has the lowest
// level of one resource, the lowest number among equals; or -1. Levels below
// that of least are passed over.
func (x *Index) Tightest(set Set, at int, least resource.Amount, accept func(node int) bool) int {
	first := Level(least)
	if first == 0 {
		if node := firstAccepted(set, set, x.atLeast(at, 1), accept); node >= 0 {
			return node
		}
		first = 1
	}
	if at >= len(x.ladders) {
		return -1
	}
	l := &x.ladders[at]
	for level := first; level < len(l.atLeast); level++ {
		if l.exactly[level] == 0 {
			continue
		}
		if node := firstAccepted(set, l.atLeast[level], x.atLeast(at, level+1), accept); node >= 0 {
			return node
		}
	}
	return -1
}

// firstAccepted searches the nodes that are in both a and b, and not in except.
func firstAccepted(a, b, except Set, accept func(node int) bool) int {
	for i, word := range a[:min(len(a), len(b))] {
		if word &= b[i]; word != 0 && i < len(except) {
			word &^= except[i]
		}
		for ; word != 0; word &= word - 1 {
			if node := i<<6 | bits.TrailingZeros64(word); accept(node) {
				return node
			}
		}
	}
	return -1
}
