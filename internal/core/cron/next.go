package cron

import "time"

// Next returns the first due time later than after, in the schedule's zone.
func (s *Schedule) Next(after time.Time) time.Time {
	// Walk the periods in which the zone's offset is constant. Times are Unix
	// seconds, and a wall time is one with the offset added.
	for from := after.Unix() + 1; ; {
		local := time.Unix(from, 0).In(s.zone)
		_, offset := local.Zone()
		start, end := local.ZoneBounds()
		wall := from + int64(offset)
		if !s.realTime && !start.IsZero() {
			// Carry on from the wall time that the last period reached: that
			// passes over a repeated hour, and takes in a skipped one.
			_, earlierOffset := start.Add(-time.Second).Zone()
			if reached := start.Unix() + int64(earlierOffset); reached > wall || from == start.Unix() {
				wall = reached
			}
		}
		due := max(from, s.firstMatch(wall)-int64(offset))
		if end.IsZero() || due < end.Unix() {
			return time.Unix(due, 0).In(s.zone)
		}
		if end.Unix() > from {
			from = end.Unix()
			continue
		}
		// On the last day of a leap year, ZoneBounds can report an end that has passed.
		if from += 60 * 60; due < from {
			return time.Unix(due, 0).In(s.zone)
		}
	}
}

// Latest returns the last due time later than after and no later than upTo, if
// there is one. Its cost grows with the logarithm of the interval.
func (s *Schedule) Latest(after, upTo time.Time) (time.Time, bool) {
	latest := s.Next(after)
	if latest.After(upTo) {
		return time.Time{}, false
	}
	// Nothing is due after the second high and up to upTo. The first probe
	// settles the usual case, in which only one time is due.
	high := upTo.Unix()
	for probe := latest.Unix(); latest.Unix() < high; probe = latest.Unix() + (high-latest.Unix())/2 {
		if next := s.Next(time.Unix(probe, 0)); next.After(upTo) {
			high = probe
		} else {
			latest = next
		}
	}
	return latest, true
}

// firstMatch returns the first wall time from wall on that the fields match.
// Parse has made sure that there is one.
func (s *Schedule) firstMatch(wall int64) int64 {
	t := time.Unix(wall+59, 0).UTC().Truncate(time.Minute)
	for {
		year, month, day := t.Date()
		switch {
		case !s.months.has(int(month)):
			t = time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
		case !s.matchesDay(day, t.Weekday()):
			t = time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC)
		case !s.hours.has(t.Hour()):
			t = t.Truncate(time.Hour).Add(time.Hour)
		case !s.minutes.has(t.Minute()):
			t = t.Add(time.Minute)
		default:
			return t.Unix()
		}
	}
}

func (s *Schedule) matchesDay(day int, weekday time.Weekday) bool {
	if s.eitherDay {
		return s.days.has(day) || s.weekdays.has(int(weekday))
	}
	return s.days.has(day) && s.weekdays.has(int(weekday))
}
