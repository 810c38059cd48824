package yarn

import (
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/format/hadoop"
)

// change is what a sched-conf asks for.
type change struct {
	hadoop.Mutation
	// updated holds the paths of queues that must exist afterwards.
	updated []string
}

func readChange(body *element) (*change, error) {
	if body.stray() {
		return nil, badRequest("sched-conf holds the text %.40q; give it add-queue, update-queue, remove-queue or global-updates", body.text)
	}
	// Whatever their order in the body, later parts win in this one, as in Hadoop.
	parts := []string{"remove-queue", "add-queue", "update-queue", "global-updates"}
	slices.SortStableFunc(body.children, func(a, b *element) int { return slices.Index(parts, a.name) - slices.Index(parts, b.name) })
	r := changeReader{change: new(change)}
	for _, part := range body.children {
		var path string
		var err error
		switch {
		case part.isEmpty() || !slices.Contains(parts, part.name):
			err = body.unsupported(part)
		case part.name == "remove-queue":
			path, err = part.value()
			r.Remove = append(r.Remove, strings.TrimSpace(path))
		case part.name == "add-queue":
			path, err = r.readQueue(part)
			r.Add = append(r.Add, path)
		case part.name == "update-queue":
			path, err = r.readQueue(part)
			r.updated = append(r.updated, path)
		default:
			err = r.readEntries(part, "")
		}
		if err != nil {
			return nil, err
		}
	}
	return r.change, nil
}

type changeReader struct {
	*change
	// nameBytes is the size of the properties' full names so far.
	nameBytes int
}

func (r *changeReader) readQueue(part *element) (path string, err error) {
	var params []*element
	part.children = slices.DeleteFunc(part.children, func(child *element) bool {
		if child.name == "params" {
			params = append(params, child)
		}
		return child.name == "params"
	})
	fields, err := part.fields("queue-name")
	if err != nil {
		return "", err
	}
	if path = strings.TrimSpace(fields[0]); path == "" {
		return "", badRequest("%s has no queue-name; give a full path such as root.ml", part.name)
	}
	for _, entries := range params {
		if err := r.readEntries(entries, hadoop.Prefix+path+"."); err != nil {
			return "", err
		}
	}
	return path, nil
}

// readEntries reads a map, as entries with a key and a value or as plain fields.
func (r *changeReader) readEntries(entries *element, prefix string) error {
	if entries.stray() {
		return badRequest("%s holds the text %.40q; give it entries with a key and a value", entries.name, entries.text)
	}
	for _, entry := range entries.children {
		pair := []string{entry.name, ""}
		var err error
		if entry.name == "entry" {
			pair, err = entry.fields("key", "value")
		} else {
			pair[1], err = entry.value()
		}
		if err != nil {
			return err
		}
		key := strings.TrimSpace(pair[0])
		if key == "" {
			return badRequest("an entry of %s has no key; give it a property's name", entries.name)
		} else if r.nameBytes += len(prefix) + len(key); r.nameBytes > hadoop.MaxSize {
			return badRequest("the properties' full names come to more than %d MiB; send the change in parts", hadoop.MaxSize>>20)
		}
		r.Set = append(r.Set, hadoop.Property{Name: prefix + key, Value: pair[1]})
	}
	return nil
}
