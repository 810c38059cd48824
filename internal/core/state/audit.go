package state

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sort"
)

// KeptAuditLines is the most lines that the trail holds. The leader trims it
// before then, since past this the oldest go, whoever's they are.
const KeptAuditLines = 100_000

// AuditLine is who changed what, and when.
type AuditLine struct {
	Seq    uint64 `cbor:"1,keyasint,omitempty"`
	At     Time   `cbor:"2,keyasint,omitempty"`
	User   string `cbor:"3,keyasint,omitempty"`
	Action string `cbor:"4,keyasint,omitempty"`
	Target string `cbor:"5,keyasint,omitempty"`
	Detail string `cbor:"6,keyasint,omitempty"`
}

// AuditLines yields the lines that are kept, oldest first. Their numbers show where some were dropped.
func (s *State) AuditLines() iter.Seq[AuditLine] { return s.audit.newest(KeptAuditLines) }

// AuditLength returns how many lines are kept.
func (s *State) AuditLength() int { return s.audit.len() }

// AuditBefore yields the lines that are numbered below before, newest first.
func (s *State) AuditBefore(before uint64) iter.Seq[AuditLine] {
	line := func(i int) *AuditLine { return s.audit.at(s.audit.first + uint64(i)) }
	return func(yield func(AuditLine) bool) {
		i := sort.Search(s.audit.len(), func(i int) bool { return line(i).Seq >= before })
		for i--; i >= 0 && yield(*line(i)); i-- {
		}
	}
}

// Audit adds a line to the audit trail.
type Audit struct {
	User   string `cbor:"1,keyasint,omitempty"`
	Action string `cbor:"2,keyasint,omitempty"`
	Target string `cbor:"3,keyasint,omitempty"`
	Detail string `cbor:"4,keyasint,omitempty"`
}

func (Audit) Kind() Kind { return kindAudit }

func (c Audit) apply(s *State) error {
	s.counters.LastAudit++
	s.audit.append(AuditLine{s.counters.LastAudit, s.Now(), c.User, c.Action, c.Target, c.Detail}, KeptAuditLines)
	return nil
}

// TrimAudit shortens the audit trail to Keep lines, in such a way that a flood
// pushes out only its own kind. The users with the most lines give up theirs, and
// each gives up the oldest of the actions that it has made most often.
type TrimAudit struct {
	Keep int `cbor:"1,keyasint"`
}

func (TrimAudit) Kind() Kind { return kindTrimAudit }

func (c TrimAudit) apply(s *State) error {
	type kind struct{ user, action string }
	var last kind
	var tally *int
	tallies := map[kind]*int{}
	tallyOf := func(line *AuditLine) *int { // lines come in runs
		if next := (kind{line.User, line.Action}); next != last || tally == nil {
			if last, tally = next, tallies[next]; tally == nil {
				tally = new(int)
				tallies[next] = tally
			}
		}
		return tally
	}
	for line := range s.AuditLines() {
		*tallyOf(&line)++
	}
	byUser, byAction := map[string]int{}, map[string]map[string]int{}
	for k, lines := range tallies {
		if byAction[k.user] == nil {
			byAction[k.user] = map[string]int{}
		}
		byUser[k.user] += *lines
		byAction[k.user][k.action], *lines = *lines, 0
	}
	// From here on a tally is how many lines of its kind are still to go.
	toGo := 0
	for user, over := range aboveFairShare(byUser, max(c.Keep, 0)) {
		for action, lines := range aboveFairShare(byAction[user], byUser[user]-over) {
			*tallies[kind{user, action}], toGo = lines, toGo+lines
		}
	}
	var spared []AuditLine
	for ; toGo > 0; s.audit.dropOldest() {
		if line := s.audit.at(s.audit.first); *tallyOf(line) > 0 {
			*tally, toGo = *tally-1, toGo-1
		} else {
			spared = append(spared, *line)
		}
	}
	s.audit.putBack(spared)
	return nil
}

// aboveFairShare divides room equally, passing on what a name does not need, and
// returns by how much each name is over. Of 10, counts of 1, 6 and 20 keep 1, 4 and 5.
func aboveFairShare(counts map[string]int, room int) map[string]int {
	over := map[string]int{}
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[a], counts[b]), cmp.Compare(a, b)) })
	for i, name := range names {
		kept := min(counts[name], room/(len(names)-i))
		if room -= kept; kept < counts[name] {
			over[name] = counts[name] - kept
		}
	}
	return over
}
