package strict

import "github.com/stint-scheduler/stint/internal/core/refusal"

// ParseWithin is Parse for a text of at most so many lines, commas and opening
// brackets together. Parsing costs some hundred bytes for each value, however short it is.
func ParseWithin(name, text string, most int) ([]Node, error) {
	line, items := 1, 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == '\n':
			line++
		case c == ',' || c == '[' || c == '{' || c == ' ' && i > 0 && (text[i-1] == '-' || text[i-1] == '?'):
			items++
		}
		if line+items > most {
			return nil, refusal.New(refusal.Invalid, "%s:%d: the file passes the limit of %d lines and list items here; split or shorten it", name, line, most)
		}
	}
	return Parse(name, text)
}
