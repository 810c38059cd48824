package strict

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	day               = 24 * time.Hour
	maxDurationLength = 100
)

// Duration is a length of time, as ParseDuration reads it.
func Duration() Type[time.Duration] {
	t := Scalar("duration", ParseDuration)
	t.Encode = func(d time.Duration) any { return FormatDuration(d) }
	t.Show = func(d time.Duration) string {
		if d == 0 {
			return ""
		}
		return FormatDuration(d)
	}
	return t
}

var durationPart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(\d+\.?\d*|\.\d+)\s*([a-z]+)`)
})

// ParseDuration reads amounts with units, such as 45s, 1h30m, 7d or "2 hours".
func ParseDuration(text string) (time.Duration, error) {
	if len(text) > maxDurationLength {
		return 0, fmt.Errorf("%.40q... is too long for a length of time; use at most %d characters", text, maxDurationLength)
	}
	rest := strings.ToLower(strings.TrimSpace(text))
	if rest == "0" {
		return 0, nil
	}
	if strings.HasPrefix(rest, "-") {
		return 0, fmt.Errorf("%.40q is negative; give a length of time such as 45s", text)
	}
	var total float64 // in microseconds, of which a float holds a century exactly
	for first := true; first || rest != ""; first = false {
		part := durationPart().FindStringSubmatch(rest)
		if part == nil || durationUnit(part[2]) == 0 {
			return 0, fmt.Errorf("%.40q is not a length of time; give it a unit of ms, s, m, h or d, as in 45s, 1h30m or 7d", text)
		}
		amount, _ := strconv.ParseFloat(part[1], 64) // it has matched, and is short
		total += amount * float64(durationUnit(part[2]).Microseconds())
		rest = rest[len(part[0]):]
	}
	if total > float64((100 * 365 * day).Microseconds()) {
		return 0, fmt.Errorf("%.40q is more than 100 years; shorten it", text)
	}
	return time.Duration(math.Round(total)) * time.Microsecond, nil
}

func durationUnit(name string) time.Duration {
	switch name {
	case "ms":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return day
	}
	return 0
}

// FormatDuration writes a length of time that is not negative as users do,
// leaving out the units that it has none of.
func FormatDuration(d time.Duration) string {
	var text string
	for _, name := range []string{"d", "h", "m"} {
		if unit := durationUnit(name); d >= unit {
			text += strconv.FormatInt(int64(d/unit), 10) + name
			d %= unit
		}
	}
	switch {
	case d > 0 && d < time.Millisecond:
		text += strconv.FormatFloat(float64(d)/float64(time.Millisecond), 'f', -1, 64) + "ms"
	case d > 0 || text == "":
		text += d.String()
	}
	return text
}
