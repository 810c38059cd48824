package queue

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// SumTolerance is how far, in points, siblings' percentages may be from 100.
const SumTolerance = Whole / 20

// checkShares checks each capacity and max of the queue by itself.
func (q *Queue) checkShares() error {
	if err := q.checkShare("", PoolShare{q.Spec.Capacity, q.Spec.Max}); err != nil {
		return err
	}
	for _, pool := range slices.Sorted(maps.Keys(q.Spec.Pools)) {
		share := q.Spec.Pools[pool]
		if err := q.checkShare(pool, share); err != nil {
			return err
		}
		if !q.CanUsePool(pool) && !share.Capacity.IsNothing() {
			return q.refuse(shareField(pool, "capacity"), "it has a capacity in pool %s, which it may not use; add that to poolAccess", pool)
		}
	}
	return nil
}

func (q *Queue) checkShare(pool string, share PoolShare) error {
	maxField := shareField(pool, "max")
	if err := cmp.Or(q.checkCapacity(shareField(pool, "capacity"), share.Capacity), q.checkCapacity(maxField, share.Max)); err != nil {
		return err
	}
	if share.Max.Uses(UnitWeight) {
		return q.refuse(maxField, "a max cannot be a weight; write a percentage or amounts")
	}
	for _, name := range share.Max.Names() {
		least, most := share.Capacity.of(name), share.Max.of(name)
		if least.Unit == UnitAbsolute && most.Unit == UnitAbsolute && least.Value > most.Value {
			return q.refuse(maxField+"."+name, "its max of %s %s is below its capacity of %s; raise the one or lower the other", most.Format(name), name, least.Format(name))
		}
	}
	return nil
}

func (q *Queue) checkCapacity(field string, c Capacity) error {
	if len(c.ByResource) == 0 && c.All.Unit != UnitAbsolute {
		if c.IsZero() {
			return nil
		}
		return q.checkPortion(field, "", c.All)
	}
	if c.All != (Portion{}) || len(c.ByResource) > resource.MaxNames {
		return q.refuse(field, "%s must be one percentage, one weight, or portions of up to %d named resources", field, resource.MaxNames)
	}
	for _, name := range c.Names() {
		if err := resource.CheckName(name); err != nil {
			return q.refuse(field+"."+name, "%s", err)
		}
		if err := q.checkPortion(field+"."+name, name, c.ByResource[name]); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) checkPortion(field, name string, p Portion) error {
	most := Portion{Unit: p.Unit}
	switch p.Unit {
	case UnitPercent:
		most.Value = int64(hundred)
	case UnitWeight:
		most.Value = int64(MaxDecimal)
	case UnitAbsolute:
		most.Value = int64(resource.MaxAmount)
	default:
		return q.refuse(field, "%s has no unit; write a percentage, a weight or an amount", field)
	}
	if p.Value < 0 || p.Value > most.Value {
		return q.refuse(field, "%s is %s; use 0 to %s", field, p.Format(name), most.Format(name))
	}
	return nil
}

// checkSums checks, in each pool and for each resource, that the percentages
// of the queue's children add up.
func (q *Queue) checkSums(pools []string) error {
	for _, pool := range slices.Concat([]string{""}, pools) {
		capacities, stated := q.childCapacities(pool)
		if q.IsLeaf() || pool != "" && !stated {
			continue
		}
		named := map[string]bool{"": true} // "" stands for every resource that none names
		for _, capacity := range capacities {
			for name := range capacity.ByResource {
				named[name] = true
			}
		}
		for _, name := range slices.Sorted(maps.Keys(named)) {
			if err := q.checkSum(pool, name, capacities); err != nil {
				return err
			}
		}
	}
	return nil
}

func (q *Queue) checkSum(pool, name string, capacities []Capacity) error {
	var sum Decimal
	var last *Queue
	restIsTaken := pool != "" // a pool may be left partly without guarantees
	for i, capacity := range capacities {
		switch portion := capacity.of(name); portion.Unit {
		case UnitPercent:
			sum += Decimal(portion.Value)
			if last == nil || portion.Value > 0 {
				last = q.Children[i]
			}
		case UnitWeight:
			restIsTaken = true
		case UnitNone:
			restIsTaken = restIsTaken || capacity.Uses(UnitPercent) || capacity.Uses(UnitWeight)
		}
	}
	nothingToShare := sum == 0 && !q.Spec.Capacity.IsZero() && q.Spec.Capacity.IsNothing()
	if last == nil || nothingToShare || sum <= hundred+SumTolerance && (restIsTaken || sum >= hundred-SumTolerance) {
		return nil
	}
	where, fix := "", "lower some"
	if name != "" {
		where = " for " + name
	}
	if pool != "" {
		where += " in pool " + pool
	}
	if sum < hundred {
		fix = "raise some, or give one a weight such as 1w to take the rest"
	}
	return refusal.Field(last.Field(shareField(pool, "capacity")), "the capacities of the children of %s sum to %s%%%s, not 100%%; %s", q.Path, sum, where, fix)
}

// shareField returns the path of "capacity" or "max" in a pool, within a queue.
func shareField(pool, name string) string {
	if pool == "" {
		return name
	}
	return "pools." + pool + "." + name
}
