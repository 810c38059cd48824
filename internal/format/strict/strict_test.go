package strict_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

type recipe struct {
	Name   string
	Serves int
	Hot    bool
	Steps  []string
	Notes  map[string]string
	Sides  []recipe
}

func recipeType() strict.Type[recipe] {
	var t strict.Type[recipe]
	self := strict.Type[recipe]{Decode: func(n strict.Node, into *recipe) error { return t.Decode(n, into) }}
	t = strict.Object(func() recipe { return recipe{Serves: 2} },
		strict.NewField("name", strict.String(), func(r *recipe) *string { return &r.Name }, "What it is.").Required(),
		strict.NewField("serves", strict.Int(), func(r *recipe) *int { return &r.Serves }, ""),
		strict.NewField("hot", strict.Bool(), func(r *recipe) *bool { return &r.Hot }, ""),
		strict.NewField("steps", strict.List(strict.String()), func(r *recipe) *[]string { return &r.Steps }, ""),
		strict.NewField("notes", strict.Map(strict.String()), func(r *recipe) *map[string]string { return &r.Notes }, ""),
		strict.NewField("sides", strict.List(self), func(r *recipe) *[]recipe { return &r.Sides }, ""),
	)
	return t
}

func read(text string) ([]recipe, error) {
	nodes, err := strict.Parse("f", text)
	recipes := make([]recipe, len(nodes))
	for i := 0; err == nil && i < len(nodes); i++ {
		err = recipeType().Decode(nodes[i], &recipes[i])
	}
	return recipes, err
}

