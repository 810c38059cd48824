package hadoop

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/queue"
)

// translator turns properties into a queue.Config.
type translator struct {
	properties
	origins map[string]Property
	// labels holds, by queue path, the labels that it has a capacity or maximum for.
	labels map[string][]string
	// allLabels holds those of every queue that is reached.
	allLabels map[string]bool
	// legacy is YARN's default mode, in which siblings cannot mix kinds of capacity.
	legacy bool
	queues int
}

// place is a queue on its way into the tree.
type place struct {
	spec *queue.Spec
	// path is its path in property names, and field that in a document, with a final dot.
	path, field string
	depth       int
	stopped     bool
	// access lists the labels that it may use, or holds queue.Any.
	access []string
}

func newTranslator(file string) *translator {
	return &translator{
		properties: properties{file: file, byName: map[string]Property{}, used: map[string]bool{}},
		origins:    map[string]Property{}, allLabels: map[string]bool{},
	}
}

func (t *translator) translate() (*Import, error) {
	rootQueues, set := t.get("root.queues")
	if !set {
		return nil, t.noQueues()
	}
	t.origins[""] = rootQueues
	t.labels = t.indexLabels()
	legacy := t.flag("legacy-queue-mode.enabled")
	t.legacy = legacy == nil || *legacy

	result := &Import{file: t.file, origins: t.origins}
	config := &result.Config
	root := place{spec: &config.Root, path: queue.RootName, access: []string{queue.Any}}
	t.readRootShares(root)
	t.readQueue(root)
	t.readClusterLimits(config)
	if t.err != nil {
		return nil, t.err
	}
	t.fillLabels(root.spec, slices.Sorted(maps.Keys(t.allLabels)))
	tree, err := queue.Build(*config)
	if err != nil {
		return nil, result.Locate(err)
	}
	t.readMappings(config, tree)
	if t.err != nil {
		return nil, t.err
	}
	result.Warnings, result.Ignored = t.warnings, t.unused()
	return result, nil
}

func (t *translator) noQueues() error {
	const problem = Prefix + "root.queues is not set, so there are no queues"
	for _, p := range t.unused() {
		switch {
		case strings.HasPrefix(p.Name, "yarn.capacity-scheduler."):
			return errorAt(t.file, p.Line, "%s; replace the early prefix yarn.capacity-scheduler. with %s", problem, Prefix)
		case strings.HasPrefix(p.Name, "mapred.capacity-scheduler."):
			return errorAt(t.file, p.Line, "%s; this file is for Hadoop 1 (mapred.capacity-scheduler.*), so give YARN's instead", problem)
		}
	}
	return errorAt(t.file, 1, "%s; set it to a list such as default,batch", problem)
}

// readQueue reads all but the queue's own shares, which its parent checks among siblings.
func (t *translator) readQueue(q place) {
	if t.err != nil {
		return
	}
	list, _ := t.get(q.path + ".queues")
	names := splitList(list.Value)
	t.queues += len(names)
	if len(names) > 0 && (q.depth == queue.MaxDepth || t.queues > queue.MaxQueues) {
		t.fail(list, "a tree may hold at most %d queues in %d levels; merge some", queue.MaxQueues, queue.MaxDepth)
		return
	}
	t.readSettings(&q)
	if len(names) == 0 {
		t.readLeafSettings(q)
		return
	}
	q.spec.Queues = make([]queue.Spec, len(names))
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			t.fail(list, "queue %s is listed twice; remove one", shown(name))
			return
		}
		child := q
		child.spec, child.path, child.depth = &q.spec.Queues[i], q.path+"."+name, q.depth+1
		child.field = fmt.Sprintf("%squeues[%d].", q.field, i)
		child.spec.Name = name
		t.origins[strings.TrimSuffix(child.field, ".")] = list
		t.readAccess(&child)
		t.readShares(child)
		t.readQueue(child)
	}
	t.checkSiblings(q, list)
}

