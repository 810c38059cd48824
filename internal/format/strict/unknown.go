package strict

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Unknown returns the error of an entry that a mapping has no field for.
func (e Entry) Unknown(mapping Schema) error {
	advice := adviseOn(e.Name, mapping)
	if before, after, glued := strings.Cut(e.Name, ":"); glued && e.Value.IsNull() {
		advice = fmt.Sprintf("put a space after the colon, as in `%.60s: %.60s`", before, after)
	}
	err := e.Key.Errorf("unknown field %.60q; %s", e.Name, advice)
	if placed, ok := errors.AsType[*Error](err); ok {
		placed.UnknownField = true
	}
	return err
}

// adviseOn names a field only with good reason: a wrong guess sends people astray.
func adviseOn(name string, mapping Schema) string {
	same := func(other string) bool { return plain(other) == plain(name) }
	for _, field := range mapping.Order {
		if same(field) || slices.ContainsFunc(mapping.Properties[field].Synonyms, same) {
			return fmt.Sprintf("did you mean %q?", field)
		}
	}
	var parents []string
	var example string
	for _, field := range mapping.Order {
		if inner := mapping.Properties[field].Order; slices.ContainsFunc(inner, same) {
			parents = append(parents, field)
			example = cmp.Or(example, fmt.Sprintf("`%s: {%s: ...}`", field, inner[slices.IndexFunc(inner, same)]))
		}
	}
	if parents != nil {
		return "it belongs under " + strings.Join(parents, " or ") + ", as in " + example
	}
	if near := Nearest(name, mapping.Order); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "the fields here are " + strings.Join(mapping.Order, ", ")
}

// Nearest returns the known name of which the given one is most likely a slip, or "".
func Nearest(name string, known []string) (nearest string) {
	name = plain(name)
	// Distances are doubled, so that a longer or shorter form comes between one slip and two.
	least := 2*min(max(len(name)/3, 1), 3) + 2
	for _, candidate := range known {
		other := plain(candidate)
		distance := 2 * levenshtein.ComputeDistance(name, other)
		// "environment" means env, and "healthCheck" health, however long the rest is.
		if len(name) >= 3 && (strings.HasPrefix(name, other) || strings.HasPrefix(other, name)) || sorted(name) == sorted(other) {
			distance = min(distance, 3)
		}
		if distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}

var separators = strings.NewReplacer("_", "", "-", "")

// plain drops what styles of naming differ in.
func plain(name string) string {
	const longestCompared = 64
	return separators.Replace(strings.ToLower(name[:min(len(name), longestCompared)]))
}

// sorted is alike for names with letters swapped, which the distance counts as two slips.
func sorted(name string) string { return string(slices.Sorted(slices.Values([]byte(name)))) }
