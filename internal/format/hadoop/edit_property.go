package hadoop

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/queue"
)

const notHonoured = "Stint has no such setting; correct its name or leave it out"

// set gives one property its value, which is read as it would be from a file.
// Where a file draws a warning, an edit is refused.
func (e *editor) set(key, value string) error {
	t, p := newTranslator(""), Property{Name: Prefix + key, Value: value}
	t.byName[p.Name] = p
	path, label, property := e.split(key)
	q := place{spec: e.specs[path], path: path, depth: strings.Count(path, "."), access: []string{queue.Any}}
	var why string
	switch {
	case !strings.HasPrefix(key, queue.RootName+"."):
		why = e.setGlobal(t, key)
	case q.spec == nil:
		why = "there is no queue " + shown(path) + " with such a setting; add the queue first, or leave the property out"
	case property == "capacity" || property == "maximum-capacity":
		why = e.setShare(t, q, key, label)
	case label != "":
		why = notHonoured
	default:
		why = e.setOnQueue(t, q, key, property)
	}
	switch {
	case t.err != nil:
		return t.err
	case why != "" && value != "":
		return invalid("%s: %s", shown(p.Name), why)
	case len(t.warnings) > 0 && value != "":
		return invalid("nothing was changed, as part of this could not take effect: %s", t.warnings[0])
	}
	return nil
}

// setGlobal and those like it return why the property cannot take effect, if it cannot.
func (e *editor) setGlobal(t *translator, key string) (why string) {
	config := &e.config
	switch key {
	case "maximum-applications":
		config.Root.MaxJobs = t.limit(key)
	case "minimum-user-limit-percent":
		config.Root.MinUserLimitPercent = t.decimal(key)
	case "user-limit-factor":
		config.Root.UserLimitFactor = t.decimal(key)
	case "queue-mappings-override.enable":
		config.MappingsOverride = t.isTrue(key)
	case "queue-mappings":
		p, _ := t.get(key)
		config.Mappings = nil
		for _, rule := range splitList(p.Value) {
			mapping, ok := parseMapping(rule)
			if !ok {
				return shown(rule) + " is no mapping; write u:USER:QUEUE or g:GROUP:QUEUE"
			} else if config.Mappings = append(config.Mappings, mapping); len(config.Mappings) > queue.MaxListLength {
				break // enough for the tree to be refused
			}
		}
	case "legacy-queue-mode.enabled":
		if t.isTrue(key) {
			return "it is always false, as siblings may mix kinds of capacity"
		}
	case "max-parallel-apps", "global-queue-max-application":
		return "Stint keeps no default for this; set it on each queue"
	default:
		user, ok := limitedUser(key)
		if !ok {
			return notHonoured
		}
		delete(config.UserMaxRunningJobs, user)
		if limit := t.limit(key); limit != nil {
			setUserLimit(config, user, *limit)
		}
	}
	return ""
}

func (e *editor) setShare(t *translator, q place, key, label string) (why string) {
	p, _ := t.get(key)
	isMax := strings.HasSuffix(key, ".maximum-capacity")
	var value queue.Capacity
	if !isMax {
		if value = t.readCapacity(key); value.IsZero() {
			value = queue.Percent(0)
		}
	} else if !isMinusOne(p.Value) {
		value = t.readMax(key)
	}
	switch {
	case q.depth == 0:
		if !value.IsZero() && !value.Equal(queue.Percent(hundred)) {
			return "root is the whole cluster; write 100"
		}
	case label == "" && isMax:
		q.spec.Max = value
	case label == "":
		q.spec.Capacity = value
	case p.Value != "" && !e.mayUse(q.path, label):
		return "the queue may not use this label; add it to " + labelsProperty
	case len(q.spec.Pools) > queue.MaxPools:
		return "the tree names too many labels; use attributes and constraints for finer groups"
	default:
		e.stateLabel(q.path, label)
		share := q.spec.Pools[label]
		if isMax {
			share.Max = value
		} else {
			share.Capacity = value
		}
		setPoolShare(q.spec, label, share)
	}
	return ""
}

