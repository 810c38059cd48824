package state

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestPastTimesAreShownByTheCorrectedClock(t *testing.T) {
	const hour, day = Time(3_600_000), Time(86_400_000)
	// The clock is set at hours 100, 102 and so on, and want is the offsets of hours 1, 99, 101, 103 and 105.
	for name, c := range map[string]struct{ offsets, want []Time }{
		"fast, and corrected":           {[]Time{day, 0}, []Time{0, 0, 0, 0, 0}},
		"slow, and corrected":           {[]Time{-day, 0}, []Time{0, 0, 0, 0, 0}},
		"corrected to within a moment":  {[]Time{day, 7}, []Time{0, 0, 0, 0, 0}},
		"corrected to within seconds":   {[]Time{day, 3000}, []Time{0, 0, 0, 3000, 3000}},
		"put forward for good":          {[]Time{day}, []Time{0, 0, day, day, day}},
		"found to be fast":              {[]Time{-day}, []Time{0, -day, -day, -day, -day}},
		"put forward, wrong, and right": {[]Time{hour, -day, hour}, []Time{0, 0, hour, hour, hour}},
	} {
		var clock Clock
		for i, offset := range c.offsets {
			clock = clock.set(Time(100+2*i)*hour, offset)
		}
		var got []Time
		for _, at := range []Time{1, 99, 101, 103, 105} {
			got = append(got, clock.Wall(at*hour)-at*hour)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the offsets are %v, want %v", name, got, c.want)
		}
	}
}

func TestNothingPastIsShownAsYetToCome(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var clock Clock
		now := Time(1e9)
		for range rapid.IntRange(1, 20).Draw(t, "settings") {
			now += Time(rapid.IntRange(0, 1e5).Draw(t, "wait"))
			offset := Time(rapid.IntRange(-1000, 1000).Draw(t, "offset")) * 1000
			clock = clock.set(now, offset)
			past := now - Time(rapid.IntRange(0, 3e6).Draw(t, "ago"))
			if clock.Wall(now) != now+offset || clock.Wall(past) > now+offset {
				t.Fatalf("%v shows %d as %d, and %d as %d", clock, now, clock.Wall(now), past, clock.Wall(past))
			}
		}
	})
}
