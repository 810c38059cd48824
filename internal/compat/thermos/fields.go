package thermos

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// object is a JSON object of which each field is taken once, so that what is
// left over can be refused. It converts values as loosely as Thermos does: null
// is unset, a number may be quoted, and a boolean may be 0 or 1. After the
// first refusal, which it keeps, its results mean nothing.
type object struct {
	path   string
	fields map[string]any
	err    *error
}

func decode(text string) (object, error) {
	if len(text) > job.MaxConfigBytes {
		return object{}, refusal.Field("", "the Thermos payload is %d KiB, above the limit of %d KiB; move long scripts out of it", len(text)>>10, job.MaxConfigBytes>>10)
	} else if !utf8.ValidString(text) {
		return object{}, refusal.Field("", "the Thermos payload is not UTF-8; send it as that")
	}
	var fields map[string]any
	err := json.Unmarshal([]byte(strings.TrimPrefix(text, "\uFEFF")), &fields)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return object{}, refusal.Field("", "the Thermos payload is not JSON: %v, at byte %d", err, syntax.Offset)
	} else if err != nil {
		return object{}, refusal.Field("", `the Thermos payload must be a JSON object such as {"task": {"processes": [...]}}`)
	}
	return object{fields: fields, err: new(error)}, nil
}

func (o object) pathOf(name string) string { return strings.TrimPrefix(o.path+"."+name, ".") }

// refuse says what is wrong with a field, in a sentence that its path begins.
func (o object) refuse(name, format string, args ...any) {
	if *o.err == nil {
		quoted := fmt.Sprintf("%.200q", o.pathOf(name))
		path := quoted[1 : len(quoted)-1]
		*o.err = refusal.Field(path, "%s %s", path, fmt.Sprintf(format, args...))
	}
}

func (o object) has(name string) bool { return o.fields[name] != nil }

func (o object) take(name string) any {
	value := o.fields[name]
	delete(o.fields, name)
	return value
}

// skip takes fields that say nothing about how the task runs.
func (o object) skip(names ...string) {
	for _, name := range names {
		o.take(name)
	}
}

func (o object) names() []string { return slices.Sorted(maps.Keys(o.fields)) }

// done refuses what has not been taken.
func (o object) done() {
	for _, name := range o.names() {
		if o.has(name) {
			o.refuse(name, "is not a field of a Thermos payload that Stint knows; correct or remove it")
		}
	}
}

func (o object) object(name string) object {
	value := o.take(name)
	fields, ok := value.(map[string]any)
	if !ok && value != nil {
		o.refuse(name, "must be an object")
	}
	return object{o.pathOf(name), fields, o.err}
}

// list returns an object that holds a list's items, and their names in order.
func (o object) list(name string) (items object, names []string) {
	value := o.take(name)
	values, ok := value.([]any)
	if !ok && value != nil {
		o.refuse(name, "must be a list")
	}
	items = object{o.path, make(map[string]any, len(values)), o.err}
	for i, item := range values {
		names = append(names, name+"["+strconv.Itoa(i)+"]")
		items.fields[names[i]] = item
	}
	return items, names
}

func (o object) text(name, unset string) string {
	switch value := o.take(name).(type) {
	case nil:
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case string:
		if strings.ContainsRune(value, 0) {
			o.refuse(name, "contains a NUL byte; remove it")
		}
		return value
	default:
		o.refuse(name, "must be a string")
	}
	return unset
}

func (o object) flag(name string) bool {
	switch o.take(name) {
	case true, 1.0, "true", "True", "1":
		return true
	case nil, false, 0.0, "false", "False", "0":
	default:
		o.refuse(name, "must be true, false, 1 or 0")
	}
	return false
}

func (o object) number(name string, unset, least, most float64) float64 {
	number := math.NaN()
	switch value := o.take(name).(type) {
	case nil:
		return unset
	case float64:
		number = value
	case string:
		if parsed, err := strconv.ParseFloat(value, 64); err == nil {
			number = parsed
		}
	}
	if number >= least && number <= most {
		return number
	}
	o.refuse(name, "must be a number from %.12g to %.12g", least, most)
	return unset
}

func (o object) count(name string, unset, most int) int {
	number := o.number(name, float64(unset), 0, float64(most))
	if number != math.Trunc(number) {
		o.refuse(name, "must be a whole number")
	}
	return int(number)
}

const maxSeconds = 365 * 24 * 60 * 60

func (o object) seconds(name string, unset, least float64) time.Duration {
	return time.Duration(math.Round(o.number(name, unset, least, maxSeconds)*1000)) * time.Millisecond
}