func TestValuesAreReadAsWritten(t *testing.T) {
	for text, want := range map[string][]recipe{
		"name: 010\nserves: 010\nhot: Yes\nsteps: no":           {{Name: "010", Serves: 10, Hot: true, Steps: []string{"no"}}},
		"name: a\nserves:\nnotes: {x: 1.50, y: , z: null}":      {{Name: "a", Serves: 2, Notes: map[string]string{"x": "1.50", "y": "", "z": "null"}}},
		"---\n# nothing\n---\nname: a\n---\nname: b\n---\n":     {{Name: "a", Serves: 2}, {Name: "b", Serves: 2}},
		"name: if ! true\nsteps: ['! x', !!str 1]":              {{Name: "if ! true", Serves: 2, Steps: []string{"! x", "1"}}},
		`{"name": "\ud83d\ude00\/"}` + "\n\t" + `{"name":true}`: {{Name: "😀/", Serves: 2}, {Name: "true", Serves: 2}},
		"{name: a, serves: 1_000}":                              {{Name: "a", Serves: 1000}},
		"name: a\nsides: [&s {name: b, hot: on}, {<<: *s, name: c}]": {{Name: "a", Serves: 2, Sides: []recipe{
			{Name: "b", Serves: 2, Hot: true}, {Name: "c", Serves: 2, Hot: true},
		}}},
	} {
		got, err := read(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
}

func aliasBomb(format string) string {
	text := "name: a\nnotes:\n  a0: &a0 {x: y}\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("  a%d: &a%[1]d "+format+"\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text
}

func TestErrorsNameThePlaceAndTheFix(t *testing.T) {
	const million = 1_000_000
	for _, c := range []struct{ name, text, want string }{
		{"unknown field", "name: a\nsides:\n  - name: b\n    servs: 1", `f:4:5: unknown field "servs"; did you mean "serves"?`},
		{"letter case", "Name: a", `f:1:1: unknown field "Name"; did you mean "name"?`},
		{"unknown field in JSON", "{\n  \"name\": \"é\", \"hott\": true\n}", `f:2:16: unknown field "hott"; did you mean "hot"?`},
		{"no space after a colon", "{name: a, serves:2}", "f:1:11: unknown field \"serves:2\"; put a space after the colon"},
		{"repeated key", "name: a\nhot: no\nname: b", `f:3:1: "name" is given twice, first on line 1`},
		{"repeated key in JSON", `{"name": "a", "notes": {"x": 1, "x": 2}}`, `f:1:33: "x" is given twice`},
		{"missing field", "\nserves: 1", `f:2:1: the field "name" is missing`},
		{"fraction", "name: a\nserves: 1.5", `f:2:9: serves: "1.5" is not a whole number`},
		{"overflow", "name: a\nserves: 99999999999999999999", "f:2:9: serves: 99999999999999999999 is out of range"},
		{"wrong form", "name: [a]", "f:1:7: name: expected a single value, found a list"},
		{"tab", "name: a\nnotes:\n\tx: y", "f:3: not valid YAML or JSON: found character that cannot start any token; indent with plain spaces"},
		{"open bracket", "name: a\nhot: no\nsteps: [a, b\nserves: 1", "f:3: not valid YAML"},
		{"bare star", "name: a\nsteps: */5", "f:2: not valid YAML or JSON: did not find expected alphabetic or numeric character; indent with plain spaces, close brackets and quotes, and put a value in quotes"},
		{"unknown alias", "name: a\n\nsteps: *all", "f:3: not valid YAML or JSON: unknown anchor"},
		{"control character", "name: a\nsteps: \x1b", "f:2: not valid YAML or JSON: control characters"},
		{"cut-off JSON", "{\"name\": \"a\",\n\"steps\": [\"b\"", "f:2: not valid YAML or JSON"},
		{"no-break space", "name:\u00a0a\nhot: no", "f:2: not valid YAML or JSON: mapping values are not allowed in this context; indent with plain spaces"},
		{"pasted from a page", "```yaml\nname: a\n```", "f:1: not valid YAML or JSON: found character that cannot start any token"},
		{"negation taken for a tag", "name: ! grep -q x", "f:1:7: YAML takes a leading ! for a tag"},
		{"negation after an exclamation", `{name: "hi! é", steps: ! test}`, "f:1:24: YAML takes a leading ! for a tag"},
		{"negation on a line of its own", "name: !\n  test", "f:1:7: YAML takes a leading ! for a tag"},
		{"negation after an anchor", "name: &a ! test", "f:1:7: YAML takes a leading ! for a tag"},
		{"negation after a line separator", "name: 'a\u2028b'\nsteps: ! test", "f:3:8: YAML takes a leading ! for a tag"},
		{"tag", "name: !include other", "f:1:7: YAML takes a leading ! for a tag"},
		{"alias inside itself", "&a {name: a, sides: [*a]}", "f:1:22: alias *a is inside the value"},
		{"alias bomb", aliasBomb("[%s]"), "f:10:12: the aliases of this file expand to more than 32 MiB"},
		{"merge bomb", aliasBomb("{<<: [%s]}"), "the aliases of this file expand to more than 32 MiB"},
		{"long text repeated", "name: &a " + strings.Repeat("x", million) + "\nsteps: [" + strings.Repeat("*a,", 40) + "]", "the aliases of this file expand"},
		{"deep YAML", "name: a\nsides: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "f:2:208: lists and mappings are nested more than 200 deep"},
		{"endless YAML", "name: a\nsides: " + strings.Repeat("[", million), "f:2: not valid YAML or JSON: exceeded max depth"},
		{"deep blocks", strings.Repeat("- ", million), "f:1: not valid YAML or JSON: exceeded max depth"},
		{"deep JSON", strings.Repeat("[", million), "f:1:202: lists and mappings are nested more than 200 deep"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, err := read(c.text); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %.300v, want %s", err, c.want)
			}
		})
	}
}

func TestLocateFollowsAFieldPathAsFarAsItIsWritten(t *testing.T) {
	nodes, err := strict.Parse("f", "name: a\nnotes: {a: 1, a.b: 2}\nsides:\n  - name: b\n  - name: c\n    steps: one\n")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"": "f:1:1", "absent": "f:1:1", "name": "f:1:7", "notes.a": "f:2:12", "notes.a.b": "f:2:20", "sides": "f:3:1",
		"sides[1].name": "f:5:11", "sides[1].hot": "f:5:5", "sides[1].steps[0]": "f:6:12", "sides[7].name": "f:3:1", "sides[-1": "f:3:1",
	} {
		if got := nodes[0].Locate(refusal.Field(path, "no")).Error(); got != want+": no" {
			t.Errorf("%q is at %s, want %s", path, got, want)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "45s": 45 * time.Second, "1h30m": 90 * time.Minute, "1.5H": 90 * time.Minute, "7d": 168 * time.Hour,
		"1d 2 hours": 26 * time.Hour, "250ms": 250 * time.Millisecond, "0.1s": 100 * time.Millisecond,
	} {
		got, err := strict.ParseDuration(text)
		back, _ := strict.ParseDuration(strict.FormatDuration(got))
		if err != nil || got != want || back != want {
			t.Errorf("%q reads as %v (%v) and back as %v, want %v", text, got, err, back, want)
		}
	}
	for _, text := range []string{"", "30", "-1s", "1h30", "s", "1y", "1,5h", "01:30:00", "999999999999d", strings.Repeat("9", 99) + "s", strings.Repeat("1s", 51)} {
		if got, err := strict.ParseDuration(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
