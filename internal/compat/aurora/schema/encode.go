package schema

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/apache/thrift/lib/go/thrift"
)

// chunkBytes is how much of a message is gathered before it is sent on.
const chunkBytes = 64 << 10

// encoder writes to memory, so its protocol's methods cannot fail.
type encoder struct {
	ctx      context.Context
	protocol Protocol
	buffer   *thrift.TMemoryBuffer
	out      thrift.TProtocol
	// send, if set, takes the message chunk by chunk, until it gives err.
	send func([]byte) error
	err  error
	// last is the encoding of the last configuration, which a job's tasks share.
	last struct {
		config  *TaskConfig
		encoded []byte
	}
}

func newEncoder(protocol Protocol) *encoder {
	e := &encoder{ctx: context.Background(), protocol: protocol, buffer: thrift.NewTMemoryBufferLen(512)}
	if e.out = protocol.over(e.buffer); protocol == JSON {
		e.out = quickJSON{e.out.(*thrift.TJSONProtocol)}
	}
	return e
}

// encode returns a struct on its own, outside any message.
func encode(protocol Protocol, v reflect.Value) []byte {
	e := newEncoder(protocol)
	e.value(shapeOf(v.Type()), reflect.Indirect(v))
	_ = e.out.Flush(e.ctx)
	return e.buffer.Bytes()
}

func (e *encoder) value(s *shape, v reflect.Value) {
	if v.Kind() == reflect.Pointer {
		if config, ok := reflect.TypeAssert[*TaskConfig](v); ok && e.send != nil {
			e.shared(config)
			return
		}
		v = v.Elem()
	}
	switch s.kind {
	case thrift.BOOL:
		_ = e.out.WriteBool(e.ctx, v.Bool())
	case thrift.I32:
		_ = e.out.WriteI32(e.ctx, int32(v.Int()))
	case thrift.I64:
		_ = e.out.WriteI64(e.ctx, v.Int())
	case thrift.DOUBLE:
		_ = e.out.WriteDouble(e.ctx, v.Float())
	case thrift.STRING:
		_ = e.out.WriteString(e.ctx, v.String())
	case thrift.STRUCT:
		e.fields(s, v)
	case thrift.MAP:
		if links, ok := reflect.TypeAssert[map[string]string](v); ok {
			writePairs(e, s, links, e.out.WriteString)
		} else {
			writePairs(e, s, v.Interface().(map[string]int32), e.out.WriteI32)
		}
	default:
		e.elements(s, v)
	}
}

func (e *encoder) fields(s *shape, v reflect.Value) {
	_ = e.out.WriteStructBegin(e.ctx, "")
	for i := range s.fields {
		f := &s.fields[i]
		if value := v.Field(f.index); !f.optional && value.Kind() != reflect.Pointer || !value.IsNil() {
			_ = e.out.WriteFieldBegin(e.ctx, f.name, f.kind, f.id)
			e.value(f.shape, value)
			_ = e.out.WriteFieldEnd(e.ctx)
		}
	}
	_ = e.out.WriteFieldStop(e.ctx)
	_ = e.out.WriteStructEnd(e.ctx)
}

// elements writes a list or a set, which both protocols frame alike.
func (e *encoder) elements(s *shape, v reflect.Value) {
	_ = e.out.WriteListBegin(e.ctx, s.element.kind, v.Len())
	for i := 0; i < v.Len() && e.err == nil; i++ {
		if e.value(s.element, v.Index(i)); e.send != nil && e.buffer.Len() >= chunkBytes {
			e.sendBuffered()
		}
	}
	_ = e.out.WriteListEnd(e.ctx)
}

func (e *encoder) sendBuffered() {
	if e.err == nil {
		e.err = e.send(e.buffer.Bytes())
	}
	e.buffer.Reset()
}

// writePairs goes in order of key, so that equal values have equal encodings.
func writePairs[V any](e *encoder, s *shape, pairs map[string]V, write func(context.Context, V) error) {
	_ = e.out.WriteMapBegin(e.ctx, thrift.STRING, s.element.kind, len(pairs))
	if len(pairs) > 0 {
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			_ = e.out.WriteString(e.ctx, key)
			_ = write(e.ctx, pairs[key])
		}
	}
	_ = e.out.WriteMapEnd(e.ctx)
}

// shared encodes a configuration once for a run of tasks that have it.
func (e *encoder) shared(config *TaskConfig) {
	if e.last.config != config {
		e.last.config, e.last.encoded = config, encode(e.protocol, reflect.ValueOf(config))
	}
	if json, ok := e.out.(quickJSON); ok {
		_ = json.OutputPreValue()
		_ = json.Flush(e.ctx)
		_ = json.OutputPostValue()
	}
	e.buffer.Write(e.last.encoded)
}

// quickJSON is the JSON protocol without a call of encoding/json for each
// field's number, each type's name and each string that needs no escapes.
type quickJSON struct{ *thrift.TJSONProtocol }

func (p quickJSON) plain(text string) error {
	_ = p.OutputPreValue()
	_ = p.OutputStringData(`"` + text + `"`)
	return p.OutputPostValue()
}

func (p quickJSON) WriteFieldBegin(_ context.Context, _ string, kind thrift.TType, id int16) error {
	name, _ := p.TypeIdToString(kind)
	_ = p.plain(strconv.Itoa(int(id)))
	_ = p.OutputObjectBegin()
	return p.plain(name)
}

func (p quickJSON) WriteString(ctx context.Context, text string) error {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return p.TJSONProtocol.WriteString(ctx, text)
		}
	}
	return p.plain(text)
}
