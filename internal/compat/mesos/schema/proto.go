package schema

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// entry is one pair of a map, all of which hold scalars.
type entry struct {
	Key   string `m:"1,required"`
	Value Scalar `m:"2,required"`
}

func appendProto(to []byte, message reflect.Value) []byte {
	fields := fieldsOf(message.Type())
	for i := range fields {
		switch f, v := &fields[i], message.Field(i); {
		case f.keyed:
			for _, key := range sortedKeys(v) {
				to = appendProtoValue(to, f, reflect.ValueOf(entry{key.String(), v.MapIndex(key).Interface().(Scalar)}))
			}
		case f.repeated:
			for at := range v.Len() {
				to = appendProtoValue(to, f, v.Index(at))
			}
		case f.isSent(v):
			to = appendProtoValue(to, f, reflect.Indirect(v))
		}
	}
	return to
}

func wireType(f *field, kind reflect.Kind) protowire.Type {
	switch {
	case kind == reflect.Float64:
		return protowire.Fixed64Type
	case f.values == nil && (kind == reflect.String || kind == reflect.Slice || kind == reflect.Struct):
		return protowire.BytesType
	}
	return protowire.VarintType
}

func appendProtoValue(to []byte, f *field, v reflect.Value) []byte {
	to = protowire.AppendTag(to, protowire.Number(f.number), wireType(f, v.Kind()))
	switch {
	case f.values != nil:
		return protowire.AppendVarint(to, uint64(max(slices.Index(f.values, v.String()), 0)))
	case f.id:
		to = protowire.AppendVarint(to, uint64(1+protowire.SizeBytes(v.Len())))
		return protowire.AppendString(protowire.AppendTag(to, 1, protowire.BytesType), v.String())
	}
	switch v.Kind() {
	case reflect.Struct:
		start := len(to)
		to = appendProto(to, v)
		var length [10]byte
		return slices.Insert(to, start, protowire.AppendVarint(length[:0], uint64(len(to)-start))...)
	case reflect.String:
		return protowire.AppendString(to, v.String())
	case reflect.Slice:
		return protowire.AppendBytes(to, v.Bytes())
	case reflect.Float64:
		return protowire.AppendFixed64(to, math.Float64bits(v.Float()))
	case reflect.Bool:
		return protowire.AppendVarint(to, protowire.EncodeBool(v.Bool()))
	case reflect.Int32, reflect.Int64:
		return protowire.AppendVarint(to, uint64(v.Int()))
	}
	return protowire.AppendVarint(to, v.Uint())
}

var errMalformed = errors.New("it is cut short, or is not protobuf")

func (d *decoder) protoMessage(data []byte, message reflect.Value) error {
	d.depth++
	defer func() { d.depth-- }()
	fields := fieldsOf(message.Type())
	var seen uint64
	for len(data) > 0 {
		number, sent, n := protowire.ConsumeTag(data)
		if n < 0 || sent == protowire.StartGroupType {
			return errMalformed
		}
		length := protowire.ConsumeFieldValue(number, sent, data[n:])
		if length < 0 {
			return errMalformed
		}
		value := data[n : n+length]
		data = data[n+length:]
		if i := slices.IndexFunc(fields, func(f field) bool { return f.number == int32(number) }); i >= 0 {
			if err := d.protoField(&fields[i], sent, value, message.Field(i)); err != nil {
				return within(&fields[i], err)
			}
			seen |= 1 << i
		}
	}
	return checkRequired(fields, seen, message)
}

// protoField is given a whole value of the type that was sent.
func (d *decoder) protoField(f *field, sent protowire.Type, data []byte, v reflect.Value) error {
	if err := d.count(); err != nil {
		return err
	}
	if !f.keyed {
		return d.protoValue(f, sent, data, slot(f, v))
	}
	var pair entry
	err := d.protoValue(f, sent, data, reflect.ValueOf(&pair).Elem())
	setEntry(v, pair.Key, reflect.ValueOf(pair.Value))
	return err
}

func (d *decoder) protoValue(f *field, sent protowire.Type, data []byte, v reflect.Value) error {
	if sent != wireType(f, v.Kind()) {
		return errors.New("it has the wrong type")
	}
	if sent == protowire.Fixed64Type {
		bits, _ := protowire.ConsumeFixed64(data)
		v.SetFloat(math.Float64frombits(bits))
		return nil
	}
	number, n := protowire.ConsumeVarint(data)
	switch content := data[n:]; {
	case f.values != nil:
		v.SetString(f.valueNumbered(number))
	case f.id:
		var id identifier
		err := d.protoMessage(content, reflect.ValueOf(&id).Elem())
		v.SetString(id.Value)
		return err
	case v.Kind() == reflect.Struct:
		return d.protoMessage(content, v)
	case v.Kind() == reflect.String:
		v.SetString(strings.ToValidUTF8(string(content), "\uFFFD"))
	case v.Kind() == reflect.Slice:
		v.SetBytes(bytes.Clone(content))
	case v.Kind() == reflect.Bool:
		v.SetBool(number != 0)
	case v.CanInt():
		v.SetInt(int64(number))
	default:
		v.SetUint(number)
	}
	return nil
}
