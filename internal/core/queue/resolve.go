package queue

import (
	"math/bits"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Share is what a queue has of one pool.
type Share struct {
	Guarantee resource.Vector
	// Max holds resource.Unlimited for each resource that nothing caps, so that
	// use left over from a larger cluster never blocks work.
	Max resource.Vector
}

// Resolve returns every queue's share, by Index, of a pool ("" for the nodes in
// none) whose nodes have total between them. A guarantee is never above its
// maximum, and siblings' guarantees never total more than their parent's.
func (t *Tree) Resolve(pool string, names resource.Names, total resource.Vector) []Share {
	r := resolver{pool: pool, names: names, total: total, enforced: true}
	r.absolute = func(_ int, amount resource.Amount) resource.Amount { return amount }
	return r.resolve(t)
}

type resolver struct {
	pool  string
	names resource.Names
	total resource.Vector
	// absolute converts a stated amount of a resource to the scale of total.
	absolute func(at int, amount resource.Amount) resource.Amount
	// enforced makes the stated shares consistent, as the scheduler needs them.
	enforced bool
}

func (r *resolver) resolve(t *Tree) []Share {
	width := len(r.names)
	amounts := make(resource.Vector, 2*width*len(t.queues))
	shares := make([]Share, len(t.queues))
	for i := range shares {
		shares[i] = Share{Guarantee: amounts[:width:width], Max: amounts[width : 2*width : 2*width]}
		amounts = amounts[2*width:]
	}
	for at := range width {
		shares[0].Guarantee[at], shares[0].Max[at] = max(0, r.total.At(at)), resource.Unlimited
	}
	for _, q := range t.queues {
		if !q.IsLeaf() {
			r.resolveChildren(q, shares)
		}
	}
	return shares
}

func (r *resolver) resolveChildren(q *Queue, shares []Share) {
	capacities, stated := q.childCapacities(r.pool)
	parent := shares[q.Index]
	guarantees := make([]resource.Vector, len(q.Children))
	for i, child := range q.Children {
		guarantees[i] = shares[child.Index].Guarantee
	}
	r.divide(parent.Guarantee, capacities, guarantees)
	for _, child := range q.Children {
		share, limit := shares[child.Index], child.maxIn(r.pool, stated)
		for at, name := range r.names {
			share.Max[at] = r.maximum(at, parent.Max[at], limit.of(name))
			if !r.enforced {
				continue
			}
			share.Guarantee[at] = min(share.Guarantee[at], share.Max[at])
			// Only leaves are capped: a parent that opts out may have a child that opts back in.
			if child.NoPreemption && child.IsLeaf() {
				share.Max[at] = share.Guarantee[at]
			}
		}
	}
}

func (r *resolver) maximum(at int, parentMax resource.Amount, limit Portion) resource.Amount {
	switch {
	case limit.Unit == UnitAbsolute:
		return min(parentMax, r.absolute(at, resource.Amount(limit.Value)))
	case limit.Unit == UnitPercent && Decimal(limit.Value) < hundred:
		return scale(min(parentMax, max(0, r.total.At(at))), limit.Value, int64(hundred))
	}
	return parentMax
}

// divide shares a parent's guarantee among its children.
//
// A capacity that names some resources gets, of each of the others, the
// smallest fraction of the parent that it has of those it names. Otherwise a
// task that needs a port or some disk would never be inside its guarantee.
// The first round finds those fractions, and the second honours them.
func (r *resolver) divide(parent resource.Vector, capacities []Capacity, guarantees []resource.Vector) {
	implied := make([]int64, len(capacities))
	round := func() {
		for at := range r.names {
			r.divideOne(at, parent[at], capacities, implied, guarantees)
		}
	}
	round()
	for i, capacity := range capacities {
		implied[i] = r.smallestFraction(capacity, guarantees[i], parent)
	}
	if slices.Max(implied) > 0 {
		round()
	}
}

// fractionScale is the denominator of an implied fraction.
const fractionScale = 1 << 50

// smallestFraction ignores resources that are stated as zero or that the parent lacks.
func (r *resolver) smallestFraction(capacity Capacity, guarantee, parent resource.Vector) int64 {
	var smallest int64
	for at, name := range r.names {
		if capacity.ByResource[name].Value == 0 || guarantee[at] == 0 {
			continue
		}
		if fraction := int64(scale(fractionScale, int64(guarantee[at]), int64(parent[at]))); smallest == 0 || fraction < smallest {
			smallest = fraction
		}
	}
	return smallest
}

// divideOne shares one resource: absolute amounts first, then implied ones,
// then percentages of what those leave, and weights for the rest.
func (r *resolver) divideOne(at int, whole resource.Amount, capacities []Capacity, implied []int64, guarantees []resource.Vector) {
	name := r.names[at]
	claims := make([]Portion, len(capacities))
	var sums [UnitAbsolute + 1]int64
	// Siblings who share the resource by name leave none of it to be implied.
	sharedByName := slices.ContainsFunc(capacities, func(c Capacity) bool {
		return c.ByResource[name].Unit != UnitAbsolute && c.ByResource[name].Value > 0
	})
	leftOut := false
	for i, capacity := range capacities {
		claim := capacity.of(name)
		switch claim.Unit {
		case UnitAbsolute:
			claim.Value = int64(r.absolute(at, resource.Amount(claim.Value)))
		case UnitNone:
			leftOut = leftOut || capacity.Uses(UnitPercent)
			if !sharedByName {
				claim.Value = implied[i]
			}
		}
		claims[i] = claim
		sums[claim.Unit] += claim.Value
	}
	rest := whole
	// give hands out pot to the claims in one unit, where all of pot is outOf.
	give := func(unit Unit, pot resource.Amount, outOf int64) {
		for i, claim := range claims {
			if claim.Unit == unit {
				guarantees[i][at] = scale(pot, claim.Value, outOf)
				rest -= guarantees[i][at]
			}
		}
	}
	give(UnitAbsolute, min(rest, resource.Amount(sums[UnitAbsolute])), sums[UnitAbsolute])
	give(UnitNone, min(rest, scaleUp(whole, min(sums[UnitNone], fractionScale), fractionScale)), sums[UnitNone])
	percentOutOf := int64(hundred)
	// With a sibling's percentage left out, these fall short of 100 by what it was just given.
	if r.enforced && sums[UnitPercent] > percentOutOf || leftOut && !sharedByName && sums[UnitWeight] == 0 {
		percentOutOf = sums[UnitPercent]
	}
	give(UnitPercent, rest, percentOutOf)
	give(UnitWeight, max(0, rest), sums[UnitWeight])
}

// scale returns amount*numerator/denominator rounded down, at most Unlimited,
// and 0 for a denominator of 0. No argument may be negative.
func scale(amount resource.Amount, numerator, denominator int64) resource.Amount {
	quotient, _ := mulDiv(amount, numerator, denominator)
	return quotient
}

// scaleUp is scale rounded up.
func scaleUp(amount resource.Amount, numerator, denominator int64) resource.Amount {
	quotient, inexact := mulDiv(amount, numerator, denominator)
	if inexact {
		return min(quotient+1, resource.Unlimited)
	}
	return quotient
}

func mulDiv(amount resource.Amount, numerator, denominator int64) (quotient resource.Amount, inexact bool) {
	if denominator == 0 {
		return 0, false
	}
	high, low := bits.Mul64(uint64(amount), uint64(numerator))
	if high >= uint64(denominator) {
		return resource.Unlimited, false
	}
	exact, remainder := bits.Div64(high, low, uint64(denominator))
	return resource.Amount(min(exact, uint64(resource.Unlimited))), remainder != 0
}
