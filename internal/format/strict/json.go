package strict

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// parseJSON reads text that is one or more JSON objects or arrays. The YAML
// library reads most JSON too, but not one value after another, nor the surrogate
// pairs that Python writes by default, and it takes U+0085 in a string for a line break.
func parseJSON(text string) (roots []*yaml.Node, ok bool) {
	if start := strings.TrimSpace(text); !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") {
		return nil, false
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	top := &yaml.Node{}
	open := []*yaml.Node{top}
	place := cursor{text: text, line: 1, column: 1}
	for {
		place.moveToTokenAfter(int(decoder.InputOffset()))
		token, err := decoder.Token()
		if err != nil {
			return top.Content, errors.Is(err, io.EOF) && len(open) == 1
		}
		if token == json.Delim('}') || token == json.Delim(']') {
			open = open[:len(open)-1]
			continue
		}
		node := &yaml.Node{Kind: yaml.ScalarNode, Line: place.line, Column: place.column}
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, node)
		switch token {
		case json.Delim('{'):
			node.Kind, open = yaml.MappingNode, append(open, node)
		case json.Delim('['):
			node.Kind, open = yaml.SequenceNode, append(open, node)
		case nil:
			node.Tag = "!!null"
		default:
			node.Value = fmt.Sprint(token)
		}
		if len(open) > MaxDepth+2 {
			return top.Content, true // enough for the guard to refuse
		}
	}
}

// cursor turns ascending offsets into lines and columns.
type cursor struct {
	text                 string
	offset, line, column int
}

func (c *cursor) moveToTokenAfter(offset int) {
	offset = len(c.text) - len(strings.TrimLeft(c.text[offset:], " \t\r\n,:"))
	passed := c.text[c.offset:offset]
	if lastBreak := strings.LastIndexByte(passed, '\n'); lastBreak >= 0 {
		c.line += strings.Count(passed, "\n")
		c.column, passed = 1, passed[lastBreak+1:]
	}
	c.column += utf8.RuneCountInString(passed)
	c.offset = offset
}
