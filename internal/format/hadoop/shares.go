package hadoop

import (
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

const hundred = 100 * queue.Whole

// resourceNames pairs YARN's names with Stint's. The first of each is the one we write.
var resourceNames = [...]struct{ yarn, stint string }{
	{"memory", resource.Mem}, {"memory-mb", resource.Mem}, {"vcores", resource.CPUs}, {"yarn.io/gpu", resource.GPUs},
}

// shareProperty returns the name, within a queue, of "capacity" or "maximum-capacity" for a label.
func shareProperty(label, name string) string {
	if label == "" {
		return name
	}
	return labelsProperty + "." + label + "." + name
}

// readRootShares only checks: root has everything, whatever its properties say.
func (t *translator) readRootShares(root place) {
	for _, label := range t.labels[root.path] {
		t.allLabels[label] = true
		t.readCapacity(root.path + "." + shareProperty(label, "capacity"))
		t.readCapacity(root.path + "." + shareProperty(label, "maximum-capacity"))
	}
	for _, label := range slices.Concat([]string{""}, t.labels[root.path]) {
		for _, name := range []string{"capacity", "maximum-capacity"} {
			p, set := t.get(root.path + "." + shareProperty(label, name))
			if value, _ := queue.ParseDecimal(p.Value); set && value != hundred {
				t.ignore(p)
			}
		}
	}
	if p, set := t.get(root.path + "." + labelsProperty); set && !slices.Contains(splitList(p.Value), queue.Any) {
		t.ignore(p)
	}
}

func (t *translator) readShares(q place) {
	if q.spec.Capacity = t.readCapacity(t.key(q, "capacity", "capacity")); q.spec.Capacity.IsZero() {
		q.spec.Capacity = queue.Percent(0)
	}
	// -1 is allowed here, but not for a label.
	key := t.key(q, "maximum-capacity", "max")
	if p, _ := t.get(key); !isMinusOne(p.Value) {
		q.spec.Max = t.readMax(key)
	}
	for _, label := range t.labels[q.path] {
		capacityKey := t.key(q, shareProperty(label, "capacity"), "pools."+label+".capacity")
		maxKey := t.key(q, shareProperty(label, "maximum-capacity"), "pools."+label+".max")
		share := queue.PoolShare{Capacity: t.readCapacity(capacityKey), Max: t.readMax(maxKey)}
		if !q.canUse(label) {
			t.ignore(t.byName[Prefix+capacityKey])
			t.ignore(t.byName[Prefix+maxKey])
			continue
		}
		if share.Capacity.IsZero() {
			share.Capacity = queue.Percent(0)
		}
		setPoolShare(q.spec, label, share)
		if t.allLabels[label] = true; len(t.allLabels) > queue.MaxPools {
			t.fail(t.origins[strings.TrimSuffix(q.field, ".")], "a tree may name at most %d labels; use attributes and constraints for finer groups", queue.MaxPools)
		}
	}
}

func (t *translator) readMax(key string) queue.Capacity {
	if limit := t.readCapacity(key); !limit.Equal(queue.Percent(hundred)) {
		return limit
	}
	return queue.Capacity{}
}

// readCapacity reads "40", "2w" or "[memory=4096,vcores=50%]".
func (t *translator) readCapacity(key string) queue.Capacity {
	p, set := t.get(key)
	if !set {
		return queue.Capacity{}
	}
	if vector, isVector := strings.CutPrefix(p.Value, "["); isVector && strings.HasSuffix(vector, "]") {
		return t.readVector(p, strings.TrimSuffix(vector, "]"))
	}
	capacity, err := queue.ParseCapacity(javaNumber(p.Value))
	if err != nil || len(capacity.ByResource) > 0 || capacity.All.Unit == queue.UnitPercent && queue.Decimal(capacity.All.Value) > hundred {
		t.fail(p, "%.40q is out of range or not a capacity; write 0 to 100, a weight such as 2w, or amounts such as [memory=4096,vcores=4]", p.Value)
	}
	return capacity
}

func (t *translator) readVector(p Property, vector string) queue.Capacity {
	portions := map[string]queue.Portion{}
	for _, item := range splitList(vector) {
		name, value, _ := strings.Cut(item, "=")
		name = strings.TrimSpace(name)
		for _, pair := range resourceNames {
			if strings.EqualFold(name, pair.yarn) {
				name = pair.stint
			}
		}
		portion, err := queue.ParsePortion(name, value)
		if err != nil {
			t.fail(p, "%s", err)
			break
		}
		portions[name] = portion
	}
	if len(portions) == 0 {
		t.fail(p, "no resource is named; write amounts such as [memory=4096,vcores=4]")
	}
	return queue.Capacity{ByResource: portions}
}

// checkSiblings applies YARN's rules for the children of a queue, without a
// label and for each label that the queue itself has settings for.
func (t *translator) checkSiblings(parent place, list Property) {
	if t.err != nil {
		return
	}
	for _, label := range slices.Concat([]string{""}, t.labels[parent.path]) {
		if label == "" || parent.canUse(label) {
			t.checkShares(parent, list, label)
		}
	}
}

func (t *translator) checkShares(parent place, list Property, label string) {
	var sum queue.Decimal
	var weights, vectors bool
	blamed := list
	for _, child := range parent.spec.Queues {
		key := parent.path + "." + child.Name + "." + shareProperty(label, "capacity")
		capacity := t.peekCapacity(key)
		weights, vectors = weights || capacity.All.Unit == queue.UnitWeight, vectors || len(capacity.ByResource) > 0
		if capacity.All.Unit == queue.UnitPercent {
			sum += queue.Decimal(capacity.All.Value)
		}
		if !capacity.IsNothing() {
			blamed = t.byName[Prefix+key]
		}
	}
	children := "the children of " + shown(parent.path)
	if label != "" {
		children += " for label " + shown(label)
	}
	own := t.peekCapacity(parent.path + "." + shareProperty(label, "capacity"))
	isRoot := parent.depth == 0
	if isRoot && label == "" {
		own = queue.Percent(hundred)
	}
	isPercent := len(own.ByResource) == 0 && own.All.Unit != queue.UnitWeight
	strict := isPercent && t.legacy && !t.isTrue(parent.path+".allow-zero-capacity-sum")
	switch {
	case t.legacy && (weights && vectors || sum > 0 && (weights || vectors)):
		t.fail(blamed, "%s mix percentages, weights or amounts; use one kind, or set %slegacy-queue-mode.enabled to false", children, Prefix)
	case sum == 0 && (weights || vectors || !strict || own.IsNothing()):
		if label == "" && !own.IsNothing() {
			zerosToWeights(parent.spec.Queues)
		}
	case weights || vectors || label != "" && !t.legacy:
		// queue.Build checks these, resource by resource.
	case max(sum-hundred, hundred-sum) > queue.SumTolerance:
		t.fail(blamed, "the capacities of %s sum to %s, not 100; change them so that they do", children, sum)
	case strict && own.IsNothing() && !isRoot:
		t.fail(blamed, "the capacities of %s sum to %s, but it has no capacity itself; give it some, or set theirs to 0", children, sum)
	}
}

// peekCapacity reads a capacity again without changing whether it has an effect.
func (t *translator) peekCapacity(key string) queue.Capacity {
	if !t.used[Prefix+key] {
		defer delete(t.used, Prefix+key)
	}
	if key == queue.RootName+".capacity" {
		return queue.Capacity{}
	}
	return t.readCapacity(key)
}

// zerosToWeights rewrites 0% as 0w, the same share, where YARN lets siblings'
// percentages sum to 0 and Stint would not.
func zerosToWeights(siblings []queue.Spec) {
	for i := range siblings {
		if siblings[i].Capacity.All.Unit == queue.UnitPercent {
			siblings[i].Capacity = queue.Weight(0)
		}
	}
}
