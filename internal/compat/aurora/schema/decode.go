package schema

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/thrift/lib/go/thrift"
)

// A message may grow to this many times its size once decoded, and a little more.
// Real ones stay under half of that; a list of empty structs would not.
const (
	growth      = 8
	spareMemory = 64 << 10
)

// Mismatch is the error of a message that is sound Thrift, but not one of Aurora's.
type Mismatch struct {
	// Path names the field, as in request.taskConfig.
	Path, Problem string
}

func (m *Mismatch) Error() string { return strings.TrimPrefix(m.Path+": "+m.Problem, ": ") }

func mismatch(format string, args ...any) error {
	return &Mismatch{Problem: fmt.Sprintf(format, args...)}
}

type decoder struct {
	ctx  context.Context
	in   thrift.TProtocol
	json bool
	// room is how many more bytes the decoded message may take, its strings aside.
	room int
}

// read fills a pointer to a struct from a protocol that holds at most size bytes.
func read(in thrift.TProtocol, size int, into any) error {
	_, json := in.(*thrift.TJSONProtocol)
	d := decoder{context.Background(), in, json, growth*size + spareMemory}
	v := reflect.ValueOf(into).Elem()
	return d.value(shapeOf(v.Type()), v)
}

func (d *decoder) spend(count int, each uintptr) error {
	if count > d.room/int(each) {
		return mismatch("it has far more items than a message of this size can mean; leave out the empty ones")
	}
	d.room -= count * int(each)
	return nil
}

func (d *decoder) value(s *shape, v reflect.Value) error {
	if v.Kind() == reflect.Pointer {
		return d.pointer(s, v)
	}
	switch s.kind {
	case thrift.BOOL:
		b, err := d.in.ReadBool(d.ctx)
		v.SetBool(b)
		return err
	case thrift.I32:
		n, err := d.int32()
		if v.SetInt(int64(n)); err == nil && s.names != nil && (n < 0 || int(n) >= len(s.names) || s.names[n] == "") {
			return mismatch("%d is not one of its values", n)
		}
		return err
	case thrift.I64:
		n, err := d.in.ReadI64(d.ctx)
		v.SetInt(n)
		return err
	case thrift.DOUBLE:
		f, err := d.in.ReadDouble(d.ctx)
		if v.SetFloat(f); math.IsNaN(f) || math.IsInf(f, 0) {
			return mismatch("%v is no amount; give a number", f)
		}
		return err
	case thrift.STRING:
		text, err := d.in.ReadString(d.ctx)
		if v.SetString(text); err == nil && !utf8.ValidString(text) {
			return mismatch("the text is not UTF-8")
		}
		return err
	case thrift.STRUCT:
		return d.fields(s, v)
	case thrift.MAP:
		return d.pairs(s, v)
	}
	return d.elements(s, v)
}

// pointer reads an empty union as none, since some clients send one for that.
func (d *decoder) pointer(s *shape, v reflect.Value) error {
	if err := d.spend(1, v.Type().Elem().Size()); err != nil {
		return err
	}
	target := reflect.New(v.Type().Elem())
	err := d.value(s, target.Elem())
	if !s.union || !target.Elem().IsZero() {
		v.Set(target)
	}
	return err
}

// int32 refuses the numbers that the JSON protocol would wrap or round.
func (d *decoder) int32() (int32, error) {
	if !d.json {
		return d.in.ReadI32(d.ctx)
	}
	f, err := d.in.ReadDouble(d.ctx)
	if err == nil && (f != math.Trunc(f) || f < math.MinInt32 || f > math.MaxInt32) {
		return 0, mismatch("%v is not a whole number of 32 bits", f)
	}
	return int32(f), err
}

