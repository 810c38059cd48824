package strict

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Mapping is what Encode makes of a mapping. It keeps its order.
type Mapping []Pair

// Pair is one entry of a Mapping.
type Pair struct {
	Name  string
	Value any
}

// With returns the mapping with a value under a name, at the end if it had none.
func (m Mapping) With(name string, value any) Mapping {
	if i := slices.IndexFunc(m, func(p Pair) bool { return p.Name == name }); i >= 0 {
		m[i].Value = value
		return m
	}
	return append(m, Pair{name, value})
}

// MarshalJSON keeps the order too.
func (m Mapping) MarshalJSON() ([]byte, error) {
	entries := make([][]byte, len(m))
	for i, pair := range m {
		entry, err := json.Marshal(map[string]any{pair.Name: pair.Value})
		if err != nil {
			return nil, err
		}
		entries[i] = entry[1 : len(entry)-1]
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(entries, []byte(","))), nil
}

// WriteYAML returns the text of what Encode made.
func WriteYAML(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(yamlOf(value)), encoder.Close())
	return text.Bytes(), err
}

func yamlOf(value any) *yaml.Node {
	switch value := value.(type) {
	case Mapping:
		node := &yaml.Node{Kind: yaml.MappingNode}
		for _, pair := range value {
			node.Content = append(node.Content, yamlOf(pair.Name), yamlOf(pair.Value))
		}
		return node
	case []any:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value {
			node.Content = append(node.Content, yamlOf(item))
		}
		return node
	case string:
		node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
		// The library would leave a merge key bare, and misplaces a block's leading space.
		if value == "<<" || strings.TrimLeft(value, yamlSpace) != value || strings.ContainsAny(value, "\r\u0085\u2028\u2029") {
			node.Style = yaml.DoubleQuotedStyle
		}
		return node
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value)}
}
