// Package filltest makes values in which every stored field is set, so that a
// test notices a field that an encoding loses.
package filltest

import (
	"fmt"
	"reflect"
)

// Filled returns a value that Fill has filled.
func Filled[T any]() (value T) {
	Fill(reflect.ValueOf(&value).Elem())
	return value
}

// Fill gives each stored field a value of its own.
func Fill(v reflect.Value) { fill(v, new(int64), 0) }

// Stored reports whether a field is encoded.
func Stored(field reflect.StructField) bool {
	return field.IsExported() && field.Tag.Get("cbor") != "-"
}

func fill(v reflect.Value, next *int64, depth int) {
	*next = *next%100 + 1
	switch kind := v.Kind(); {
	case depth > 8: // a queue holds queues
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), next, depth)
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if Stored(field) {
				fill(value, next, depth+1)
			}
		}
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), next, depth+1)
	case kind == reflect.Array:
		fill(v.Index(0), next, depth+1)
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, next, depth)
		fill(value, next, depth)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case kind == reflect.String:
		v.SetString(fmt.Sprint("s", *next))
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(*next)
	case v.CanUint():
		v.SetUint(uint64(*next))
	default:
		panic(fmt.Sprintf("a %s cannot be stored alike on every server", v.Type()))
	}
}
