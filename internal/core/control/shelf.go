package control

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// shelf lists one kind of history in the order in which it is forgotten: by
// age, and when there is too much, from the roles that have most. So a role that
// floods the cluster with short jobs pushes out only its own.
type shelf[ID any] struct {
	roles map[string]*endings[ID]
	// listed counts the entries of all roles, and oldest is no later than any of them.
	listed int
	oldest state.Time
	// gone reports whether an entry stands for nothing any more.
	gone func(ending[ID]) bool
}

// endings is one role's part, oldest first. About stale of them are gone.
type endings[ID any] struct {
	list  []ending[ID]
	stale int
}

type ending[ID any] struct {
	id ID
	at state.Time
}

func newShelf[ID any](gone func(ending[ID]) bool) shelf[ID] {
	return shelf[ID]{roles: map[string]*endings[ID]{}, oldest: math.MaxInt64, gone: gone}
}

func (e *endings[ID]) size() int { return len(e.list) - e.stale }

func (s *shelf[ID]) push(role string, id ID, at state.Time) {
	e := s.roles[role]
	if e == nil {
		e = new(endings[ID])
		s.roles[role] = e
	}
	e.list = append(e.list, ending[ID]{id, at})
	s.listed, s.oldest = s.listed+1, min(s.oldest, at)
}

// noteGone is for entries of a role that went otherwise than through take.
func (s *shelf[ID]) noteGone(role string, n int) {
	if e := s.roles[role]; e != nil {
		e.stale = min(e.stale+n, len(e.list))
	}
}

// dropOldest takes a role's first entry off.
func (s *shelf[ID]) dropOldest(role string) {
	e := s.roles[role]
	if s.gone(e.list[0]) {
		e.stale = max(e.stale-1, 0)
	}
	e.list, s.listed = e.list[1:], s.listed-1
}

func (s *shelf[ID]) sort() {
	for _, e := range s.roles {
		slices.SortStableFunc(e.list, func(a, b ending[ID]) int { return cmp.Compare(a.at, b.at) })
	}
}

// compact drops the entries that are gone, once they outnumber the rest.
func (s *shelf[ID]) compact(live int) {
	if s.listed <= 2*live+1000 {
		return
	}
	s.listed = 0
	for _, e := range s.roles {
		e.list, e.stale = slices.Clone(slices.DeleteFunc(e.list, s.gone)), 0
		s.listed += len(e.list)
	}
}

// take removes and returns up to pruneBatch entries: those from no later than
// expiry, and as many more as make up excess.
func (s *shelf[ID]) take(expiry state.Time, excess int) (taken []ending[ID]) {
	roles := slices.Sorted(maps.Keys(s.roles))
	takeWhile := func(due func(*endings[ID]) bool) {
		for _, role := range roles {
			for e := s.roles[role]; len(e.list) > 0 && len(taken) < pruneBatch && due(e); s.dropOldest(role) {
				if !s.gone(e.list[0]) {
					taken = append(taken, e.list[0])
				}
			}
		}
	}
	takeWhile(func(e *endings[ID]) bool { return e.list[0].at <= expiry })
	if len(taken) < excess {
		share := s.share(excess - len(taken))
		takeWhile(func(e *endings[ID]) bool { return len(taken) < excess && (e.size() > share || share == 0) })
	}
	s.oldest = math.MaxInt64
	for role, e := range s.roles {
		if len(e.list) == 0 {
			delete(s.roles, role)
		} else {
			s.oldest = min(s.oldest, e.list[0].at)
		}
	}
	return taken
}

// share returns the most that each role can keep if so many entries are to go.
func (s *shelf[ID]) share(excess int) int {
	return sort.Search(s.listed, func(share int) bool {
		above := 0
		for _, e := range s.roles {
			above += max(e.size()-share-1, 0)
		}
		return above < excess
	})
}
