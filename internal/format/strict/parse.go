package strict

import (
	"errors"
	"fmt"
	"io"
	"regexp"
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
	// The library refuses these too, but does not say where they are.
	if at := strings.IndexFunc(text, forbiddenInYAML); at >= 0 {
		return nil, errorAt(Position{File: file, Line: lineAt(text, at)},
			"not valid YAML or JSON: control characters are not allowed; remove this one, or write it as an escape in double quotes")
	}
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

// syntaxError restates the library's error, which is only text. It leaves out
// line 1, counts some lines from 0, and gives none for an alias.
func syntaxError(file, text string, err error) error {
	at, problem := Position{File: file, Line: 1}, strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(problem, "line %d:", &at.Line); err == nil {
		_, problem, _ = strings.Cut(problem, ": ")
		if regexp.MustCompile(`^did not find expected (key|node|'-'|','|<document)`).MatchString(problem) {
			at.Line = min(at.Line+1, lineAt(text, len(text)))
		}
	} else if anchor, unknown := strings.CutPrefix(problem, "unknown anchor '"); unknown {
		at.Line = lineAt(text, strings.Index(text, "*"+strings.TrimSuffix(anchor, "' referenced")))
	}
	return errorAt(at, "not valid YAML or JSON: %.200s; indent with plain spaces, close brackets and quotes, "+
		`and put a value in quotes if it starts with a symbol or contains ": "`, problem)
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:max(offset, 0)], "\n") }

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
