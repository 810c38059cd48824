package apiserver

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A request's size alone does not bound the memory that it decodes to: an empty
// message is two bytes sent and hundreds held.
const (
	maxValues  = 1_000_000
	maxNesting = 256
)

var errTooManyValues = fmt.Errorf("the request holds more than %d values; send it in parts", maxValues)

// strictCodec inspects a request before it is decoded.
type strictCodec struct {
	connect.StableCodec
	// inspect returns the number of values in a request.
	inspect func(data []byte, message protoreflect.MessageDescriptor) (int, error)
}

// codecs refuse a field that they do not know rather than ignore it: it is a
// slip, or a wish of a newer client that this server cannot honour.
func codecs() []connect.Codec {
	json := connectproto.NewJSONCodec()
	json.UnmarshalOptions.DiscardUnknown = false
	json.UnmarshalOptions.RecursionLimit = maxNesting
	return []connect.Codec{strictCodec{connectproto.NewBinaryCodec(), inspectBinary}, strictCodec{json, inspectJSON}}
}

func (c strictCodec) UnmarshalRead(ctx context.Context, source io.Reader, into any) error {
	buffer, whole := source.(*bytes.Buffer)
	if !whole {
		buffer = new(bytes.Buffer)
		if _, err := buffer.ReadFrom(source); err != nil {
			return err
		}
	}
	if message, ok := into.(proto.Message); ok {
		values, err := c.inspect(buffer.Bytes(), message.ProtoReflect().Descriptor())
		if err == nil {
			err = intakeFrom(ctx).hold(int64(buffer.Len()*heldPerByte + values*heldPerValue))
		}
		if err != nil {
			return err
		}
	}
	return c.StableCodec.UnmarshalRead(ctx, buffer, into)
}

func inspectBinary(data []byte, message protoreflect.MessageDescriptor) (values int, err error) {
	err = countFields(data, message, 0, &values)
	return values, err
}

func countFields(data []byte, message protoreflect.MessageDescriptor, depth int, values *int) error {
	if depth > maxNesting {
		return fmt.Errorf("the request is nested more than %d deep", maxNesting)
	}
	for len(data) > 0 {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			return protowire.ParseError(length)
		}
		field := message.Fields().ByNumber(number)
		if field == nil {
			return fmt.Errorf("this server knows no field %d of %s; upgrade it, or leave the newer field out", number, message.Name())
		}
		if *values++; *values > maxValues {
			return errTooManyValues
		}
		if field.Message() != nil && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(data)
			nested, _ := protowire.ConsumeBytes(data[tag:])
			if err := countFields(nested, field.Message(), depth+1, values); err != nil {
				return err
			}
		}
		data = data[length:]
	}
	return nil
}

func inspectJSON(data []byte, _ protoreflect.MessageDescriptor) (int, error) {
	values, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ',' || c == '{'):
			values++
		}
	}
	if values > maxValues {
		return 0, errTooManyValues
	}
	return values, nil
}
