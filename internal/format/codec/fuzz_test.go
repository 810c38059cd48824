package codec

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/testing/fuzztest"
)

// Both targets make the checksums right, which chance never would.

func FuzzEntry(f *testing.F) {
	for _, command := range everyCommand().Commands {
		data := must(EncodeEntry(state.Entry{After: 7, Commands: []state.Command{command}}))
		f.Add(data[:len(data)-4])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var entry state.Entry
		var err error
		fuzztest.Linear(t, len(body), func() { entry, err = DecodeEntry(sealed(body...)) })
		if err != nil {
			return
		}
		first := must(EncodeEntry(entry))
		if second := must(EncodeEntry(must(DecodeEntry(first)))); !bytes.Equal(first, second) {
			t.Fatalf("%x reads back as %x", first, second)
		}
	})
}

// FuzzSnapshot replaces one block of a real snapshot.
func FuzzSnapshot(f *testing.F) {
	_, view := history(f)
	var blocks []block
	w := sectionWriter{emit: func(b block) error {
		f.Add(uint8(len(blocks)), uint16(b.records), slices.Clone(b.data))
		blocks = append(blocks, block{b.section, b.records, slices.Clone(b.data)})
		return nil
	}}
	check(f, w.writeAll(view.Image()))
	f.Fuzz(func(t *testing.T, which uint8, records uint16, data []byte) {
		var out bytes.Buffer
		w := must(newBlockWriter(&out, new(Stats)))
		for i, b := range blocks {
			if i == int(which)%len(blocks) {
				b.records, b.data = int(records), data
			}
			check(t, w.write(b))
		}
		var restored *state.State
		var err error
		fuzztest.Linear(t, len(data), func() { restored, _, err = ReadSnapshot(&out) })
		if err != nil {
			return
		}
		again, _, err := ReadSnapshot(bytes.NewReader(snapshotOf(t, restored)))
		if check(t, err); must(Hash(again)) != must(Hash(restored)) {
			t.Fatal("the state reads back differently")
		}
	})
}
