package lists

import "slices"

// InBag is embedded in whatever goes into a Bag, and records where it is.
type InBag struct{ at int }

func (i *InBag) position() *int { return &i.at }

// Position returns its index in its Bag.
func (i *InBag) Position() int { return i.at }

// Bag is a list, in no useful order, that any item leaves in constant time.
type Bag[T interface{ position() *int }] []T

// Add puts in an item that is in no Bag.
func (b *Bag[T]) Add(item T) {
	*item.position() = len(*b)
	*b = append(*b, item)
}

// Remove takes out an item that is in the Bag.
func (b *Bag[T]) Remove(item T) {
	at := *item.position()
	*(*b)[len(*b)-1].position() = at
	*b = swapOut(*b, at)
}

func swapOut[T any](items []T, i int) []T {
	last := len(items) - 1
	items[i] = items[last]
	clear(items[last:])
	return items[:last]
}

// Cut removes the item at an index and keeps the order. The first costs nothing to remove.
func Cut[T any](items []T, i int) []T {
	if i == 0 && len(items) > 1 {
		clear(items[:1])
		return items[1:]
	}
	return slices.Delete(items, i, i+1)
}

// Without removes an item that is there, and keeps the order.
func Without[T comparable](items []T, item T) []T { return Cut(items, slices.Index(items, item)) }

// Count returns 1 for true and 0 for false, for tallies and comparisons.
func Count(b bool) int {
	if b {
		return 1
	}
	return 0
}