// lineage returns a queue and its ancestors, nearest first.
func (e *editor) lineage(path string) (specs []*queue.Spec) {
	for ; path != ""; path, _ = cutLast(path) {
		specs = append(specs, e.specs[path])
	}
	return specs
}

func (e *editor) mayUse(path, label string) bool {
	return !slices.ContainsFunc(e.lineage(path), func(spec *queue.Spec) bool {
		return spec.Access != nil && !place{access: spec.Access.Pools}.canUse(label)
	})
}

// stateLabel writes out the shares that a queue and its siblings have had of a
// label by default, which they would lose as soon as one of them states its own.
// Of a label that is new they have nothing, as in YARN.
func (e *editor) stateLabel(path, label string) {
	above, _ := cutLast(path)
	siblings := e.specs[above].Queues
	if !slices.Contains(e.base.Pools(), label) ||
		slices.ContainsFunc(siblings, func(sibling queue.Spec) bool { return !sibling.Pools[label].Capacity.IsZero() }) {
		return
	}
	for i := range siblings {
		path := above + "." + siblings[i].Name
		if was := e.base.Get(path); was != nil && !e.added[path] && was.CanUsePool(label) && e.mayUse(path, label) {
			setPoolShare(&siblings[i], label, was.ShareIn(label))
		}
	}
}

func (e *editor) setOnQueue(t *translator, q place, key, property string) (why string) {
	spec := q.spec
	switch property {
	case "state":
		spec.Stopped = false
		q.stopped = slices.ContainsFunc(e.lineage(q.path), func(above *queue.Spec) bool { return above.Stopped })
		t.readState(&q)
	case "acl_submit_applications":
		q.depth++ // unset, root's list is closed like any other
		spec.Submit = t.readACL(q, property, "submit")
	case "acl_administer_queue":
		q.depth++
		spec.Administer = t.readACL(q, property, "administer")
	case labelsProperty:
		spec.Access = nil
		t.readAccess(&q)
	case "default-node-label-expression":
		spec.DefaultPool = nil
		t.readDefaultLabel(q)
	case "max-parallel-apps":
		spec.MaxRunningJobs = t.limit(key)
	case "disable_preemption":
		spec.Preemptible = nil
		if disabled := t.flag(key); disabled != nil {
			spec.Preemptible = new(!*disabled)
		}
	default:
		return e.setOnLeaf(t, q, property)
	}
	return ""
}

func (e *editor) setOnLeaf(t *translator, q place, property string) (why string) {
	spec, read := q.spec, new(queue.Spec)
	t.readLeafSettings(place{spec: read, path: q.path})
	switch {
	case len(t.unused()) > 0 && property == "ordering-policy" && len(spec.Queues) == 0:
		return "use fifo or fair"
	case len(t.unused()) > 0:
		return notHonoured
	case len(spec.Queues) > 0:
		return "this is a setting of leaves; set it on those below"
	}
	switch property {
	case "maximum-applications":
		spec.MaxJobs = read.MaxJobs
	case "minimum-user-limit-percent":
		spec.MinUserLimitPercent = read.MinUserLimitPercent
	case "user-limit-factor":
		spec.UserLimitFactor = read.UserLimitFactor
	case "ordering-policy":
		spec.Ordering = read.Ordering
	case "default-application-priority":
		var highest *int32
		for _, above := range e.lineage(q.path) {
			highest = cmp.Or(highest, above.MaxPriority)
		}
		if spec.DefaultPriority = read.DefaultPriority; read.DefaultPriority != nil && *read.DefaultPriority > *cmp.Or(highest, new(int32)) {
			spec.MaxPriority = read.DefaultPriority
		}
	}
	return ""
}
