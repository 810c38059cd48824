package apiserver

import (
	"encoding/base64"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

const (
	defaultPageSize, maxPageSize = 500, 5000
	// maxExamined ends a page early, so that a filter that few things match
	// costs one call no more on a large cluster than on a small one.
	maxExamined = 50_000
)

type pageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// page is the part of a list that a request asks for. Its token holds the
// position of the last thing examined, so no change to the list makes a reader
// skip or repeat what was there throughout.
type page struct {
	size  int
	after string
}

func pageOf(request pageRequest) (page, error) {
	after, err := base64.RawURLEncoding.DecodeString(request.GetPageToken())
	switch size := int(request.GetPageSize()); {
	case err != nil:
		return page{}, errPageToken()
	case size < 0:
		return page{}, refusal.Field("pageSize", "pageSize is %d; use 1 to %d", size, maxPageSize)
	case size == 0:
		return page{defaultPageSize, string(after)}, nil
	default:
		return page{min(size, maxPageSize), string(after)}, nil
	}
}

func errPageToken() error {
	return refusal.Field("pageToken", "pageToken is not from this list; pass nextPageToken as it came, with the same filters")
}

// number reads a position that is a number; 0 is the start.
func (p page) number() (uint64, error) {
	if p.after == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(p.after, 10, 63)
	if err != nil {
		return 0, errPageToken()
	}
	return n, nil
}

// fill makes a page of the items that follow its position. describe returns nil
// for one that the filters leave out.
func fill[Item, Message any](p page, items iter.Seq[Item], position func(Item) string, describe func(Item) *Message) (messages []*Message, nextToken string) {
	var last Item
	examined := 0
	for item := range items {
		if len(messages) == p.size || examined == maxExamined {
			return messages, base64.RawURLEncoding.EncodeToString([]byte(position(last)))
		}
		if message := describe(item); message != nil {
			messages = append(messages, message)
		}
		last = item
		examined++
	}
	return messages, ""
}

// matches reports whether a value passes a filter, which may be unset.
func matches(filter, value string) bool { return filter == "" || filter == value }

// choices checks the values of a filter, in any letter case, and returns them
// as they are known. A slip would otherwise look like an empty cluster.
func choices(field string, known []string, given ...string) (choice, error) {
	var chosen choice
	for _, value := range given {
		i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, value) })
		switch {
		case value == "":
		case i < 0:
			return nil, refusal.Field(field, "%s: %.40q is unknown; use one of %s", field, value, strings.Join(known, ", "))
		case !slices.Contains(chosen, known[i]):
			chosen = append(chosen, known[i])
		}
	}
	return chosen, nil
}

// choice is a filter that any of its values passes; an empty one passes all.
type choice []string

func (c choice) allows(value string) bool { return len(c) == 0 || slices.Contains(c, value) }

// namesOf returns the names of an enumeration's values from first to last.
func namesOf[E interface {
	~uint8
	String() string
}](first, last E) []string {
	var names []string
	for value := first; value <= last; value++ {
		names = append(names, value.String())
	}
	return names
}
