package slurm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

const sinfoFlags = `all/a clusters|cluster/M= dead/d exact/e federation format/o= Format/O= help|usage hide iterate/i= json list-reasons/R local long/l noconvert Node/N
	nodes/n= noheader/h partition/p= responding/r sort/S= states|state/t= summarize/s verbose/v yaml`

// partition is a pool, or a leaf queue that was asked for by name, with its nodes.
type partition struct {
	name      string
	isDefault bool
	settings  *stintv1.QueueSpec
	nodes     []*stintv1.Node
}

// partitions returns those named, or else the default one and the pools.
func (c *command) partitions(ctx context.Context, names []string) (found []*partition, err error) {
	if err := c.connect(); err != nil {
		return nil, err
	}
	tree, err := c.api.GetQueueTree(ctx, &stintv1.GetQueueTreeRequest{})
	if err != nil {
		return nil, err
	}
	nodes, err := client.Collect(c.api.Nodes(ctx, &stintv1.ListNodesRequest{PageSize: 5000}))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(nodes, func(a, b *stintv1.Node) int { return syntax.CompareHosts(a.GetName(), b.GetName()) })
	byDefault, err := c.queueSettings(ctx, "")
	if err != nil {
		return nil, err
	}
	pools := []string{defaultPartition}
	for _, pool := range tree.GetPools() {
		if pool != "" && pool != defaultPartition {
			pools = append(pools, pool)
		}
	}
	if len(names) == 0 {
		names = pools
	}
	for _, name := range names {
		p, pool := &partition{name: name, isDefault: name == partitionOf(byDefault.GetDefaultPool()), settings: byDefault}, name
		if !slices.Contains(pools, name) {
			queue := leafNamed(tree, name)
			if queue == "" {
				continue
			}
			if p.settings, err = c.queueSettings(ctx, queue); err != nil {
				return nil, err
			}
			pool = partitionOf(p.settings.GetDefaultPool())
		}
		p.nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *stintv1.Node) bool { return partitionOf(n.GetPool()) != pool })
		found = append(found, p)
	}
	return found, nil
}

// nodeState returns Slurm's long and short words for how a node stands.
func nodeState(n *stintv1.Node) (long, short string) {
	busy := n.GetTasks() > 0
	switch takesWork := n.GetMaintenance() == "IN_SERVICE" || n.GetMaintenance() == "SCHEDULED"; {
	case !n.GetConnected():
		return "down*", "down*"
	case !takesWork && busy:
		return "draining", "drng"
	case !takesWork:
		return "drained", "drain"
	case !busy:
		return "idle", "idle"
	case usedCPUs(n) >= amount(n, resource.CPUs):
		return "allocated", "alloc"
	}
	return "mixed", "mix"
}

func amount(n *stintv1.Node, name string) int { return int(n.GetCapacity()[name]) }

func used(n *stintv1.Node, name string) int {
	return min(int(math.Ceil(n.GetUsed()[name])), amount(n, name))
}

func usedCPUs(n *stintv1.Node) int { return used(n, resource.CPUs) }

func nodeReason(n *stintv1.Node) string {
	switch long, _ := nodeState(n); long {
	case "down*":
		return "Not responding"
	case "draining", "drained":
		return strings.ToLower(n.GetMaintenance())
	}
	return "none"
}

func gresOf(n *stintv1.Node, count int) string {
	if amount(n, resource.GPUs) == 0 {
		return "(null)"
	}
	if model := n.GetAttributes()[modelAttribute]; model != "" {
		return fmt.Sprintf("gpu:%s:%d", strings.ToLower(strings.ReplaceAll(model, " ", "_")), count)
	}
	return fmt.Sprint("gpu:", count)
}

// featuresOf lists the values of the attributes that an operator or the GPUs gave a node.
func featuresOf(n *stintv1.Node) string {
	var features []string
	for _, name := range slices.Sorted(maps.Keys(n.GetAttributes())) {
		switch value := n.GetAttributes()[name]; {
		case slices.Contains([]string{"host", "node", "os", "arch"}, name) || value == "false":
		case value == "true":
			features = append(features, name)
		case name == modelAttribute:
			features = append(features, strings.ReplaceAll(value, " ", "_"))
		default:
			features = append(features, value)
		}
	}
	return orNull(strings.Join(features, ","))
}

// nodeSet is a line of sinfo: nodes that the format does not tell apart.
type nodeSet struct {
	partition *partition
	nodes     []*stintv1.Node
}

func (c *command) sinfo(ctx context.Context, args []string) error {
	options, rest, err := c.parse(sinfoFlags, "", args)
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%.40q is not an option; name partitions with -p, and nodes with -n", rest[0])
	}
	if err != nil {
		return err
	}
	return c.iterate(ctx, options, func() error { return c.printNodes(ctx, options) })
}

