package resource

import "slices"

// Resources is what a node offers, each pair of name and role at most once.
// An entry may be empty, as in "gpus:0": that counts for nothing, except that
// it lets Override remove a name. Methods never write to their operands.
type Resources []Resource

// Add returns the sum. Ranges and sets are joined.
func (r Resources) Add(other Resources) Resources {
	sum := slices.Clone(r)
	for _, addend := range other {
		sum.merge(addend)
	}
	return sum.filter(nil)
}

// merge adds one resource in place, and returns the entry that holds it.
func (r *Resources) merge(addend Resource) Resource {
	i := slices.IndexFunc(*r, addend.sameSlot)
	if i < 0 {
		*r = append(*r, addend)
		return addend
	}
	(*r)[i] = (*r)[i].plus(addend)
	return (*r)[i]
}

// Sub returns what is left of r without other, role by role, stopping at zero.
func (r Resources) Sub(other Resources) Resources {
	rest := slices.Clone(r)
	for _, taken := range other {
		if i := slices.IndexFunc(rest, taken.sameSlot); i >= 0 {
			rest[i] = rest[i].minus(taken)
		}
	}
	return rest.filter(nil)
}

// Contains reports whether r has all of other, role by role.
func (r Resources) Contains(other Resources) bool { return len(other.Sub(r)) == 0 }

// Equal reports whether the two offer the same, in whatever order.
func (r Resources) Equal(other Resources) bool { return r.Contains(other) && other.Contains(r) }

// Quantities returns the totals over all roles. Ranges and sets count their members.
func (r Resources) Quantities() Quantities {
	totals := Quantities{}
	for _, entry := range r {
		if !entry.isEmpty() {
			totals[entry.Name] += entry.Amount()
		}
	}
	return totals
}

// Roles returns, in alphabetical order, the roles that have something reserved.
func (r Resources) Roles() []string {
	var roles []string
	for _, entry := range r {
		if entry.Role != "" && !entry.isEmpty() {
			roles = append(roles, entry.Role)
		}
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

// ForRole returns just what is reserved for a role; for "", what is unreserved.
func (r Resources) ForRole(role string) Resources {
	return r.filter(func(entry Resource) bool { return entry.Role == role })
}

// RangesOf returns the union of the ranges with a name, over all roles.
func (r Resources) RangesOf(name string) Ranges {
	var union Ranges
	for _, entry := range r {
		if entry.Name == name {
			union = union.Add(entry.Ranges)
		}
	}
	return union
}

// Override returns r with every name that other gives replaced, in all roles.
func (r Resources) Override(other Resources) Resources {
	kept := r.filter(func(entry Resource) bool {
		return !slices.ContainsFunc(other, func(given Resource) bool { return given.Name == entry.Name })
	})
	return append(kept, other.filter(nil)...)
}

// filter returns the entries that are not empty and that keep, if given, accepts.
func (r Resources) filter(keep func(Resource) bool) Resources {
	var kept Resources
	for i, entry := range r {
		if !entry.isEmpty() && (keep == nil || keep(entry)) {
			kept = append(slices.Grow(kept, len(r)-i), entry)
		}
	}
	return kept
}

// String returns Mesos's text form, "cpus:2; ports(shop):[80-89]", or "{}".
func (r Resources) String() string { return joinPairs(r.filter(nil), Resource.String) }
