package hadoop

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
)

// jsonProperty is an entry of scheduler-conf, or of the daemons' /conf page.
type jsonProperty struct {
	Name, Key string
	Value     json.RawMessage
	IsFinal   bool
}

// isJSONDump looks for an object whose first key holds the properties.
func isJSONDump(text []byte) bool {
	rest, isObject := bytes.CutPrefix(text, []byte("{"))
	rest = bytes.TrimSpace(rest)
	return isObject && (bytes.HasPrefix(rest, []byte(`"property"`)) || bytes.HasPrefix(rest, []byte(`"properties"`)))
}

func readJSON(file string, text []byte, add func(Property) error) error {
	lineAt := func(offset int64) int { return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")) }
	// Checked whole first, since a decoder's offsets count from the value that it is in.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &struct{}{})); ok {
		return errorAt(file, lineAt(syntax.Offset-1), "malformed JSON: %s", syntax)
	}
	const shape = `write {"property": [{"name": "...", "value": "..."}]}`
	decoder := json.NewDecoder(bytes.NewReader(text))
	if !nextTokenIs(decoder, 3, '[') {
		return errorAt(file, lineAt(decoder.InputOffset()), "the properties are not a list; %s", shape)
	}
	line, counted := 1, 0
	for decoder.More() {
		start := len(text) - len(bytes.TrimLeft(text[decoder.InputOffset():], ", \t\r\n"))
		line, counted = line+bytes.Count(text[counted:start], []byte("\n")), start
		var entry jsonProperty
		if err := decoder.Decode(&entry); err != nil {
			return errorAt(file, line, "this is not a property; %s", shape)
		}
		var value string
		if json.Unmarshal(entry.Value, &value) != nil {
			value = string(entry.Value) // a number or boolean stands for its text
		}
		if err := add(Property{Name: cmp.Or(entry.Name, entry.Key), Value: value, Line: line, Final: entry.IsFinal}); err != nil {
			return err
		}
	}
	if !nextTokenIs(decoder, 2, '}') {
		return errorAt(file, lineAt(decoder.InputOffset()), "something follows the list of properties; %s", shape)
	}
	return nil
}

// nextTokenIs reads n tokens and reports whether the last is the delimiter.
func nextTokenIs(decoder *json.Decoder, n int, delimiter json.Delim) bool {
	var token json.Token
	for range n {
		token, _ = decoder.Token() // the text is valid, and nil is no delimiter
	}
	return token == delimiter
}
