package state

import (
	"maps"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

func TestATrieAndItsForksActAsSeparateSortedMaps(t *testing.T) {
	type twin struct {
		trie trie[uint64, int]
		want map[uint64]int
	}
	keys := rapid.OneOf(rapid.Uint64Range(0, 70), rapid.Uint64(), rapid.Uint64Range(math.MaxUint64-40, math.MaxUint64),
		rapid.Map(rapid.Uint64Range(0, 200), func(n uint64) uint64 { return uint64(KeyOf(JobID(n/3), uint32(n%3))) }))
	sharedtest.CheckProperty(t, func(t *rapid.T) {
		twins := []*twin{{trie[uint64, int]{owner: new(owner)}, map[uint64]int{}}}
		for step := range rapid.IntRange(0, 300).Draw(t, "steps") {
			w, key := rapid.SampledFrom(twins).Draw(t, "twin"), keys.Draw(t, "key")
			switch action := rapid.IntRange(0, 19).Draw(t, "action"); {
			case action < 10:
				_, known := w.want[key]
				if w.want[key] = step; w.trie.add(key, step) == known {
					t.Fatalf("key %d was known: %t", key, known)
				}
			case action < 19:
				if all := slices.Sorted(maps.Keys(w.want)); len(all) > 0 && action > 11 {
					key = all[key%uint64(len(all))]
				}
				want, known := w.want[key]
				if got, ok := w.trie.remove(key); got != want || ok != known {
					t.Fatalf("removing %d gave %d, %t", key, got, ok)
				}
				delete(w.want, key)
			default:
				fork := &twin{w.trie, maps.Clone(w.want)}
				w.trie.detach(new(owner))
				fork.trie.detach(new(owner))
				twins = append(twins, fork)
			}
		}
		for _, w := range twins {
			first := keys.Draw(t, "first")
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(w.want)), func(key uint64) bool { return key < first })
			var got []uint64
			for key := range w.trie.from(first) {
				got = append(got, key)
			}
			if !slices.Equal(got, want) || !maps.Equal(maps.Collect(w.trie.from(0)), w.want) || w.trie.size != len(w.want) || w.trie.at(first) != w.want[first] {
				t.Fatalf("from %d came %v, want %v", first, got, want)
			}
		}
	})
}
