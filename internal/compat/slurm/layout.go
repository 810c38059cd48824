package slurm

// Slurm's users ask for tasks, and Slurm finds nodes for them. A member of a gang
// is on one node, so the number of nodes is settled here, before submission: it is
// the fewest of the cluster's nodes that could hold the job if they were empty.
// With nodes of 32 cpus, -n 48 is two members of 24.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// The attributes that have a node's name, the model of its GPUs, and by custom its rack.
const hostAttribute, modelAttribute, rackAttribute = "node", "model", "rack"

// layout is where a job may run, and its part on each node.
type layout struct {
	members     []member
	constraints []*stintv1.Constraint
	// warning is set if no nodes of the cluster could take it.
	warning string
	inRacks bool
}

// layOut looks at a first page of nodes, which settles nearly every job, and only then at all.
func (c *command) layOut(ctx context.Context, s *sizes, pool string) (layout, error) {
	request := &stintv1.ListNodesRequest{Pool: pool, PageSize: 64}
	outside := func(n *stintv1.Node) bool { return n.GetPool() != pool }
	least, _, err := s.nodeRange()
	if err != nil {
		return layout{}, err
	}
	if s.features == "" && s.gpuType == "" && len(s.named) == 0 && !s.takesWholeNodes() {
		page, err := c.api.ListNodes(ctx, request)
		if err != nil {
			return layout{}, err
		}
		if l, err := s.layOut(slices.DeleteFunc(page.GetNodes(), outside)); page.GetNextPageToken() == "" || err == nil && l.warning == "" && len(l.members) == least {
			return l, err
		}
	}
	request.PageSize = 5000
	nodes, err := client.Collect(c.api.Nodes(ctx, request))
	if err != nil {
		return layout{}, err
	}
	return s.layOut(slices.DeleteFunc(nodes, outside))
}

func (s *sizes) takesWholeNodes() bool { return s.exclusive || s.memPer == "mem" && s.mem == 0 }

var errNoSuchNodes = errors.New("Requested node configuration is not available") //nolint:staticcheck // Slurm's words

func (s *sizes) layOut(nodes []*stintv1.Node) (l layout, err error) {
	least, most, err := s.nodeRange()
	if err != nil {
		return l, err
	}
	all := nodes
	l.inRacks = slices.ContainsFunc(nodes, func(n *stintv1.Node) bool { return n.GetAttributes()[rackAttribute] != "" })
	if nodes, l.constraints, err = s.eligible(nodes, least); err != nil {
		return l, err
	}
	n, fitting := least, s.fitting(nodes, s.member(least, 0))
	for more := least + 1; len(fitting) < n && more <= min(most, len(nodes)); more++ {
		if s.member(more, 0) == s.member(more-1, 0) && more > least+1 {
			continue // the same nodes fit, and were too few
		}
		if found := s.fitting(nodes, s.member(more, 0)); len(found) >= more {
			n, fitting = more, found
		}
	}
	if len(fitting) < n {
		// As in Slurm, only a lack of cpus or of nodes lets a job wait for the cluster to grow.
		smallest := s.member(max(least, min(most, len(nodes))), 0)
		smallest.cpus = 0
		if (len(all) > 0 || s.takesWholeNodes()) && len(s.fitting(nodes, smallest)) == 0 {
			return l, fmt.Errorf("%w: no node has %s; `sinfo -Nl` shows what they have", errNoSuchNodes, s.describe(smallest))
		}
		l.warning = fmt.Sprintf("the job needs %s on each of %d nodes, and %d have that; it waits until there are enough", s.describe(s.member(n, 0)), n, len(fitting))
	}
	if n > job.MaxGangSize {
		return l, fmt.Errorf("a job has at most %d nodes; ask for fewer", job.MaxGangSize)
	}
	for i := range n {
		l.members = append(l.members, s.member(n, i))
	}
	if s.takesWholeNodes() && len(fitting) > 0 {
		s.fillNodes(&l, nodes, fitting)
	}
	return l, nil
}

// eligible returns the nodes that pass --exclude, --nodelist, --constraint and the type of GPU, and constraints that say the same.
func (s *sizes) eligible(nodes []*stintv1.Node, least int) (_ []*stintv1.Node, constraints []*stintv1.Constraint, err error) {
	for _, name := range s.named {
		if !slices.ContainsFunc(nodes, func(n *stintv1.Node) bool { return n.GetName() == name }) {
			return nil, nil, fmt.Errorf("--nodelist: the partition has no node %.60q; `sinfo -N` lists them", name)
		}
	}
	// narrow keeps the nodes that pass a test of their attributes' values, and
	// says so by those values if it can, so that nodes which join later count too.
	narrow := func(byValues bool, passes func(has func(feature string) bool) bool, attribute string) {
		matched := map[string][]string{}
		kept := slices.DeleteFunc(slices.Clone(nodes), func(n *stintv1.Node) bool {
			return !passes(func(feature string) bool {
				name, value := attributeWith(n, feature, attribute)
				if name != "" && !slices.Contains(matched[name], value) {
					matched[name] = append(matched[name], value)
				}
				return name != ""
			})
		})
		constraint := byName(kept)
		for name, values := range matched {
			if byValues && len(matched) == 1 {
				constraint = &stintv1.Constraint{Attribute: name, In: values}
			}
		}
		constraints, nodes = append(constraints, constraint), kept
	}
	if s.features != "" {
		if _, err := syntax.MatchFeatures(s.features, func(string) bool { return false }); err != nil {
			return nil, nil, optionError("constraint", err)
		}
		narrow(!strings.ContainsAny(s.features, "&,!"), func(has func(string) bool) bool {
			match, _ := syntax.MatchFeatures(s.features, has)
			return match
		}, "")
		if len(nodes) == 0 {
			return nil, nil, fmt.Errorf("Invalid feature specification: no node has %.60q; `sinfo -o '%%N %%f'` shows their features", s.features) //nolint:staticcheck // Slurm's words
		}
	}
	if s.gpuType != "" {
		if narrow(true, func(has func(string) bool) bool { return has(s.gpuType) }, modelAttribute); len(nodes) == 0 {
			return nil, nil, fmt.Errorf("%w: no node has GPUs of the type %.60q; `sinfo -o '%%N %%G'` shows theirs", errNoSuchNodes, s.gpuType)
		}
	}
	if len(s.excluded) > 0 {
		constraints = append(constraints, &stintv1.Constraint{Attribute: hostAttribute, NotIn: s.excluded})
	}
	among := func(names []string, n *stintv1.Node) bool {
		_, found := slices.BinarySearchFunc(names, n.GetName(), syntax.CompareHosts)
		return found
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(n *stintv1.Node) bool {
		return among(s.excluded, n) || len(s.named) >= least && !among(s.named, n)
	}), constraints, nil
}

