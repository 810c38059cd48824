// Package backlog is a first-in, first-out list without a bound, for a sender
// that must never wait on its receiver.
package backlog

import (
	"iter"
	"sync"
)

// Backlog passes values from any number of senders to one receiver.
type Backlog[T any] struct {
	mu     sync.Mutex
	items  []T
	closed bool
	wake   chan struct{}
}

// New returns an empty backlog.
func New[T any]() *Backlog[T] { return &Backlog[T]{wake: make(chan struct{}, 1)} }

// Add appends a value, or drops it if the backlog is closed.
func (b *Backlog[T]) Add(item T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.items = append(b.items, item)
		b.signal()
	}
}

// Close makes All end after the values already added.
func (b *Backlog[T]) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.signal()
}

func (b *Backlog[T]) signal() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// All yields the values in order, waiting for more until Close. A receiver
// that stops early closes the backlog.
func (b *Backlog[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for items := range b.Batches() {
			for _, item := range items {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// Batches is All, with the values that have waited together yielded together.
func (b *Backlog[T]) Batches() iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		defer b.Close()
		for closed := false; !closed; {
			var items []T
			if items, closed = b.Take(); len(items) > 0 && !yield(items) {
				return
			}
		}
	}
}

// Take waits for an Add or for Close, and returns the values that are there, which may be none.
func (b *Backlog[T]) Take() (items []T, closed bool) {
	<-b.wake
	b.mu.Lock()
	defer b.mu.Unlock()
	items, b.items = b.items, nil
	return items, b.closed
}
