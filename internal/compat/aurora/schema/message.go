package schema

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// Protocol is one of Thrift's encodings, by its media type.
type Protocol string

// The protocols that Aurora speaks.
const (
	JSON   Protocol = "application/x-thrift"
	Binary Protocol = "application/vnd.apache.thrift.binary"
)

func (p Protocol) over(buffer *thrift.TMemoryBuffer) thrift.TProtocol {
	if p == JSON {
		return thrift.NewTJSONProtocol(buffer)
	}
	return thrift.NewTBinaryProtocolConf(buffer, nil)
}

func reading(data []byte) *thrift.TMemoryBuffer {
	return &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(data)}
}

// Header is what a message says of itself.
type Header struct {
	Method   string
	Type     thrift.TMessageType
	Sequence int32
}

// Reply is the body of a message that answers a call.
type Reply struct {
	Success *Response `thrift:"0"`
}

// Message is one whose header has been read.
type Message struct {
	Header
	buffer *thrift.TMemoryBuffer
	in     thrift.TProtocol
	size   int
}

// Peek returns as much of the header as can be read from the start of a message.
func (p Protocol) Peek(start []byte) (h Header) {
	h.Method, h.Type, h.Sequence, _ = p.over(reading(start)).ReadMessageBegin(context.Background())
	return h
}

// Open reads the header of a whole message.
func (p Protocol) Open(data []byte) (m *Message, err error) {
	m = &Message{buffer: reading(data), size: len(data)}
	if p == JSON {
		// Thrift's reader takes a bad escape for an empty string, and trips over some spaces.
		m.buffer = thrift.NewTMemoryBufferLen(len(data))
		if err := json.Compact(m.buffer.Buffer, data); err != nil {
			return nil, err
		}
	}
	m.in = p.over(m.buffer)
	m.Method, m.Type, m.Sequence, err = m.in.ReadMessageBegin(context.Background())
	return m, err
}

// Read fills a pointer to a struct with the rest of the message.
func (m *Message) Read(into any) error {
	if err := read(m.in, m.size, into); err != nil {
		return err
	}
	if err := m.in.ReadMessageEnd(context.Background()); err != nil || m.buffer.Len() == 0 {
		return err
	}
	return errors.New("more follows the end of the message")
}

// Send writes a message in chunks, which are only lent. Its body is a struct or a thrift.TStruct.
func (p Protocol) Send(h Header, body any, send func([]byte) error) error {
	e := newEncoder(p)
	e.send = send
	_ = e.out.WriteMessageBegin(e.ctx, h.Method, h.Type, h.Sequence)
	if own, ok := body.(thrift.TStruct); ok {
		_ = own.Write(e.ctx, e.out)
	} else {
		e.value(shapeOf(reflect.TypeOf(body)), reflect.ValueOf(body))
	}
	_ = e.out.WriteMessageEnd(e.ctx)
	_ = e.out.Flush(e.ctx)
	e.sendBuffered()
	return e.err
}

// Pack returns a struct as text: the binary protocol, in base64.
func Pack(value any) string {
	return base64.StdEncoding.EncodeToString(encode(Binary, reflect.ValueOf(value)))
}

// Unpack reads what Pack wrote, or returns nil.
func Unpack[T any](text string) *T {
	value := new(T)
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil || read(Binary.over(reading(data)), len(data), value) != nil {
		return nil
	}
	return value
}

// Equal reports whether two values are the same but for the order within sets,
// which some clients choose at random. An empty collection equals none.
func Equal[T any](a, b T) bool {
	s := shapeOf(reflect.TypeFor[T]())
	return bytes.Equal(canonical(s, reflect.ValueOf(a)), canonical(s, reflect.ValueOf(b)))
}

func canonical(s *shape, v reflect.Value) []byte {
	var parts [][]byte
	switch v = reflect.Indirect(v); {
	case !v.IsValid(), s.element != nil && v.Len() == 0:
	case s.kind == thrift.STRUCT:
		for _, f := range s.fields {
			parts = append(parts, canonical(f.shape, v.Field(f.index)))
		}
	case s.kind == thrift.LIST || s.kind == thrift.SET:
		for i := range v.Len() {
			parts = append(parts, canonical(s.element, v.Index(i)))
		}
		if s.kind == thrift.SET {
			slices.SortFunc(parts, bytes.Compare)
		}
	default:
		text, _ := json.Marshal(v.Interface()) // of finite numbers, strings and maps of those
		return text
	}
	return slices.Concat([]byte("("), bytes.Join(parts, []byte(",")), []byte(")"))
}
