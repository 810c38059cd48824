package state

import (
	"crypto/sha256"
	"encoding/binary"
	"reflect"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Digest identifies a configuration by its content. It is not stored, and may
// differ between releases.
type Digest struct{ Scheduling, Template [sha256.Size]byte }

// DigestOf returns a configuration's digest. An empty list or map counts as
// none, as it does once stored.
func DigestOf(config *job.Config) Digest {
	text := make([]byte, 0, 256)
	sum := func(part any) [sha256.Size]byte {
		return sha256.Sum256(appendValue(text, reflect.ValueOf(part).Elem()))
	}
	return Digest{sum(&config.Scheduling), sum(&config.Template)}
}

// appendValue spells a value so that no other of its type is spelled alike.
func appendValue(text []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Bool:
		return append(text, byte(count(v.Bool())))
	case reflect.String:
		return appendString(text, v.String())
	case reflect.Pointer:
		if text = append(text, byte(count(v.IsNil()))); !v.IsNil() {
			text = appendValue(text, v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			text = appendValue(text, v.Field(i))
		}
	case reflect.Slice:
		text = binary.AppendUvarint(text, uint64(v.Len()))
		for i := range v.Len() {
			text = appendValue(text, v.Index(i))
		}
	case reflect.Map:
		if amounts, ok := v.Interface().(resource.Quantities); ok {
			return appendMap(text, amounts)
		}
		return appendMap(text, v.Interface().(map[string]string))
	default:
		return binary.AppendVarint(text, v.Int())
	}
	return text
}

func appendString(text []byte, s string) []byte {
	return append(binary.AppendUvarint(text, uint64(len(s))), s...)
}

// appendMap is typed because reflection would allocate for each key and value.
func appendMap[V string | resource.Amount](text []byte, m map[string]V) []byte {
	text = binary.AppendUvarint(text, uint64(len(m)))
	for _, key := range resource.SortedKeys(m) {
		text = appendString(text, key)
		switch value := any(m[key]).(type) {
		case string:
			text = appendString(text, value)
		case resource.Amount:
			text = binary.AppendVarint(text, int64(value))
		}
	}
	return text
}
