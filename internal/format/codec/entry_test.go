package codec

import (
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/state"
)

func TestEveryFieldOfEveryCommandSurvives(t *testing.T) {
	entry := everyCommand()
	entry.Commands = append(entry.Commands,
		state.Audit{Detail: "not UTF-8: \xff"},
		state.Release{Tasks: make([]state.TaskID, 200_000)}, // above the library's default limit
	)
	decoded, err := DecodeEntry(must(EncodeEntry(entry)))
	check(t, err)
	if decoded.After != entry.After || len(decoded.Commands) != len(entry.Commands) {
		t.Fatalf("got %d commands after %d", len(decoded.Commands), decoded.After)
	}
	for i, command := range entry.Commands {
		if !reflect.DeepEqual(command, decoded.Commands[i]) {
			t.Errorf("wrote %+v\nread %+v", command, decoded.Commands[i])
		}
	}
}

func sealed(body ...byte) []byte {
	return binary.BigEndian.AppendUint32(slices.Clone(body), checksum(0, body))
}

func TestEntriesFromANewerReleaseAreRefused(t *testing.T) {
	tick := byte(state.Tick{}.Kind())
	for want, data := range map[string][]byte{
		"format version 3":                      sealed(EntryVersion+1, 0),
		"command kind 127 is unknown":           sealed(EntryVersion, 0, 127, 0xa0),
		"field that this release does not know": sealed(EntryVersion, 0, tick, 0xa1, 23, 1),
	} {
		if _, err := DecodeEntry(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnyDamageToAnEntryIsNoticed(t *testing.T) {
	data := must(EncodeEntry(everyCommand()))
	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 1 << (i % 8)
		for _, bad := range [][]byte{flipped, data[:i]} {
			if _, err := DecodeEntry(bad); err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Fatalf("damage at byte %d: got %v", i, err)
			}
		}
	}
}
