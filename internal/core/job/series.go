package job

import (
	"strconv"
	"strings"
)

// SeriesPrefix returns how the names of a series' jobs begin. Each ends in its index.
func SeriesPrefix(number uint64) string { return strconv.FormatUint(number, 10) + "_" }

// SeriesOf returns the number of the series that a job's key or name puts it in, or 0, and its index there.
func SeriesOf(key string) (number uint64, index uint32) {
	first, second, found := strings.Cut(key[strings.LastIndexByte(key, '/')+1:], "_")
	if !found {
		return 0, 0
	}
	number, err := strconv.ParseUint(first, 10, 64)
	place, placeErr := strconv.ParseUint(second, 10, 32)
	if err != nil || placeErr != nil || place >= MaxInstances {
		return 0, 0
	}
	return number, uint32(place)
}
