package syntax

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

const day = 24 * time.Hour

// ParseTimeLimit reads MIN, MIN:SEC, H:M:S, D-H, D-H:M or D-H:M:S. No limit is 0.
// Slurm rounds up to whole minutes, and scripts count on that slack. A limit of
// less than a minute stays as it is, since nobody writes one by accident.
func ParseTimeLimit(text string) (time.Duration, error) {
	if text == "-1" || strings.EqualFold(text, "unlimited") || strings.EqualFold(text, "infinite") {
		return 0, nil
	}
	days, clock, hasDays := strings.Cut(text, "-")
	if !hasDays {
		days, clock = "0", text
	}
	parts := append([]string{days}, strings.SplitN(clock, ":", 3)...)
	units := []time.Duration{day, time.Hour, time.Minute, time.Second}
	if !hasDays && len(parts) < 4 {
		units = []time.Duration{day, time.Minute, time.Second}
	}
	var limit time.Duration
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 32)
		if err != nil {
			return 0, fmt.Errorf("%.40q is not a time; write minutes, H:M:S or D-H:M:S", text)
		}
		if time.Duration(n) > (job.MaxDuration-limit)/units[i] {
			return 0, fmt.Errorf("%.40q is longer than ten years; write 0 for no limit", text)
		}
		limit += time.Duration(n) * units[i]
	}
	if limit > time.Minute {
		limit = (limit + time.Minute - 1).Truncate(time.Minute)
	}
	return limit, nil
}

// Clock writes a duration as sacct and scontrol do: [D-]HH:MM:SS.
func Clock(d time.Duration) string {
	text := twoDigits(d%day/time.Hour) + ":" + twoDigits(d%time.Hour/time.Minute) + ":" + twoDigits(d%time.Minute/time.Second)
	if d >= day {
		return strconv.Itoa(int(d/day)) + "-" + text
	}
	return text
}

// ShortClock writes a duration as squeue does: M:SS, H:MM:SS or D-HH:MM:SS.
func ShortClock(d time.Duration) string {
	switch {
	case d < time.Second:
		return "0:00"
	case d < time.Hour:
		return strconv.Itoa(int(d/time.Minute)) + ":" + twoDigits(d%time.Minute/time.Second)
	case d < day:
		return strings.TrimPrefix(Clock(d), "0")
	}
	return Clock(d)
}

// FineClock writes processor time as sacct does: MM:SS.mmm below an hour.
func FineClock(d time.Duration) string {
	if d >= time.Hour || d < time.Millisecond {
		return Clock(d)
	}
	return fmt.Sprintf("%s.%03d", Clock(d)[len("00:"):], d.Milliseconds()%1000)
}

func twoDigits(n time.Duration) string { return string([]byte{'0' + byte(n/10), '0' + byte(n%10)}) }

// DateLayout is how Slurm writes a moment.
const DateLayout = "2006-01-02T15:04:05"

// ParseMoment reads a date, a time of day, a word such as midnight, or now with an
// offset such as now+2hours. A time of day is today's; with upcoming, one that has
// passed is tomorrow's.
func ParseMoment(text string, now time.Time, upcoming bool) (time.Time, error) {
	upper := strings.ToUpper(text)
	if offset, relative := strings.CutPrefix(upper, "NOW"); relative {
		if d, ok := parseOffset(offset); ok {
			return now.Add(d), nil
		}
	}
	on := func(days int, clock time.Time) time.Time {
		return time.Date(now.Year(), now.Month(), now.Day()+days, clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
	}
	switch upper {
	case "TODAY":
		return on(0, time.Time{}), nil
	case "TOMORROW":
		return on(1, time.Time{}), nil
	}
	if named, ok := map[string]string{"MIDNIGHT": "00:00", "ELEVENSES": "11:00", "NOON": "12:00", "FIKA": "15:00", "TEATIME": "16:00"}[upper]; ok {
		upper = named
	}
	for _, layout := range []string{"15:04", "15:04:05", "3:04PM", "3:04:05PM", "3:04 PM", "3PM"} {
		if clock, err := time.Parse(layout, upper); err == nil && upcoming && on(0, clock).Before(now) {
			return on(1, clock), nil
		} else if err == nil {
			return on(0, clock), nil
		}
	}
	for _, date := range []string{"2006-01-02", "01/02/06", "01.02.06", "010206", "01/02", "01.02", "0102"} {
		for _, clock := range []string{"", "T15:04:05", "T15:04", "T15", "-15:04:05", "-15:04", " 15:04:05", " 15:04"} {
			if t, err := time.ParseInLocation(date+clock, upper, now.Location()); err == nil && t.Year() == 0 {
				return time.Date(now.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, now.Location()), nil
			} else if err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a moment; write one such as 16:00, 2030-01-31T16:00:00 or now+2hours", text)
}

func parseOffset(text string) (time.Duration, bool) {
	if text == "" {
		return 0, true
	}
	number := strings.TrimRight(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	unit, known := map[string]time.Duration{
		"": time.Second, "SEC": time.Second, "SECOND": time.Second, "MIN": time.Minute, "MINUTE": time.Minute, "HOUR": time.Hour, "DAY": day, "WEEK": 7 * day,
	}[strings.TrimSuffix(text[len(number):], "S")]
	n, err := strconv.ParseInt(number, 10, 32)
	if !known || err != nil || text[0] != '+' && text[0] != '-' || time.Duration(max(n, -n)) > 10*job.MaxDuration/unit {
		return 0, false
	}
	return time.Duration(n) * unit, true
}
