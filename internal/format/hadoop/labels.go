package hadoop

import (
	"maps"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/queue"
)

const labelsProperty = "accessible-node-labels"

// indexLabels finds the labels that each queue has a capacity or maximum for.
func (t *translator) indexLabels() map[string][]string {
	labels := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(t.byName)) {
		path, rest, _ := strings.Cut(strings.TrimPrefix(name, Prefix), "."+labelsProperty+".")
		label, property, _ := strings.Cut(rest, ".")
		isShare := property == "capacity" || property == "maximum-capacity"
		// One more than the limit is enough for the tree to be refused.
		if isShare && label != "" && strings.HasPrefix(name, Prefix) && strings.TrimSpace(t.byName[name].Value) != "" &&
			len(labels[path]) <= queue.MaxPools && !slices.Contains(labels[path], label) {
			labels[path] = append(labels[path], label)
		}
	}
	return labels
}

func (q place) canUse(label string) bool {
	return slices.Contains(q.access, queue.Any) || slices.Contains(q.access, label)
}

// readAccess reads the labels that a queue may use; a lone space means none.
func (t *translator) readAccess(q *place) {
	p, set := t.raw(t.key(*q, labelsProperty, "poolAccess"))
	labels := splitList(p.Value)
	if !set || slices.Contains(labels, queue.Any) {
		return
	}
	if len(labels) > queue.MaxPools {
		t.fail(p, "a tree may name at most %d labels; use attributes and constraints for finer groups", queue.MaxPools)
		return
	}
	q.access = slices.DeleteFunc(labels, func(label string) bool {
		if !q.canUse(label) {
			t.warn(p, "label %s is left out, since the parent may not use it", shown(label))
		}
		return !q.canUse(label)
	})
	q.spec.Access = &queue.Access{Pools: q.access}
}

func (t *translator) readDefaultLabel(q place) {
	p, set := t.raw(t.key(q, "default-node-label-expression", "defaultPool"))
	switch label := strings.TrimSpace(p.Value); {
	case !set:
	case label == queue.Any || label != "" && !q.canUse(label):
		t.warn(p, "this has no effect, since %s is not a label that the queue may use", shown(label))
	default:
		q.spec.DefaultPool = &label
	}
}

// fillLabels writes out the zeros that YARN assumes. Where no sibling has a
// capacity in a pool, Stint would use their ordinary capacities and maxima.
func (t *translator) fillLabels(parent *queue.Spec, labels []string) {
	hasMax := slices.ContainsFunc(parent.Queues, func(child queue.Spec) bool { return !child.Max.IsZero() })
	for _, label := range labels {
		hasShare := parent.Name == "" || !parent.Pools[label].Capacity.IsNothing()
		stated := slices.ContainsFunc(parent.Queues, func(child queue.Spec) bool { return !child.Pools[label].Capacity.IsZero() })
		if len(parent.Queues) > 0 && !stated && (hasShare || hasMax) {
			first := &parent.Queues[0]
			setPoolShare(first, label, queue.PoolShare{Capacity: queue.Percent(0), Max: first.Pools[label].Max})
		}
	}
	for i := range parent.Queues {
		t.fillLabels(&parent.Queues[i], labels)
	}
}

func setPoolShare(spec *queue.Spec, label string, share queue.PoolShare) {
	if spec.Pools == nil {
		spec.Pools = map[string]queue.PoolShare{}
	}
	spec.Pools[label] = share
}
