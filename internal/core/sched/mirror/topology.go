package mirror

// A gang with a topology is placed like any other, but in one set of nodes at a
// time: a domain, such as a rack. Counting what each node could take picks the
// domains that are worth a trial, and the trial has the last word.
//
// Say that racks have room for 2, 5 and 8 tasks. A gang of 4 tries the rack of 5
// first, which leaves the larger for a larger gang. One of 10 that only prefers a
// rack fills that of 8, and then the one that fits the rest best, that of 2.

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Survey is how a caller of PlaceGroup sees the nodes, and chooses among domains.
type Survey struct {
	// Nodes selects those that are worth counting on, and Copies is the most
	// tasks like the one given that its chooser might put on a node.
	Nodes  func(*Shape) nodeset.Selection
	Copies func(*Node, Pending) int
	// OnlyRequired leaves out the levels that are preferred.
	OnlyRequired bool
	// Cost, if set, prices the trial just made, and the cheapest domain is taken. Else
	// it is the tightest. Compared, if set, bounds how many are priced, the emptiest first.
	Cost     func() Cost
	Compared int
}

// Cost is compared from its first number on.
type Cost [3]float64

// Apart reports whether a node lies outside the domain that is being tried.
func (j *Job) Apart(id state.NodeID) bool {
	domain := j.cluster.Trial.Domain
	return domain != nil && !domain.Has(j.cluster.nodes[id].Index)
}

// counted is a node with how many tasks of each of a gang's configurations it could take.
type counted struct {
	*Node
	copies []int
}

// domain is some nodes, with their copies added up.
type domain struct {
	nodes  []counted
	copies []int
	// pieces is how many of the narrowest domains it is made of.
	pieces int
}

func (d *domain) add(nodes ...counted) {
	for _, n := range nodes {
		if d.nodes = append(d.nodes, n); d.copies == nil {
			d.copies = make([]int, len(n.copies))
		}
		for i, copies := range n.copies {
			d.copies[i] += copies
		}
	}
}

// takes returns how many of the tasks that are needed it could take.
func (d domain) takes(need []int) (tasks int) {
	for i, copies := range d.copies {
		tasks += min(copies, need[i])
	}
	return tasks
}

func (d domain) holds(need []int) bool { return d.takes(need) == domain{copies: need}.takes(need) }

func tighter(a, b domain) int {
	return cmp.Or(cmp.Compare(a.pieces, b.pieces), slices.Compare(a.copies, b.copies))
}

// split divides a domain by the values of some attributes. A node that lacks one stands alone.
func (d domain) split(levels []string) (parts []domain) {
	byPath := map[string]domain{}
	for _, n := range d.nodes {
		var path string
		for _, level := range levels {
			path += cmp.Or(strings.Join(n.Values(level), ","), ","+n.Name) + "\x00"
		}
		part := byPath[path]
		part.add(n)
		part.pieces, byPath[path] = 1, part
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		parts = append(parts, byPath[path])
	}
	return parts
}

// fewest returns the fewest of a domain's parts, level by level, that hold what is needed.
func (d domain) fewest(levels []string, need []int) (chosen domain) {
	if len(levels) == 0 {
		return d
	}
	need = slices.Clone(need)
	for parts := d.split(levels[:1]); len(parts) > 0; {
		var enough []domain
		largest := 0
		for i, part := range parts {
			if part.holds(need) {
				enough = append(enough, part.fewest(levels[1:], need))
			} else if part.takes(need) > parts[largest].takes(need) {
				largest = i
			}
		}
		last, part := len(enough) > 0, parts[largest]
		if last {
			part = slices.MinFunc(enough, tighter)
		}
		chosen.add(part.nodes...)
		if chosen.pieces += part.pieces; last {
			break
		}
		for i := range need {
			need[i] = max(need[i]-part.copies[i], 0)
		}
		parts = slices.Delete(parts, largest, largest+1)
	}
	return chosen
}

func (g Group) survey() (all domain, need []int) {
	parts, at := Parts(g.Tasks), map[*Node]int{}
	var nodes []counted
	var set nodeset.Set
	for i, part := range parts {
		need = append(need, len(part))
		sh := part[0].Config.Shape
		g.Survey.Nodes(sh).Into(&set)
		for n := range sh.Pool.Each(set) {
			copies := g.Survey.Copies(n, part[0])
			if copies == 0 {
				continue
			}
			if _, known := at[n]; !known {
				at[n], nodes = len(nodes), append(nodes, counted{n, make([]int, len(parts))})
			}
			nodes[at[n]].copies[i] = copies
		}
	}
	all.add(nodes...)
	return all, need
}

// placeInDomains tries the narrowest domains first, and then ever wider ones up to those required.
func (t *Trial) placeInDomains(g Group, memory []Placement, choose Chooser) (placements []Placement, placed bool) {
	topology, mark := g.Tasks[0].Config.Topology, t.Mark()
	if g.Survey.OnlyRequired {
		topology.Prefer = nil
	}
	try := func(d domain) bool {
		t.Undo(mark)
		t.Domain = nodeset.Set{}
		for _, n := range d.nodes {
			t.Domain.Put(n.Index, true)
		}
		placements, placed = t.placeInSomeOrder(g, memory, choose)
		t.Domain = nil
		return placed
	}
	all, need := g.survey()
	var wide []domain
	for depth := len(topology.Prefer); depth >= 0; depth-- {
		wide = all.split(slices.Concat(topology.Require, topology.Prefer[:depth]))
		enough := slices.DeleteFunc(slices.Clone(wide), func(d domain) bool { return !d.holds(need) })
		var narrowed []domain
		for i := 0; depth < len(topology.Prefer) && i < len(enough); i++ {
			narrowed = append(narrowed, enough[i].fewest(topology.Prefer[depth:], need))
		}
		if g.Survey.choose(narrowed, try) || g.Survey.choose(enough, try) {
			return placements, true
		}
	}
	// The best that can be done is what a caller tells its user.
	if len(wide) > 0 {
		try(slices.MaxFunc(wide, func(a, b domain) int { return a.takes(need) - b.takes(need) }))
	}
	return placements, placed
}

// choose leaves the trial of the best domain in place, and reports whether any would do.
func (s *Survey) choose(domains []domain, try func(domain) bool) bool {
	slices.SortStableFunc(domains, tighter)
	if s.Cost == nil {
		return slices.ContainsFunc(domains, try)
	}
	if s.Compared > 0 && len(domains) > s.Compared {
		slices.SortStableFunc(domains, func(a, b domain) int { return cmp.Compare(b.idle(), a.idle()) })
	}
	best, priced := -1, 0
	var lowest Cost
	for i := 0; i < len(domains) && (s.Compared == 0 || priced < s.Compared); i++ {
		if !try(domains[i]) {
			continue
		}
		if cost := s.Cost(); best < 0 || slices.Compare(cost[:], lowest[:]) < 0 {
			best, lowest = i, cost
		}
		priced++
	}
	return best >= 0 && try(domains[best])
}

// idle returns how much of a domain is free, as a share of its pool.
func (d domain) idle() (share float64) {
	for _, n := range d.nodes {
		share += n.Pool.DominantShare(n.Future.Free)
	}
	return share
}
