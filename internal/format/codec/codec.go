// Package codec is the stored form of log entries and snapshots, which
// docs/formats.md describes. Reading gives back all that was written or an
// error: whatever is damaged, or newer than this release, is refused whole.
package codec

import (
	"hash/crc32"
	"math"

	"github.com/fxamacker/cbor/v2"
)

var (
	// Sorted keys make equal values encode alike.
	encoding = must(cbor.EncOptions{Sort: cbor.SortBytewiseLexical}.UserBufferEncMode())
	// Whatever could be written must be readable, so sizes are not limited here,
	// and text need not be UTF-8.
	decoding = must(cbor.DecOptions{
		ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
		UTF8:              cbor.UTF8DecodeInvalid,
		MaxNestedLevels:   1024,
		MaxArrayElements:  math.MaxInt32,
		MaxMapPairs:       math.MaxInt32,
	}.DecMode())
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func checksum(running uint32, data []byte) uint32 {
	return crc32.Update(running, crc32.IEEETable, data)
}
