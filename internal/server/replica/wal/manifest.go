package wal

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"syscall"

	"github.com/fxamacker/cbor/v2"

	"github.com/stint-scheduler/stint/internal/durable"
)

const (
	manifestName = "manifest"
	// The manifest is written in place, so that a server can vote on a full disk,
	// and twice over, so that a crash or a bad sector leaves one whole copy.
	// Each is a checksum u32, CBOR, and zeros.
	copyBytes = 4096
)

// manifest says which files make up the log, and holds Raft's votes.
type manifest struct {
	// Salt starts each record's checksum, so that no user's data can pass for a record.
	Salt uint32 `cbor:"1,keyasint"`
	// The files are numbered on from Head.
	Head     uint64 `cbor:"2,keyasint"`
	Segments uint64 `cbor:"3,keyasint"`
	// First is the first entry that has not been deleted.
	First uint64 `cbor:"4,keyasint"`
	// Reached is an entry at or before the log's end.
	Reached uint64            `cbor:"5,keyasint"`
	Values  map[string][]byte `cbor:"6,keyasint,omitempty"`
	// Stamp is new with each write of the manifest; see mark.
	Stamp uint64 `cbor:"7,keyasint,omitempty"`
}

func (m manifest) encode() ([]byte, error) {
	encoded, err := cbor.Marshal(m)
	if err != nil {
		return nil, err
	}
	page := make([]byte, copyBytes)
	if copy(page[4:], encoded) < len(encoded) {
		return nil, fmt.Errorf("the log's manifest would take %d bytes, and has %d", len(encoded), copyBytes-4)
	}
	order.PutUint32(page, crc32.ChecksumIEEE(page[4:]))
	return page, nil
}

func (m manifest) write(file *os.File) error {
	page, err := m.encode()
	for at := int64(0); err == nil && at <= copyBytes; at += copyBytes {
		if _, err = file.WriteAt(page, at); err != nil && at > 0 {
			// The first copy stands, and the log in memory no longer matches it.
			err = fmt.Errorf("%w: %w", syscall.EIO, err)
		}
	}
	return err
}

func createManifest(path string) error {
	page, err := manifest{Salt: rand.Uint32(), Head: 1}.encode()
	if err != nil {
		return err
	}
	return durable.WriteFile(path, bytes.Repeat(page, 2))
}

// openManifest reads the first whole copy, and makes the other the same.
func openManifest(path string) (file *os.File, m manifest, err error) {
	if file, err = os.OpenFile(path, os.O_RDWR|syscall.O_DSYNC, 0); err != nil {
		return nil, m, err
	}
	both := make([]byte, 2*copyBytes)
	n, _ := file.ReadAt(both, 0) // the checksums tell
	err = errors.New("its manifest is damaged")
	for at := 0; at+copyBytes <= n; at += copyBytes {
		page := both[at : at+copyBytes]
		if order.Uint32(page) != crc32.ChecksumIEEE(page[4:]) {
			continue
		}
		if _, err = cbor.UnmarshalFirst(page[4:], &m); err == nil && !bytes.Equal(both[:copyBytes], both[copyBytes:]) {
			_, err = file.WriteAt(page, int64(copyBytes-at))
		}
		break
	}
	if err != nil {
		return nil, m, errors.Join(err, file.Close())
	}
	return file, m, nil
}

// Set implements raft.StableStore.
func (l *Log) Set(key, value []byte) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	m := l.manifest
	if bytes.Equal(m.Values[string(key)], value) {
		return nil
	}
	defer l.mark()
	m.Values = map[string][]byte{}
	maps.Copy(m.Values, l.manifest.Values)
	m.Values[string(key)] = bytes.Clone(value)
	return l.commit(m, l.segments)
}

// Get implements raft.StableStore. A key that was never set has an empty value.
func (l *Log) Get(key []byte) ([]byte, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return bytes.Clone(l.manifest.Values[string(key)]), nil
}

// SetUint64 implements raft.StableStore.
func (l *Log) SetUint64(key []byte, value uint64) error {
	return l.Set(key, order.AppendUint64(nil, value))
}

// GetUint64 implements raft.StableStore.
func (l *Log) GetUint64(key []byte) (uint64, error) {
	value, err := l.Get(key)
	if len(value) < 8 {
		return 0, err
	}
	return order.Uint64(value), err
}
