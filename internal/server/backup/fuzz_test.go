package backup

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/codec"
	"github.com/stint-scheduler/stint/internal/testing/fuzztest"
)

// FuzzRead gives the label a right checksum, which chance would never find.
func FuzzRead(f *testing.F) {
	var snapshot bytes.Buffer
	if _, err := codec.WriteSnapshot(&snapshot, state.New().Freeze()); err != nil {
		f.Fatal(err)
	}
	text, _ := json.Marshal(label)
	f.Add(uint32(Version), text, snapshot.Bytes())
	f.Fuzz(func(t *testing.T, version uint32, text, snapshot []byte) {
		head, err := binary.Append(nil, binary.BigEndian, preamble{[len(magic)]byte([]byte(magic)), version, uint32(len(text)), crc32.ChecksumIEEE(text)})
		check(t, err)
		data := slices.Concat(head, text, snapshot)
		var read Backup
		fuzztest.Linear(t, len(data), func() { read, err = Read(bytes.NewReader(data)) })
		if err != nil {
			fuzztest.Readable(t, err)
			return
		}
		if _, err := Read(bytes.NewReader(data[:len(data)-1])); err == nil {
			t.Fatal("a lost byte went unnoticed")
		}
		var first, second bytes.Buffer
		check(t, Write(&first, read.Label, read.State))
		read, err = Read(bytes.NewReader(first.Bytes()))
		check(t, err)
		if check(t, Write(&second, read.Label, read.State)); !bytes.Equal(first.Bytes(), second.Bytes()) {
			t.Fatal("it reads back differently")
		}
	})
}
