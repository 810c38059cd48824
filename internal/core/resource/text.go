package resource

import (
	"cmp"
	"strconv"
	"strings"
)

// MaxTextLength bounds the text or JSON form of a list of resources.
const MaxTextLength = 1 << 20

// anyRole is how Mesos spells "unreserved".
const anyRole = "*"

// ParseResources reads Mesos's text form, "cpus:4;mem(shop):2GiB;ports:[80-89]",
// or its JSON form, an array of objects. What names no role is reserved for
// defaultRole, if that is not empty. Repeated entries add up. Use Validate
// before taking the result as a node's.
func ParseResources(text, defaultRole string) (Resources, error) {
	var resources Resources
	add := func(entry Resource) error {
		if entry.Role = cmp.Or(entry.Role, defaultRole); entry.Role == anyRole {
			entry.Role = ""
		}
		if err := cmp.Or(entry.checkForm(), resources.checkKind(entry)); err != nil {
			return err
		}
		if err := resources.merge(entry).checkForm(); err != nil {
			return err
		}
		if len(resources) > MaxEntries {
			return tooManyEntries()
		}
		return nil
	}
	read := readText
	if text = strings.TrimSpace(text); text != "{}" && strings.IndexAny(text, "[{") == 0 {
		read = readJSON
	}
	if err := read(text, add); err != nil {
		return nil, err
	}
	return resources, nil
}

func readText(text string, add func(Resource) error) error {
	return eachPair(text, func(label, value string) error {
		name, role, reserved := strings.Cut(label, "(")
		role, closed := strings.CutSuffix(role, ")")
		if role = strings.TrimSpace(role); reserved && (!closed || role == "") {
			return invalid("%.60q is not a name with a role; write it like cpus(shop)", label)
		}
		entry, err := parseValue(strings.TrimSpace(name), value)
		if err != nil {
			return err
		}
		entry.Role = role
		return add(entry)
	})
}

// eachPair visits the trimmed halves of each name:value between semicolons.
func eachPair(text string, visit func(name, value string) error) error {
	if err := checkSize(text, strings.Count(text, ";")); err != nil {
		return err
	}
	if strings.TrimSpace(text) == "{}" {
		return nil
	}
	for pair := range strings.SplitSeq(text, ";") {
		if pair = strings.TrimSpace(pair); pair == "" {
			continue
		}
		name, value, found := strings.Cut(pair, ":")
		if name = strings.TrimSpace(name); !found || name == "" || strings.Contains(value, ":") {
			return invalid("%.60q is not one name:value; separate resources with ';', as in \"cpus:2;mem:4GiB\"", pair)
		}
		if err := visit(name, strings.TrimSpace(value)); err != nil {
			return err
		}
	}
	return nil
}

func checkSize(text string, entries int) error {
	if len(text) > MaxTextLength {
		return invalid("the list of resources is %d bytes long; shorten it to %d", len(text), MaxTextLength)
	}
	if entries > MaxEntries {
		return tooManyEntries()
	}
	return nil
}

func joinPairs[T any](items []T, format func(T) string) string {
	if len(items) == 0 {
		return "{}"
	}
	pairs := make([]string, len(items))
	for i, item := range items {
		pairs[i] = format(item)
	}
	return strings.Join(pairs, "; ")
}

// parseValue reads an amount, ranges in square brackets or a set in braces.
func parseValue(name, text string) (Resource, error) {
	entry := Resource{Name: name}
	var err error
	switch {
	case strings.HasPrefix(text, "["):
		entry.Kind = KindRanges
		entry.Ranges, err = parseRanges(name, text)
	case strings.HasPrefix(text, "{"):
		entry.Kind = KindSet
		entry.Set, err = parseSet(name, text)
	default:
		entry.Scalar, err = ParseAmount(name, text)
	}
	return entry, err
}

// parseRanges ignores inner brackets that are balanced, as Mesos does.
func parseRanges(name, text string) (Ranges, error) {
	if !strings.HasSuffix(text, "]") || strings.Count(text, "[") != strings.Count(text, "]") {
		return nil, invalid("%s: the brackets of %.60q do not match; write ranges like [80-89, 443-443]", shown(name), text)
	}
	var spans []Range
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '[' || r == ']' || r == ',' }) {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		begin, end, isSpan := strings.Cut(item, "-")
		if !isSpan {
			end = begin
		}
		span, err := parseRange(name, begin, end)
		if err != nil {
			return nil, err
		}
		spans = append(spans, span)
	}
	return NewRanges(spans...), nil
}

func parseRange(name, beginText, endText string) (Range, error) {
	begin, beginErr := strconv.ParseUint(strings.TrimSpace(beginText), 10, 64)
	end, endErr := strconv.ParseUint(strings.TrimSpace(endText), 10, 64)
	if beginErr != nil || endErr != nil || begin > end {
		return Range{}, invalid("%s: %.60q is not a range; write two whole numbers, the smaller first, such as 80-89", shown(name), beginText+"-"+endText)
	}
	return Range{begin, end}, nil
}

func parseSet(name, text string) ([]string, error) {
	inner, closed := strings.CutSuffix(text[1:], "}")
	if !closed || strings.ContainsAny(inner, "{}") {
		return nil, invalid("%s: the braces of %.60q do not match; write a set like {a, b}", shown(name), text)
	}
	var items []string
	for item := range strings.SplitSeq(inner, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items, nil
}