// key returns the key of one of a queue's properties, and records it as the
// origin of a field.
func (t *translator) key(q place, property, field string) string {
	key := q.path + "." + property
	if p, found := t.byName[Prefix+key]; found {
		t.origins[q.field+field] = p
	}
	return key
}

func (t *translator) readSettings(q *place) {
	t.readState(q)
	t.readDefaultLabel(*q)
	q.spec.Submit = t.readACL(*q, "acl_submit_applications", "submit")
	q.spec.Administer = t.readACL(*q, "acl_administer_queue", "administer")
	q.spec.MaxRunningJobs = cmp.Or(t.limit(q.path+".max-parallel-apps"), t.limit("max-parallel-apps"))
	if disabled := t.flag(q.path + ".disable_preemption"); disabled != nil {
		q.spec.Preemptible = new(!*disabled)
	}
}

func (t *translator) readState(q *place) {
	p, set := t.get(q.path + ".state")
	switch state := strings.ToUpper(p.Value); {
	case !set:
	case state == "STOPPED":
		q.spec.Stopped, q.stopped = true, true
	case state != "RUNNING":
		t.fail(p, "%.40q is not a state; use RUNNING or STOPPED", p.Value)
	case q.stopped:
		t.fail(p, "the queue is RUNNING under a STOPPED parent; stop it too, or remove this property")
	}
}

// readLeafSettings reads what YARN heeds only on a leaf. On a parent these
// stay unread, since Stint would hand them down.
func (t *translator) readLeafSettings(q place) {
	q.spec.MaxJobs = cmp.Or(t.limit(q.path+".maximum-applications"), t.limit("global-queue-max-application"))
	q.spec.MinUserLimitPercent = t.decimal(t.key(q, "minimum-user-limit-percent", "minUserLimitPercent"))
	q.spec.UserLimitFactor = t.decimal(t.key(q, "user-limit-factor", "userLimitFactor"))
	if q.spec.DefaultPriority = t.integer(q.path + ".default-application-priority"); q.spec.DefaultPriority != nil && *q.spec.DefaultPriority > 0 {
		q.spec.MaxPriority = q.spec.DefaultPriority
	}
	switch p, set := t.get(q.path + ".ordering-policy"); {
	case !set:
	case p.Value == "fair" || strings.HasSuffix(p.Value, ".FairOrderingPolicy"):
		q.spec.Ordering = new(queue.OrderFair)
	case strings.HasPrefix(p.Value, "fifo") || strings.Contains(p.Value, ".FifoOrderingPolicy"):
		q.spec.Ordering = new(queue.OrderFIFO)
	default:
		t.ignore(p)
	}
}

func (t *translator) readClusterLimits(config *queue.Config) {
	config.Root.MaxJobs = t.limit("maximum-applications")
	config.Root.MinUserLimitPercent = t.decimal("minimum-user-limit-percent")
	config.Root.UserLimitFactor = t.decimal("user-limit-factor")
	if p, set := t.get("minimum-user-limit-percent"); set {
		t.origins["minUserLimitPercent"] = p
	}
	for _, name := range slices.Sorted(maps.Keys(t.byName)) {
		key, ours := strings.CutPrefix(name, Prefix)
		user, isLimit := limitedUser(key)
		if !ours || !isLimit {
			continue
		}
		if limit := t.limit(key); limit != nil {
			setUserLimit(config, user, *limit)
			t.origins["userMaxRunningJobs"] = t.byName[name]
		}
	}
}

// limitedUser returns whose running jobs a key limits, if it is such a key.
func limitedUser(key string) (user string, ok bool) {
	rest, isUser := strings.CutPrefix(key, "user.")
	user, isLimit := strings.CutSuffix(rest, "max-parallel-apps")
	return cmp.Or(strings.TrimSuffix(user, "."), queue.Any), isUser && isLimit && (user == "" || strings.HasSuffix(user, "."))
}

func setUserLimit(config *queue.Config, user string, limit int32) {
	if config.UserMaxRunningJobs == nil {
		config.UserMaxRunningJobs = map[string]int32{}
	}
	config.UserMaxRunningJobs[user] = limit
}
