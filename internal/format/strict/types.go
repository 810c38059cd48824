package strict

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Type is how values of T are written.
type Type[T any] struct {
	// Decode reads a node over the defaults that into holds.
	Decode func(n Node, into *T) error
	// Encode returns what Decode reads as the value: a string, number or bool, an
	// []any or a Mapping; or nil for nothing. It is nil in a type that is never written.
	Encode func(T) any
	// Show writes a default as a user would, or returns "". It may be nil.
	Show   func(T) string
	Schema Schema
}

// writtenIf returns the Encode of a whole, unless its part has none.
func writtenIf[Part, Whole any](part Type[Part], encode func(Whole) any) func(Whole) any {
	if part.Encode == nil {
		return nil
	}
	return encode
}

// Scalar is a single value that parse reads, and fmt writes. The words name it in references.
func Scalar[T any](words string, parse func(text string) (T, error)) Type[T] {
	return Type[T]{
		Decode: func(n Node, into *T) error {
			text, err := n.Text()
			if err != nil {
				return err
			}
			if *into, err = parse(text); err != nil {
				return n.Errorf("%v", err)
			}
			return nil
		},
		Encode: func(value T) any { return fmt.Sprint(value) },
		Schema: Schema{Words: words, Type: []string{"string", "number"}},
	}
}

// String is any single value, as it is written.
func String() Type[string] {
	t := Scalar("text", func(text string) (string, error) { return text, nil })
	t.Show = func(text string) string { return text }
	t.Schema.Type = []string{"string", "number", "boolean"}
	return t
}

// Int is a whole number in decimal.
func Int() Type[int] {
	t := Scalar("number", func(text string) (int, error) {
		n, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSuffix(strings.TrimSpace(text), ".0"), "_", ""), 10, 32)
		switch {
		case errors.Is(err, strconv.ErrRange):
			return 0, fmt.Errorf("%.40s is out of range; use a smaller number", text)
		case err != nil:
			return 0, fmt.Errorf("%.40q is not a whole number; write one such as 3", text)
		}
		return int(n), nil
	})
	t.Show = func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	t.Encode = func(n int) any { return n }
	t.Schema.Type = []string{"integer"}
	return t
}

// Bool is true or false, also written as yes, no, on and off.
func Bool() Type[bool] {
	t := Scalar("true or false", func(text string) (bool, error) {
		switch strings.ToLower(strings.TrimSpace(text)) {
		case "true", "yes", "on":
			return true, nil
		case "false", "no", "off":
			return false, nil
		}
		return false, fmt.Errorf("%.40q is neither true nor false", text)
	})
	t.Show, t.Encode = strconv.FormatBool, func(set bool) any { return set }
	t.Schema.Type = []string{"boolean"}
	return t
}

// Enum is one of a few words, in any letter case.
func Enum[T ~string](values ...T) Type[T] {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = string(value)
	}
	t := Scalar("`"+strings.Join(names, "`, `")+"`", func(text string) (T, error) {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(text)) })
		if i < 0 {
			return "", fmt.Errorf("unknown value %.40q; use one of %s", text, strings.Join(names, ", "))
		}
		return values[i], nil
	})
	t.Show = func(value T) string { return string(value) }
	t.Schema.Type, t.Schema.Enum = []string{"string"}, names
	return t
}

// List is a list of items. A single item may stand without the brackets.
func List[T any](item Type[T]) Type[[]T] {
	return Type[[]T]{
		Decode: func(n Node, into *[]T) error {
			*into = nil
			for _, node := range n.oneOrMany() {
				var value T
				if err := item.Decode(node, &value); err != nil {
					return err
				}
				*into = append(*into, value)
			}
			return nil
		},
		Encode: writtenIf(item, func(list []T) any {
			items := make([]any, len(list))
			for i, value := range list {
				items[i] = item.Encode(value)
			}
			return items
		}),
		Show: func(list []T) string {
			if len(list) != 1 || item.Show == nil {
				return ""
			}
			return item.Show(list[0])
		},
		Schema: Schema{
			Words: "list of " + item.Schema.Words,
			AnyOf: []Schema{{Type: []string{"array"}, Items: &item.Schema}, item.Schema},
		},
	}
}

// Map is a mapping whose names the user chooses.
func Map[T any](value Type[T]) Type[map[string]T] {
	return Type[map[string]T]{
		Decode: func(n Node, into *map[string]T) error {
			entries, err := n.Entries()
			if err != nil || len(entries) == 0 {
				return err
			}
			*into = make(map[string]T, len(entries))
			for _, entry := range entries {
				var decoded T
				if err := value.Decode(entry.Value, &decoded); err != nil {
					return err
				}
				(*into)[entry.Name] = decoded
			}
			return nil
		},
		Encode: writtenIf(value, func(values map[string]T) any {
			m := Mapping{}
			for _, name := range slices.Sorted(maps.Keys(values)) {
				m = append(m, Pair{name, value.Encode(values[name])})
			}
			return m
		}),
		Schema: Schema{Words: "names to " + value.Schema.Words, Type: []string{"object"}, AdditionalProperties: value.Schema},
	}
}

// Pointer is a value whose absence matters.
func Pointer[T any](value Type[T]) Type[*T] {
	return Type[*T]{
		Decode: func(n Node, into **T) error {
			*into = new(T)
			return value.Decode(n, *into)
		},
		Encode: writtenIf(value, func(at *T) any {
			if at == nil {
				return nil
			}
			return value.Encode(*at)
		}),
		Schema: value.Schema,
	}
}

// Convert is a value that is written as one type and kept as another.
func Convert[From, To any](written Type[From], convert func(From) To) Type[To] {
	return Type[To]{
		Decode: func(n Node, into *To) error {
			var read From
			if err := written.Decode(n, &read); err != nil {
				return err
			}
			*into = convert(read)
			return nil
		},
		Schema: written.Schema,
	}
}

// Raw keeps the node, for a value that is decoded later.
func Raw() Type[Node] {
	return Type[Node]{Decode: func(n Node, into *Node) error {
		*into = n
		return nil
	}}
}
