package cron

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

const minuteLayout = "2006-01-02T15:04"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func utc(text string) time.Time { return must(time.Parse(minuteLayout, text)) }

func TestAgreesWithAurora(t *testing.T) {
	var predictions []struct {
		Schedule     string
		TriggerTimes []int64
	}
	if err := json.Unmarshal(must(os.ReadFile(sharedtest.Path(t, "aurora/cron-predictions.json"))), &predictions); err != nil || len(predictions) == 0 {
		t.Fatalf("%d predictions, %v", len(predictions), err)
	}
	for _, p := range predictions {
		schedule, at := must(Parse(p.Schedule, "GMT")), time.UnixMilli(0)
		for _, want := range p.TriggerTimes {
			if at = schedule.Next(at); at.UnixMilli() != want {
				t.Fatalf("%q: got %v, want %v", p.Schedule, at, time.UnixMilli(want).UTC())
			}
		}
	}
}

func TestDueTimes(t *testing.T) {
	// Times are in UTC: the first is where the search starts.
	for name, c := range map[string]struct{ schedule, zone, times string }{
		"a skipped time fires at the end of the gap":  {"0 2 * * *", "America/New_York", "2019-03-09T12:00 2019-03-10T07:00 2019-03-11T06:00"},
		"several skipped times fire once":             {"15,45 2 * * *", "America/New_York", "2019-03-09T12:00 2019-03-10T07:00 2019-03-11T06:15"},
		"a repeated time fires the first time only":   {"0 2 * * *", "Europe/Berlin", "2023-10-28T12:00 2023-10-29T00:00 2023-10-30T01:00"},
		"nor again when asked inside the second hour": {"30 2 * * *", "Europe/Berlin", "2023-10-29T01:10 2023-10-30T01:30"},
		"a starred hour keeps real time in autumn":    {"30 * * * *", "Europe/Berlin", "2023-10-29T00:00 2023-10-29T00:30 2023-10-29T01:30 2023-10-29T02:30"},
		"a starred minute misses a skipped hour":      {"*/30 2 * * *", "America/New_York", "2019-03-09T12:00 2019-03-11T06:00"},
		"a skipped day":                               {"0 12 * * *", "Pacific/Apia", "2011-12-29T23:00 2011-12-30T10:00 2011-12-30T22:00"},
		"the end of a distant leap year":              {"0 12 * * *", "Europe/Berlin", "2040-12-30T12:00 2040-12-31T11:00 2041-01-01T11:00"},
		"leap days":                                   {"0 0 29 feb *", "", "2095-01-01T00:00 2096-02-29T00:00 2104-02-29T00:00"},
		"either day field is enough":                  {"0 0 13 * FRI", "", "2026-01-08T00:00 2026-01-09T00:00 2026-01-13T00:00 2026-01-16T00:00"},
		"a weekday saves an impossible date":          {"0 0 30 2 mon", "", "2026-01-01T00:00 2026-02-02T00:00"},
		"a range may end on Sunday":                   {"0 0 ? * Saturday-Sun", "", "2026-01-01T00:00 2026-01-03T00:00 2026-01-04T00:00 2026-01-10T00:00"},
		"a step from a start":                         {"5/30 0 * * 7", "", "2026-01-01T00:00 2026-01-04T00:05 2026-01-04T00:35"},
		"words":                                       {" @Monthly ", "Asia/Kathmandu", "2026-01-01T00:00 2026-01-31T18:15"},
	} {
		schedule, times := must(Parse(c.schedule, c.zone)), strings.Fields(c.times)
		for i, want := range times[1:] {
			if got := schedule.Next(utc(times[i])).UTC().Format(minuteLayout); got != want {
				t.Errorf("%s: after %s got %s, want %s", name, times[i], got, want)
			}
		}
	}
}

