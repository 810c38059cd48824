package state

import (
	"iter"
	"slices"
)

const tailChunk = 64

// tail is the newest items of a sequence that only grows, numbered from 0. An
// item never changes, so a frozen copy can share the last chunk with its writer.
type tail[T any] struct {
	full trie[uint64, []T]
	last []T
	// Items from first up to next are kept.
	first, next uint64
}

func (t *tail[T]) detach(o *owner) { t.full.detach(o) }

// fork makes the next item start a copy of the last chunk, since another writer may go on in this one.
func (t *tail[T]) fork() { t.last = slices.Clip(t.last) }

func (t *tail[T]) len() int { return int(t.next - t.first) }

func (t *tail[T]) at(number uint64) *T {
	if number/tailChunk == t.next/tailChunk {
		return &t.last[number%tailChunk]
	}
	return &t.full.at(number / tailChunk)[number%tailChunk]
}

// append adds an item, and drops the oldest if that makes more than keep.
func (t *tail[T]) append(item T, keep int) {
	if len(t.last) == cap(t.last) {
		t.last = append(make([]T, 0, tailChunk), t.last...)
	}
	if t.last = append(t.last, item); len(t.last) == tailChunk {
		t.full.set(t.next/tailChunk, t.last)
		t.last = nil
	}
	if t.next++; t.len() > keep {
		t.dropOldest()
	}
}

func (t *tail[T]) dropOldest() {
	if t.first++; t.first%tailChunk == 0 {
		t.full.remove(t.first/tailChunk - 1)
	}
}

// putBack puts items before the oldest, of which at least as many must have been dropped.
func (t *tail[T]) putBack(items []T) {
	for len(items) > 0 {
		number := (t.first - 1) / tailChunk
		chunk := make([]T, tailChunk) // a frozen copy may share the old one
		if number == t.next/tailChunk {
			t.last = chunk[:copy(chunk, t.last)]
		} else {
			copy(chunk, t.full.at(number))
			t.full.set(number, chunk)
		}
		end := int(t.first - number*tailChunk)
		n := min(end, len(items))
		copy(chunk[end-n:], items[len(items)-n:])
		items, t.first = items[:len(items)-n], t.first-uint64(n)
	}
}

// newest yields up to n of the newest items, oldest first.
func (t *tail[T]) newest(n uint64) iter.Seq[T] {
	return func(yield func(T) bool) {
		number := t.next - min(n, t.next-t.first)
		for number < t.next && yield(*t.at(number)) {
			number++
		}
	}
}
