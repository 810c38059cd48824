// Package lists has the scheduler's typed heap and its lists that are cheap to
// leave. The standard library's heap boxes every item, which placement cannot afford.
package lists

// Heap keeps the least of its items on top.
type Heap[T any] struct {
	Items []T
	Less  func(a, b T) bool
}

// Empty reports whether there is no item.
func (h *Heap[T]) Empty() bool { return len(h.Items) == 0 }

// Top returns the least item.
func (h *Heap[T]) Top() T { return h.Items[0] }

// Order makes a heap of items that are in any order.
func (h *Heap[T]) Order() {
	for i := len(h.Items)/2 - 1; i >= 0; i-- {
		h.sink(i)
	}
}

// Push adds an item.
func (h *Heap[T]) Push(item T) {
	h.Items = append(h.Items, item)
	for i := len(h.Items) - 1; i > 0 && h.Less(h.Items[i], h.Items[(i-1)/2]); i = (i - 1) / 2 {
		h.Items[i], h.Items[(i-1)/2] = h.Items[(i-1)/2], h.Items[i]
	}
}

// Pop removes the top and returns it.
func (h *Heap[T]) Pop() T {
	top := h.Items[0]
	h.Items = swapOut(h.Items, 0)
	h.sink(0)
	return top
}

// SettleTop puts the top in its place after it has changed, or drops it.
func (h *Heap[T]) SettleTop(keep bool) {
	if keep {
		h.sink(0)
	} else {
		h.Pop()
	}
}

func (h *Heap[T]) sink(i int) {
	for {
		child := 2*i + 1
		if child+1 < len(h.Items) && h.Less(h.Items[child+1], h.Items[child]) {
			child++
		}
		if child >= len(h.Items) || !h.Less(h.Items[child], h.Items[i]) {
			return
		}
		h.Items[i], h.Items[child] = h.Items[child], h.Items[i]
		i = child
	}
}