func TestRefusalsNameFieldAndCause(t *testing.T) {
	for _, c := range []struct{ schedule, zone, field, cause string }{
		{"0 0 30 2 *", "", "schedule", "never fire"},
		{"0 0 31 apr,jun *", "", "schedule", "never fire"},
		{"", "", "schedule", "0 fields"},
		{"0 0 0 * * *", "", "schedule", "6 fields"},
		{"60 * * * *", "", "schedule", "0 to 59"},
		{"*/0 * * * *", "", "schedule", "step"},
		{"0 22-2 * * *", "", "schedule", "22-23,0-2"},
		{", * * * *", "", "schedule", "empty"},
		{"@reboot", "", "schedule", "@daily"},
		{"CRON_TZ=UTC 0 0 * * *", "", "schedule", "timeZone"},
		{strings.Repeat("1,", 600), "", "schedule", "shorten"},
		{"@daily", "Mars/Olympus", "timeZone", "unknown"},
		{"@daily", "../../etc/passwd", "timeZone", "unknown"},
		{"@daily", "Local", "timeZone", "server to server"},
	} {
		_, err := Parse(c.schedule, c.zone)
		if refused, ok := errors.AsType[*refusal.Error](err); !ok || refused.Field != c.field || !strings.Contains(refused.Message, c.cause) {
			t.Errorf("%.40q in %q: got %#v, want %q at %s", c.schedule, c.zone, err, c.cause, c.field)
		}
	}
}

// dueByTicking is a daemon that wakes each minute and reads the wall clock.
func dueByTicking(s *Schedule, from, to time.Time) (due []int64) {
	wallAt := func(t time.Time) time.Time {
		_, offset := t.In(s.zone).Zone()
		return t.UTC().Add(time.Duration(offset) * time.Second)
	}
	matches := func(wall time.Time) bool {
		return s.minutes.has(wall.Minute()) && s.hours.has(wall.Hour()) && s.months.has(int(wall.Month())) && s.matchesDay(wall.Day(), wall.Weekday())
	}
	reached := wallAt(from)
	for now := from.Add(time.Minute); !now.After(to); now = now.Add(time.Minute) {
		fires := s.realTime && matches(wallAt(now))
		for !s.realTime && reached.Before(wallAt(now)) {
			reached = reached.Add(time.Minute)
			fires = fires || matches(reached)
		}
		if fires {
			due = append(due, now.Unix())
		}
	}
	return due
}

func TestAgreesWithATickingDaemonAroundClockChanges(t *testing.T) {
	sharedtest.CheckProperty(t, func(t *rapid.T) {
		pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
		text := pick("minute", "0", "15,45", "0-59", "*/20") + " " + pick("hour", "0", "1", "2", "1-3", "23", "*", "*/2") + " * * " + pick("weekday", "*", "0", "1-6")
		s := must(Parse(text, pick("zone", "America/New_York", "Europe/Dublin", "Australia/Lord_Howe", "America/Havana", "Antarctica/Troll", "America/Santiago")))
		_, change := time.Date(rapid.IntRange(2012, 2045).Draw(t, "year"), time.Month(rapid.IntRange(1, 11).Draw(t, "month")), 1, 0, 0, 0, 0, s.zone).ZoneBounds()
		change = change.Truncate(time.Minute) // some zone files mark the end of 32-bit time, mid-minute
		from, to := change.Add(-26*time.Hour), change.Add(26*time.Hour)
		after := change.Add(time.Duration(rapid.IntRange(-3*3600, 3*3600).Draw(t, "start")) * time.Second)
		want := slices.DeleteFunc(dueByTicking(s, from, to), func(due int64) bool { return due <= after.Unix() })
		var got []int64
		for at := s.Next(after); !at.After(to); at = s.Next(at) {
			got = append(got, at.Unix())
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		if latest, found := s.Latest(after, to); found != (len(want) > 0) || found && latest.Unix() != want[len(want)-1] {
			t.Fatalf("latest is %v, %v of %v", latest.Unix(), found, want)
		}
	})
}

func TestLatestAfterALongOutage(t *testing.T) {
	got, found := must(Parse("* * * * *", "Europe/Berlin")).Latest(utc("1970-01-01T00:00"), utc("2500-06-01T10:07").Add(59*time.Second))
	if !found || !got.Equal(utc("2500-06-01T10:07")) {
		t.Errorf("got %v, %v", got, found)
	}
}

func BenchmarkLatestAfterAYear(b *testing.B) {
	s, from, to := must(Parse("* * * * *", "Europe/Berlin")), utc("2026-01-01T00:00"), utc("2027-01-01T00:00")
	for b.Loop() {
		s.Latest(from, to)
	}
}
