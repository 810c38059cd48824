package queue

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Unknown is a percentage that depends on the size of the cluster.
const Unknown Decimal = -1

// percentScale stands for all of a resource while percentages are worked out,
// so that they are as exact on a small cluster as on a large one.
const percentScale = 1000 * int64(hundred)

// Percentages are a queue's guarantee and maximum as parts of a whole pool.
// Where they differ by resource, each is that of its largest.
type Percentages struct {
	Guarantee, Max Decimal
}

// Percentages returns, by Index, the shares of a pool as the operator stated
// them: unlike Resolve, it caps no guarantee at its maximum and no maximum at
// its guarantee. Without a total, what follows from absolute amounts is Unknown.
func (t *Tree) Percentages(pool string, total resource.Quantities) []Percentages {
	sized := len(total) > 0
	names := resource.Names(total.Names())
	if !sized {
		names = t.namedResources()
	}
	r := resolver{pool: pool, names: names, total: slices.Repeat(resource.Vector{resource.Amount(percentScale)}, len(names))}
	r.absolute = func(at int, amount resource.Amount) resource.Amount {
		return min(scale(amount, percentScale, int64(total[names[at]])), resource.MaxAmount)
	}
	shares := r.resolve(t)

	all := make([]Percentages, len(t.queues))
	all[0] = Percentages{hundred, hundred}
	// A max that names resources is judged on those, here and below: it leaves the others unlimited.
	lastNamedMax := make([]Capacity, len(t.queues))
	for _, q := range t.queues {
		capacities, stated := q.childCapacities(pool)
		absolute := slices.ContainsFunc(capacities, func(c Capacity) bool { return c.Uses(UnitAbsolute) })
		for i, child := range q.Children {
			share, limit := shares[child.Index], child.maxIn(pool, stated)
			if lastNamedMax[child.Index] = lastNamedMax[q.Index]; len(limit.ByResource) > 0 {
				lastNamedMax[child.Index] = limit
			}
			p := Percentages{largest(names, share.Guarantee, capacities[i]), largest(names, share.Max, lastNamedMax[child.Index])}
			if !sized && (absolute || all[q.Index].Guarantee == Unknown) && !capacities[i].IsNothing() {
				p.Guarantee = Unknown
			}
			if !sized && (limit.Uses(UnitAbsolute) || all[q.Index].Max == Unknown) && (limit.IsZero() || !limit.IsNothing()) {
				p.Max = Unknown
			}
			all[child.Index] = p
		}
	}
	return all
}

// largest returns the largest amount as a percentage, among the resources that
// stated names if there are any.
func largest(names resource.Names, amounts resource.Vector, stated Capacity) Decimal {
	most := resource.Amount(-1)
	for at, name := range names {
		if _, named := stated.ByResource[name]; named {
			most = max(most, amounts[at])
		}
	}
	if most < 0 {
		most = slices.Max(amounts)
	}
	const perDecimal = percentScale / int64(hundred)
	return Decimal((min(int64(most), percentScale) + perDecimal/2) / perDecimal)
}

// namedResources returns cpus, mem and whatever else the tree names.
func (t *Tree) namedResources() resource.Names {
	named := map[string]Portion{resource.CPUs: {}, resource.Mem: {}}
	for _, q := range t.queues {
		maps.Copy(named, q.Spec.Capacity.ByResource)
		maps.Copy(named, q.Spec.Max.ByResource)
		for _, share := range q.Spec.Pools {
			maps.Copy(named, share.Capacity.ByResource)
			maps.Copy(named, share.Max.ByResource)
		}
	}
	return slices.Sorted(maps.Keys(named))
}

// Warnings returns what is valid in the tree but unlikely to be meant, on a
// cluster of the given total, which may be nil.
func (t *Tree) Warnings(total resource.Quantities) []string {
	var warnings []string
	for i, p := range t.Percentages("", total) {
		switch q := t.queues[i]; {
		case p.Max != Unknown && p.Guarantee > p.Max:
			warnings = append(warnings, fmt.Sprintf("queue %s is guaranteed %s%% of the cluster but may use only %s%%; raise its max or lower its capacity", q.Path, p.Guarantee, p.Max))
		case q.IsLeaf() && q.NoPreemption && p.Guarantee == 0 && q.DefaultPool == "":
			warnings = append(warnings, fmt.Sprintf("queue %s has no guarantee and cannot borrow, since it is not preemptible; give it a capacity", q.Path))
		}
	}
	return warnings
}
