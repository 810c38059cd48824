package state

import (
	"hash/maphash"
	"slices"
)

var indexSeed = maphash.MakeSeed()

// index finds records by a key that they hold themselves and that needs no
// order. It keeps only their numbers, in buckets, so the caller compares keys.
type index[K comparable, N comparable] struct {
	buckets trie[uint32, []N]
}

// bucketOf has about as many values as an index can have keys.
func bucketOf[K comparable](key K) uint32 { return uint32(maphash.Comparable(indexSeed, key) >> 44) }

func (x *index[K, N]) detach(o *owner) { x.buckets.detach(o) }

// candidates returns the records that may have a key, oldest first.
func (x *index[K, N]) candidates(key K) []N { return x.buckets.at(bucketOf(key)) }

func (x *index[K, N]) add(key K, number N) {
	bucket := x.buckets.slot(bucketOf(key))
	*bucket = append(slices.Clip(*bucket), number)
}

func (x *index[K, N]) remove(key K, number N) {
	if bucket := x.candidates(key); len(bucket) > 1 {
		i := slices.Index(bucket, number)
		x.buckets.set(bucketOf(key), slices.Concat(bucket[:i], bucket[i+1:]))
	} else {
		x.buckets.remove(bucketOf(key))
	}
}

// len counts the records one by one.
func (x *index[K, N]) len() (n int) {
	for bucket := range x.buckets.values(0) {
		n += len(bucket)
	}
	return n
}
