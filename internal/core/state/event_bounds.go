package state

// The newest KeptEvents events are always kept, whoever's they are. One sweep makes more
// than that in a moment, so those before them have an hour's grace, in a room that the
// roles share equally. If one role has made a million events and another 50, the first
// loses its oldest and the second none.
//
// The room is shared out in one pass every so many events, so an event costs the same
// however many roles there are. A cluster that makes fewer than KeptEvents an hour keeps no more.

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"
)

const (
	// KeptEvents is how many of the newest events the state keeps.
	KeptEvents = 20_000
	// Of those before them it keeps SparedEvents, until they are EventGrace old.
	SparedEvents = 10_000
	EventGrace   = time.Hour
	// MostEvents is more than it ever has, with those that have come since the last pass.
	MostEvents = KeptEvents + 2*SparedEvents
)

// Events of no role have shares of their own, under names that no role can have.
const (
	ofCluster      = "/cluster"
	ofForgottenJob = "/forgotten"
)

// DroppedEvents is what is known of the events that are no longer kept.
type DroppedEvents struct {
	// UpTo is the last that went for its age. None before it is kept.
	UpTo uint64 `cbor:"1,keyasint,omitempty"`
	// Last has, by role and kind, the last that went for lack of room. It is replaced, never written to.
	Last map[string][numEventKinds]uint64 `cbor:"2,keyasint,omitempty"`
}

// LastDropped returns the number after which all events of a role and of some kinds
// are kept. Without a role it is for all roles, and without kinds for all kinds.
func (s *State) LastDropped(role string, kinds ...string) uint64 {
	last := s.dropped.UpTo
	include := func(byKind [numEventKinds]uint64) {
		for kind, seq := range byKind {
			if seq > last && (len(kinds) == 0 || slices.Contains(kinds, EventKind(kind).String())) {
				last = seq
			}
		}
	}
	if role != "" {
		include(s.dropped.Last[role])
		return last
	}
	for _, byKind := range s.dropped.Last {
		include(byKind)
	}
	return last
}

// MissedEvents returns how many events a reader may have lost between its cursor and the
// next that is kept. It is 0 if none was for that reader, and exact for one that reads all.
func MissedEvents(cursor, next, lastDropped uint64) uint64 {
	return min(next-1, lastDropped) - min(cursor, lastDropped)
}

// boundEvents follows each new event.
func (s *State) boundEvents() {
	expired := s.Now().Add(-EventGrace)
	for len(s.olderEvents) > 0 && s.olderEvents[0].at < expired {
		s.dropped.UpTo, s.olderEvents = s.olderEvents[0].seq, s.olderEvents[1:]
	}
	if len(s.olderEvents) == 0 {
		s.olderEvents = nil
		for ; s.events.len() > KeptEvents && s.events.at(s.events.first).at < expired; s.events.dropOldest() {
			s.dropped.UpTo = s.beforeNewestEvents() + 1
		}
	}
	if s.counters.LastEvent%SparedEvents == 0 {
		s.shareOutEvents()
	}
}

// shareOutEvents leaves SparedEvents before the newest KeptEvents. The roles that have most lose their oldest.
func (s *State) shareOutEvents() {
	older := len(s.olderEvents) + s.events.len() - KeptEvents
	if older <= SparedEvents {
		return
	}
	type share struct {
		has, toGo int
		dropped   [numEventKinds]uint64
	}
	shares := map[string]*share{}
	var lastJob JobID
	var last *share
	shareOf := func(e *keptEvent) *share { // a job's events come in runs
		if e.job == 0 || e.job != lastJob {
			role := s.roleOfEvent(e)
			if lastJob, last = e.job, shares[role]; last == nil {
				last = &share{dropped: s.dropped.Last[role]}
				shares[role] = last
			}
		}
		return last
	}
	newest := s.counters.LastEvent - KeptEvents
	for seq, e := range s.keptEvents(0) {
		if seq > newest {
			break
		}
		shareOf(e).has++
	}
	counts, dropped := map[string]int{}, map[string][numEventKinds]uint64{}
	for role, share := range shares {
		counts[role] = share.has
	}
	over := aboveFairShare(counts, SparedEvents)
	for role, toGo := range over {
		shares[role].toGo = toGo
	}
	spared := make([]olderEvent, 0, SparedEvents)
	for seq, e := range s.keptEvents(0) {
		if seq > newest {
			break
		} else if share := shareOf(e); share.toGo > 0 {
			share.toGo, share.dropped[e.kind] = share.toGo-1, seq
		} else {
			spared = append(spared, olderEvent{seq, *e})
		}
	}
	for s.events.len() > KeptEvents {
		s.events.dropOldest()
	}
	for role, byKind := range s.dropped.Last {
		if slices.Max(byKind[:]) > s.dropped.UpTo {
			dropped[role] = byKind
		}
	}
	for role := range over {
		dropped[role] = shares[role].dropped
	}
	s.olderEvents, s.dropped.Last = spared, dropped
}

func (s *State) roleOfEvent(e *keptEvent) string {
	switch j := s.Job(e.job); {
	case j != nil:
		return j.Key.Role
	case e.job != 0:
		return ofForgottenJob
	case e.text != nil:
		return cmp.Or(e.text.name, ofCluster)
	}
	return ofCluster
}

func (s *State) restoreEvents(image Image) error {
	var all []olderEvent
	var last uint64
	unbroken := 0 // from here on the numbers have no gap
	for event := range image.Events {
		if event.Seq <= last || event.Kind >= numEventKinds {
			return errors.New("an event is out of order, or of no kind")
		} else if event.Seq > last+1 {
			unbroken = len(all)
		}
		all, last = append(all, olderEvent{event.Seq, event.kept()}), event.Seq
	}
	if last != s.counters.LastEvent || len(all) > MostEvents || unbroken > 0 && len(all)-unbroken < KeptEvents {
		return errors.New("the newest events are missing, or there are too many")
	}
	s.dropped, s.olderEvents = image.Head.Dropped, slices.Clone(all[:unbroken])
	if len(all) > 0 && len(s.dropped.Last) == 0 {
		s.dropped.UpTo = all[0].seq - 1 // which is all that version 1 tells
	}
	for _, e := range all[unbroken:] {
		s.events.append(e.keptEvent, MostEvents)
	}
	return nil
}

// RaiseEvents raises the numbers of all events by gap.
func (image *Image) RaiseEvents(gap uint64) {
	head, events := &image.Head, image.Events
	head.Counters.LastEvent += gap
	head.Dropped = DroppedEvents{head.Dropped.UpTo + gap, maps.Clone(head.Dropped.Last)}
	for role, byKind := range head.Dropped.Last {
		for kind := range byKind {
			byKind[kind] += gap
		}
		head.Dropped.Last[role] = byKind
	}
	image.Events = func(yield func(Event) bool) {
		events(func(event Event) bool {
			event.Seq += gap
			return yield(event)
		})
	}
}
