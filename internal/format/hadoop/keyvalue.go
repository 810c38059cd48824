package hadoop

import (
	"bytes"
	"strings"
)

func isBlankOrComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#' || line[0] == '!'
}

// isKeyValue looks for a dotted name before '=' on the first line that counts.
func isKeyValue(text []byte) bool {
	for line := range bytes.Lines(text) {
		if !isBlankOrComment(string(line)) {
			name, _, found := bytes.Cut(line, []byte("="))
			name = bytes.TrimSpace(name)
			return found && (bytes.Contains(name, []byte(".")) || string(name) == ambariHeading) && !bytes.ContainsAny(name, ": \t{[\"'")
		}
	}
	return false
}

// ambariHeading is the empty property that Ambari puts first in its exports.
const ambariHeading = "capacity-scheduler"

// readKeyValue keeps the spaces of a value, which matter in an ACL. Only in
// "name = value" is one space after the '=' taken as layout.
func readKeyValue(file string, text []byte, add func(Property) error) error {
	var entry strings.Builder
	number, first := 0, 0
	for line := range strings.Lines(string(text) + "\n\n") {
		number++
		line = strings.TrimRight(line, "\r\n")
		if entry.Len() == 0 {
			if first = number; isBlankOrComment(line) {
				continue
			}
		}
		part, continues := strings.CutSuffix(strings.TrimLeft(line, " \t"), `\`)
		if entry.WriteString(part); continues {
			continue
		}
		name, value, found := strings.Cut(entry.String(), "=")
		if !found {
			return errorAt(file, first, "%.60q has no '='; write name=value, or start a comment with '#'", entry.String())
		}
		if strings.HasSuffix(name, " ") && value != " " {
			value = strings.TrimPrefix(value, " ")
		}
		if err := add(Property{Name: name, Value: unescape.Replace(value), Line: first}); err != nil {
			return err
		}
		entry.Reset()
	}
	return nil
}

// unescape undoes what Java does to values when it writes a properties file.
var unescape = strings.NewReplacer(`\ `, " ", `\:`, ":", `\=`, "=", `\\`, `\`)
