package hadoop

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/queue"
)

// Export returns a tree as CapacityScheduler properties, parents first. What
// YARN cannot express (minRunTime, preemptUsers, maxPriority, maxTasks, the default ordering, maxJobs
// on a parent below root) is left out; what it does not inherit is set on each leaf.
func Export(tree *queue.Tree) []Property {
	var e exporter
	config := tree.Config()
	// YARN's older mode could not express every mix of capacities.
	e.set("legacy-queue-mode.enabled", "false")
	e.setCount("maximum-applications", config.Root.MaxJobs)
	e.setDecimal("minimum-user-limit-percent", config.Root.MinUserLimitPercent)
	e.setDecimal("user-limit-factor", config.Root.UserLimitFactor)
	for _, user := range slices.Sorted(maps.Keys(config.UserMaxRunningJobs)) {
		key := "user." + user + ".max-parallel-apps"
		if user == queue.Any {
			key = "user.max-parallel-apps"
		}
		e.setCount(key, new(config.UserMaxRunningJobs[user]))
	}
	e.set("queue-mappings", formatMappings(config.Mappings))
	if config.MappingsOverride {
		e.set("queue-mappings-override.enable", "true")
	}
	for _, q := range tree.Queues() {
		e.exportQueue(q, tree)
	}
	return e
}

type exporter []Property

func (e *exporter) set(key, value string) {
	if value != "" {
		*e = append(*e, Property{Name: Prefix + key, Value: value})
	}
}

func (e *exporter) setCount(key string, count *int32) {
	if count != nil {
		e.set(key, strconv.Itoa(int(*count)))
	}
}

// setDecimal spells "no bound" as YARN does.
func (e *exporter) setDecimal(key string, value *queue.Decimal) {
	if value != nil && *value == 0 {
		e.set(key, "-1")
	} else if value != nil {
		e.set(key, value.String())
	}
}

func (e *exporter) exportQueue(q *queue.Queue, tree *queue.Tree) {
	spec, prefix, pools := q.Spec, q.Path+".", tree.Pools()
	names := make([]string, len(q.Children))
	for i, child := range q.Children {
		names[i] = child.Name
	}
	e.set(prefix+"queues", strings.Join(names, ","))
	for _, pool := range slices.Concat([]string{""}, pools) {
		if q.Parent != nil && q.CanUsePool(pool) {
			share := q.ShareIn(pool)
			e.set(prefix+shareProperty(pool, "capacity"), formatCapacity(share.Capacity))
			e.set(prefix+shareProperty(pool, "maximum-capacity"), formatCapacity(share.Max))
		}
	}
	if spec.Stopped {
		e.set(prefix+"state", "STOPPED")
	}
	// Root's are always written, since YARN takes an unset one as open.
	if len(spec.Submit) > 0 || q.Parent == nil {
		e.set(prefix+"acl_submit_applications", formatACL(spec.Submit))
	}
	if len(spec.Administer) > 0 || q.Parent == nil {
		e.set(prefix+"acl_administer_queue", formatACL(spec.Administer))
	}
	if q.Parent != nil && !q.CanUsePool(queue.Any) {
		usable := slices.DeleteFunc(slices.Clone(pools), func(pool string) bool { return !q.CanUsePool(pool) })
		e.set(prefix+labelsProperty, orSpace(strings.Join(usable, ",")))
	}
	if spec.DefaultPool != nil {
		e.set(prefix+"default-node-label-expression", orSpace(*spec.DefaultPool))
	}
	if spec.Preemptible != nil {
		e.set(prefix+"disable_preemption", strconv.FormatBool(!*spec.Preemptible))
	}
	e.setCount(prefix+"max-parallel-apps", spec.MaxRunningJobs)
	if q.IsLeaf() {
		e.exportLeaf(q, tree.Root(), prefix)
	}
}

func (e *exporter) exportLeaf(q, root *queue.Queue, prefix string) {
	e.setCount(prefix+"maximum-applications", q.Spec.MaxJobs)
	if q.Ordering != queue.OrderDefault {
		e.set(prefix+"ordering-policy", q.Ordering.String())
	}
	if q.DefaultPriority != 0 {
		e.setCount(prefix+"default-application-priority", &q.DefaultPriority)
	}
	if q.MinUserLimitPercent > 0 || root.MinUserLimitPercent > 0 {
		e.setDecimal(prefix+"minimum-user-limit-percent", &q.MinUserLimitPercent)
	}
	e.setDecimal(prefix+"user-limit-factor", &q.UserLimitFactor) // unset would be 1 in YARN
}

// orSpace spells "none" as YARN does, where an empty value would set nothing.
func orSpace(value string) string {
	if value == "" {
		return " "
	}
	return value
}

func formatCapacity(capacity queue.Capacity) string {
	if len(capacity.ByResource) == 0 {
		return strings.TrimSuffix(capacity.String(), "%")
	}
	items := capacity.Names()
	for i, name := range items {
		// Without its resource's name an amount is a bare number, which is MiB to YARN too.
		value := capacity.ByResource[name].Format("")
		for _, pair := range slices.Backward(resourceNames[:]) {
			if pair.stint == name {
				items[i] = pair.yarn
			}
		}
		items[i] += "=" + value
	}
	return "[" + strings.Join(items, ",") + "]"
}

func formatACL(acl []string) string {
	if slices.Contains(acl, queue.Any) {
		return queue.Any
	}
	var users, groups []string
	for _, entry := range acl {
		if group, isGroup := strings.CutPrefix(entry, queue.GroupPrefix); isGroup {
			groups = append(groups, group)
		} else {
			users = append(users, entry)
		}
	}
	return strings.Join(users, ",") + " " + strings.Join(groups, ",")
}

func formatMappings(mappings []queue.Mapping) string {
	rules := make([]string, len(mappings))
	for i, mapping := range mappings {
		switch {
		case mapping.Group != "":
			rules[i] = "g:" + mapping.Group
		case mapping.User == queue.Any:
			rules[i] = "u:%user"
		default:
			rules[i] = "u:" + mapping.User
		}
		rules[i] += ":" + mapping.Queue
	}
	return strings.Join(rules, ",")
}
