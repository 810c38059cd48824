package lists

import (
	"math/rand/v2"
	"testing"
)

func TestATableHasWhatAMapWould(t *testing.T) {
	const ids = 5 * pageSize
	table, plain, dice := Table[uint64, uint64]{}, map[uint64]*uint64{}, rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		if id := dice.Uint64N(ids); dice.IntN(4) == 0 {
			table.Put(id, &id)
			plain[id] = &id
		} else {
			table.Delete(id)
			delete(plain, id)
		}
		pages, items := map[uint64]bool{}, 0
		for id := range table.All() {
			pages[*id/pageSize] = true
			items++
		}
		if items != len(plain) || len(pages) != len(table) {
			t.Fatalf("%d items are on %d of %d pages, want %d items and no empty page", items, len(pages), len(table), len(plain))
		}
		for id := range uint64(ids) {
			if table.Get(id) != plain[id] {
				t.Fatalf("the item with id %d is wrong", id)
			}
		}
	}
}
