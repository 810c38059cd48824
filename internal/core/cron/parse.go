// Package cron reads schedules and works out their due times in a time zone.
// It never looks at the clock. A fixed time of day is due exactly once on the
// days when clocks change; a schedule whose minute or hour starts with '*'
// keeps real time instead.
package cron

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for machines without zone files

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// MaxLength bounds the text of a schedule.
const MaxLength = 1024

// Schedule is a parsed schedule in its zone. It is never written to.
type Schedule struct {
	minutes, hours, days, months, weekdays set
	// eitherDay is set when both day fields are restricted, and one match is enough.
	eitherDay bool
	realTime  bool
	zone      *time.Location
}

// set holds small numbers, a bit each.
type set uint64

func (s set) has(n int) bool { return s>>n&1 != 0 }

// field describes one of the five. Its names stand for the numbers from first.
type field struct {
	what        string
	first, last int
	names       []string
}

const sunday = 7 // as well as 0

var fields = [...]field{
	{"minute", 0, 59, nil},
	{"hour", 0, 23, nil},
	{"day of the month", 1, 31, nil},
	{"month", 1, 12, []string{"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"}},
	{"day of the week", 0, sunday, []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}},
}

// Parse reads five fields or a word such as @daily, in an IANA time zone; ""
// is UTC. Refusals point at the field "schedule" or "timeZone". Loading a zone
// is slow next to Next, so keep the result.
func Parse(schedule, zone string) (*Schedule, error) {
	if len(schedule) > MaxLength {
		return nil, refusal.Field("schedule", "the schedule is %d bytes long; shorten it to %d with ranges and steps", len(schedule), MaxLength)
	}
	s, err := parseFields(strings.Fields(expand(strings.ToLower(strings.TrimSpace(schedule)))))
	if err != nil {
		return nil, refusal.Field("schedule", "schedule %.80q: %s", schedule, err)
	}
	if s.zone, err = loadZone(zone); err != nil {
		return nil, err
	}
	return s, nil
}

func expand(schedule string) string {
	switch schedule {
	case "@yearly", "@annually":
		return "0 0 1 1 *"
	case "@monthly":
		return "0 0 1 * *"
	case "@weekly":
		return "0 0 * * 0"
	case "@daily", "@midnight":
		return "0 0 * * *"
	case "@hourly":
		return "0 * * * *"
	}
	return schedule
}

func parseFields(texts []string) (*Schedule, error) {
	switch {
	case len(texts) > 0 && strings.Contains(texts[0], "tz="):
		return nil, fmt.Errorf("give the zone in timeZone, not in the schedule")
	case len(texts) > 0 && texts[0][0] == '@':
		return nil, fmt.Errorf("the words are @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @annually; use one alone, or five fields")
	case len(texts) != len(fields):
		return nil, fmt.Errorf("it has %d fields; write five (minute, hour, day of the month, month, day of the week), such as \"30 2 * * mon-fri\"", len(texts))
	}
	s := &Schedule{
		realTime:  texts[0][0] == '*' || texts[1][0] == '*',
		eitherDay: isRestricted(texts[2]) && isRestricted(texts[4]),
	}
	for i, values := range []*set{&s.minutes, &s.hours, &s.days, &s.months, &s.weekdays} {
		var err error
		if *values, err = fields[i].parseList(texts[i]); err != nil {
			return nil, err
		}
	}
	if s.weekdays.has(sunday) {
		s.weekdays |= 1
	}
	if !s.eitherDay && !s.hasDate() {
		return nil, fmt.Errorf("it would never fire, since month %s has no day %s; choose a date that exists", texts[3], texts[2])
	}
	return s, nil
}

func isRestricted(list string) bool {
	return !slices.ContainsFunc(strings.Split(list, ","), func(item string) bool { return item == "*" || item == "?" || item == "*/1" })
}

// hasDate reports whether some month has one of the days, in a leap year.
func (s *Schedule) hasDate() bool {
	for month := 1; month <= 12; month++ {
		length := time.Date(2000, time.Month(month+1), 0, 0, 0, 0, 0, time.UTC).Day()
		if s.months.has(month) && s.days&(1<<(length+1)-1) != 0 {
			return true
		}
	}
	return false
}

func (f field) parseList(list string) (set, error) {
	var values set
	for item := range strings.SplitSeq(list, ",") {
		if item == "" {
			continue
		}
		first, last, step, err := f.parseItem(item)
		if err != nil {
			return 0, err
		}
		for n := first; n <= last; n += step {
			values |= 1 << n
		}
	}
	if values == 0 {
		return 0, fmt.Errorf("the %s is empty; write * for every one", f.what)
	}
	return values, nil
}

// parseItem reads "*", "5", "1-5", or one of them with a step: "5/15" runs to the end.
func (f field) parseItem(item string) (first, last, step int, err error) {
	span, stepText, stepped := strings.Cut(item, "/")
	step = 1
	if stepped {
		most := f.last - f.first + 1
		if step, err = strconv.Atoi(stepText); err != nil || step < 1 || step > most {
			return 0, 0, 0, fmt.Errorf("the step of the %s is %.20q; use 1 to %d", f.what, stepText, most)
		}
	}
	if span == "*" || span == "?" && strings.HasPrefix(f.what, "day") {
		return f.first, f.last, step, nil
	}
	firstText, lastText, isRange := strings.Cut(span, "-")
	if !isRange {
		lastText = firstText
	}
	first, firstErr := f.parseValue(firstText)
	last, lastErr := f.parseValue(lastText)
	switch {
	case firstErr != nil || lastErr != nil:
		return 0, 0, 0, cmp.Or(firstErr, lastErr)
	case stepped && !isRange:
		last = f.last
	case f.last == sunday && last == 0 && first > 0:
		last = sunday
	case first > last:
		return 0, 0, 0, fmt.Errorf("the range %.40q of the %s runs backwards; write %d-%d,%d-%d", span, f.what, first, f.last, f.first, last)
	}
	return first, last, step, nil
}

func (f field) parseValue(text string) (int, error) {
	if i := slices.IndexFunc(f.names, func(name string) bool { return len(text) >= 3 && strings.HasPrefix(name, text) }); i >= 0 {
		return f.first + i, nil
	}
	if n, err := strconv.Atoi(text); err == nil && f.first <= n && n <= f.last {
		return n, nil
	}
	orName := ""
	if f.names != nil {
		orName = ", or a name such as " + f.names[1][:3]
	}
	return 0, fmt.Errorf("%.20q is no %s; use %d to %d%s", text, f.what, f.first, f.last, orName)
}

func loadZone(name string) (*time.Location, error) {
	const fix = "use an IANA name such as Europe/Berlin, America/New_York or UTC"
	if name == "" || strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	if strings.EqualFold(name, "Local") || name == "localtime" {
		return nil, refusal.Field("timeZone", "time zone %q would differ from server to server; %s", name, fix)
	}
	// IANA's names start with a capital. Other files in a machine's zone
	// folder (posixrules, right/...) exist on some servers only.
	if len(name) <= 64 && 'A' <= name[0] && name[0] <= 'Z' && !strings.Contains(name, ".") && !strings.Contains(name, "//") {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, refusal.Field("timeZone", "time zone %.80q is unknown; %s (letter case matters)", name, fix)
}
