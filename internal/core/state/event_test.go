package state

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

func TestEventsResumeAnywhereAndAreBounded(t *testing.T) {
	f := newFixture(t, "cpus:1")
	f.launch("a", MostEvents+77, "cpus:1")
	last, dropped := f.state.Counters().LastEvent, f.state.LastDropped("")
	if dropped == 0 || dropped > last-KeptEvents {
		t.Fatalf("of %d events, those up to %d are dropped", last, dropped)
	}
	for _, after := range []uint64{dropped, dropped + 1, last - KeptEvents + 1, last - 33, last - 32, last - 1, last, last + 5} {
		want := after
		for event := range f.state.Events(after) {
			if want++; event.Seq != want {
				t.Fatalf("after %d came event %d, want %d", after, event.Seq, want)
			}
		}
		if want < last {
			t.Fatalf("the events after %d stop at %d of %d", after, want, last)
		}
	}
}

func TestASweepPushesOutOnlyItsOwnRolesEventsForAnHour(t *testing.T) {
	f := newFixture(t, "cpus:1")
	f.launch("small", 50, "cpus:1")
	early := slices.Collect(f.state.Events(0))
	f.launch("sweep", 2*MostEvents, "cpus:1")
	s := f.state
	if kept := slices.Collect(s.Events(0)); !slices.Equal(kept[:len(early)], early) || len(kept) > MostEvents {
		t.Errorf("%d events are kept, and the first is %+v", len(kept), kept[0])
	}
	if s.LastDropped("small") != 0 || s.LastDropped("", "node") != 0 || s.LastDropped("sweep", "task") == 0 {
		t.Errorf("dropped are %+v", s.dropped)
	}
	f.SetTime(f.Now().Add(EventGrace + time.Second))
	f.do(SetRole{Name: "small"})
	if kept := len(slices.Collect(s.Events(0))); kept != KeptEvents || s.LastDropped("small") != s.Counters().LastEvent-KeptEvents {
		t.Errorf("an hour later %d events are kept, and dropped are %+v", kept, s.dropped)
	}
}

// One state goes on by itself, and its twin from a snapshot of each round.
func TestEveryDroppedEventIsOwnedUpToAlikeAfterASnapshot(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s, twin := New(), New()
	roles := []string{""} // by number of event
	for round := range 24 {
		commands := []Command{Tick{s.Now().Add(time.Duration(1+random.IntN(20)) * time.Minute)}}
		for range random.IntN(1 + round%4*KeptEvents/2) {
			roles = append(roles, fmt.Sprint("r", random.IntN(1+random.IntN(6))))
			commands = append(commands, SetRole{Name: roles[len(roles)-1]})
		}
		twin = must(Restore(twin.Freeze().Image()))
		for _, each := range []*State{s, twin} {
			must(0, each.ApplyEntry(Entry{After: each.Version(), Commands: commands}))
		}
		kept := slices.Collect(s.Events(0))
		if !slices.Equal(kept, slices.Collect(twin.Events(0))) || !reflect.DeepEqual(s.dropped, twin.dropped) || len(kept) > MostEvents {
			t.Fatalf("round %d keeps %d events and dropped %+v; the twin dropped %+v", round, len(kept), s.dropped, twin.dropped)
		}
		want, next := map[string]uint64{}, uint64(1)
		for _, event := range kept {
			for ; next < event.Seq; next++ {
				want[roles[next]], want[""] = next, next
			}
			next++
		}
		for role, last := range want {
			if got := s.LastDropped(role); got != max(last, s.dropped.UpTo) || last+KeptEvents > s.Counters().LastEvent {
				t.Fatalf("round %d: role %q last lost event %d, and is told %d", round, role, last, got)
			}
		}
	}
	if len(s.dropped.Last) == 0 || s.dropped.UpTo == 0 {
		t.Errorf("events did not go both for room and for age: %+v", s.dropped)
	}
}

func TestAnImageWithRaisedOrUnrecordedGapsTellsOfThem(t *testing.T) {
	f := newFixture(t, "cpus:1")
	f.launch("a", MostEvents, "cpus:1")
	view := f.state.Freeze()
	image := view.Image()
	image.RaiseEvents(777)
	if raised := must(Restore(image)); raised.LastDropped("a") != view.LastDropped("a")+777 || raised.LastDropped("b") != 777 {
		t.Errorf("%+v was raised to %+v", view.dropped, raised.dropped)
	}
	// Version 1 kept the newest, and nothing of the others.
	before := view.Counters().LastEvent - KeptEvents
	image = view.Image()
	image.Head.Dropped, image.Events = DroppedEvents{}, view.Events(before)
	if got := must(Restore(image)).LastDropped("b"); got != before {
		t.Errorf("the events up to %d are gone, and it tells of %d", before, got)
	}
}
