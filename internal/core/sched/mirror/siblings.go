package mirror

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
)

// valueCounts counts a job's occupants by the values of one attribute. It is made
// when a rule first asks, and made again after any node's attributes have changed.
type valueCounts struct {
	attribute string
	counts    map[string]int
	version   uint64 // the cluster's attributesVersion

	// full is the pool's nodes with a value that has reached limit, unless stale.
	full  nodeset.Set
	pool  *Pool
	limit int
	stale bool
}

func (v *valueCounts) note(n *Node, change int) {
	for _, value := range n.Values(v.attribute) {
		before := v.counts[value]
		v.counts[value] += change
		if change > 0 && v.pool != nil && before+change == v.limit {
			v.full.PutAll(v.pool.attribute(v.attribute)[value], true)
		}
		v.stale = v.stale || change < 0 && before == v.limit
	}
}

// note counts an occupant or a task on trial onto a node, or off it.
func (j *Job) note(n *Node, change int) {
	if j.onNode != nil {
		if j.onNode[n] += change; j.onNode[n] == 0 {
			delete(j.onNode, n)
		}
	}
	for _, v := range j.byValue {
		v.note(n, change)
	}
}

// countByNode makes the job count its occupants by node from now on, which the
// rules on siblings and OnNode need. No trial may be under way.
func (j *Job) countByNode() {
	if j.onNode == nil {
		j.onNode = map[*Node]int{}
		for _, o := range j.Occupants {
			if !o.IsAllocation() || o.Allocation.Beside == 0 {
				j.onNode[o.Node]++
			}
		}
	}
}

// OnNode returns how many of a service's occupants are on a node.
func (j *Job) OnNode(n *Node) int { return j.onNode[n] }

// On returns how many of the job's occupants are on nodes with a value of an attribute.
func (j *Job) On(attribute, value string) int { return j.valueCounts(attribute).counts[value] }

func (j *Job) valueCounts(attribute string) *valueCounts {
	var version uint64
	for _, p := range j.cluster.Pools {
		version += p.attributesVersion
	}
	if len(j.byValue) > 0 && j.byValue[0].version != version {
		j.byValue = nil
	}
	if at := slices.IndexFunc(j.byValue, func(v *valueCounts) bool { return v.attribute == attribute }); at >= 0 {
		return j.byValue[at]
	}
	v := &valueCounts{attribute: attribute, counts: map[string]int{}, version: version}
	for n, occupants := range j.onNode {
		v.note(n, occupants)
	}
	j.byValue = append(j.byValue, v)
	return v
}

// DropAtLimit narrows a selection to the nodes that the job's `limit` constraints still allow.
func (j *Job) DropAtLimit(nodes nodeset.Selection, config *Config) nodeset.Selection {
	for i := range config.Constraints {
		limit, p := &config.Constraints[i], config.Shape.Pool
		if limit.Limit == 0 {
			continue
		}
		v := j.valueCounts(limit.Attribute)
		if v.stale || v.pool != p || v.limit != limit.Limit {
			v.full, v.pool, v.limit, v.stale = nil, p, limit.Limit, false
			for value, occupants := range v.counts {
				if occupants >= v.limit {
					v.full.PutAll(p.attribute(v.attribute)[value], true)
				}
			}
		}
		nodes = nodes.Drop(v.full)
	}
	return nodes
}
