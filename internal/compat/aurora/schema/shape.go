// Package schema is Aurora's messages as Go structs, and their way through
// Thrift's JSON and binary protocols.
//
// A field's tag is its number on the wire. A nil pointer is not sent, nor is a
// nil collection that is tagged optional. No message contains itself and nothing
// unknown is descended into, so the schema bounds a message's depth.
package schema

import (
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/thrift/lib/go/thrift"
)

// Set is sent as a set, where a plain slice is a list. It keeps its order.
type Set[T any] []T

func (Set[T]) isSet() {}

// union marks a struct of which at most one field is set.
type union struct{}

// shape is how values of one Go type go on the wire. A pointer has that of its target.
type shape struct {
	kind thrift.TType
	// element is of a list or a set, or the values of a map, whose keys are strings.
	element *shape
	fields  []field
	union   bool
	// names are an enum's, by value.
	names []string
}

type field struct {
	*shape
	id       int16
	index    int
	name     string
	optional bool
}

var shapes sync.Map

func shapeOf(t reflect.Type) *shape {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := new(shape)
	switch zero := reflect.Zero(t).Interface(); t.Kind() {
	case reflect.Bool:
		s.kind = thrift.BOOL
	case reflect.Int32:
		s.kind = thrift.I32
		if e, ok := zero.(interface{ names() []string }); ok {
			s.names = e.names()
		}
	case reflect.Int64:
		s.kind = thrift.I64
	case reflect.Float64:
		s.kind = thrift.DOUBLE
	case reflect.String:
		s.kind = thrift.STRING
	case reflect.Map:
		s.kind, s.element = thrift.MAP, shapeOf(t.Elem())
	case reflect.Slice:
		s.kind, s.element = thrift.LIST, shapeOf(t.Elem())
		if _, ok := zero.(interface{ isSet() }); ok {
			s.kind = thrift.SET
		}
	default:
		s.kind = thrift.STRUCT
		s.addFields(t)
	}
	shapes.Store(t, s)
	return s
}

func (s *shape) addFields(t reflect.Type) {
	for i := range t.NumField() {
		f := t.Field(i)
		if f.Type == reflect.TypeFor[union]() {
			s.union = true
			continue
		}
		number, optional := strings.CutSuffix(f.Tag.Get("thrift"), ",optional")
		id, err := strconv.ParseInt(number, 10, 16)
		if err != nil {
			panic("schema: " + t.Name() + "." + f.Name + " has no number")
		}
		name := strings.ReplaceAll(strings.ReplaceAll(f.Name, "ID", "Id"), "URL", "Url")
		s.fields = append(s.fields, field{shapeOf(f.Type), int16(id), i, strings.ToLower(name[:1]) + name[1:], optional})
	}
}