func (c *command) printNodes(ctx context.Context, options syntax.Options) error {
	named, err := syntax.ExpandHosts(options.Get("nodes"))
	if err != nil {
		return optionError("nodes", err)
	}
	partitions, err := c.partitions(ctx, options.List("partition"))
	if err != nil {
		return loadFailed("partitions", err)
	}
	fields, summed := nodeFields()
	format := nodeFormat(options, partitions)
	prefix, columns, err := formatOf(fields, options, "SINFO_FORMAT", format, options.Last("long", "Node", "summarize", "list-reasons").Name == "")
	if err != nil {
		return err
	}
	var sets []*nodeSet
	byKey := map[string]*nodeSet{}
	for _, p := range partitions {
		nodes := slices.DeleteFunc(slices.Clone(p.nodes), func(n *stintv1.Node) bool {
			return len(named) > 0 && !slices.Contains(named, n.GetName()) || !nodeShown(n, options)
		})
		if len(nodes) == 0 && !options.Has("Node") && slices.ContainsFunc(columns, func(c column[*nodeSet]) bool { return c.header == "PARTITION" }) {
			sets = append(sets, &nodeSet{partition: p})
		}
		for _, n := range nodes {
			one := &nodeSet{p, []*stintv1.Node{n}}
			var key strings.Builder
			if options.Has("Node") {
				key.WriteString(n.GetName() + " " + p.name)
			}
			for _, column := range columns {
				if !slices.Contains(summed, column.header) {
					key.WriteString("\x00" + column.value(one))
				}
			}
			if set := byKey[key.String()]; set != nil {
				set.nodes = append(set.nodes, n)
			} else {
				byKey[key.String()], sets = one, append(sets, one)
			}
		}
	}
	if err := sortRows(sets, fields, options.List("sort")); err != nil {
		return err
	}
	printRows(c, prefix, columns, !options.Has("noheader"), sets)
	return nil
}

func nodeShown(n *stintv1.Node, options syntax.Options) bool {
	long, short := nodeState(n)
	states := options.List("states")
	is := func(name string) bool {
		name = strings.ToLower(name)
		return name == "all" || strings.HasPrefix(long, name) || strings.HasPrefix(short, name) || name == "no_respond" && !n.GetConnected()
	}
	return (len(states) == 0 || slices.ContainsFunc(states, is)) && (!options.Has("list-reasons") || nodeReason(n) != "none") &&
		(!options.Has("dead") || !n.GetConnected()) && (!options.Has("responding") || n.GetConnected())
}

// nodeFormat returns the format of the usual table that the options ask for.
func nodeFormat(options syntax.Options, partitions []*partition) string {
	partitionWidth, nodeWidth := len("PARTITION"), len("NODELIST")
	for _, p := range partitions {
		partitionWidth = max(partitionWidth, len(p.name)+1)
		for _, n := range p.nodes {
			nodeWidth = max(nodeWidth, len(n.GetName()))
		}
	}
	format := "%#P %.5a %.10l %.6D %.6t %N"
	switch long := options.Has("long"); {
	case options.Has("list-reasons"):
		format = "%20E %9u %19H %N"
	case options.Has("summarize"):
		format = "%#P %.5a %.10l %.16F %N"
	case options.Has("Node") && long:
		format = "%#N %.6D %.#P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E"
	case options.Has("Node"):
		format = "%#N %.6D %.#P %6t"
	case long:
		format = "%#P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N"
	}
	return strings.NewReplacer("#P", fmt.Sprint(partitionWidth, "P"), "#N", fmt.Sprint(nodeWidth+1, "N")).Replace(format)
}

