package strict

import (
	"reflect"
	"slices"
)

// Field is one row of the table that describes a mapping read into an S.
type Field[S any] struct {
	name     string
	required bool
	refusal  string
	schema   Schema
	decode   func(Node, *S) error
	encode   func(*S) any
	show     func(*S) string
}

// NewField describes a field, whose value goes where at points. The sentence in
// doc is shown by editors and in references.
func NewField[S, T any](name string, t Type[T], at func(*S) *T, doc string) Field[S] {
	field := Field[S]{name: name, schema: t.Schema, decode: func(n Node, into *S) error { return t.Decode(n, at(into)) }}
	field.schema.Description = doc
	if field.schema.ReadOnly = t.Encode == nil; t.Encode != nil {
		field.encode = func(s *S) any { return t.Encode(*at(s)) }
	}
	if t.Show != nil {
		field.show = func(s *S) string { return t.Show(*at(s)) }
	}
	return field
}

// Required makes the field's absence an error.
func (f Field[S]) Required() Field[S] {
	f.required = true
	return f
}

// KnownAs gives the names that other systems have for the field. They are not
// accepted, but the error then points here.
func (f Field[S]) KnownAs(names ...string) Field[S] {
	f.schema.Synonyms = names
	return f
}

// RefusedIf makes the field's presence an error with the given reason, for a
// field that belongs to another kind of document.
func (f Field[S]) RefusedIf(refused bool, reason string) Field[S] {
	if refused {
		f.refusal, f.required = reason, false
	}
	return f
}

// Object is a mapping with the given fields. A field that is absent or left
// empty keeps its value from initial, which may be nil for all zeros. Such
// a field is not written either.
func Object[S any](initial func() S, fields ...Field[S]) Type[S] {
	if initial == nil {
		initial = func() (zero S) { return zero }
	}
	schema := Schema{Words: "mapping", Type: []string{"object"}, Properties: map[string]Schema{}, AdditionalProperties: false}
	defaults := initial()
	for _, field := range fields {
		if field.refusal != "" {
			continue
		}
		if field.required {
			schema.Required = append(schema.Required, field.name)
		} else if field.show != nil {
			field.schema.DefaultText = field.show(&defaults)
		}
		schema.Order = append(schema.Order, field.name)
		schema.Properties[field.name] = field.schema
	}
	encode := func(value S) any {
		m := Mapping{}
		for _, field := range fields {
			if field.refusal != "" || field.encode == nil {
				continue
			}
			if written := field.encode(&value); field.required || written != nil && !reflect.DeepEqual(written, field.encode(&defaults)) {
				m = append(m, Pair{field.name, written})
			}
		}
		return m
	}
	return Type[S]{Schema: schema, Encode: encode, Decode: func(n Node, into *S) error {
		entries, err := n.Entries()
		if err != nil {
			return err
		}
		*into = initial()
		for _, entry := range entries {
			i := slices.IndexFunc(fields, func(field Field[S]) bool { return field.name == entry.Name })
			switch {
			case i < 0:
				return entry.Unknown(schema)
			case fields[i].refusal != "":
				return entry.Key.Errorf("%s: %s", entry.Name, fields[i].refusal)
			case !entry.Value.IsNull():
				if err := fields[i].decode(entry.Value, into); err != nil {
					return err
				}
			}
		}
		for _, name := range schema.Required {
			if !slices.ContainsFunc(entries, func(entry Entry) bool { return entry.Name == name && !entry.Value.IsNull() }) {
				return n.Errorf("the field %q is missing; add it. %s", name, schema.Properties[name].Description)
			}
		}
		return nil
	}}
}
