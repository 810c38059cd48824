package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// SnapshotVersion is that of the snapshots that this release writes.
const SnapshotVersion = 2

const (
	snapshotMagic = "STINTSNP"
	// maxBlock is far above any block that is written: one ends with the record
	// that takes it past blockTarget.
	maxBlock    = 256 << 20
	blockTarget = 512 << 10
)

// ErrDamaged is in the error for a snapshot that is not as it was written.
var ErrDamaged = errors.New("the snapshot is damaged")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// block is some records of one section, uncompressed.
type block struct {
	section section
	records int
	data    []byte
}

type blockHeader struct {
	Section               section
	Records, Size, Stored uint32
}

// blockWriter compresses and frames blocks. Each checksum covers the whole
// snapshot so far, so that a missing or misplaced block shows too.
type blockWriter struct {
	out        io.Writer
	compressor *zstd.Encoder
	sum        uint32
	stats      *Stats
	compressed []byte
}

func newBlockWriter(out io.Writer, stats *Stats) (*blockWriter, error) {
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithWindowSize(blockTarget), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
	if err != nil {
		return nil, err
	}
	w := &blockWriter{out: out, compressor: compressor, stats: stats}
	return w, w.writeChecked(binary.BigEndian.AppendUint32([]byte(snapshotMagic), SnapshotVersion))
}

func (w *blockWriter) writeChecked(data []byte) error {
	w.sum = checksum(w.sum, data)
	n, err := w.out.Write(binary.BigEndian.AppendUint32(data, w.sum))
	w.stats.Bytes += int64(n)
	return err
}

func (w *blockWriter) write(b block) error {
	if len(b.data) > maxBlock/2 {
		return fmt.Errorf("a record among the %s is too large to store", b.section)
	}
	w.stats.Uncompressed += int64(len(b.data))
	w.compressed = w.compressor.EncodeAll(b.data, w.compressed[:0])
	header, err := binary.Append(nil, binary.BigEndian, blockHeader{b.section, uint32(b.records), uint32(len(b.data)), uint32(len(w.compressed))})
	if err != nil {
		return err
	}
	if err := w.writeChecked(header); err != nil {
		return err
	}
	return w.writeChecked(w.compressed)
}

type blockReader struct {
	in           io.Reader
	version      uint32
	decompressor *zstd.Decoder
	sum          uint32
	stats        *Stats
}

func newBlockReader(in io.Reader, stats *Stats) (*blockReader, error) {
	r := &blockReader{in: in, stats: stats}
	start, err := r.readChecked(len(snapshotMagic) + 4)
	if err != nil {
		return nil, err
	}
	switch r.version = binary.BigEndian.Uint32(start[len(snapshotMagic):]); {
	case string(start[:len(snapshotMagic)]) != snapshotMagic || r.version == 0:
		return nil, damaged("it does not start as one")
	case r.version > SnapshotVersion:
		return nil, fmt.Errorf("the snapshot has format version %d, and this release reads up to %d; upgrade stint", r.version, SnapshotVersion)
	}
	r.decompressor, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
	return r, err
}

func (r *blockReader) readChecked(size int) ([]byte, error) {
	data := make([]byte, size+4)
	n, err := io.ReadFull(r.in, data)
	r.stats.Bytes += int64(n)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, damaged("it is cut short after %d bytes", r.stats.Bytes)
	} else if err != nil {
		return nil, err
	}
	if r.sum = checksum(r.sum, data[:size]); r.sum != binary.BigEndian.Uint32(data[size:]) {
		return nil, damaged("the checksum at byte %d is wrong", r.stats.Bytes-4)
	}
	return data[:size], nil
}

func (r *blockReader) read() (block, error) {
	var header blockHeader
	data, err := r.readChecked(binary.Size(header))
	if err != nil {
		return block{}, err
	}
	if _, err := binary.Decode(data, binary.BigEndian, &header); err != nil || max(header.Size, header.Stored) > maxBlock || header.Records > header.Size {
		return block{}, damaged("a block's sizes are out of range")
	}
	if data, err = r.readChecked(int(header.Stored)); err != nil {
		return block{}, err
	}
	if data, err = r.decompressor.DecodeAll(data, make([]byte, 0, header.Size)); err != nil || len(data) != int(header.Size) {
		return block{}, damaged("a block of %s does not decompress", header.Section)
	}
	r.stats.Uncompressed += int64(len(data))
	return block{header.Section, int(header.Records), data}, nil
}
