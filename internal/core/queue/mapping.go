package queue

import (
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// The placeholders that may stand for a part of a Mapping's Queue.
const (
	userPart           = "%user"
	primaryGroupPart   = "%primary_group"   // the user's first group
	secondaryGroupPart = "%secondary_group" // the first of the others that gives a leaf
)

// Map returns the leaf for a user's job. That is the one it names, if any and
// unless mappings override; else that of the first mapping that applies; else
// root.default; else the only leaf. It checks neither rights nor state.
func (t *Tree) Map(user string, groups []string, named string) (*Queue, error) {
	if named == "" || t.config.MappingsOverride {
		for _, mapping := range t.config.Mappings {
			if leaf := t.apply(mapping, user, groups); leaf != nil {
				return leaf, nil
			}
		}
	}
	if named != "" {
		return t.Leaf(named)
	}
	if fallback := t.Get(RootName + ".default"); fallback != nil && fallback.IsLeaf() {
		return fallback, nil
	}
	if len(t.leaves) == 1 {
		return t.leaves[0], nil
	}
	return nil, refusal.Field("queue", "the job names no queue, no mapping applies to user %.80q, and there is no leaf root.default; set queue to one of %s",
		user, listPaths(t.leaves))
}

func (t *Tree) apply(mapping Mapping, user string, groups []string) *Queue {
	if mapping.Group != "" && !slices.Contains(groups, mapping.Group) || mapping.User != "" && mapping.User != Any && mapping.User != user {
		return nil
	}
	primary, secondaries := "", []string{""}
	if len(groups) > 0 {
		primary = groups[0]
	}
	if len(groups) > 1 && strings.Contains(mapping.Queue, secondaryGroupPart) {
		secondaries = groups[1:]
	}
	for _, secondary := range secondaries {
		parts := strings.Split(mapping.Queue, ".")
		for i, part := range parts {
			switch part {
			case userPart:
				parts[i] = asPart(user)
			case primaryGroupPart:
				parts[i] = asPart(primary)
			case secondaryGroupPart:
				parts[i] = asPart(secondary)
			}
		}
		if leaf := t.lookUpLeaf(strings.Join(parts, ".")); leaf != nil {
			return leaf
		}
	}
	return nil
}

// asPart spells a dot as YARN does, so that a name never adds a level to a path.
func asPart(name string) string { return strings.ReplaceAll(name, ".", "_dot_") }

// CheckMapping reports whether a mapping would be valid in the tree. Refusals
// point at the mapping's own fields.
func (t *Tree) CheckMapping(mapping Mapping) error {
	switch {
	case (mapping.User == "") == (mapping.Group == ""):
		return refusal.Field("user", "a mapping needs either a user or a group; write user: \"*\" for everyone")
	case mapping.User != "" && !IsPrincipal(mapping.User):
		return refusal.Field("user", "%.80q cannot be a user; %s", mapping.User, principalRule)
	case mapping.Group != "" && (!IsPrincipal(mapping.Group) || mapping.Group == Any):
		return refusal.Field("group", "%.80q cannot be a group; %s", mapping.Group, principalRule)
	case !strings.Contains(mapping.Queue, "%"):
		_, err := t.Leaf(mapping.Queue)
		return err
	}
	parts := strings.SplitN(mapping.Queue, ".", MaxDepth+1)
	for _, part := range parts {
		if part != userPart && part != primaryGroupPart && part != secondaryGroupPart && !isName(part) {
			return refusal.Field("queue", "%.80q in a mapping's queue is neither a name nor one of %s, %s and %s", part, userPart, primaryGroupPart, secondaryGroupPart)
		}
	}
	return nil
}
