package syntax

import (
	"strconv"
	"strings"
)

const (
	// maxPadding is the widest that a number in a file's name is padded.
	maxPadding = 10
	// maxNameBytes is the longest path that Linux opens.
	maxNameBytes = 4095
)

// ExpandPattern fills in a file's name, such as out-%A_%4a.txt. values has the
// text for each letter; a width pads those that are numbers. Other letters stay
// as they are, and a backslash anywhere turns all replacement off. So does
// reaching a length that no file has, since agents expand what users wrote.
func ExpandPattern(pattern string, values func(letter byte) (string, bool)) string {
	if strings.Contains(pattern, `\`) {
		return strings.ReplaceAll(pattern, `\`, "")
	}
	var name strings.Builder
	for name.Len() <= maxNameBytes {
		plain, rest, found := strings.Cut(pattern, "%")
		if name.WriteString(plain); !found {
			return name.String()
		}
		afterWidth := strings.TrimLeft(rest, "0123456789")
		digits := rest[:len(rest)-len(afterWidth)]
		if afterWidth == "" {
			return name.String() + "%" + rest
		}
		switch value, known := values(afterWidth[0]); {
		case rest[0] == '%':
			name.WriteByte('%')
		case !known:
			name.WriteString("%" + digits + afterWidth[:1])
		case strings.IndexByte("Nux", afterWidth[0]) < 0 && value != "batch":
			width, _ := strconv.Atoi(digits) // none is 0, and too many are the most
			number, step, hasStep := strings.Cut(value, ".")
			if name.WriteString(zeroPadded(number, min(width, maxPadding))); hasStep {
				name.WriteString("." + step)
			}
		default:
			name.WriteString(value)
		}
		pattern = afterWidth[1:]
	}
	return name.String() + pattern
}
