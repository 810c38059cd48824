package hadoop

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// Mutation is a change to a configuration, as scheduler-conf takes one. Its
// parts apply in the order of these fields.
type Mutation struct {
	// Remove and Add hold the full paths of queues.
	Remove, Add []string
	// Set holds properties by their full names. An empty value unsets one.
	Set []Property
}

// editor changes a copy of a tree's configuration.
type editor struct {
	base   *queue.Tree
	config queue.Config
	// specs holds every queue by path, once the tree's shape is settled.
	specs map[string]*queue.Spec
	// added holds the paths of the queues that did not come from base.
	added map[string]bool
}

// Edit returns a tree after a mutation. It changes only the fields that the
// mutation gives a new value, so what Export cannot express is kept, as is the
// way in which the rest was stated. What cannot take effect is refused.
func Edit(base *queue.Tree, m Mutation) (*queue.Tree, error) {
	if len(m.Remove)+len(m.Add) > 2*queue.MaxQueues || len(m.Set) > MaxProperties {
		return nil, invalid("one change may add and remove %d queues, and set %d properties; send it in parts", 2*queue.MaxQueues, MaxProperties)
	}
	e := &editor{base: base, config: cloneConfig(base.Config()), added: map[string]bool{}}
	values := map[string]string{}
	for _, p := range m.Set {
		name := strings.TrimSpace(p.Name)
		key, ours := strings.CutPrefix(name, Prefix)
		if !ours {
			return nil, invalid("%s is not a property of the scheduler, whose names begin with %s", shown(name), Prefix)
		}
		values[key] = p.Value
	}
	if err := e.reshape(m, values); err != nil {
		return nil, err
	}
	// A value that is merely restated is set only if it has moved along with another.
	tree, err := e.setChanged(base, values, e.added)
	if err == nil && len(values) > 0 && !tree.Config().Equal(base.Config()) {
		tree, err = e.setChanged(tree, values, nil)
	}
	return tree, err
}

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }

// setChanged sets and removes those of the values that an export of before does
// not have, or that belong to new queues.
func (e *editor) setChanged(before *queue.Tree, values map[string]string, added map[string]bool) (*queue.Tree, error) {
	exported := map[string]string{}
	for _, p := range Export(before) {
		exported[strings.TrimPrefix(p.Name, Prefix)] = p.Value
	}
	var changed []string
	for key, value := range values {
		if path, _, _ := e.split(key); value != exported[key] || added[path] {
			changed = append(changed, key)
		}
	}
	// Parents come before their children, and ordinary shares before those of labels.
	slices.SortFunc(changed, func(a, b string) int {
		return cmp.Or(strings.Count(a, ".")-strings.Count(b, "."), strings.Compare(a, b))
	})
	for _, key := range changed {
		if err := e.set(key, values[key]); err != nil {
			return nil, err
		}
		delete(values, key)
	}
	return queue.Build(cloneConfig(e.config))
}

func cloneConfig(config queue.Config) queue.Config {
	config.Root, config.UserMaxRunningJobs = cloneSpec(config.Root), maps.Clone(config.UserMaxRunningJobs)
	return config
}

// cloneSpec copies what an editor changes in place; it replaces all else whole.
func cloneSpec(spec queue.Spec) queue.Spec {
	spec.Queues, spec.Pools = slices.Clone(spec.Queues), maps.Clone(spec.Pools)
	for i := range spec.Queues {
		spec.Queues[i] = cloneSpec(spec.Queues[i])
	}
	return spec
}

func cutLast(path string) (parent, name string) {
	dot := strings.LastIndexByte(path, '.')
	return path[:max(dot, 0)], path[dot+1:]
}