// attributeWith returns the attribute and value by which a node has a feature, in any letter case:
// a value that is the feature, an attribute of that name, or its GPUs' model. It looks at only one if that is given.
func attributeWith(n *stintv1.Node, feature, only string) (name, value string) {
	for _, name := range slices.Sorted(maps.Keys(n.GetAttributes())) {
		for value := range strings.SplitSeq(n.GetAttributes()[name], ",") {
			if (only == "" || only == name) &&
				(strings.EqualFold(value, feature) || strings.EqualFold(name, feature) && value != "false" || name == modelAttribute && isModel(value, feature)) {
				return name, value
			}
		}
	}
	return "", ""
}

// isModel matches whole words in any letter case, so a100 is an "NVIDIA A100-SXM4-40GB" and a10 is not.
func isModel(model, wanted string) bool {
	words := func(text string) string {
		return " " + strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune(" -_", r) }), " ") + " "
	}
	return model != "" && strings.Contains(words(model), words(wanted))
}

func byName(nodes []*stintv1.Node) *stintv1.Constraint {
	constraint := &stintv1.Constraint{Attribute: hostAttribute}
	for _, n := range nodes {
		constraint.In = append(constraint.In, n.GetName())
	}
	return constraint
}

// resources returns what a member asks for. The first has the job's licences.
func (s *sizes) resources(m member, first bool) map[string]float64 {
	amounts := map[string]float64{resource.CPUs: float64(m.cpus), resource.Mem: float64(m.mem), resource.GPUs: float64(m.gpus)}
	for _, d := range s.others {
		amounts[d.Name] += float64(d.Count)
	}
	if first {
		for _, d := range s.licenses {
			amounts[d.Name] += float64(d.Count)
		}
	}
	maps.DeleteFunc(amounts, func(_ string, amount float64) bool { return amount == 0 })
	return amounts
}

func (s *sizes) describe(m member) string {
	var parts []string
	for name, amount := range s.resources(m, true) {
		parts = append(parts, fmt.Sprintf("%s:%.0f", name, amount))
	}
	slices.Sort(parts)
	return cmp.Or(strings.Join(parts, ";"), "the features asked for")
}

func (s *sizes) fitting(nodes []*stintv1.Node, m member) []*stintv1.Node {
	needed := s.resources(m, true)
	return slices.DeleteFunc(slices.Clone(nodes), func(n *stintv1.Node) bool {
		for name, amount := range needed {
			if n.GetCapacity()[name] < amount {
				return true
			}
		}
		return false
	})
}

// fillNodes grows the members to whole nodes, of the commonest size among those
// that fit. They must stay off larger ones, which they would share.
func (s *sizes) fillNodes(l *layout, nodes, fitting []*stintv1.Node) {
	sizeOf := func(n *stintv1.Node) (size member) {
		if s.exclusive {
			size.cpus, size.gpus = int(n.GetCapacity()[resource.CPUs]), int(n.GetCapacity()[resource.GPUs])
		}
		if s.memPer == "mem" && s.mem == 0 {
			size.mem = int64(n.GetCapacity()[resource.Mem])
		}
		return size
	}
	// Machines of one kind differ a little in memory, so that sets none apart.
	kindOf := func(n *stintv1.Node) [2]int { return [2]int{sizeOf(n).cpus, sizeOf(n).gpus} }
	counts, best := map[[2]int]int{}, kindOf(fitting[0])
	for _, n := range fitting {
		if counts[kindOf(n)]++; counts[kindOf(n)] > counts[best] {
			best = kindOf(n)
		}
	}
	if counts[best] >= len(l.members) {
		fitting = slices.DeleteFunc(fitting, func(n *stintv1.Node) bool { return kindOf(n) != best })
	}
	whole := sizeOf(fitting[0])
	for _, n := range fitting {
		size := sizeOf(n)
		whole.cpus, whole.gpus, whole.mem = min(whole.cpus, size.cpus), min(whole.gpus, size.gpus), min(whole.mem, size.mem)
	}
	for i := range l.members {
		m := &l.members[i]
		m.cpus, m.gpus, m.mem = max(m.cpus, whole.cpus), max(m.gpus, whole.gpus), max(m.mem, whole.mem)
	}
	if len(s.fitting(nodes, l.members[0])) > len(fitting) {
		l.constraints = append(l.constraints, byName(fitting))
	}
}
