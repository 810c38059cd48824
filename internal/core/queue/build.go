package queue

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Bounds on a tree.
const (
	MaxQueues     = 5000
	MaxDepth      = 16 // levels below root
	MaxNameLength = 128
	MaxPools      = 64
	// MaxListLength bounds each ACL, the mappings and the per-user limits.
	MaxListLength = 5000
)

// Build checks a configuration and returns its tree, which keeps config: do not
// change it afterwards. A refusal points at a field as users write it.
func Build(config Config) (*Tree, error) {
	t := &Tree{config: config, byPath: map[string]*Queue{}, leavesByName: map[string][]*Queue{}}
	if err := checkRoot(&t.config.Root); err != nil {
		return nil, err
	}
	root := &Queue{Path: RootName, Name: RootName, Spec: &t.config.Root, access: []string{Any}}
	if err := t.add(root); err != nil {
		return nil, err
	}
	if named := len(t.namedResources()); named > resource.MaxNames {
		return nil, refusal.Field("queues", "the tree names %d resources; a cluster holds at most %d", named, resource.MaxNames)
	}
	for _, q := range t.queues {
		if err := q.checkSums(t.pools); err != nil {
			return nil, err
		}
	}
	if err := t.checkMappings(); err != nil {
		return nil, err
	}
	if err := checkUserLimits(config.UserMaxRunningJobs); err != nil {
		return nil, err
	}
	return t, nil
}

func checkRoot(root *Spec) error {
	switch {
	case len(root.Queues) == 0:
		return refusal.Field("queues", "the tree has no queues; list at least one, such as {name: default, capacity: 100%%}")
	case root.Name != "" && root.Name != RootName:
		return refusal.Field("name", "root cannot be renamed; remove name")
	case !root.Capacity.IsZero():
		return refusal.Field("capacity", "root is the whole cluster; give a capacity to the queues below it instead")
	case !root.Max.IsZero():
		return refusal.Field("max", "root is the whole cluster; give a max to the queues below it instead")
	case len(root.Pools) > 0:
		return refusal.Field("pools", "root has all of every pool; give shares to the queues below it instead")
	}
	return nil
}

// add enters a queue, which holds its parent's settings so far, and those below it.
func (t *Tree) add(q *Queue) error {
	q.Index = len(t.queues)
	t.queues = append(t.queues, q)
	t.byPath[q.Path] = q
	if err := t.notePools(q); err != nil {
		return err
	}
	if err := q.settle(); err != nil {
		return err
	}
	if len(q.Spec.Queues) == 0 {
		t.leaves = append(t.leaves, q)
		t.leavesByName[q.Name] = append(t.leavesByName[q.Name], q)
	}
	for i := range q.Spec.Queues {
		child := *q
		child.Spec = &q.Spec.Queues[i]
		child.Name, child.Path = child.Spec.Name, q.Path+"."+child.Spec.Name
		child.Depth, child.Parent, child.Children = q.Depth+1, q, nil
		q.Children = append(q.Children, &child)
		if err := t.checkPlace(&child); err != nil {
			return err
		}
		if err := t.add(&child); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tree) checkPlace(q *Queue) error {
	switch {
	case q.Name == "":
		return refusal.Field(q.Field("name"), "a queue under %s has no name; give it one", q.Parent.Path)
	case !isName(q.Name):
		return refusal.Field(q.Field("name"), "%.80q cannot name a queue; use up to %d letters, digits, '_' and '-', not starting with '-'", q.Name, MaxNameLength)
	case t.byPath[q.Path] != nil:
		return refusal.Field(q.Field("name"), "queue %s is listed twice; remove or rename one", q.Path)
	case q.Depth > MaxDepth:
		return q.refuse("name", "a tree may be at most %d levels deep; flatten it", MaxDepth)
	case len(t.queues) > MaxQueues:
		return q.refuse("name", "a tree may hold at most %d queues; merge some", MaxQueues)
	}
	return nil
}

// notePools checks and records the names of the pools that a queue mentions.
func (t *Tree) notePools(q *Queue) error {
	note := func(field, pool string) error {
		if !isPoolName(pool) {
			return q.refuse(field, "%.80q cannot name a pool; use up to %d letters, digits, '_', '-' and '.'", pool, MaxNameLength)
		}
		if i, known := slices.BinarySearch(t.pools, pool); !known {
			t.pools = slices.Insert(t.pools, i, pool)
		}
		if len(t.pools) > MaxPools {
			return q.refuse(field, "a tree may name at most %d pools; use attributes and constraints for finer groups", MaxPools)
		}
		return nil
	}
	for _, pool := range slices.Sorted(maps.Keys(q.Spec.Pools)) {
		if err := note("pools", pool); err != nil {
			return err
		}
	}
	if access := q.Spec.Access; access != nil {
		for i, pool := range access.Pools {
			if pool == Any {
				continue
			}
			if err := note(indexed("poolAccess", i), pool); err != nil {
				return err
			}
		}
	}
	if pool := q.Spec.DefaultPool; pool != nil && *pool != "" {
		return note("defaultPool", *pool)
	}
	return nil
}

func (t *Tree) checkMappings() error {
	if len(t.config.Mappings) > MaxListLength {
		return refusal.Field("mappings", "there are more than %d mappings; map groups, or use %s", MaxListLength, userPart)
	}
	for i, mapping := range t.config.Mappings {
		if refused, ok := errors.AsType[*refusal.Error](t.CheckMapping(mapping)); ok {
			return refusal.Field(indexed("mappings", i)+"."+refused.Field, "mapping %d: %s", i+1, refused.Message)
		}
	}
	return nil
}

func checkUserLimits(limits map[string]int32) error {
	const field = "userMaxRunningJobs"
	if len(limits) > MaxListLength {
		return refusal.Field(field, "%s lists more than %d users; use \"*\" for the common limit", field, MaxListLength)
	}
	for _, user := range slices.Sorted(maps.Keys(limits)) {
		if !IsPrincipal(user) {
			return refusal.Field(field, "%.80q cannot be a user; %s", user, principalRule)
		}
		if limits[user] < 0 {
			return refusal.Field(field+"."+user, "%s of %s is %d; write 0 or more, or leave it out for no limit", field, user, limits[user])
		}
	}
	return nil
}

// refuse returns the refusal of one of the queue's fields.
func (q *Queue) refuse(field, format string, args ...any) error {
	return refusal.Field(q.Field(field), "queue %s: %s", q.Path, fmt.Sprintf(format, args...))
}

func indexed(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }
