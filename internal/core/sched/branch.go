package sched

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// branch is one queue in one pool.
type branch struct {
	account
	// What ranks it among its siblings lies together, next to the account's version.
	// load is as served returned it when the account had that version.
	load        float64
	loadVersion uint64
	index       int // the queue's
	// capped is set if it has a maximum, and guaranteed if it has any guarantee.
	capped, guaranteed bool

	pool   *pool
	queue  *queue.Queue
	parent *branch
	share  queue.Share

	// active is set while a pass has work left in it, and turns then holds the children that do.
	active bool
	turns  heap[*branch]

	line // only a leaf has one
}

func (p *pool) branch(q *queue.Queue) *branch {
	if b := p.branches[q.Index]; b != nil {
		return b
	}
	b := &branch{pool: p, queue: q, index: q.Index, turns: heap[*branch]{less: (*branch).before}}
	if q.Parent != nil {
		b.parent = p.branch(q.Parent)
	}
	if q.IsLeaf() {
		b.line = line{cohortByKey: map[cohortKey]*cohort{}, members: map[string]*member{}, laneByKey: map[laneKey]*lane{}}
		at, _ := searchLeaves(p.leaves, q.Index)
		p.leaves = slices.Insert(p.leaves, at, b)
	}
	p.branches[q.Index] = b
	if !p.sharesStale {
		b.readShare()
	}
	return b
}

func (b *branch) readShare() {
	b.share = b.pool.shares[b.queue.Index]
	b.capped = slices.ContainsFunc(b.share.Max, func(limit resource.Amount) bool { return limit < resource.Unlimited })
	b.guaranteed = !b.share.Guarantee.IsZero()
	b.version++
}

// served returns the dominant share of its guarantee that a queue uses or has
// claimed; without a guarantee, that of the pool.
func (b *branch) served() float64 {
	if b.loadVersion != b.version {
		b.reckonLoad()
	}
	return b.load
}

func (b *branch) reckonLoad() {
	whole := b.share.Guarantee
	if !b.guaranteed {
		whole = b.pool.capacity
	}
	b.load, b.loadVersion = 0, b.version
	for i, amount := range whole {
		if taken := b.taken(i); amount > 0 && taken > 0 {
			b.load = max(b.load, float64(taken)/float64(amount))
		}
	}
}

// before reports whether a queue's turn comes before its sibling's.
func (b *branch) before(sibling *branch) bool {
	if b.guaranteed != sibling.guaranteed {
		return b.guaranteed
	}
	if mine, theirs := b.served(), sibling.served(); mine != theirs {
		return mine < theirs
	}
	return b.index < sibling.index
}

// sides returns the children of two different leaves' lowest common ancestor that lead to each.
func sides(a, b *branch) (*branch, *branch) {
	for a.parent != b.parent {
		if a.queue.Depth > b.queue.Depth {
			a = a.parent
		} else {
			b = b.parent
		}
	}
	return a, b
}

// kinds is a set of resources, with a bit for each position.
type kinds uint64

func (k kinds) has(i int) bool { return k&(1<<i) != 0 }

func kindsOf(v resource.Vector) (k kinds) {
	for i, amount := range v {
		k |= kinds(count(amount > 0)) << i
	}
	return k
}

// inside returns the resources of need in which the queue would stay inside its guarantee.
func (b *branch) inside(need resource.Vector) (k kinds) {
	for i, amount := range need {
		k |= kinds(count(amount > 0 && b.future.At(i)+amount <= b.share.Guarantee.At(i))) << i
	}
	return k
}

// guarantees reports whether the queue would stay inside its guarantee in all of need.
func (b *branch) guarantees(need resource.Vector) bool { return b.inside(need) == kindsOf(need) }

// above returns the resources in which use, which is one of the queue's, is above its guarantee.
func (b *branch) above(use resource.Vector) kinds { return b.aboveWithout(use, nil) }

func (b *branch) aboveWithout(use, part resource.Vector) (k kinds) {
	for i, amount := range use {
		k |= kinds(count(amount-part.At(i) > b.share.Guarantee.At(i))) << i
	}
	return k
}
