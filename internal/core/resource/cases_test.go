package resource

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

// refused is how the table of cases writes an expected error.
const refused = "ERROR"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func resources(text string) Resources   { return must(ParseResources(text, "")) }
func quantities(text string) Quantities { return must(ParseQuantities(text)) }
func limits(text string) Limits         { return must(ParseLimits(text)) }

func TestAgreesWithMesos(t *testing.T) {
	table := string(must(os.ReadFile(sharedtest.Path(t, "resources.tsv"))))
	rows := 0
	for line := range strings.Lines(table) {
		cells := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		if strings.HasPrefix(line, "#") || cells[0] == "kind" {
			continue
		}
		rows++
		if !holds(cells[0], cells[1], cells[2], cells[3], cells[4]) {
			t.Errorf("does not hold: %q", cells[:5])
		}
	}
	if rows == 0 {
		t.Fatal("the table has no rows")
	}
}

func holds(kind, op, a, b, want string) bool {
	is := func(got bool) bool { return strconv.FormatBool(got) == want }
	// Stint has no text values: what Mesos reads as TEXT is no resource to either.
	if want == refused || want == "TEXT" {
		return map[string]error{
			"value":      errorOf(parseValue("x", a)),
			"resources":  errorOf(ParseResources(a, b)),
			"quantities": errorOf(ParseQuantities(a)),
			"limits":     errorOf(ParseLimits(a)),
		}[kind] != nil
	}
	switch kind + " " + op {
	case "value type":
		return want == "SCALAR" && must(parseValue("x", a)).Kind == KindScalar
	case "value print":
		return must(parseValue("x", a)).String() == "x:"+want
	case "resources print":
		return resources(a).String() == want
	case "resources parse":
		return must(ParseResources(a, b)).Equal(resources(want))
	case "resources equal":
		return is(resources(a).Equal(resources(b)))
	case "resources add":
		return resources(a).Add(resources(b)).Equal(resources(want))
	case "resources sub":
		return resources(a).Sub(resources(b)).Equal(resources(want))
	case "resources contains":
		return is(resources(a).Contains(resources(b)))
	case "resources contains-quantities":
		return is(resources(a).Quantities().Contains(quantities(b)))
	case "resources to-quantities":
		return resources(a).Quantities().Equal(quantities(want))
	case "quantities print":
		return quantities(a).String() == want
	case "quantities add":
		return quantities(a).Add(quantities(b)).Equal(quantities(want))
	case "quantities sub":
		return quantities(a).Sub(quantities(b)).Equal(quantities(want))
	case "quantities contains":
		return is(quantities(a).Contains(quantities(b)))
	case "limits equal":
		return is(limits(a).Equal(limits(b)))
	case "limits contains":
		return is(limits(a).Contains(limits(b)))
	case "limits contains-quantities":
		return is(limits(a).Allows(quantities(b)))
	case "limits sub-quantities":
		return limits(a).Sub(quantities(b)).Equal(limits(want))
	}
	return false
}

func errorOf[T any](_ T, err error) error { return err }
