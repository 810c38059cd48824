package state

import (
	"iter"

	"github.com/tidwall/btree"
)

// treeDegree is small because the first write after a freeze copies a whole
// path of nodes, and the leader freezes once for each log entry.
const treeDegree = 8

// tree is the part of a btree.Map that tables use. With the concrete type in
// State, every package that imports this one would compile all of the map's
// methods again for each table, which takes many seconds each time.
type tree[V any] interface {
	Len() int
	Get(key string) (V, bool)
	Set(key string, value V) (V, bool)
	Delete(key string) (V, bool)
	Ascend(first string, yield func(string, V) bool)
}

// table is an ordered map of names that forks in constant time.
type table[V any] struct {
	tree[V]
	fork func(tree[V]) tree[V]
}

func newTable[V any]() table[V] {
	return table[V]{btree.NewMap[string, V](treeDegree), func(shared tree[V]) tree[V] {
		// Copy writes to its receiver, which others may be reading.
		private := *shared.(*btree.Map[string, V])
		return private.Copy()
	}}
}

// detach gives a table that was copied by value a tree of its own.
func (t *table[V]) detach(*owner) { t.tree = t.fork(t.tree) }

// at returns the value of a key, or the zero value.
func (t *table[V]) at(key string) V {
	value, _ := t.Get(key)
	return value
}

func (t *table[V]) from(first string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) { t.Ascend(first, yield) }
}

func (t *table[V]) values(first string) iter.Seq[V] {
	return func(yield func(V) bool) { t.Ascend(first, func(_ string, value V) bool { return yield(value) }) }
}
