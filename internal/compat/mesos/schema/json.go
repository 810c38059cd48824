package schema

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// appendJSON writes numbers of 64 bits as numbers, and bytes in base 64, as Mesos does.
func appendJSON(to []byte, message reflect.Value) []byte {
	fields := fieldsOf(message.Type())
	to = append(to, '{')
	for i := range fields {
		f, v := &fields[i], message.Field(i)
		if !f.isSent(v) {
			continue
		}
		to = append(appendString(separate(to), f.name), ':')
		switch {
		case f.keyed:
			to = append(to, '{')
			for _, key := range sortedKeys(v) {
				to = appendJSON(append(appendString(separate(to), key.String()), ':'), v.MapIndex(key))
			}
			to = append(to, '}')
		case f.repeated:
			to = append(to, '[')
			for at := range v.Len() {
				to = appendJSONValue(separate(to), f, v.Index(at))
			}
			to = append(to, ']')
		default:
			to = appendJSONValue(to, f, reflect.Indirect(v))
		}
	}
	return append(to, '}')
}

func separate(to []byte) []byte {
	if last := to[len(to)-1]; last != '{' && last != '[' {
		return append(to, ',')
	}
	return to
}

// appendString writes only ASCII, since some clients count a record's length in characters.
func appendString(to []byte, text string) []byte {
	to = append(to, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			to = append(to, '\\', byte(r))
		case ' ' <= r && r <= '~':
			to = append(to, byte(r))
		case r > 0xffff:
			to = fmt.Appendf(to, `\u%04x\u%04x`, 0xd800+(r-0x10000)>>10, 0xdc00+r&0x3ff)
		default:
			to = fmt.Appendf(to, `\u%04x`, r)
		}
	}
	return append(to, '"')
}

func appendJSONValue(to []byte, f *field, v reflect.Value) []byte {
	if f.id {
		return append(appendString(append(to, `{"value":`...), v.String()), '}')
	}
	switch v.Kind() {
	case reflect.Struct:
		return appendJSON(to, v)
	case reflect.String:
		return appendString(to, v.String())
	case reflect.Slice:
		return append(base64.StdEncoding.AppendEncode(append(to, '"'), v.Bytes()), '"')
	case reflect.Float64:
		if n := v.Float(); math.IsInf(n, 0) || math.IsNaN(n) {
			return appendString(to, strings.Replace(strings.TrimPrefix(fmt.Sprint(n), "+"), "Inf", "Infinity", 1))
		}
		return strconv.AppendFloat(to, v.Float(), 'f', -1, 64)
	case reflect.Bool:
		return strconv.AppendBool(to, v.Bool())
	case reflect.Int32, reflect.Int64:
		return strconv.AppendInt(to, v.Int(), 10)
	}
	return strconv.AppendUint(to, v.Uint(), 10)
}

func (d *decoder) jsonDocument(data []byte, message reflect.Value) error {
	in := json.NewDecoder(bytes.NewReader(data))
	in.UseNumber()
	first, err := in.Token()
	if err == nil {
		err = d.jsonMessage(in, first, message)
	}
	if err != nil {
		return err
	}
	if _, err := in.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more follows the message")
	}
	return nil
}

// members calls read for each member of the object or item of the list that first begins.
func members(in *json.Decoder, first json.Token, opening json.Delim, read func(key string) error) error {
	if first != opening {
		return fmt.Errorf("it must begin with %s", opening)
	}
	for in.More() {
		var key string
		if opening == '{' {
			token, err := in.Token()
			if err != nil {
				return err
			}
			key, _ = token.(string)
		}
		if err := read(key); err != nil {
			return err
		}
	}
	_, err := in.Token()
	return err
}

func (d *decoder) jsonMessage(in *json.Decoder, first json.Token, message reflect.Value) error {
	d.depth++
	defer func() { d.depth-- }()
	fields := fieldsOf(message.Type())
	var seen uint64
	err := members(in, first, '{', func(key string) error {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == key })
		if i < 0 {
			return in.Decode(new(json.RawMessage))
		}
		token, err := in.Token()
		if err == nil && token != nil {
			seen |= 1 << i
			err = d.jsonField(in, token, &fields[i], message.Field(i))
		}
		if err != nil {
			return within(&fields[i], err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return checkRequired(fields, seen, message)
}

func (d *decoder) jsonField(in *json.Decoder, first json.Token, f *field, v reflect.Value) error {
	next := func(into reflect.Value) error {
		token, err := in.Token()
		if err != nil {
			return err
		}
		return d.jsonValue(in, token, f, into)
	}
	switch {
	case f.keyed:
		return members(in, first, '{', func(key string) error {
			value := reflect.New(v.Type().Elem()).Elem()
			err := next(value)
			setEntry(v, key, value)
			return err
		})
	case f.repeated && first == json.Delim('['):
		return members(in, first, '[', func(string) error { return next(slot(f, v)) })
	}
	// Mesos takes one value for a list of one.
	return d.jsonValue(in, first, f, slot(f, v))
}

// jsonValue also takes numbers in strings and enums by number, as protobuf's own JSON has them.
func (d *decoder) jsonValue(in *json.Decoder, token json.Token, f *field, v reflect.Value) error {
	if err := d.count(); err != nil {
		return err
	}
	text, isString := token.(string)
	number, isNumber := token.(json.Number)
	switch flag, isBool := token.(bool); {
	case f.id:
		var id identifier
		err := d.jsonMessage(in, token, reflect.ValueOf(&id).Elem())
		v.SetString(id.Value)
		return err
	case v.Kind() == reflect.Struct:
		return d.jsonMessage(in, token, v)
	case f.values != nil && isNumber:
		if n, err := strconv.ParseUint(string(number), 10, 32); err == nil {
			v.SetString(f.valueNumbered(n))
		}
	case f.values != nil && isString:
		v.SetString(f.valueNumbered(uint64(slices.Index(f.values, text))))
	case v.Kind() == reflect.String && isString:
		v.SetString(text)
	case v.Kind() == reflect.Slice && isString:
		data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
		v.SetBytes(data)
		return err
	case v.Kind() == reflect.Bool && (isBool || text == "true" || text == "false"):
		v.SetBool(flag || text == "true")
	case (isNumber || isString) && (v.CanFloat() || v.CanInt() || v.CanUint()):
		return setNumber(v, text+string(number))
	default:
		return errors.New("it has the wrong type")
	}
	return nil
}

func setNumber(v reflect.Value, text string) error {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return fmt.Errorf("%.40q is not a number", text)
	}
	if v.CanFloat() {
		v.SetFloat(value)
		return nil
	}
	if strings.ContainsAny(text, ".eE") { // as Python writes 3e9
		text = strconv.FormatFloat(value, 'f', -1, 64)
	}
	if v.CanInt() {
		var n int64
		n, err = strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(n)
	} else {
		var n uint64
		n, err = strconv.ParseUint(text, 10, v.Type().Bits())
		v.SetUint(n)
	}
	if err != nil {
		return fmt.Errorf("%.40s is not a whole number in range", text)
	}
	return nil
}
