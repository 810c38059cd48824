package result

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Fact is one line of a summary, in words.
type Fact struct{ Name, Value string }

// Facts returns the figures of the whole run that apply to it.
func (s *Summary) Facts() []Fact {
	facts := []Fact{
		{"simulated", fmt.Sprintf("%s of %s on %s", Seconds(s.Seconds), Count(s.Jobs, "job"), Count(s.Nodes, "node"))},
		{"tasks", s.Tasks.String()},
	}
	if s.Tasks.Placed > 0 {
		facts = append(facts, Fact{"wait", fmt.Sprintf("mean %s, median %s, 95th percentile %s, longest %s",
			Seconds(s.Wait.Mean), Seconds(s.Wait.Median), Seconds(s.Wait.P95), Seconds(s.Wait.Max))})
	}
	if s.MeanBoundedSlowdown > 0 {
		facts = append(facts, Fact{"bounded slowdown", fmt.Sprintf("mean %.2f", s.MeanBoundedSlowdown)})
	}
	if len(s.Utilisation) > 0 {
		facts = append(facts, Fact{"utilisation", percentages(s.Utilisation)})
	}
	if s.Tasks.Running > 0 && len(s.Allocated) > 0 {
		facts = append(facts, Fact{"allocated at the end", percentages(s.Allocated)})
	}
	facts = append(facts, Fact{"preemptions", Number(s.Preemptions)})
	if s.Dropped > 0 {
		facts = append(facts, Fact{"dropped", Count(s.Dropped, "job") + " that did not fit"})
	}
	if s.AbsurdLimits > 0 {
		facts = append(facts, Fact{"absurd time limits", Count(s.AbsurdLimits, "job") + " asked for over a year, which is read as no limit"})
	}
	return facts
}

func (t Tasks) String() string {
	var parts []string
	for _, part := range []struct {
		n    int
		word string
	}{{t.Finished, "finished"}, {t.Failed, "failed"}, {t.Killed, "killed"}, {t.Lost, "lost"}, {t.Running, "still running"}, {t.Waiting, "still waiting"}} {
		if part.n > 0 {
			parts = append(parts, Number(part.n)+" "+part.word)
		}
	}
	if len(parts) == 0 {
		return "none"
	}
	return Number(t.Total) + ": " + strings.Join(parts, ", ")
}

func percentages(byName map[string]float64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parts = append(parts, fmt.Sprintf("%s %.2f%%", name, byName[name]))
	}
	return strings.Join(parts, ", ")
}

// Seconds writes a time for people, in its two largest units.
func Seconds(seconds float64) string {
	if seconds < 59.95 {
		return strconv.FormatFloat(math.Round(seconds*10)/10, 'f', -1, 64) + "s"
	}
	large, small, unit, perLarge := "m", "s", 1.0, int64(60)
	switch {
	case seconds >= 86400-30:
		large, small, unit, perLarge = "d", "h", 3600, 24
	case seconds >= 3600-0.5:
		large, small, unit = "h", "m", 60
	}
	n := int64(math.Round(seconds / unit))
	if n%perLarge == 0 {
		return fmt.Sprintf("%d%s", n/perLarge, large)
	}
	return fmt.Sprintf("%d%s%d%s", n/perLarge, large, n%perLarge, small)
}

// Number writes a count with its thousands set apart.
func Number(n int) string {
	text := strconv.Itoa(n)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Count writes a number of things.
func Count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return Number(n) + " " + thing
}
