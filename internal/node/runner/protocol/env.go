package protocol

import (
	"slices"
	"strings"
)

// MergeEnv joins lists of NAME=value pairs, keeping the last of each name.
func MergeEnv(lists ...[]string) []string {
	var merged []string
	places := map[string]int{}
	for _, pair := range slices.Concat(lists...) {
		name, _, _ := strings.Cut(pair, "=")
		if place, ok := places[name]; ok {
			merged[place] = pair
		} else {
			places[name] = len(merged)
			merged = append(merged, pair)
		}
	}
	return merged
}
