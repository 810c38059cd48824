package sched

import "slices"

// heap keeps the least of its items on top.
type heap[T any] struct {
	items []T
	less  func(a, b T) bool
}

func (h *heap[T]) empty() bool { return len(h.items) == 0 }

func (h *heap[T]) top() T { return h.items[0] }

// order makes a heap of items that are in any order.
func (h *heap[T]) order() {
	for i := len(h.items)/2 - 1; i >= 0; i-- {
		h.sink(i)
	}
}

func (h *heap[T]) push(item T) {
	h.items = append(h.items, item)
	for i := len(h.items) - 1; i > 0 && h.less(h.items[i], h.items[(i-1)/2]); i = (i - 1) / 2 {
		h.items[i], h.items[(i-1)/2] = h.items[(i-1)/2], h.items[i]
	}
}

func (h *heap[T]) pop() T {
	top := h.items[0]
	h.items = swapOut(h.items, 0)
	h.sink(0)
	return top
}

// settleTop puts the top in its place after it has changed, or drops it.
func (h *heap[T]) settleTop(keep bool) {
	if keep {
		h.sink(0)
	} else {
		h.pop()
	}
}

func (h *heap[T]) sink(i int) {
	for {
		child := 2*i + 1
		if child+1 < len(h.items) && h.less(h.items[child+1], h.items[child]) {
			child++
		}
		if child >= len(h.items) || !h.less(h.items[child], h.items[i]) {
			return
		}
		h.items[i], h.items[child] = h.items[child], h.items[i]
		i = child
	}
}

// swapOut removes an item by moving the last into its place.
func swapOut[T any](items []T, i int) []T {
	last := len(items) - 1
	items[i] = items[last]
	clear(items[last:])
	return items[:last]
}

// cutOut removes an item and keeps the order. The first costs nothing to remove.
func cutOut[T any](items []T, i int) []T {
	if i == 0 && len(items) > 1 {
		clear(items[:1])
		return items[1:]
	}
	return slices.Delete(items, i, i+1)
}

func without[T comparable](items []T, item T) []T { return cutOut(items, slices.Index(items, item)) }

// seat is where a member of a roster is in it.
type seat struct{ at int }

func (s *seat) place() *seat { return s }

// roster is a list, in no useful order, that any member leaves in constant time.
type roster[T interface{ place() *seat }] []T

func (r *roster[T]) add(member T) {
	member.place().at = len(*r)
	*r = append(*r, member)
}

func (r *roster[T]) remove(member T) {
	at := member.place().at
	(*r)[len(*r)-1].place().at = at
	*r = swapOut(*r, at)
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
