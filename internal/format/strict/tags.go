package strict

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const yamlSpace = " \t\r\n\u0085\u2028\u2029"

// tagFinder looks in the text for a lone ! before a value, of which the library
// keeps no trace. It must be shown the nodes in the order of the text.
type tagFinder struct {
	rest         string
	line, column int
}

func newTagFinder(text string) tagFinder {
	if !strings.Contains(text, "!") {
		return tagFinder{}
	}
	return tagFinder{rest: strings.TrimPrefix(text, "\uFEFF"), line: 1, column: 1}
}

func (f *tagFinder) hasBareTag(raw *yaml.Node) bool {
	f.moveTo(raw.Line, raw.Column)
	rest := f.rest
	if raw.Anchor != "" {
		rest = strings.TrimLeft(strings.TrimPrefix(rest, "&"+raw.Anchor), yamlSpace)
	}
	after, tagged := strings.CutPrefix(rest, "!")
	next, _ := utf8.DecodeRuneInString(after)
	return tagged && (after == "" || strings.ContainsRune(yamlSpace, next))
}

// moveTo counts lines and columns as the library does.
func (f *tagFinder) moveTo(line, column int) {
	for f.rest != "" && (f.line < line || f.line == line && f.column < column) {
		r, size := utf8.DecodeRuneInString(f.rest)
		f.rest, f.column = f.rest[size:], f.column+1
		if r == '\n' || r == '\u0085' || r == '\u2028' || r == '\u2029' || r == '\r' && !strings.HasPrefix(f.rest, "\n") {
			f.line, f.column = f.line+1, 1
		}
	}
}
