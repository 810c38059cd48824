package syntax

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Bounds on the format of a table.
const (
	maxWidth   = 10_000
	maxColumns = 1000
)

// Column is one field of a table's format.
type Column struct {
	// Field is a letter, or a name in lower case.
	Field string
	// Width is 0 for as wide as each value.
	Width int
	Right bool
	// Suffix follows each value.
	Suffix string
}

// Pad appends a value that is cut or padded to the column's width.
func (c Column) Pad(line []byte, value string) []byte {
	if c.Width == 0 {
		return append(line, value...)
	}
	room := c.Width - utf8.RuneCountInString(value)
	if room < 0 {
		value = string([]rune(value)[:c.Width])
	}
	if !c.Right {
		line = append(line, value...)
	}
	for ; room > 0; room-- {
		line = append(line, ' ')
	}
	if c.Right {
		line = append(line, value...)
	}
	return line
}

// cutWidth reads [.][WIDTH] from the start of a text.
func (c *Column) cutWidth(text string) (rest string, err error) {
	text, c.Right = strings.CutPrefix(strings.TrimPrefix(text, "-"), ".")
	rest = strings.TrimLeft(text, "0123456789")
	if digits := text[:len(text)-len(rest)]; digits != "" {
		if c.Width, err = strconv.Atoi(digits); err != nil || c.Width > maxWidth {
			return "", fmt.Errorf("the width %.20s is above %d; lower it", digits, maxWidth)
		}
	}
	return rest, nil
}

func checkColumns(format, separator string) error {
	if strings.Count(format, separator) > maxColumns {
		return fmt.Errorf("the format has more than %d fields; shorten it", maxColumns)
	}
	return nil
}

// ParseFormat reads a format of squeue and sinfo, such as "%.18i %j". Text before the first field is the prefix.
func ParseFormat(format string) (prefix string, columns []Column, err error) {
	if err := checkColumns(format, "%"); err != nil {
		return "", nil, err
	}
	parts := strings.Split(format, "%")
	prefix = parts[0]
	for i := 1; i < len(parts); i++ {
		if parts[i] == "" && i+1 < len(parts) { // %% is a percent sign
			if i++; len(columns) == 0 {
				prefix += "%" + parts[i]
			} else {
				columns[len(columns)-1].Suffix += "%" + parts[i]
			}
			continue
		}
		var c Column
		rest, err := c.cutWidth(parts[i])
		if err != nil {
			return "", nil, err
		}
		if rest == "" {
			return "", nil, fmt.Errorf("%.60q has a %% without a letter; write a field such as %%i", format)
		}
		c.Field, c.Suffix = rest[:1], rest[1:]
		columns = append(columns, c)
	}
	return prefix, columns, nil
}

// ParseLongFormat reads a format by names, such as "JobID:.10|,Name". A field without a colon is 20 wide.
func ParseLongFormat(format string) (columns []Column, err error) {
	if err := checkColumns(format, ","); err != nil {
		return nil, err
	}
	for item := range strings.FieldsFuncSeq(format, func(r rune) bool { return r == ',' }) {
		name, rest, sized := strings.Cut(item, ":")
		c := Column{Field: strings.ToLower(strings.TrimSpace(name))}
		if !sized {
			c.Width = 20
		} else if c.Suffix, err = c.cutWidth(rest); err != nil {
			return nil, err
		}
		columns = append(columns, c)
	}
	return columns, nil
}

// ParseFieldList reads a format of sacct and sacctmgr, such as "JobID,State%-20".
// A field with a width is set to the right, unless that is negative.
func ParseFieldList(format string) (columns []Column, err error) {
	if err := checkColumns(format, ","); err != nil {
		return nil, err
	}
	for item := range strings.FieldsFuncSeq(format, func(r rune) bool { return r == ',' || r == ' ' }) {
		name, width, sized := strings.Cut(item, "%")
		c := Column{Field: strings.ToLower(name)}
		if rest, err := c.cutWidth(width); err != nil || rest != "" {
			return nil, fmt.Errorf("%.60q has no width of up to %d; write a field such as State%%20", item, maxWidth)
		}
		c.Right = sized && !strings.HasPrefix(width, "-")
		columns = append(columns, c)
	}
	return columns, nil
}