func (d *decoder) fields(s *shape, v reflect.Value) error {
	if _, err := d.in.ReadStructBegin(d.ctx); err != nil {
		return err
	}
	for seen := uint64(0); ; {
		_, kind, id, err := d.in.ReadFieldBegin(d.ctx)
		if err != nil {
			return err
		}
		if kind == thrift.STOP {
			return d.in.ReadStructEnd(d.ctx)
		}
		if i := slices.IndexFunc(s.fields, func(f field) bool { return f.id == id }); i < 0 {
			err = d.unknown(id, kind)
		} else {
			err = d.field(s, &s.fields[i], v, kind, seen)
			seen |= 1 << s.fields[i].index
		}
		if err != nil {
			return err
		}
		if err := d.in.ReadFieldEnd(d.ctx); err != nil {
			return err
		}
	}
}

func (d *decoder) field(of *shape, f *field, v reflect.Value, kind thrift.TType, seen uint64) (err error) {
	switch {
	case kind != f.kind:
		err = mismatch("it was sent as %s, but is %s", kind, f.kind)
	case seen&(1<<f.index) != 0:
		err = mismatch("it was sent twice")
	case of.union && seen != 0:
		err = mismatch("another member of its union is set too; keep one")
	default:
		err = d.value(f.shape, v.Field(f.index))
	}
	if wrong, ok := errors.AsType[*Mismatch](err); ok {
		wrong.Path = strings.TrimSuffix(f.name+"."+wrong.Path, ".")
	}
	return err
}

// unknown passes over a field of another version of Aurora only if it is zero
// or empty, which is how clients send what they did not set.
func (d *decoder) unknown(id int16, kind thrift.TType) (err error) {
	var value any
	switch kind {
	case thrift.BOOL:
		value, err = d.in.ReadBool(d.ctx)
	case thrift.I32:
		value, err = d.int32()
	case thrift.I64:
		value, err = d.in.ReadI64(d.ctx)
	case thrift.DOUBLE:
		value, err = d.in.ReadDouble(d.ctx)
	case thrift.STRING:
		value, err = d.in.ReadString(d.ctx)
	case thrift.LIST, thrift.SET:
		if _, value, err = d.in.ReadListBegin(d.ctx); err == nil && value == 0 {
			err = d.in.ReadListEnd(d.ctx)
		}
	case thrift.MAP:
		if _, _, value, err = d.in.ReadMapBegin(d.ctx); err == nil && value == 0 {
			err = d.in.ReadMapEnd(d.ctx)
		}
	}
	if err == nil && (value == nil || !reflect.ValueOf(value).IsZero()) {
		return mismatch("field %d is unknown, so it cannot be honoured; leave it out", id)
	}
	return err
}

// elements reads a list or a set, which both protocols frame alike.
func (d *decoder) elements(s *shape, v reflect.Value) error {
	kind, size, err := d.in.ReadListBegin(d.ctx)
	if err != nil {
		return err
	}
	if size > 0 && kind != s.element.kind {
		return mismatch("its items were sent as %s, but are %s", kind, s.element.kind)
	}
	if err := d.spend(size, v.Type().Elem().Size()); err != nil {
		return err
	}
	v.Set(reflect.MakeSlice(v.Type(), size, size))
	for i := range size {
		if err := d.value(s.element, v.Index(i)); err != nil {
			return err
		}
	}
	return d.in.ReadListEnd(d.ctx)
}

func (d *decoder) pairs(s *shape, v reflect.Value) error {
	const pairBytes = 48
	keyKind, kind, size, err := d.in.ReadMapBegin(d.ctx)
	if err != nil {
		return err
	}
	if size > 0 && (keyKind != thrift.STRING || kind != s.element.kind) {
		return mismatch("it was sent as a map from %s to %s, but is one from STRING to %s", keyKind, kind, s.element.kind)
	}
	if err := d.spend(size, pairBytes); err != nil {
		return err
	}
	v.Set(reflect.MakeMapWithSize(v.Type(), size))
	key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for range size {
		if err := d.value(shapeOf(key.Type()), key); err != nil {
			return err
		}
		if err := d.value(s.element, value); err != nil {
			return err
		}
		v.SetMapIndex(key, value)
	}
	return d.in.ReadMapEnd(d.ctx)
}
