package sim

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/strict"
	"github.com/stint-scheduler/stint/internal/sim/result"
)

// A scenario under testdata states its outcome in comments, so `stint sim` runs it as it is:
//
//	# expect count TASKS = N       transitions
//	# expect times TASKS = T...    the time of each; also first and last
//	# expect instants TASKS = N    distinct times; also nodes
//	# expect at T TASKS = N        tasks in those states once time T has settled
//	# expect always TASKS = N      the same at every time
//	# expect update JOB STATE
//	# expect refused T TEXT        any other refusal fails the test
//	# expect impossible JOB...
//
// TASKS is JOB[/INSTANCE] STATE[|STATE], where names are patterns and ACTIVE, PLACED and
// ENDED are sets of states, and then any of on=NODE, reason=R, message=TEXT, from=T and to=T.
// A number or time may be a range: 1..3, ..3 or 3...

// transition is a line of --events.
type transition struct {
	T                      float64
	Task, Job, State, Node string
	Reason, Message        string
	Instance               int
	GPUs                   []int
}

type outcome struct {
	transitions []transition
	summary     result.Summary
}

type selector struct {
	job, states, node, reason, message string
	from, to                           float64
}

func parseSelector(words []string) selector {
	s := selector{job: words[0], states: words[1], node: "*", to: math.Inf(1)}
	for _, word := range words[2:] {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "on":
			s.node = value
		case "reason":
			s.reason = value
		case "message":
			s.message = value
		case "from":
			s.from = parseValue(value)
		case "to":
			s.to = parseValue(value)
		default:
			panic("unknown filter " + word)
		}
	}
	return s
}

// matches is path.Match with * crossing slashes.
func matches(pattern, name string) bool {
	ok, err := path.Match(strings.ReplaceAll(pattern, "/", ":"), strings.ReplaceAll(name, "/", ":"))
	if err != nil {
		panic(err)
	}
	return ok
}

// selects ignores the transition's time.
func (s selector) selects(t transition) bool {
	state, _ := job.ParseState(t.State)
	sets := map[string]bool{"ACTIVE": state.Active(), "PLACED": state.Placed(), "ENDED": state.Ended()}
	inState := slices.ContainsFunc(strings.Split(s.states, "|"), func(name string) bool {
		if in, isSet := sets[name]; isSet {
			return in
		}
		if _, known := job.ParseState(name); !known {
			panic("unknown state " + name)
		}
		return name == t.State
	})
	return inState && (matches(s.job, t.Job) || matches(s.job, t.Job+"/"+strconv.Itoa(t.Instance))) &&
		matches(s.node, t.Node) && (s.reason == "" || s.reason == t.Reason) && strings.Contains(t.Message, s.message)
}

func parseValue(text string) float64 {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return number
	}
	d, err := strict.ParseDuration(text)
	if err != nil {
		panic(err)
	}
	return d.Seconds()
}

func within(value float64, bounds string) bool {
	low, high, isRange := strings.Cut(bounds, "..")
	if !isRange {
		high = low
	}
	return (low == "" || value >= parseValue(low)) && (high == "" || value <= parseValue(high))
}

// check returns what is wrong with one expectation, or "".
func (o *outcome) check(expectation string) string {
	left, right, _ := strings.Cut(expectation, " = ")
	words, wanted := strings.Fields(left), strings.Fields(right)
	switch words[0] {
	case "update":
		for _, update := range o.summary.Updates {
			if update.Job == words[1] && matches(words[2], update.State) {
				return ""
			}
		}
		return fmt.Sprintf("got %v", o.summary.Updates)
	case "refused":
		for _, refused := range o.summary.Refused {
			if refused.T == parseValue(words[1]) && strings.Contains(refused.Reason, strings.Join(words[2:], " ")) {
				return ""
			}
		}
		return fmt.Sprintf("got %v", o.summary.Refused)
	case "impossible":
		var got []string
		for _, impossible := range o.summary.Impossible {
			got = append(got, impossible.Job)
		}
		if slices.Sort(got); !slices.Equal(got, words[1:]) {
			return fmt.Sprintf("got %v", o.summary.Impossible)
		}
		return ""
	}
	got := o.measure(words)
	if words[0] == "always" {
		wanted = slices.Repeat(wanted, len(got))
	}
	if !slices.EqualFunc(got, wanted, within) {
		return fmt.Sprintf("got %v", got)
	}
	return ""
}

func (o *outcome) measure(words []string) []float64 {
	switch words[0] {
	case "at":
		s := parseSelector(words[2:])
		s.from, s.to = parseValue(words[1]), parseValue(words[1])
		return o.levels(s)
	case "always":
		return o.levels(parseSelector(words[1:]))
	}
	s := parseSelector(words[1:])
	var times []float64
	nodes := map[string]bool{}
	for _, t := range o.transitions {
		if s.selects(t) && s.from <= t.T && t.T <= s.to {
			times, nodes[t.Node] = append(times, t.T), true
		}
	}
	switch words[0] {
	case "count":
		return []float64{float64(len(times))}
	case "instants":
		return []float64{float64(len(slices.Compact(times)))}
	case "nodes":
		return []float64{float64(len(nodes))}
	case "times":
		return times
	case "first":
		return times[:min(len(times), 1)]
	case "last":
		return times[max(len(times)-1, 0):]
	}
	panic("unknown expectation " + words[0])
}

// levels returns how many tasks are selected at s.from, and each later number up to s.to.
func (o *outcome) levels(s selector) []float64 {
	selected := map[string]bool{}
	levels := []float64{0}
	for i, t := range o.transitions {
		if t.T > s.to {
			break
		}
		if delete(selected, t.Task); s.selects(t) {
			selected[t.Task] = true
		}
		if t.T <= s.from {
			levels[0] = float64(len(selected))
		} else if i+1 == len(o.transitions) || o.transitions[i+1].T > t.T {
			levels = append(levels, float64(len(selected)))
		}
	}
	return slices.Compact(levels)
}
