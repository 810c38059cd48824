package mirror

import (
	"encoding/json"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// This file indexes nodes by their attributes, so that a task with constraints is
// not tested on the thousands of nodes that it has ruled out. An index may list too
// many nodes, since the fit test has the last word, but never too few.

// maxFilters bounds the filters that a pool keeps for reuse.
const maxFilters = 4096

// attribute lists the nodes that have each value of an attribute. A pool keeps
// one only for the attributes that constraints have named.
type attribute map[string][]int

func (p *Pool) attribute(name string) attribute {
	a := p.attributes[name]
	if a == nil {
		a = attribute{}
		for _, n := range p.Nodes {
			if n != nil {
				a.enter(n, name)
			}
		}
		p.attributes[name] = a
	}
	return a
}

func (a attribute) enter(n *Node, name string) {
	for _, value := range n.Values(name) {
		a[value] = append(a[value], n.Index)
	}
}

func (p *Pool) list(n *Node) {
	for name, a := range p.attributes {
		a.enter(n, name)
	}
	p.markReserved(n, true)
}

func (p *Pool) unlist(n *Node) {
	for name, a := range p.attributes {
		for _, value := range n.Values(name) {
			if a[value] = lists.Without(a[value], n.Index); len(a[value]) == 0 {
				delete(a, value)
			}
		}
	}
	p.markReserved(n, false)
}

func (p *Pool) markReserved(n *Node, reserved bool) {
	for _, role := range n.Resources.Roles() {
		set := p.Reserved[role]
		set.Put(n.Index, reserved)
		p.Reserved[role] = set
	}
	for _, b := range n.Bookings {
		set := p.booked[b.Spec.Name]
		set.Put(n.Index, reserved)
		p.booked[b.Spec.Name] = set
	}
	p.attributesVersion++
	p.Packer.Reclass(n.Index)
}

// where is the part of a configuration that the index of attributes goes by.
type where struct {
	// Role is set only if it asks for dedicated nodes.
	Role        string
	Constraints []job.Constraint
}

// whereOf spells out a configuration's where, such that equal ones read the same.
func whereOf(c *state.Config) string {
	if len(c.Constraints) == 0 {
		return ""
	}
	w := where{Constraints: c.Constraints}
	if c.Dedicated() {
		w.Role = c.Role
	}
	// Plain strings and integers always encode.
	text, _ := json.Marshal(w)
	return string(text)
}

// filter is the nodes whose attributes suit some constraints.
type filter struct {
	rules   where
	where   string
	pool    *Pool
	passing nodeset.Set
	version uint64 // the pool's attributesVersion, when passing was worked out
}

func (p *Pool) filter(where string) *filter {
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
	if p := f.pool; f.version != p.attributesVersion {
		f.version, f.passing = p.attributesVersion, f.undedicated()
		for _, constraint := range f.rules.Constraints {
			p.constrain(&f.passing, constraint)
		}
	}
	return f.passing
}

// undedicated returns the nodes that are not set aside for other work.
func (f *filter) undedicated() nodeset.Set {
	var set nodeset.Set
	for value, nodes := range f.pool.attribute(job.DedicatedAttribute) {
		owner, _, _ := strings.Cut(value, "/")
		if f.rules.Role == "" || owner == f.rules.Role || owner == "*" {
			set.PutAll(nodes, true)
		}
	}
	if f.rules.Role != "" {
		return set
	}
	all := nodeset.First(len(f.pool.Nodes))
	all.Drop(set)
	return all
}

// constrain takes the nodes that fail a constraint's `in` or `notIn`, or lack the
// attribute of its `limit`, out of a set.
func (p *Pool) constrain(set *nodeset.Set, constraint job.Constraint) {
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
