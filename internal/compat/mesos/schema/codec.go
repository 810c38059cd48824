// Package schema holds the messages of Mesos's v1 HTTP API, and reads and writes
// them as protobuf and as JSON.
//
// The messages are plain structs. A tag gives a field's number, and its name in
// JSON is its own in snake case. Generated code would register its descriptors
// when the program starts, which every server and agent would pay for; these
// cost nothing until a framework calls.
//
// An optional field is left out when it is zero, so one whose zero means
// something is a pointer. Fields that are not listed are skipped, as Mesos skips
// those that it does not know.
package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// Encoding is the media type of a message.
type Encoding string

// The encodings.
const (
	JSON     Encoding = "application/json"
	Protobuf Encoding = "application/x-protobuf"
)

// These bound what a small body can grow to.
const (
	MaxValues = 250_000
	maxDepth  = 32
)

// Append writes a message, which is a pointer to one of this package's structs.
func (e Encoding) Append(to []byte, message any) []byte {
	if e == JSON {
		return appendJSON(to, reflect.ValueOf(message).Elem())
	}
	return appendProto(to, reflect.ValueOf(message).Elem())
}

// AppendRecord writes a message as one record of a RecordIO stream.
func (e Encoding) AppendRecord(to []byte, message any) []byte {
	start := len(to)
	to = e.Append(to, message)
	var length [21]byte
	return slices.Insert(to, start, append(strconv.AppendInt(length[:0], int64(len(to)-start), 10), '\n')...)
}

// Decode reads a message into a zero value, which shares no memory with data afterwards.
func (e Encoding) Decode(data []byte, message any) error {
	d := decoder{}
	if e == JSON {
		return d.jsonDocument(data, reflect.ValueOf(message).Elem())
	}
	return d.protoMessage(data, reflect.ValueOf(message).Elem())
}

// ID is any of Mesos's identifiers, each a message around one string.
type ID string

type identifier struct {
	Value string `m:"1,required"`
}

// An enum is a string that is empty when it is unset or unknown.
type enum interface {
	// names lists its values in order of number from 0, with _ for a number that has none.
	names() string
}

// Opaque is a message of which only the presence is read.
type Opaque struct{}

// field is how one field of a struct is sent.
type field struct {
	index    int
	number   int32
	name     string
	required bool
	// repeated is set for a list, and keyed for a map from strings.
	repeated, keyed bool
	// id and values say that it is an ID or an enum.
	id     bool
	values []string
}

var shapes sync.Map // of reflect.Type to []field

func fieldsOf(t reflect.Type) []field {
	if known, ok := shapes.Load(t); ok {
		return known.([]field)
	}
	fields := make([]field, t.NumField())
	for i := range fields {
		declared := t.Field(i)
		tag, required := strings.CutSuffix(declared.Tag.Get("m"), ",required")
		number, err := strconv.Atoi(tag)
		if err != nil {
			panic(fmt.Sprintf("%s.%s has no field number", t, declared.Name))
		}
		f := field{index: i, number: int32(number), name: snakeCase(declared.Name), required: required}
		item := declared.Type
		f.keyed, f.repeated = item.Kind() == reflect.Map, item.Kind() == reflect.Slice && item.Elem().Kind() != reflect.Uint8
		if f.repeated {
			item = item.Elem()
		}
		if f.id = item == reflect.TypeFor[ID](); item.Kind() == reflect.String {
			if e, ok := reflect.Zero(item).Interface().(enum); ok {
				f.values = strings.Fields(e.names())
			}
		}
		fields[i] = f
	}
	shapes.Store(t, fields)
	return fields
}

func snakeCase(name string) string {
	var snake []rune
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) && unicode.IsLower(rune(name[i-1])) {
			snake = append(snake, '_')
		}
		snake = append(snake, unicode.ToLower(r))
	}
	return string(snake)
}

func (f *field) isSent(v reflect.Value) bool {
	if v.Kind() == reflect.Slice || v.Kind() == reflect.Map {
		return f.required || v.Len() > 0
	}
	return f.required && f.values == nil || !v.IsZero()
}

func (f *field) valueNumbered(n uint64) string {
	if n >= uint64(len(f.values)) || f.values[n] == "_" {
		return ""
	}
	return f.values[n]
}

func sortedKeys(v reflect.Value) []reflect.Value {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	return keys
}

type decoder struct{ values, depth int }

var errTooMuch = fmt.Errorf("it has more than %d values, or is nested more than %d deep", MaxValues, maxDepth)

func (d *decoder) count() error {
	if d.values++; d.values > MaxValues || d.depth > maxDepth {
		return errTooMuch
	}
	return nil
}

// slot returns where the next value of a field goes.
func slot(f *field, v reflect.Value) reflect.Value {
	if f.repeated {
		v.Grow(1)
		v.SetLen(v.Len() + 1)
		return v.Index(v.Len() - 1)
	}
	if v.SetZero(); v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		return v.Elem()
	}
	return v
}

func setEntry(m reflect.Value, key string, value reflect.Value) {
	if m.IsNil() {
		m.Set(reflect.MakeMap(m.Type()))
	}
	m.SetMapIndex(reflect.ValueOf(key), value)
}

// checkRequired is given a bit for each field that was read.
func checkRequired(fields []field, seen uint64, v reflect.Value) error {
	for i := range fields {
		if f := &fields[i]; f.required && (seen&(1<<i) == 0 || f.values != nil && v.Field(i).IsZero()) {
			return &placedError{f.name, errors.New("it is required")}
		}
	}
	return nil
}

// placedError names the field at fault, from the outermost message down.
type placedError struct {
	path  string
	cause error
}

func (e *placedError) Error() string { return e.path + ": " + e.cause.Error() }

func within(f *field, err error) error {
	if inner, ok := errors.AsType[*placedError](err); ok {
		return &placedError{f.name + "." + inner.path, inner.cause}
	}
	return &placedError{f.name, err}
}
