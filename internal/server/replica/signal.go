package replica

import (
	"sync"
	"sync/atomic"
)

// signal wakes any number of waiters. Take next before looking at whatever
// the signal is about, and no change is missed.
type signal struct {
	mu      sync.Mutex
	waiting chan struct{}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

func (s *signal) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}

// mailbox is an unbounded queue with one reader.
type mailbox[T any] struct {
	mu     sync.Mutex
	items  []T
	closed bool
	// ready holds a token whenever there may be items.
	ready chan struct{}
}

func newMailbox[T any]() *mailbox[T] { return &mailbox[T]{ready: make(chan struct{}, 1)} }

// put reports false if the mailbox is closed.
func (m *mailbox[T]) put(item T) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return false
	}
	m.items = append(m.items, item)
	poke(m.ready)
	return true
}

// take removes up to limit items, oldest first.
func (m *mailbox[T]) take(limit int) []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	items := m.items
	if len(items) <= limit {
		m.items = nil
		return items
	}
	m.items = items[limit:]
	poke(m.ready)
	return items[:limit:limit]
}

// close refuses further items and returns those that are left.
func (m *mailbox[T]) close() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	items := m.items
	m.items, m.closed = nil, true
	return items
}

func poke(token chan<- struct{}) {
	select {
	case token <- struct{}{}:
	default:
	}
}

func load(err *atomic.Pointer[error]) error {
	if stored := err.Load(); stored != nil {
		return *stored
	}
	return nil
}
