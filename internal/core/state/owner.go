package state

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
func edit[K ~uint32 | ~uint64, R any, P ownable[R]](t *trie[K, P], key K) P {
	record := t.at(key)
	if record == nil || record.ownership().owner == t.owner {
		return record
	}
	copied := *record
	P(&copied).unshare()
	return insert(t, key, P(&copied))
}

func insert[K ~uint32 | ~uint64, R any, P ownable[R]](t *trie[K, P], key K, record P) P {
	record.ownership().owner = t.owner
	t.set(key, record)
	return record
}
