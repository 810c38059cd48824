package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRoomIsSharedEquallyAmongThoseWhoNeedIt(t *testing.T) {
	if over := aboveFairShare(map[string]int{"a": 1, "b": 6, "c": 20}, 10); !maps.Equal(over, map[string]int{"b": 2, "c": 15}) {
		t.Errorf("got %v", over)
	}
}

func TestTrimmingKeepsTheOrderAndLeavesEarlierViewsAlone(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), New()
	for range 200 {
		for range random.IntN(200) {
			_ = Audit{User: fmt.Sprint(random.IntN(1 + random.IntN(4))), Action: fmt.Sprint(random.IntN(2))}.apply(s)
		}
		frozen, keep := s.Freeze(), random.IntN(400)
		before := slices.Collect(frozen.AuditLines())
		_ = TrimAudit{Keep: keep}.apply(s)
		after := slices.Collect(s.AuditLines())
		survivors := slices.DeleteFunc(slices.Clone(before), func(line AuditLine) bool { return !slices.Contains(after, line) })
		if len(after) != min(keep, len(before)) || !slices.Equal(after, survivors) || !slices.Equal(before, slices.Collect(frozen.AuditLines())) {
			t.Fatalf("keeping %d of %v left %v", keep, before, after)
		}
	}
}

func BenchmarkTrimAudit(b *testing.B) {
	s := New()
	for i := range 90_000 {
		_ = Audit{User: fmt.Sprint("user", i/100%20), Action: "Apply"}.apply(s)
	}
	full := s.Freeze()
	for b.Loop() {
		_ = TrimAudit{Keep: 80_000}.apply(full.Fork())
	}
}
