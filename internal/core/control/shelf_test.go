package control

import (
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/state"
)

func TestHistoryGoesByAgeAndThenFromThoseWhoHaveMost(t *testing.T) {
	// An entry's letter is its role, and its place here its time.
	const entries = "a1 b1 a2 c1 a3 b2 a4 a5"
	for _, c := range []struct {
		rule       string
		expiry     state.Time
		excess     int
		gone, want string
	}{
		{rule: "nothing goes without need"},
		{rule: "what has expired goes, whoever has it", expiry: 4, want: "a1 a2 b1 c1"},
		{rule: "a flood pushes out only its own role's oldest", excess: 3, want: "a1 a2 a3"},
		{rule: "roles that have as many lose alike", excess: 5, want: "a1 a2 a3 a4 b1"},
		{rule: "what has expired counts towards the excess", expiry: 2, excess: 3, want: "a1 b1 a2"},
		{rule: "what is gone already counts neither for a role nor as taken", excess: 1, gone: "a1 a2 a3 a4", want: "b1"},
	} {
		s := newShelf(func(e ending[string]) bool { return strings.Contains(c.gone, e.id) })
		for i, id := range strings.Fields(entries) {
			s.push(id[:1], id, state.Time(i+1))
		}
		s.noteGone("a", len(strings.Fields(c.gone)))
		var taken []string
		for _, e := range s.take(c.expiry, c.excess) {
			taken = append(taken, e.id)
		}
		if got := strings.Join(taken, " "); got != c.want {
			t.Errorf("%s: took %q, want %q", c.rule, got, c.want)
		}
	}
}
