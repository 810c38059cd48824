package spec

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// WriteQueues returns the YAML of a `kind: queues` document that reads back as
// an equal configuration.
func WriteQueues(config queue.Config) ([]byte, error) {
	root := newWrittenMap(0)
	root.put("kind", writtenText(kindQueues))
	root.putSettings(config.Root)
	root.put("userMaxRunningJobs", writtenByKey(config.UserMaxRunningJobs, yaml.FlowStyle, func(_ string, limit int32) *yaml.Node { return writtenPlain(&limit) }))
	root.put("mappings", writtenList(config.Mappings, 0, writtenMapping))
	if config.MappingsOverride {
		root.put("mappingsOverride", writtenPlain(new(true)))
	}
	root.put("queues", writtenList(config.Root.Queues, 0, writtenQueue))

	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(root.Node), encoder.Close())
	return text.Bytes(), err
}

func writtenQueue(q queue.Spec) *yaml.Node {
	m := newWrittenMap(0)
	m.put("name", writtenText(q.Name))
	m.putShare(queue.PoolShare{Capacity: q.Capacity, Max: q.Max})
	m.putSettings(q)
	m.put("pools", writtenByKey(q.Pools, 0, func(_ string, share queue.PoolShare) *yaml.Node {
		pool := newWrittenMap(yaml.FlowStyle)
		pool.putShare(share)
		return pool.Node
	}))
	m.put("queues", writtenList(q.Queues, 0, writtenQueue))
	return m.Node
}

func writtenMapping(mapping queue.Mapping) *yaml.Node {
	m := newWrittenMap(yaml.FlowStyle)
	if mapping.Group != "" {
		m.put("group", writtenText(mapping.Group))
	} else {
		m.put("user", writtenText(mapping.User))
	}
	m.put("queue", writtenText(mapping.Queue))
	return m.Node
}

// writtenMap is a YAML map that keeps its keys in the order of writing.
type writtenMap struct{ *yaml.Node }

func newWrittenMap(style yaml.Style) writtenMap {
	return writtenMap{&yaml.Node{Kind: yaml.MappingNode, Style: style}}
}

// put leaves out a nil value, which is how the helpers below say "not stated".
func (m writtenMap) put(key string, value *yaml.Node) {
	if value != nil {
		m.Content = append(m.Content, writtenText(key), value)
	}
}

func (m writtenMap) putShare(share queue.PoolShare) {
	m.put("capacity", writtenCapacity(share.Capacity))
	m.put("max", writtenCapacity(share.Max))
}

func (m writtenMap) putSettings(q queue.Spec) {
	if q.Stopped {
		m.put("state", writtenText("stopped"))
	}
	m.put("submit", writtenList(q.Submit, yaml.FlowStyle, writtenText))
	m.put("administer", writtenList(q.Administer, yaml.FlowStyle, writtenText))
	m.put("ordering", writtenPlain(q.Ordering))
	m.put("maxJobs", writtenPlain(q.MaxJobs))
	m.put("maxTasks", writtenPlain(q.MaxTasks))
	m.put("maxRunningJobs", writtenPlain(q.MaxRunningJobs))
	m.put("maxPriority", writtenPlain(q.MaxPriority))
	m.put("defaultPriority", writtenPlain(q.DefaultPriority))
	m.put("defaultTimeLimit", writtenPlain(q.DefaultTimeLimit))
	m.put("maxTimeLimit", writtenPlain(q.MaxTimeLimit))
	m.put("defaultResources", writtenByKey(q.DefaultResources, yaml.FlowStyle, func(name string, amount resource.Amount) *yaml.Node {
		return writtenPlain(new(resource.FormatExact(name, amount)))
	}))
	m.put("minUserLimitPercent", writtenPlain(q.MinUserLimitPercent))
	m.put("userLimitFactor", writtenPlain(q.UserLimitFactor))
	m.put("minRunTime", writtenPlain(q.MinRunTime))
	m.put("preemptible", writtenPlain(q.Preemptible))
	m.put("preemptUsers", writtenPlain(q.PreemptUsers))
	if q.Access != nil {
		m.put("poolAccess", cmp.Or(writtenList(q.Access.Pools, yaml.FlowStyle, writtenText), &yaml.Node{Kind: yaml.SequenceNode}))
	}
	if q.DefaultPool != nil {
		m.put("defaultPool", writtenText(*q.DefaultPool))
	}
}

func writtenCapacity(capacity queue.Capacity) *yaml.Node {
	if capacity.All.Unit != queue.UnitNone {
		return writtenText(capacity.String())
	}
	return writtenByKey(capacity.ByResource, yaml.FlowStyle, func(name string, portion queue.Portion) *yaml.Node {
		return writtenPlain(new(portion.Format(name)))
	})
}

// writtenText is quoted wherever YAML would read it as anything but a string.
func writtenText(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if text == "<<" { // the encoder would leave a merge key bare
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

func writtenPlain[T any](value *T) *yaml.Node {
	if value == nil {
		return nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(*value)}
}

func writtenList[T any](items []T, style yaml.Style, write func(T) *yaml.Node) *yaml.Node {
	if len(items) == 0 {
		return nil
	}
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: style}
	for _, item := range items {
		list.Content = append(list.Content, write(item))
	}
	return list
}

func writtenByKey[T any](values map[string]T, style yaml.Style, write func(key string, value T) *yaml.Node) *yaml.Node {
	if len(values) == 0 {
		return nil
	}
	m := newWrittenMap(style)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		m.put(key, write(key, values[key]))
	}
	return m.Node
}
