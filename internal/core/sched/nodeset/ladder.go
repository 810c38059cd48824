package nodeset

import (
	"iter"
	"math/bits"
	"slices"
)

// ladder orders the nodes by their level of one resource. Only levels above zero
// that some node has had get a rung, since nodes are much alike.
type ladder struct {
	levels []uint16 // by node
	rungs  []rung   // lowest first
	// firstRung has, for each level up to the top rung's, the first rung at or above it.
	firstRung []uint16
}

type rung struct {
	level   int
	atLeast Set
	// exactly is how many nodes are at its level, and from a word before which none is.
	exactly, from int
}

func (l *ladder) rungFrom(level int) int {
	if level < len(l.firstRung) {
		return int(l.firstRung[level])
	}
	return len(l.rungs)
}

// nodesFrom returns the nodes on a rung or above, and none past the top.
func (l *ladder) nodesFrom(i int) Set {
	if i < len(l.rungs) {
		return l.rungs[i].atLeast
	}
	return nil
}

// rungAt returns the rung of a level, which it adds if need be.
func (l *ladder) rungAt(level int) *rung {
	i := l.rungFrom(level)
	if i == len(l.rungs) || l.rungs[i].level != level {
		l.rungs = slices.Insert(l.rungs, i, rung{level: level, atLeast: slices.Clone(l.nodesFrom(i))})
		for above := level + 1; above < len(l.firstRung); above++ {
			l.firstRung[above]++
		}
		for len(l.firstRung) <= level {
			l.firstRung = append(l.firstRung, uint16(i))
		}
	}
	return &l.rungs[i]
}

func (l *ladder) put(node, level int) {
	for len(l.levels) <= node {
		l.levels = append(l.levels, 0)
	}
	old := int(l.levels[node])
	if old == level {
		return
	}
	l.levels[node] = uint16(level)
	if old > 0 {
		l.rungAt(old).exactly--
	}
	if level > 0 {
		r := l.rungAt(level)
		if r.exactly++; r.exactly == 1 || node>>6 < r.from {
			r.from = node >> 6
		}
	}
	passed := l.rungs[l.rungFrom(min(old, level)+1):l.rungFrom(max(old, level)+1)]
	for i := range passed {
		passed[i].atLeast.Put(node, level > old)
	}
}

// upwards yields the nodes of each level from the one given, as the words of a
// set that are not empty, with their positions.
func (l *ladder) upwards(level int) iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for at := l.rungFrom(level); at < len(l.rungs); at++ {
			r := &l.rungs[at]
			if r.exactly == 0 {
				continue
			}
			above := l.nodesFrom(at + 1)
			word := func(i int) uint64 { return r.atLeast[i] &^ above.word(i) }
			for word(r.from) == 0 {
				r.from++
			}
			for i, left := r.from, r.exactly; left > 0; i++ {
				nodes := word(i)
				if left -= bits.OnesCount64(nodes); nodes != 0 && !yield(i, nodes) {
					return
				}
			}
		}
	}
}