// find returns the queue with a full path, or nil, while the tree's shape changes.
func (e *editor) find(path string) *queue.Spec {
	names := strings.SplitN(path, ".", queue.MaxDepth+2)
	if names[0] != queue.RootName || len(names) > queue.MaxDepth+1 {
		return nil
	}
	spec := &e.config.Root
	for _, name := range names[1:] {
		i := childIndex(spec, name)
		if i < 0 {
			return nil
		}
		spec = &spec.Queues[i]
	}
	return spec
}

func childIndex(parent *queue.Spec, name string) int {
	for i := range parent.Queues {
		if parent.Queues[i].Name == name {
			return i
		}
	}
	return -1
}

// newQueue has no capacity, as in YARN, until a property gives it some.
func (e *editor) newQueue(parent, name string) queue.Spec {
	e.added[parent+"."+name] = true
	return queue.Spec{Name: name, Capacity: queue.Percent(0)}
}

// reshape removes and adds queues, and takes the lists of children out of values.
func (e *editor) reshape(m Mutation, values map[string]string) error {
	for _, path := range m.Remove {
		above, name := cutLast(path)
		parent := e.find(above)
		if parent == nil || childIndex(parent, name) < 0 {
			return invalid("queue %s cannot be removed, as there is none below root with that full path", shown(path))
		}
		i := childIndex(parent, name)
		parent.Queues = slices.Delete(parent.Queues, i, i+1)
	}
	for _, path := range slices.SortedStableFunc(slices.Values(m.Add), byDepth) {
		above, name := cutLast(path)
		switch parent := e.find(above); {
		case parent == nil:
			return invalid("queue %s cannot be added, as its parent does not exist; give a full path such as root.ml", shown(path))
		case childIndex(parent, name) >= 0:
			return invalid("queue %s cannot be added, as it exists; use update-queue", shown(path))
		default:
			parent.Queues = append(parent.Queues, e.newQueue(above, name))
		}
	}
	var parents []string
	for key := range values {
		if path, isList := strings.CutSuffix(key, ".queues"); isList {
			parents = append(parents, path)
		}
	}
	slices.SortFunc(parents, func(a, b string) int { return cmp.Or(byDepth(a, b), strings.Compare(a, b)) })
	for _, path := range parents {
		if err := e.listChildren(path, values[path+".queues"]); err != nil {
			return err
		}
		delete(values, path+".queues")
	}
	e.specs = map[string]*queue.Spec{}
	e.index(queue.RootName, &e.config.Root)
	return nil
}

func byDepth(a, b string) int { return strings.Count(a, ".") - strings.Count(b, ".") }

func (e *editor) listChildren(path, list string) error {
	parent, name := e.find(path), shown(Prefix+path+".queues")
	switch {
	case parent == nil && list == "":
		return nil
	case parent == nil:
		return invalid("%s: there is no queue %s; add it first", name, shown(path))
	case len(e.added)+strings.Count(list, ",")+strings.Count(list, "\n") > 2*queue.MaxQueues:
		return invalid("%s: a tree may hold at most %d queues; merge some", name, queue.MaxQueues)
	}
	var children []queue.Spec
	listed := map[string]bool{}
	for _, child := range splitList(list) {
		if listed[child] {
			return invalid("%s: queue %s is listed twice; remove one", name, shown(child))
		}
		listed[child] = true
		if i := childIndex(parent, child); i >= 0 {
			children = append(children, parent.Queues[i])
		} else {
			children = append(children, e.newQueue(path, child))
		}
	}
	parent.Queues = children
	return nil
}

func (e *editor) index(path string, spec *queue.Spec) {
	e.specs[path] = spec
	for i := range spec.Queues {
		e.index(path+"."+spec.Queues[i].Name, &spec.Queues[i])
	}
}

// split divides a key into a queue's path, a label if it is a share of one, and
// the property's own name.
func (e *editor) split(key string) (path, label, property string) {
	path, property = cutLast(key)
	if e.specs[path] == nil {
		path, label, _ = strings.Cut(path, "."+labelsProperty+".")
	}
	return path, label, property
}