// nodeFields returns sinfo's fields, and the headers of those that sum a set up and so never split one.
func nodeFields() (fields []field[*nodeSet], summed []string) {
	type node = *stintv1.Node
	add := func(names, header string, value func(*nodeSet) string) {
		fields = append(fields, field[*nodeSet]{names: names, header: header, value: value})
	}
	sum := func(names, header string, value func(*nodeSet) string) {
		add(names, header, value)
		summed = append(summed, header)
	}
	each := func(names, header string, value func(node) string) {
		add(names, header, func(s *nodeSet) string {
			if len(s.nodes) == 0 {
				return "n/a"
			}
			return value(s.nodes[0])
		})
	}
	number := func(names, header string, value func(node) int) {
		each(names, header, func(n node) string { return strconv.Itoa(value(n)) })
	}
	// counts adds up what is allocated, idle and out of service, and the total.
	counts := func(parts int, size func(node) (busy, total int)) func(*nodeSet) string {
		return func(s *nodeSet) string {
			var sums [4]int
			for _, n := range s.nodes {
				busy, total := size(n)
				rest := 1
				if nodeReason(n) != "none" {
					rest = 2
				}
				sums[0], sums[rest], sums[3] = sums[0]+busy, sums[rest]+total-busy, sums[3]+total
			}
			return strings.ReplaceAll(joinNumbers(sums[:parts]), ",", "/")
		}
	}
	whole := func(n node) (int, int) { return min(int(n.GetTasks()), 1), 1 }
	add("P partition", "PARTITION", func(s *nodeSet) string { return s.partition.name + map[bool]string{true: "*"}[s.partition.isDefault] })
	add("R partitionname", "PARTITION", func(s *nodeSet) string { return s.partition.name })
	add("l time", "TIMELIMIT", func(s *nodeSet) string { return s.partition.maxTime(syntax.ShortClock, "infinite") })
	add("L defaulttime", "DEFAULTTIME", func(s *nodeSet) string { return s.partition.defaultTime(syntax.ShortClock, "n/a") })
	sum("D nodes", "NODES", func(s *nodeSet) string { return strconv.Itoa(len(s.nodes)) })
	sum("N nodelist", "NODELIST", func(s *nodeSet) string { return hostList(s.nodes) })
	sum("A nodeai", "NODES(A/I)", counts(2, whole))
	sum("F nodeaiot", "NODES(A/I/O/T)", counts(4, whole))
	sum("C cpusstate", "CPUS(A/I/O/T)", counts(4, func(n node) (int, int) { return usedCPUs(n), amount(n, resource.CPUs) }))
	each("n nodehost", "HOSTNAMES", node.GetName)
	each("o nodeaddr", "NODE_ADDR", node.GetAddress)
	each("T statelong", "STATE", func(n node) string { long, _ := nodeState(n); return long })
	each("t statecompact", "STATE", func(n node) string { _, short := nodeState(n); return short })
	each("E reason", "REASON", nodeReason)
	each("G gres", "GRES", func(n node) string { return gresOf(n, amount(n, resource.GPUs)) })
	each("gresused", "GRES_USED", func(n node) string { return gresOf(n, used(n, resource.GPUs)) })
	each("f features", "AVAIL_FEATURES", featuresOf)
	each("b features_act", "ACTIVE_FEATURES", featuresOf)
	each("z socketcorethread", "S:C:T", func(n node) string { return fmt.Sprint(amount(n, resource.CPUs), ":1:1") })
	number("c cpus", "CPUS", func(n node) int { return amount(n, resource.CPUs) })
	number("X sockets", "SOCKETS", func(n node) int { return amount(n, resource.CPUs) })
	number("m memory", "MEMORY", func(n node) int { return amount(n, resource.Mem) })
	number("allocmem", "ALLOCMEM", func(n node) int { return used(n, resource.Mem) })
	number("e freemem", "FREE_MEM", func(n node) int { return amount(n, resource.Mem) - used(n, resource.Mem) })
	number("d disk", "TMP_DISK", func(n node) int { return amount(n, resource.Disk) })
	for _, same := range [][3]string{
		{"a available", "AVAIL", "up"}, {"s size", "JOB_SIZE", "1-infinite"}, {"r root", "ROOT", "no"}, {"h oversubscribe", "OVERSUBSCRIBE", "NO"},
		{"g groups", "GROUPS", "all"}, {"w weight", "WEIGHT", "1"}, {"Y cores", "CORES", "1"}, {"Z threads", "THREADS", "1"}, {"O cpusload", "CPU_LOAD", "N/A"},
		{"u user", "USER", "Unknown"}, {"H timestamp", "TIMESTAMP", "Unknown"}, {"V cluster", "CLUSTER", clusterName}, {"v version", "VERSION", release},
		{"B maxcpuspernode", "MAX_CPUS_PER_NODE", "UNLIMITED"}, {"M preemptmode", "PREEMPT_MODE", "REQUEUE"}, {"p prioritytier", "PRIO_TIER", "1"},
		{"I priorityjobfactor", "PRIO_JOB_FACTOR", "1"}, {"S allocnodes", "ALLOCNODES", "all"},
	} {
		add(same[0], same[1], fixed[*nodeSet](same[2]))
	}
	return fields, summed
}

func hostList(nodes []*stintv1.Node) string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.GetName()
	}
	return syntax.FoldHosts(names)
}

func (p *partition) maxTime(clock func(time.Duration) string, unset string) string {
	return durationOr(p.settings.GetMaxTimeLimit().AsDuration(), clock, unset)
}

func (p *partition) defaultTime(clock func(time.Duration) string, unset string) string {
	return durationOr(cmp.Or(p.settings.GetDefaultTimeLimit(), p.settings.GetMaxTimeLimit()).AsDuration(), clock, unset)
}

func durationOr(d time.Duration, clock func(time.Duration) string, unset string) string {
	if d == 0 {
		return unset
	}
	return clock(d)
}
