package state

// Clocks get set: by hand, by NTP, or in effect when another server takes the
// lead. So the state counts in a time that only elapses, which every deadline and
// age uses, and keeps beside it what the leader's clock reads at such a time.
//
// If a clock runs a day fast from 10:00 to 10:05, five minutes elapse. The offset
// is a day meanwhile, and then 0 again; what happened at 10:02 is shown as that.

import (
	"math"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// ClockTolerance is how far apart two offsets may be and count as the same.
const ClockTolerance = 250 * time.Millisecond

// keptSettings bounds a Clock. Times before its oldest setting are shown as they are.
const keptSettings = 64

// Setting says that from some time on, the wall clock is Offset ahead.
type Setting struct {
	From   Time `cbor:"1,keyasint,omitempty"`
	Offset Time `cbor:"2,keyasint,omitempty"`
}

// Clock is the settings of the wall clock, in the order made. A later one may
// reach back over earlier ones. It is never written in place.
type Clock []Setting

// Clock returns how the state's times relate to the wall clock.
func (s *State) Clock() Clock { return s.clock }

// Wall returns what the wall clock reads at a time, as far as is known now.
func (s *State) Wall(t Time) Time { return s.clock.Wall(t) }

// Wall is State.Wall.
func (c Clock) Wall(t Time) Time {
	setting, _ := c.At(t)
	return t + setting.Offset
}

// At returns the setting that holds at a time, and when the next takes over.
func (c Clock) At(t Time) (setting Setting, until Time) {
	until = math.MaxInt64
	for _, s := range slices.Backward(c) {
		if s.From <= t {
			return s, until
		}
		until = min(until, s.From)
	}
	return Setting{}, until
}

// Offset returns how far the wall clock is ahead now.
func (c Clock) Offset() Time {
	if len(c) == 0 {
		return 0
	}
	return c[len(c)-1].Offset
}

func distance(a, b Time) time.Duration { return a.Sub(b).Abs() }

// set returns the clock once it has been given another offset.
func (c Clock) set(now, offset Time) Clock {
	// A clock that comes back near an earlier offset was wrong ever since.
	all := append(Clock{{}}, c...)
	for i, s := range slices.Backward(all) {
		if distance(s.Offset, offset) < distance(c.Offset(), offset)/10 {
			all = all[:i+1]
			break
		}
	}
	if distance(all.Offset(), offset) > ClockTolerance {
		all = append(all, Setting{all.firstAfter(now+offset, now), offset})
	}
	if len(all) == 1 {
		return nil
	}
	return all[max(1, len(all)-keptSettings):]
}

// firstAfter returns the first time before now that would be shown as later than
// wall, or else now. Nothing that has happened may be shown as yet to come.
func (c Clock) firstAfter(wall, now Time) Time {
	first, end := now, now
	for _, s := range slices.Backward(c) {
		if from := max(wall-s.Offset, s.From); from < end {
			first = from
		}
		end = min(end, s.From)
	}
	return first
}

// SetClock records that the leader's wall clock is now Offset ahead of the
// state's time. An offset within ClockTolerance of an earlier one becomes that.
type SetClock struct {
	Offset Time `cbor:"1,keyasint,omitempty"`
}

func (SetClock) Kind() Kind { return kindSetClock }

func (c SetClock) apply(s *State) error {
	s.clock = s.clock.set(s.Now(), c.Offset)
	for r := range s.ReservationsAfter("") {
		s.note(Change{Kind: ReservationChanged, Name: r.Spec.Name})
	}
	for j := range s.Jobs() {
		if (j.Kind == job.Cron || j.Policy.Begin != 0) && j.Outcome == Open {
			s.note(Change{Kind: JobChanged, Job: j.ID}) // its next due time has moved
		}
	}
	return nil
}
