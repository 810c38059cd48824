package queue

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// maxSuggestions bounds the queues that a refusal lists.
const maxSuggestions = 5

// Tree is a checked Config. Nothing that it returns may be written to, so it
// is safe for any number of readers.
type Tree struct {
	config       Config
	queues       []*Queue
	byPath       map[string]*Queue
	leavesByName map[string][]*Queue
	leaves       []*Queue
	pools        []string
}

// Config returns what the tree was built from.
func (t *Tree) Config() Config { return t.config }

// Root returns the queue that is the whole cluster.
func (t *Tree) Root() *Queue { return t.queues[0] }

// Queues returns every queue, each parent before its children.
func (t *Tree) Queues() []*Queue { return t.queues }

// Leaves returns the queues that take jobs, in the order of Queues.
func (t *Tree) Leaves() []*Queue { return t.leaves }

// Pools returns the pools that the tree names, in alphabetical order.
func (t *Tree) Pools() []string { return t.pools }

// Get returns the queue with a full path, or nil.
func (t *Tree) Get(path string) *Queue { return t.byPath[path] }

// UserMaxRunningJobs returns how many jobs a user may run at once over the
// whole cluster, or NoLimit.
func (t *Tree) UserMaxRunningJobs(user string) int {
	for _, key := range [...]string{user, Any} {
		if limit, stated := t.config.UserMaxRunningJobs[key]; stated {
			return int(limit)
		}
	}
	return NoLimit
}

// Find returns the queue that a user means by a full path, a path without
// "root.", or a leaf's name that is unique. Refusals point at the field "queue".
func (t *Tree) Find(name string) (*Queue, error) {
	if q := t.lookUp(name); q != nil {
		return q, nil
	}
	if leaves := t.leavesByName[name]; len(leaves) > 1 {
		return nil, refusal.Field("queue", "queue %q is ambiguous; write one of %s", name, listPaths(leaves))
	}
	return nil, refusal.New(refusal.NotFound, "there is no queue %.80q; the nearest: %s", name, listPaths(t.nearest(name))).At("queue")
}

// Leaf is Find for a queue that takes jobs.
func (t *Tree) Leaf(name string) (*Queue, error) {
	if leaf := t.lookUpLeaf(name); leaf != nil {
		return leaf, nil
	}
	parent, err := t.Find(name)
	if err != nil {
		return nil, err
	}
	below := slices.DeleteFunc(slices.Clone(t.leaves), func(leaf *Queue) bool { return !strings.HasPrefix(leaf.Path, parent.Path+".") })
	return nil, refusal.Field("queue", "queue %s is not a leaf, and only leaves take jobs; use one of %s", parent.Path, listPaths(below))
}

func (t *Tree) lookUp(name string) *Queue {
	return cmp.Or(t.byPath[name], t.byPath[RootName+"."+name], t.onlyLeafNamed(name))
}

// lookUpLeaf prefers a leaf to a parent of the same name.
func (t *Tree) lookUpLeaf(name string) *Queue {
	if q := t.lookUp(name); q != nil && q.IsLeaf() {
		return q
	}
	return t.onlyLeafNamed(name)
}

func (t *Tree) onlyLeafNamed(name string) *Queue {
	if leaves := t.leavesByName[name]; len(leaves) == 1 {
		return leaves[0]
	}
	return nil
}

// nearest returns the few leaves whose names are most like name.
func (t *Tree) nearest(name string) []*Queue {
	name = strings.ToLower(name[strings.LastIndexByte(name, '.')+1:])
	name = name[:min(len(name), MaxNameLength)]
	distances := make([]int, len(t.queues))
	for _, leaf := range t.leaves {
		distances[leaf.Index] = levenshtein.ComputeDistance(name, strings.ToLower(leaf.Name))
	}
	leaves := slices.Clone(t.leaves)
	slices.SortStableFunc(leaves, func(a, b *Queue) int { return distances[a.Index] - distances[b.Index] })
	return leaves[:min(len(leaves), 3)]
}

func listPaths(queues []*Queue) string {
	var paths []string
	for _, q := range queues[:min(len(queues), maxSuggestions)] {
		paths = append(paths, q.Path)
	}
	if len(queues) > maxSuggestions {
		paths = append(paths, "...")
	}
	return strings.Join(paths, ", ")
}
