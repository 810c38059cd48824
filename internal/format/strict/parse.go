package strict

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on any file, beside that on its size, which is the caller's.
const (
	// MaxDepth bounds the nesting of lists and mappings.
	MaxDepth = 200
	// MaxAliasBytes bounds what all the aliases of a file expand to.
	MaxAliasBytes = 32 << 20
	// valueBytes is what each value counts as, beside its text.
	valueBytes = 16
)

// Parse returns the documents of a YAML or JSON text, leaving out empty ones.
// The file's name is used in errors.
func Parse(file, text string) ([]Node, error) {
	roots, isJSON := parseJSON(text)
	if !isJSON {
		var err error
		if roots, err = parseYAML(file, text); err != nil {
			return nil, err
		}
	}
	guard := guard{file: file, anchors: map[*yaml.Node]extent{}}
	if !isJSON {
		guard.tags = newTagFinder(text)
	}
	var documents []Node
	for _, root := range roots {
		if _, err := guard.measure(root, 0); err != nil {
			return nil, err
		}
		if document := (Node{at: Position{File: file}}).child(root, ""); !document.IsNull() {
			documents = append(documents, document)
		}
	}
	return documents, nil
}

func parseYAML(file, text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, syntaxError(file, text, err)
		}
		roots = append(roots, document.Content...)
	}
}

// syntaxError restates the YAML library's error, which is only text, with a
// line and a likely fix.
func syntaxError(file, text string, err error) error {
	parts := regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`).FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	problem := parts[2]
	lineOf := func(offset int) int { return 1 + strings.Count(text[:max(offset, 0)], "\n") }
	if regexp.MustCompile(`^did not find expected (key|node|'-'|','|<document)`).MatchString(problem) {
		line++ // the library counts these from 0, and the others from 1
	}
	line = min(max(line, 1), lineOf(len(text)))
	// The library often notices a fault one line late.
	near := strings.Join(strings.SplitAfterN(text, "\n", line+1)[max(line-2, 0):line], "")
	fix := "check the indentation, brackets and quotes from this line on"
	switch anchor, unknown := strings.CutPrefix(problem, "unknown anchor '"); {
	case strings.Contains(problem, "exceeded max depth"):
		return tooDeep(Position{File: file, Line: line})
	case unknown:
		anchor, _, _ = strings.Cut(anchor, "'")
		line, fix = lineOf(strings.Index(text, "*"+anchor)), "put a value that starts with * in quotes"
	case strings.Contains(problem, "control characters"):
		line, fix = lineOf(strings.IndexFunc(text, forbiddenInYAML)), "remove it, or write it as an escape in double quotes"
	case strings.Contains(near, ":\u00a0"):
		line, fix = lineOf(strings.Index(text, ":\u00a0")), "replace the no-break space after the colon by a plain one"
	case strings.HasPrefix(near, "```") || strings.Contains(near, "\n```"):
		fix = "remove the lines of ``` around the document"
	case strings.HasPrefix(strings.TrimSpace(near), "//"):
		fix = "start a comment with #, not //"
	case strings.Contains(problem, "alphabetic or numeric"):
		fix = "put a value that starts with * or & in quotes"
	case strings.Contains(problem, "cannot start any token"), strings.Contains(problem, "tab character"):
		fix = "indent with spaces, not tabs, and put a value that starts with @, % or ` in quotes"
	case strings.Contains(problem, "mapping values are not allowed"):
		fix = `check the indentation, and put a value that contains ": " in quotes`
	}
	return errorAt(Position{File: file, Line: line}, "not valid YAML or JSON: %.200s; %s", problem, fix)
}

func forbiddenInYAML(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || 0x7f <= r && r < 0xa0 && r != 0x85 || r == 0xfffe || r == 0xffff
}

func tooDeep(at Position) error {
	return errorAt(at, "lists and mappings are nested more than %d deep; flatten them", MaxDepth)
}

// guard refuses a file that would be too deep or too large with its aliases
// expanded, in time proportional to the file as written.
type guard struct {
	file    string
	anchors map[*yaml.Node]extent
	aliased int
	tags    tagFinder
}

type extent struct{ bytes, depth int }

func (g *guard) measure(raw *yaml.Node, depth int) (extent, error) {
	at := Position{g.file, raw.Line, raw.Column}
	size := extent{bytes: valueBytes + len(raw.Value)}
	if raw.Kind == yaml.AliasNode {
		var complete bool
		if size, complete = g.anchors[raw.Alias]; !complete {
			return size, errorAt(at, "alias *%.60s is inside the value that it refers to; write the value out", raw.Value)
		}
		if g.aliased += size.bytes; g.aliased > MaxAliasBytes {
			return size, errorAt(at, "the aliases of this file expand to more than %d MiB; use fewer of them", MaxAliasBytes>>20)
		}
	}
	if depth+size.depth > MaxDepth {
		return size, tooDeep(at)
	}
	// The library drops a tag from the text, which would turn `! test -f x` into its opposite.
	if raw.Style&yaml.TaggedStyle != 0 && raw.Tag != "!!str" || g.tags.hasBareTag(raw) {
		return size, errorAt(at, "YAML takes a leading ! for a tag, and tags are not read; put the value in quotes")
	}
	for _, child := range raw.Content {
		inner, err := g.measure(child, depth+1)
		if err != nil {
			return size, err
		}
		size = extent{size.bytes + inner.bytes, max(size.depth, inner.depth+1)}
	}
	if raw.Anchor != "" {
		g.anchors[raw] = size
	}
	return size, nil
}
