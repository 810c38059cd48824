package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// EntryVersion is that of the log entries that this release writes.
const EntryVersion = 2

var errDamagedEntry = errors.New("the log entry is damaged")

// mostPooled is the largest buffer that is kept for another entry.
const mostPooled = 1 << 20

var entryBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// EncodeEntry returns an entry's stored form.
func EncodeEntry(entry state.Entry) ([]byte, error) {
	buffer := entryBuffers.Get().(*bytes.Buffer)
	defer func() {
		if buffer.Cap() <= mostPooled {
			entryBuffers.Put(buffer)
		}
	}()
	buffer.Reset()
	buffer.WriteByte(EntryVersion)
	buffer.Write(binary.AppendUvarint(buffer.AvailableBuffer(), entry.After))
	for _, command := range entry.Commands {
		buffer.Write(binary.AppendUvarint(buffer.AvailableBuffer(), uint64(command.Kind())))
		if err := encoding.MarshalToBuffer(command, buffer); err != nil {
			return nil, fmt.Errorf("cannot encode a %T: %w", command, err)
		}
	}
	data := append(make([]byte, 0, buffer.Len()+4), buffer.Bytes()...)
	return binary.BigEndian.AppendUint32(data, checksum(0, data)), nil
}

// EntryAfter checks an entry, and returns the version of the state that it
// follows without decoding its commands.
func EntryAfter(data []byte) (uint64, error) {
	after, _, err := openEntry(data)
	return after, err
}

// EntryFormat returns the format version of an entry that EntryAfter has checked.
func EntryFormat(data []byte) int { return int(data[0]) }

func openEntry(data []byte) (after uint64, commands []byte, err error) {
	end := len(data) - 4
	if end < 1 || checksum(0, data[:end]) != binary.BigEndian.Uint32(data[end:]) || data[0] == 0 {
		return 0, nil, fmt.Errorf("%w: its checksum is wrong", errDamagedEntry)
	}
	if data[0] > EntryVersion {
		return 0, nil, fmt.Errorf("the log entry has format version %d, and this release reads up to %d; upgrade stint", data[0], EntryVersion)
	}
	after, size := binary.Uvarint(data[1:end])
	if size <= 0 {
		return 0, nil, errDamagedEntry
	}
	return after, data[1+size : end], nil
}

// DecodeEntry reads what EncodeEntry wrote.
func DecodeEntry(data []byte) (state.Entry, error) {
	after, rest, err := openEntry(data)
	if err != nil {
		return state.Entry{}, err
	}
	entry := state.Entry{After: after}
	fill := func(command any) (err error) {
		rest, err = decoding.UnmarshalFirst(rest, command)
		return explain(err, command)
	}
	if data[0] == 1 {
		fill = fillV1(fill)
	}
	for len(rest) > 0 {
		kind, size := binary.Uvarint(rest)
		if size <= 0 || kind > math.MaxUint16 {
			return state.Entry{}, errDamagedEntry
		}
		rest = rest[size:]
		command, err := state.DecodeCommand(state.Kind(kind), fill)
		if err != nil {
			return state.Entry{}, err
		}
		entry.Commands = append(entry.Commands, command)
	}
	return entry, nil
}

// explain says what an error of decoding means, given that the checksum held.
func explain(err error, into any) error {
	if _, unknown := errors.AsType[*cbor.UnknownFieldError](err); unknown {
		return fmt.Errorf("a %T has a field that this release does not know; upgrade stint", into)
	} else if err != nil {
		return fmt.Errorf("cannot decode a %T: %w", into, err)
	}
	return nil
}
