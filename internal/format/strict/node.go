// Package strict reads YAML and JSON into Go values by tables of fields, and
// describes the same tables as JSON Schema. Nothing is ignored or guessed: an
// unknown or repeated field is an error with its file, line and column, and the
// work done on a file is bounded by its size, whatever its aliases expand to.
package strict

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// Position is a place in a file. Line and Column count from 1; 0 is unknown.
type Position struct {
	File         string
	Line, Column int
}

func (p Position) String() string {
	text := p.File
	for _, n := range []int{p.Line, p.Column} {
		if n == 0 {
			break
		}
		text += ":" + strconv.Itoa(n)
	}
	return text
}

// Error is an error with its place in a file.
type Error struct {
	Position
	Err error
	// UnknownField is set if the mistake is in a field's name, not in a value.
	UnknownField bool
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Position, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

func errorAt(at Position, format string, args ...any) error {
	return &Error{Position: at, Err: refusal.New(refusal.Invalid, format, args...)}
}

// Node is a value in a parsed file, with aliases followed.
type Node struct {
	raw  *yaml.Node
	at   Position
	name string // of the field that holds it, for messages
}

func (n Node) child(raw *yaml.Node, name string) Node {
	at := Position{n.at.File, raw.Line, raw.Column}
	if raw.Kind == yaml.AliasNode {
		raw = raw.Alias
	}
	return Node{raw, at, name}
}

// Position returns where the value is written.
func (n Node) Position() Position { return n.at }

// IsMap reports whether the value is a mapping.
func (n Node) IsMap() bool { return n.raw.Kind == yaml.MappingNode }

// IsList reports whether the value is a list.
func (n Node) IsList() bool { return n.raw.Kind == yaml.SequenceNode }

// IsNull reports whether the value is left empty.
func (n Node) IsNull() bool { return n.raw.Kind == yaml.ScalarNode && n.raw.Tag == "!!null" }

// Errorf returns an error at the value, led by its field's name.
func (n Node) Errorf(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if n.name == "" || strings.HasPrefix(message, n.name+" ") {
		return errorAt(n.at, "%s", message)
	}
	return errorAt(n.at, "%.80s: %s", n.name, message)
}

func (n Node) wrongForm(want string) error {
	switch {
	case n.IsMap():
		return n.Errorf("expected %s, found a mapping; if it is meant as text, put it in quotes", want)
	case n.IsList():
		return n.Errorf("expected %s, found a list", want)
	case n.IsNull():
		return n.Errorf("expected %s, found nothing", want)
	}
	return n.Errorf("expected %s, found %.60q", want, n.raw.Value)
}

// Text returns a single value as it is written, so that 010 and no stay text.
func (n Node) Text() (string, error) {
	if n.raw.Kind != yaml.ScalarNode {
		return "", n.wrongForm("a single value")
	}
	return n.raw.Value, nil
}

// Items returns the members of a list.
func (n Node) Items() ([]Node, error) {
	if !n.IsList() {
		return nil, n.wrongForm("a list")
	}
	items := make([]Node, len(n.raw.Content))
	for i, raw := range n.raw.Content {
		items[i] = n.child(raw, n.name)
	}
	return items, nil
}

// Entry is one key of a mapping with its value.
type Entry struct {
	Name       string
	Key, Value Node
}

// Entries returns a mapping's entries in order, followed by those that a merge
// key (<<) brings in and it does not override.
func (n Node) Entries() ([]Entry, error) {
	if !n.IsMap() {
		return nil, n.wrongForm("a mapping of names to values")
	}
	entries := make([]Entry, 0, len(n.raw.Content)/2)
	lines := map[string]int{}
	var merged []Node
	for i := 0; i+1 < len(n.raw.Content); i += 2 {
		key := n.child(n.raw.Content[i], "")
		if key.raw.Kind != yaml.ScalarNode {
			return nil, key.wrongForm("a name")
		}
		name := key.raw.Value
		if first, repeated := lines[name]; repeated {
			return nil, key.Errorf("%.60q is given twice, first on line %d; keep one, or put a line of --- between two documents", name, first)
		}
		lines[name] = key.at.Line
		value := n.child(n.raw.Content[i+1], name)
		if key.raw.Tag == "!!merge" {
			merged = value.oneOrMany()
		} else {
			entries = append(entries, Entry{name, key, value})
		}
	}
	for _, source := range merged {
		more, err := source.Entries()
		if err != nil {
			return nil, err
		}
		for _, entry := range more {
			if _, overridden := lines[entry.Name]; !overridden {
				lines[entry.Name] = entry.Key.at.Line
				entries = append(entries, entry)
			}
		}
	}
	return entries, nil
}

func (n Node) oneOrMany() []Node {
	if items, err := n.Items(); err == nil {
		return items
	}
	return []Node{n}
}

// Get returns the value of a mapping's field, if it has one.
func (n Node) Get(name string) (Node, bool) {
	entries, _ := n.Entries()
	for _, entry := range entries {
		if entry.Name == name && !entry.Value.IsNull() {
			return entry.Value, true
		}
	}
	return Node{}, false
}

// Locate gives an error its place: that of a refusal's field beneath n, or of
// the nearest thing around it that is written down.
func (n Node) Locate(err error) error {
	if _, placed := errors.AsType[*Error](err); placed || err == nil {
		return err
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return &Error{Position: n.find(refused.Field), Err: err}
	}
	return &Error{Position: n.at, Err: err}
}

func (n Node) find(path string) Position {
	at := n.at
	for path != "" {
		var found bool
		if n, path, found = n.step(path); !found {
			break
		}
		at = n.at
	}
	return at
}

// step follows the start of a path such as "queues[1].name".
func (n Node) step(path string) (next Node, rest string, found bool) {
	if inside, isIndex := strings.CutPrefix(path, "["); isIndex {
		digits, rest, _ := strings.Cut(inside, "]")
		items := n.oneOrMany()
		i, err := strconv.Atoi(digits)
		if err != nil || i < 0 || i >= len(items) {
			return n, "", false
		}
		return items[i], strings.TrimPrefix(rest, "."), true
	}
	// Users' keys may hold dots themselves, so the longest key that fits wins.
	entries, _ := n.Entries()
	for _, entry := range entries {
		after, ok := strings.CutPrefix(path, entry.Name)
		if ok && entry.Name != "" && (after == "" || after[0] == '.' || after[0] == '[') && (!found || len(after) < len(rest)) {
			next, rest, found = entry.Value, after, true
			if next.at.Line != entry.Key.at.Line {
				next.at = entry.Key.at
			}
		}
	}
	return next, strings.TrimPrefix(rest, "."), found
}
