package state

import (
	"iter"
	"slices"
)

const tailChunk = 32

// tail is the newest items of a sequence that only grows. Copying it by value
// forks it: full chunks never change, and the last is written only by its owner.
type tail[T any] struct {
	// Chunk numbers keep rising, so the oldest is always the table's first.
	full table[uint64, []T]
	last []T
	// skipped is how many items at the start have been dropped.
	skipped int
	owner   *owner
}

func (t *tail[T]) detach() { t.full.detach() }

func (t *tail[T]) len() int { return t.full.Len()*tailChunk + len(t.last) - t.skipped }

func (t *tail[T]) append(by *owner, item T, keep int) {
	if t.owner != by || t.last == nil {
		t.owner, t.last = by, append(make([]T, 0, tailChunk), t.last...)
	}
	if t.last = append(t.last, item); len(t.last) == tailChunk {
		number, _, _ := t.full.Max()
		t.full.Load(number+1, t.last)
		t.last = nil
	}
	if t.len() > keep {
		if t.skipped++; t.skipped == tailChunk {
			t.full.PopMin()
			t.skipped = 0
		}
	}
}

// newest yields up to n of the newest items, oldest first.
func (t *tail[T]) newest(n uint64) iter.Seq[T] {
	return func(yield func(T) bool) {
		start := t.skipped + t.len() - int(min(n, uint64(t.len())))
		first, _, _ := t.full.Min()
		chunks := t.full.values(first + uint64(start/tailChunk))
		start %= tailChunk
		for _, chunk := range append(slices.Collect(chunks), t.last) {
			for _, item := range chunk[start:] {
				if !yield(item) {
					return
				}
			}
			start = 0
		}
	}
}
