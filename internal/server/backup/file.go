// Package backup writes a cluster's state to files, and reads it back. A backup
// holds no key: not the authority's, nor the one that seals secrets.
package backup

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"time"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/codec"
)

const (
	magic = "STINTBAK"
	// Version is that of the files that this release writes.
	Version = 1

	maxLabel = 64 << 10
)

// Label says where and when a backup was taken.
type Label struct {
	Created time.Time `json:"created"`
	Cluster string    `json:"cluster"`
	// Authority is the pin of the cluster's certificate authority.
	Authority string `json:"authority"`
	Server    string `json:"server"`
	Release   string `json:"release"`
	Term      uint64 `json:"term"`
}

// Backup is the content of a file.
type Backup struct {
	Label
	State *state.State
	Stats codec.Stats
}

type preamble struct {
	Magic                          [len(magic)]byte
	Version, LabelLength, LabelCRC uint32
}

// Write writes a backup of a view.
func Write(w io.Writer, label Label, view *state.State) error {
	text, err := json.Marshal(label)
	if err != nil {
		return err
	}
	head, err := binary.Append(nil, binary.BigEndian, preamble{[len(magic)]byte([]byte(magic)), Version, uint32(len(text)), crc32.ChecksumIEEE(text)})
	if err != nil {
		return err
	}
	if _, err := w.Write(append(head, text...)); err != nil {
		return err
	}
	_, err = codec.WriteSnapshot(w, view)
	return err
}

// ReadFile reads and checks a whole backup.
func ReadFile(path string) (Backup, error) {
	file, err := os.Open(path)
	if err != nil {
		return Backup{}, err
	}
	defer file.Close()
	backup, err := Read(bufio.NewReader(file))
	if err != nil {
		return Backup{}, fmt.Errorf("%s: %w", path, err)
	}
	return backup, nil
}

// Read reads and checks a whole backup.
func Read(r io.Reader) (Backup, error) {
	var head preamble
	switch err := binary.Read(r, binary.BigEndian, &head); {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return Backup{}, err
	case !bytes.Equal(head.Magic[:], []byte(magic)):
		return Backup{}, errors.New("this is not a backup; give a file that `stint backup create` or a server's schedule wrote")
	case head.Version > Version:
		return Backup{}, fmt.Errorf("the backup has format version %d, and this release reads up to %d; upgrade stint", head.Version, Version)
	}
	var backup Backup
	text, err := io.ReadAll(io.LimitReader(r, int64(min(head.LabelLength, maxLabel))))
	if err != nil {
		return Backup{}, err
	}
	if head.Version == 0 || len(text) != int(head.LabelLength) || crc32.ChecksumIEEE(text) != head.LabelCRC || json.Unmarshal(text, &backup.Label) != nil {
		return Backup{}, errors.New("the backup's label is damaged; use another copy")
	}
	if backup.State, backup.Stats, err = codec.ReadSnapshot(r); err != nil {
		return Backup{}, err
	}
	return backup, nil
}
