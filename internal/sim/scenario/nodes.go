package scenario

import (
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/strict"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

type nodeGroup struct {
	workload.Node
	count *int
}

func nodeGroupType() strict.Type[nodeGroup] {
	type g = nodeGroup
	text := strict.String()
	return strict.Object(nil,
		strict.NewField("name", text, func(g *g) *string { return &g.Name }, "It names the node, or with count is the start of their names.").Required(),
		strict.NewField("count", strict.Pointer(strict.Int()), func(g *g) **int { return &g.count }, "How many, numbered from 1."),
		strict.NewField("resources", resourcesType(), func(g *g) *resource.Resources { return &g.Resources }, "Write it as in {cpus: 8, mem: 32GiB}.").Required(),
		strict.NewField("attributes", attributesType(), func(g *g) *map[string][]string { return &g.Attributes }, "What constraints match."),
		strict.NewField("pool", text, func(g *g) *string { return &g.Pool }, "The pool that it is in."),
	)
}

func attributesType() strict.Type[map[string][]string] {
	return strict.Map(strict.List(strict.String()))
}

// ReadNodes reads a file that holds what a scenario has under nodes.
func ReadNodes(file, text string) ([]workload.Node, error) {
	roots, err := strict.ParseWithin(file, text, maxFileItems)
	if err != nil {
		return nil, err
	}
	var groups []strict.Node
	for _, root := range roots {
		if nodes, ok := root.Get("nodes"); ok {
			root = nodes
		}
		items, err := root.Items()
		if err != nil {
			return nil, root.Errorf("this is no list of nodes; give one as in a scenario, or in openb or SLS form")
		}
		groups = append(groups, items...)
	}
	return decodeNodes(groups)
}

func decodeNodes(groups []strict.Node) ([]workload.Node, error) {
	var nodes []workload.Node
	lines, groupType := map[string]int{}, nodeGroupType()
	for _, at := range groups {
		var group nodeGroup
		if err := groupType.Decode(at, &group); err != nil {
			return nil, err
		}
		count := 1
		if group.count != nil {
			count = *group.count
		}
		if count < 0 || len(nodes)+count > workload.MaxNodes {
			return nil, at.Errorf("count is %d; a simulation may have from 0 to %d nodes in all", count, workload.MaxNodes)
		}
		group.Resources = withPorts(group.Resources)
		for n := 1; n <= count; n++ {
			node := group.Node
			if group.count != nil {
				node.Name += strconv.Itoa(n)
			}
			if err := job.CheckName("name", "node name", node.Name); err != nil {
				return nil, at.Locate(err)
			}
			if line, repeated := lines[node.Name]; repeated {
				return nil, at.Errorf("there is already a node %s, from line %d; rename one", node.Name, line)
			}
			lines[node.Name] = at.Position().Line
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}

// withPorts gives a node that states no ports those that an agent offers by default.
func withPorts(stated resource.Resources) resource.Resources {
	ports := resource.Resource{Name: resource.Ports, Kind: resource.KindRanges, Ranges: resource.Ranges{{Begin: 20000, End: 32000}}}
	return resource.Resources{ports}.Override(stated)
}

// resourcesType is what a node offers, in the text form or as a mapping whose
// entries are items of it: {cpus: 8, "cpus(shop)": 2, ports: [80-89]}.
func resourcesType() strict.Type[resource.Resources] {
	return strict.Type[resource.Resources]{Decode: func(n strict.Node, into *resource.Resources) error {
		if !n.IsMap() {
			return strict.Scalar("resources", parseResources).Decode(n, into)
		}
		entries, err := n.Entries()
		if err != nil {
			return err
		}
		*into = resource.Resources{}
		for _, entry := range entries {
			if entry.Value.IsNull() {
				return entry.Key.Errorf("%.60q has no amount; write it as in {cpus: 8, mem: 32GiB}, with a space after each colon", entry.Name)
			}
			var values []string
			if err := strict.List(strict.String()).Decode(entry.Value, &values); err != nil {
				return err
			}
			value := strings.Join(values, ",")
			if entry.Value.IsList() || entry.Name == resource.Ports && strings.Contains(value, "-") && !strings.HasPrefix(value, "[") {
				value = "[" + value + "]"
			}
			one, err := parseResources(entry.Name + ":" + value)
			if err != nil {
				return entry.Key.Errorf("%v", err)
			}
			*into = into.Add(one)
		}
		return n.Locate(into.Validate())
	}}
}

func parseResources(text string) (resource.Resources, error) {
	resources, err := resource.ParseResources(text, "")
	if err != nil {
		return nil, err
	}
	for _, r := range resources {
		if err := resource.CheckName(r.Name); err != nil {
			return nil, err
		}
	}
	return resources, resources.Validate()
}
