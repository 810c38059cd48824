package codec

import (
	"fmt"
	"iter"
	"time"
)

// section is a table of the state. The numbers are stored, and are the order in
// which sections come.
type section uint8

const (
	headSection section = iota + 1
	configSection
	roleSection
	nodeSection
	jobSection
	instanceSection
	stepSection
	detailSection
	taskSection
	recordSection
	replySection
	eventSection
	auditSection
	allocationSection
	prunedSection
	reservationSection
	volumeSection

	endSection section = 255
)

func (s section) String() string {
	names := [...]string{"", "counters and queues", "configurations", "roles", "nodes", "jobs", "instances", "update steps",
		"task details", "tasks", "records", "replies", "events", "audit lines", "allocations", "pruned jobs", "reservations", "volumes"}
	if s == 0 || int(s) >= len(names) {
		return fmt.Sprintf("section %d", uint8(s))
	}
	return names[s]
}

// Stats describes the writing or reading of a snapshot.
type Stats struct {
	// Version is the state's, and Format the snapshot's.
	Version uint64
	Format  int
	Tasks   int
	// Bytes is the stored size, and Uncompressed that before compression.
	Bytes, Uncompressed int64
	Took                time.Duration
}

// Ratio returns how many times smaller compression made the snapshot.
func (s Stats) Ratio() float64 { return float64(s.Uncompressed) / float64(max(s.Bytes, 1)) }

// pair is a record that does not hold its own key.
type pair[K, V any] struct {
	_     struct{} `cbor:",toarray"`
	Key   K
	Value V
}

func paired[K, V any](records iter.Seq2[K, V]) iter.Seq[pair[K, V]] {
	return func(yield func(pair[K, V]) bool) {
		records(func(key K, value V) bool { return yield(pair[K, V]{Key: key, Value: value}) })
	}
}

func unpaired[K, V any](pairs iter.Seq[pair[K, V]]) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		pairs(func(p pair[K, V]) bool { return yield(p.Key, p.Value) })
	}
}
