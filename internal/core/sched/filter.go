package sched

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// maxFilters bounds the filters that a pool keeps for reuse.
const maxFilters = 4096

// attribute lists the nodes that have each value of an attribute. A pool keeps
// one only for the attributes that constraints have named.
type attribute map[string][]int

func (p *pool) attribute(name string) attribute {
	a := p.attributes[name]
	if a == nil {
		a = attribute{}
		for _, n := range p.nodes {
			if n != nil {
				a.enter(n, name)
			}
		}
		p.attributes[name] = a
	}
	return a
}

func (a attribute) enter(n *node, name string) {
	for _, value := range n.values(name) {
		a[value] = append(a[value], n.index)
	}
}

// values returns the node's distinct values of an attribute.
func (n *node) values(name string) []string {
	values := n.record.Values(name)
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(value string) bool { return value == "" })
}

func (p *pool) class(n *node) {
	for name, a := range p.attributes {
		a.enter(n, name)
	}
	p.markReserved(n, true)
}

func (p *pool) unclass(n *node) {
	for name, a := range p.attributes {
		for _, value := range n.values(name) {
			if a[value] = without(a[value], n.index); len(a[value]) == 0 {
				delete(a, value)
			}
		}
	}
	p.markReserved(n, false)
}

func (p *pool) markReserved(n *node, reserved bool) {
	for _, role := range n.record.Resources.Roles() {
		set := p.reserved[role]
		set.Put(n.index, reserved)
		p.reserved[role] = set
	}
	p.classes++
	p.packer.Reclass(n.index)
}

// rules are the part of a configuration that says which nodes it may ever use.
type rules struct {
	// Role is set only if it asks for dedicated nodes.
	Role        string
	Constraints []job.Constraint
}

// whereOf spells out a configuration's rules, such that equal rules read the same.
func whereOf(c *state.Config) string {
	if len(c.Constraints) == 0 {
		return ""
	}
	r := rules{Constraints: c.Constraints}
	if c.Dedicated() {
		r.Role = c.Role
	}
	// Plain strings and integers always encode.
	where, _ := json.Marshal(r)
	return string(where)
}

// filter is the nodes that pass some rules.
type filter struct {
	rules
	where   string
	pool    *pool
	passing nodeset.Set
	classes uint64 // the pool's, when passing was worked out
}

func (p *pool) filter(where string) *filter {
	f := p.filters[where]
	if f == nil {
		if len(p.filters) >= maxFilters {
			clear(p.filters)
		}
		f = &filter{where: where, pool: p}
		if where != "" {
			_ = json.Unmarshal([]byte(where), &f.rules) // whereOf wrote it
		}
		p.filters[where] = f
	}
	return f
}

func (f *filter) nodes() nodeset.Set {
	if p := f.pool; f.classes != p.classes {
		f.classes, f.passing = p.classes, f.undedicated()
		for _, constraint := range f.Constraints {
			p.constrain(&f.passing, constraint)
		}
	}
	return f.passing
}

// undedicated returns the nodes that are not set aside for other work.
func (f *filter) undedicated() nodeset.Set {
	var set nodeset.Set
	dedicated := f.pool.attribute(job.DedicatedAttribute)
	if f.Role == "" {
		set = nodeset.First(len(f.pool.nodes))
		for _, nodes := range dedicated {
			set.PutAll(nodes, false)
		}
		return set
	}
	for _, constraint := range f.Constraints {
		for _, value := range constraint.In {
			owner, _, _ := strings.Cut(value, "/")
			if constraint.Attribute == job.DedicatedAttribute && (owner == f.Role || owner == "*") {
				set.PutAll(dedicated[value], true)
			}
		}
	}
	return set
}

// constrain takes the nodes that fail a constraint out of a set. Of a limit it
// only asks that they have the attribute.
func (p *pool) constrain(set *nodeset.Set, constraint job.Constraint) {
	a := p.attribute(constraint.Attribute)
	var matching nodeset.Set
	switch {
	case len(constraint.In) > 0:
		for _, value := range constraint.In {
			matching.PutAll(a[value], true)
		}
		set.Keep(matching)
	case constraint.Limit > 0:
		for _, nodes := range a {
			matching.PutAll(nodes, true)
		}
		set.Keep(matching)
	}
	for _, value := range constraint.NotIn {
		set.PutAll(a[value], false)
	}
}

// valueLimit counts a job's tasks and claims by the values of an attribute.
type valueLimit struct {
	attribute string
	limit     int
	pool      *pool
	counts    map[string]int
	// full is the nodes with a value that is at the limit, unless stale.
	full    nodeset.Set
	stale   bool
	classes uint64
}

func (l *valueLimit) note(n *node, change int) {
	for _, value := range n.values(l.attribute) {
		before := l.counts[value]
		l.counts[value] += change
		if change > 0 && before+change == l.limit {
			l.full.PutAll(l.pool.attribute(l.attribute)[value], true)
		}
		l.stale = l.stale || change < 0 && before == l.limit
	}
}

// atLimit returns the nodes on which a job may start no more tasks under a constraint.
func (j *jobEntry) atLimit(p *pool, constraint job.Constraint) nodeset.Set {
	j.limits = slices.DeleteFunc(j.limits, func(l *valueLimit) bool { return l.classes != l.pool.classes })
	at := slices.IndexFunc(j.limits, func(l *valueLimit) bool {
		return l.pool == p && l.attribute == constraint.Attribute && l.limit == constraint.Limit
	})
	if at < 0 {
		l := &valueLimit{attribute: constraint.Attribute, limit: constraint.Limit, pool: p, counts: map[string]int{}, classes: p.classes}
		for _, o := range j.occupants {
			l.note(o.node, 1)
		}
		for _, r := range j.requests {
			for _, c := range r.claims {
				l.note(c.node, 1)
			}
		}
		at, j.limits = len(j.limits), append(j.limits, l)
	}
	l := j.limits[at]
	if l.stale {
		l.full, l.stale = l.full[:0], false
		for value, n := range l.counts {
			if n >= l.limit {
				l.full.PutAll(p.attribute(l.attribute)[value], true)
			}
		}
	}
	return l.full
}

// dropAtLimit returns the nodes that a job's limit constraints do not rule out now.
func (j *jobEntry) dropAtLimit(nodes nodeset.Selection, v *variant) nodeset.Selection {
	for _, constraint := range v.limits {
		nodes = nodes.Drop(j.atLimit(v.shape.pool, constraint))
	}
	return nodes
}

func (j *jobEntry) belowLimit(n *node, v *variant) bool {
	return !slices.ContainsFunc(v.limits, func(constraint job.Constraint) bool { return j.atLimit(n.pool, constraint).Has(n.index) })
}
