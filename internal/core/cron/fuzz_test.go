package cron

import (
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/testing/fuzztest"
)

func FuzzParse(f *testing.F) {
	f.Add("30 2 * * mon-fri", "Europe/Berlin", uint32(1774746000))
	f.Add("*/7 1-5,23 29 feb ?", "Australia/Lord_Howe", uint32(0))
	f.Add("0 0 30,31 * 5/2", "Pacific/Apia", uint32(1325100000))
	f.Add("@Weekly", "", uint32(1<<32-1))
	f.Fuzz(func(t *testing.T, text, zone string, seconds uint32) {
		var s *Schedule
		var err error
		fuzztest.Linear(t, len(text), func() { s, err = Parse(text, zone) })
		if err != nil {
			fuzztest.Readable(t, err)
			return
		}
		// Some zones were not whole minutes from UTC before 1973.
		after := time.Unix(1e8+int64(seconds), 0)
		next := s.Next(after)
		if !next.After(after) || next.Sub(after) > 9*366*24*time.Hour {
			t.Fatalf("after %s comes %s", after, next)
		}
		matches := s.minutes.has(next.Minute()) && s.hours.has(next.Hour()) && s.months.has(int(next.Month())) && s.matchesDay(next.Day(), next.Weekday())
		if changed, _ := next.ZoneBounds(); !matches && !next.Equal(changed) {
			t.Fatalf("%s neither matches nor ends a skipped hour", next)
		}
		for _, between := range []time.Time{after.Add(next.Sub(after) / 2), next.Add(-time.Second)} {
			if other := s.Next(between); !other.Equal(next) {
				t.Fatalf("after %s comes %s, but after %s comes %s", after, next, between, other)
			}
		}
		third := s.Next(s.Next(next))
		if latest, ok := s.Latest(after, third.Add(time.Second)); !ok || !latest.Equal(third) {
			t.Fatalf("the latest is %s, want %s", latest, third)
		}
	})
}
