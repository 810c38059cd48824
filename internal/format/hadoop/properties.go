package hadoop

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/queue"
)

const (
	// maxSubstitutions is Hadoop's bound on the ${name} references in one value.
	maxSubstitutions = 20
	// maxSubstitutedLength stops references that multiply.
	maxSubstitutedLength = 64 << 10
)

// properties is a configuration after duplicates are settled. It remembers
// what was looked up, so that the rest can be listed, and the first error, so
// that a translation reads straight through.
type properties struct {
	file     string
	byName   map[string]Property
	count    int
	used     map[string]bool
	warnings []string
	err      error
}

// add follows Hadoop: the last value wins, unless it is empty or an earlier one is final.
func (ps *properties) add(p Property) error {
	if ps.count++; ps.count > MaxProperties {
		return errorAt(ps.file, p.Line, "there are more than %d properties; remove those that are not the scheduler's", MaxProperties)
	}
	p.Name = strings.TrimSpace(p.Name)
	earlier, repeated := ps.byName[p.Name]
	switch {
	case p.Name == "":
		ps.warn(p, "a property without a name has no effect")
	case repeated && (earlier.Final || p.Value == ""):
		if p.Value != earlier.Value {
			ps.warn(p, "this has no effect; the value on line %d holds", earlier.Line)
		}
	default:
		if repeated && p.Value != earlier.Value {
			ps.warn(p, "this replaces the value on line %d", earlier.Line)
		}
		ps.byName[p.Name] = p
	}
	return nil
}

// raw returns the property named Prefix+key with its spaces, and whether it is set.
func (ps *properties) raw(key string) (Property, bool) {
	p, found := ps.byName[Prefix+key]
	if !found {
		return p, false
	}
	ps.used[p.Name] = true
	for range maxSubstitutions {
		before, rest, _ := strings.Cut(p.Value, "${")
		name, after, closed := strings.Cut(rest, "}")
		referred, known := ps.byName[name]
		if !closed || !known || len(p.Value)+len(referred.Value) > maxSubstitutedLength {
			break
		}
		ps.used[name] = true
		p.Value = before + referred.Value + after
	}
	return p, p.Value != ""
}

// get is raw with the value trimmed.
func (ps *properties) get(key string) (Property, bool) {
	p, _ := ps.raw(key)
	p.Value = strings.TrimSpace(p.Value)
	return p, p.Value != ""
}

// ignore lists a property that was looked up as having no effect after all.
func (ps *properties) ignore(p Property) { delete(ps.used, p.Name) }

func (ps *properties) unused() []Property {
	var unused []Property
	for name, p := range ps.byName {
		if !ps.used[name] {
			unused = append(unused, p)
		}
	}
	slices.SortFunc(unused, func(a, b Property) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Name, b.Name)) })
	return unused
}

func (ps *properties) warn(p Property, format string, args ...any) {
	ps.warnings = append(ps.warnings, position(ps.file, p.Line)+shown(p.Name)+": "+fmt.Sprintf(format, args...))
}

func (ps *properties) fail(p Property, format string, args ...any) {
	if ps.err == nil {
		ps.err = errorAt(ps.file, p.Line, "%s: %s", shown(p.Name), fmt.Sprintf(format, args...))
	}
}

// flag returns nil if the property is unset or, as in Hadoop, neither true nor false.
func (ps *properties) flag(key string) *bool {
	p, set := ps.get(key)
	switch value := strings.ToLower(p.Value); {
	case value == "true" || value == "false":
		return new(value == "true")
	case set:
		ps.warn(p, "%.40q is neither true nor false, so it has no effect", p.Value)
	}
	return nil
}

func (ps *properties) isTrue(key string) bool {
	value := ps.flag(key)
	return value != nil && *value
}

func (ps *properties) integer(key string) *int32 {
	p, set := ps.get(key)
	if !set {
		return nil
	}
	n, err := strconv.ParseInt(p.Value, 10, 32)
	if err != nil {
		ps.fail(p, "%.40q is not a whole number that fits 32 bits; write one such as 100", p.Value)
	}
	return new(int32(n))
}

// limit is integer for counts, where a negative one means none is set.
func (ps *properties) limit(key string) *int32 {
	if n := ps.integer(key); n != nil && *n >= 0 {
		return n
	}
	return nil
}

// decimal returns 0 for -1, each side's way to write "no bound".
func (ps *properties) decimal(key string) *queue.Decimal {
	p, set := ps.get(key)
	if !set {
		return nil
	}
	if isMinusOne(p.Value) {
		return new(queue.Decimal(0))
	}
	value, err := queue.ParseDecimal(javaNumber(p.Value))
	if err != nil {
		ps.fail(p, "%s", err)
	}
	return &value
}

func isMinusOne(text string) bool {
	number, negative := strings.CutPrefix(text, "-")
	value, err := queue.ParseDecimal(javaNumber(number))
	return negative && err == nil && value == queue.Whole
}

// javaNumber drops the type suffix that Java allows, as in 12.5f.
func javaNumber(text string) string {
	if last := len(text) - 1; last > 0 && strings.IndexByte("fFdD", text[last]) >= 0 {
		return text[:last]
	}
	return text
}

// splitList returns the trimmed items between commas that are not empty.
func splitList(text string) []string {
	var items []string
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
