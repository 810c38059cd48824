package state

import (
	"cmp"
	"iter"

	"github.com/tidwall/btree"
)

// treeDegree is small because the first write after a freeze copies a whole
// path of nodes, and the leader freezes once for each log entry.
const treeDegree = 16

// tree is the part of a btree.Map that tables use. With the concrete type in
// State, every package that imports this one would compile all of the map's
// methods again for each table, which takes many seconds each time.
type tree[K cmp.Ordered, V any] interface {
	Len() int
	Get(key K) (V, bool)
	Set(key K, value V) (V, bool)
	// Load is a Set that is quicker for a key above all others.
	Load(key K, value V) (V, bool)
	Delete(key K) (V, bool)
	Min() (K, V, bool)
	Max() (K, V, bool)
	PopMin() (K, V, bool)
	Ascend(first K, yield func(K, V) bool)
}

// table is an ordered map that forks in constant time.
type table[K cmp.Ordered, V any] struct {
	tree[K, V]
	fork func(tree[K, V]) tree[K, V]
}

func initTable[K cmp.Ordered, V any](t *table[K, V]) {
	t.tree = btree.NewMap[K, V](treeDegree)
	t.fork = func(shared tree[K, V]) tree[K, V] {
		// Copy writes to its receiver, which others may be reading.
		private := *shared.(*btree.Map[K, V])
		return private.Copy()
	}
}

// detach gives a table that was copied by value a tree of its own.
func (t *table[K, V]) detach() { t.tree = t.fork(t.tree) }

// at returns the value of a key, or the zero value.
func (t *table[K, V]) at(key K) V {
	value, _ := t.Get(key)
	return value
}

func (t *table[K, V]) from(first K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { t.Ascend(first, yield) }
}

func (t *table[K, V]) values(first K) iter.Seq[V] {
	return func(yield func(V) bool) { t.Ascend(first, func(_ K, value V) bool { return yield(value) }) }
}

// owner identifies the one State that may write to a record in place.
type owner struct{ _ byte }

// owned is embedded in the records that are too large to copy on every write.
type owned struct{ owner *owner }

func (o *owned) ownership() *owned { return o }

type ownable[R any] interface {
	*R
	ownership() *owned
	// unshare gives a shallow copy its own copy of all that is written in place.
	unshare()
}

// edit returns the record under key for writing, or nil. It copies the record
// first if a frozen State can see it.
func edit[K cmp.Ordered, R any, P ownable[R]](s *State, t *table[K, P], key K) P {
	record := t.at(key)
	if record == nil || record.ownership().owner == s.owner {
		return record
	}
	copied := *record
	P(&copied).unshare()
	return insert(s, t, key, P(&copied))
}

func insert[K cmp.Ordered, R any, P ownable[R]](s *State, t *table[K, P], key K, record P) P {
	record.ownership().owner = s.owner
	t.Set(key, record)
	return record
}

// editOrNew is edit that makes an empty record where there is none.
func editOrNew[K cmp.Ordered, R any, P ownable[R]](s *State, t *table[K, P], key K) P {
	if record := edit(s, t, key); record != nil {
		return record
	}
	return insert(s, t, key, P(new(R)))
}
