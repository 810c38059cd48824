package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stint-scheduler/stint/internal/format/strict"
)

// plain prints an API message as JSON that scripts can rely on. Unlike in
// protobuf's own form, every field is present, every number is a number, and only
// what is unset is null.
type plain struct{ proto.Message }

func (p plain) MarshalJSON() ([]byte, error) {
	message := p.ProtoReflect()
	fields := message.Descriptor().Fields()
	text := []byte{'{'}
	for i := range fields.Len() {
		field := fields.Get(i)
		value, err := json.Marshal(plainField(message, field))
		if err != nil {
			return nil, err
		}
		text = append(strconv.AppendQuote(text, field.JSONName()), ':')
		text = append(append(text, value...), ',')
	}
	return append(bytes.TrimSuffix(text, []byte{','}), '}'), nil
}

func plainField(message protoreflect.Message, field protoreflect.FieldDescriptor) any {
	value := message.Get(field)
	switch {
	case field.IsList():
		items := make([]any, value.List().Len())
		for i := range items {
			items[i] = plainValue(value.List().Get(i))
		}
		return items
	case field.IsMap():
		entries := map[string]any{}
		for key, entry := range value.Map().Range {
			entries[key.String()] = plainValue(entry)
		}
		return entries
	case field.HasPresence() && !message.Has(field):
		return nil
	}
	return plainValue(value)
}

func plainValue(value protoreflect.Value) any {
	message, ok := value.Interface().(protoreflect.Message)
	if !ok {
		return value.Interface()
	}
	switch m := message.Interface().(type) {
	case *timestamppb.Timestamp:
		return m.AsTime()
	case *durationpb.Duration:
		return strict.FormatDuration(m.AsDuration())
	default:
		return plain{m}
	}
}

func plainList[M proto.Message](messages []M) []plain {
	list := make([]plain, len(messages))
	for i, message := range messages {
		list[i] = plain{message}
	}
	return list
}

// printList prints messages as a JSON array, or as a table with a row for each.
// An empty table is replaced by the message none.
func printList[M proto.Message](a *app, messages []M, none string, t *table, row func(M) []any) error {
	return a.print(plainList(messages), func(w io.Writer) {
		if len(messages) == 0 {
			a.notef("%s", none)
			return
		}
		for _, message := range messages {
			t.row(row(message)...)
		}
		t.write(w)
	})
}

// plainWith is a message with further fields beside its own.
type plainWith struct {
	message proto.Message
	more    map[string]any
}

func (p plainWith) MarshalJSON() ([]byte, error) {
	own, err := json.Marshal(plain{p.message})
	if err != nil {
		return nil, err
	}
	more, err := json.Marshal(p.more)
	if err != nil {
		return nil, err
	}
	return slices.Concat(own[:len(own)-1], []byte{','}, more[1:]), nil
}
