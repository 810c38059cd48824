package hadoop

import (
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/queue"
)

// readACL reads "users groups": the first space divides two lists.
func (t *translator) readACL(q place, property, field string) []string {
	key := t.key(q, property, field)
	p, set := t.raw(key)
	if !set && q.depth == 0 {
		t.warn(Property{Name: Prefix + key, Line: t.origins[""].Line},
			"this is unset, which in YARN gives everyone the right to %s in every queue, and so it does here; set it to one space to close it", field)
		return []string{queue.Any}
	}
	users, groups, _ := strings.Cut(p.Value, " ")
	if strings.TrimSpace(users) == queue.Any || strings.TrimSpace(groups) == queue.Any {
		return []string{queue.Any}
	}
	var acl []string
	add := func(list, prefix string) {
		for _, name := range splitList(list) {
			// Within a list, YARN takes "*" and "group:x" as plain names. They must not gain a meaning.
			if name == queue.Any || strings.HasPrefix(name, queue.GroupPrefix) || !queue.IsPrincipal(name) {
				t.warn(p, "%.80q cannot be a user or group, and is left out; write users, one space, then groups, each list joined by commas", name)
				continue
			}
			acl = append(acl, prefix+name)
		}
	}
	add(users, "")
	add(groups, queue.GroupPrefix)
	return acl
}

// readMappings reads rules such as "u:ann:etl,g:ops:%user". One that cannot
// work is left out with a warning: YARN may create its queue on demand.
func (t *translator) readMappings(config *queue.Config, tree *queue.Tree) {
	config.MappingsOverride = t.isTrue("queue-mappings-override.enable")
	if format, _ := t.get("mapping-rule-format"); strings.EqualFold(format.Value, "json") {
		t.warn(format, "mapping rules in JSON are not read; write them as mappings in a queues document")
		return
	}
	p, _ := t.get("queue-mappings")
	rules := splitList(p.Value)
	if len(rules) > queue.MaxListLength {
		t.fail(p, "there are more than %d mappings; map groups, or use %%user", queue.MaxListLength)
		return
	}
	for _, rule := range rules {
		mapping, ok := parseMapping(rule)
		if !ok {
			t.warn(p, "mapping %.80q is left out; write u:USER:QUEUE or g:GROUP:QUEUE", rule)
		} else if err := tree.CheckMapping(mapping); err != nil {
			t.warn(p, "mapping %.80q is left out: %s", rule, err)
		} else {
			config.Mappings = append(config.Mappings, mapping)
		}
	}
}

func parseMapping(rule string) (queue.Mapping, bool) {
	parts := strings.SplitN(rule, ":", 4)
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	switch {
	case len(parts) != 3 || slices.Contains(parts, "") || parts[1] == queue.Any:
	case parts[0] == "u" && parts[1] == "%user":
		return queue.Mapping{User: queue.Any, Queue: parts[2]}, true
	case parts[0] == "u":
		return queue.Mapping{User: parts[1], Queue: parts[2]}, true
	case parts[0] == "g":
		return queue.Mapping{Group: parts[1], Queue: parts[2]}, true
	}
	return queue.Mapping{}, false
}
