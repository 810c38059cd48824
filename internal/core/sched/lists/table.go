package lists

import "iter"

const pageSize = 16

// Table finds items by ids that count upwards. Work mostly goes through them in order, so
// pages of neighbours miss the processor's cache far less than one map would.
type Table[K ~uint64, T any] map[K]*[pageSize]*T

// Get returns the item with an id, or nil.
func (t Table[K, T]) Get(id K) *T {
	if page := t[id/pageSize]; page != nil {
		return page[id%pageSize]
	}
	return nil
}

// Put enters an item.
func (t Table[K, T]) Put(id K, item *T) {
	page := t[id/pageSize]
	if page == nil {
		page = new([pageSize]*T)
		t[id/pageSize] = page
	}
	page[id%pageSize] = item
}

// Delete takes out the item with an id, if there is one.
func (t Table[K, T]) Delete(id K) {
	if page := t[id/pageSize]; page != nil {
		if page[id%pageSize] = nil; *page == [pageSize]*T{} {
			delete(t, id/pageSize)
		}
	}
}

// All yields the items in no set order.
func (t Table[K, T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for _, page := range t {
			for _, item := range page {
				if item != nil && !yield(item) {
					return
				}
			}
		}
	}
}
