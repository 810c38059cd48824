package slurm

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
)

// field is something that a table can show of a Row.
type field[Row any] struct {
	// names are its letter, if it has one, and its names in lower case, separated by spaces.
	names  string
	header string
	// width is that of sacct's and sacctmgr's columns by default; a negative one is set to the left.
	width int
	value func(Row) string
	// noted says that value reads annotations.
	noted bool
}

// column is a field in a format.
type column[Row any] struct {
	syntax.Column
	field[Row]
}

// columnsOf finds the fields of a format. Failing a whole name, it takes the first that starts as given.
func columnsOf[Row any](fields []field[Row], format []syntax.Column) (columns []column[Row], err error) {
	for _, c := range format {
		i := slices.IndexFunc(fields, func(f field[Row]) bool { return slices.Contains(strings.Fields(f.names), c.Field) })
		if i < 0 && len(c.Field) > 1 {
			i = slices.IndexFunc(fields, func(f field[Row]) bool { return strings.Contains(" "+f.names, " "+c.Field) })
		}
		if i < 0 {
			return nil, fmt.Errorf("Invalid field requested: %.40q", c.Field) //nolint:staticcheck // Slurm's words
		}
		columns = append(columns, column[Row]{c, fields[i]})
	}
	return columns, nil
}

// formatOf reads --format or --Format of squeue or sinfo, or else their variables, or else a default.
func formatOf[Row any](fields []field[Row], options syntax.Options, variable, byDefault string, mayUseVariable bool) (prefix string, columns []column[Row], err error) {
	chosen := options.Last("format", "Format")
	if chosen.Name == "" && mayUseVariable && os.Getenv(variable+"2") != "" {
		chosen = syntax.Option{Name: "Format", Value: os.Getenv(variable + "2")}
	} else if chosen.Name == "" && mayUseVariable {
		chosen.Value = os.Getenv(variable)
	}
	if chosen.Value == "%all" {
		var all []string
		for _, f := range fields {
			if letter, _, _ := strings.Cut(f.names, " "); len(letter) == 1 {
				all = append(all, "%"+letter)
			}
		}
		chosen.Value = strings.Join(all, "|")
	}
	var format []syntax.Column
	if chosen.Name == "Format" {
		format, err = syntax.ParseLongFormat(chosen.Value)
	} else {
		prefix, format, err = syntax.ParseFormat(cmp.Or(chosen.Value, byDefault))
	}
	if err == nil {
		columns, err = columnsOf(fields, format)
	}
	return prefix, columns, err
}

// printRows writes a table as squeue and sinfo do.
func printRows[Row any](c *command, prefix string, columns []column[Row], header bool, rows []Row) {
	write := func(value func(*column[Row]) string) {
		line := append(c.out.AvailableBuffer(), prefix...)
		for i := range columns {
			line = append(columns[i].Pad(line, printable(value(&columns[i]))), columns[i].Suffix...)
		}
		_, _ = c.out.Write(append(line, '\n')) // Main learns of an error when it flushes
	}
	if header {
		write(func(c *column[Row]) string { return c.header })
	}
	for _, r := range rows {
		write(func(c *column[Row]) string { return c.value(r) })
	}
}

// printRecords writes a table as sacct and sacctmgr do.
func printRecords[Row any](c *command, options syntax.Options, columns []column[Row], rows []Row) {
	style, delimiter := options.Last("parsable", "parsable2").Name, cmp.Or(options.Get("delimiter"), "|")
	for i := range columns {
		if c := &columns[i]; c.Width == 0 {
			c.Width, c.Right = max(c.width, -c.width), c.width > 0
		}
	}
	write := func(value func(*column[Row]) string) {
		line := c.out.AvailableBuffer()
		for i := range columns {
			column, text := &columns[i], printable(value(&columns[i]))
			switch {
			case style == "" && utf8.RuneCountInString(text) > column.Width:
				line = append(append(line, string([]rune(text)[:column.Width-1])...), "+ "...)
			case style == "":
				line = append(column.Pad(line, text), ' ')
			case style == "parsable" || i < len(columns)-1:
				line = append(append(line, text...), delimiter...)
			default:
				line = append(line, text...)
			}
		}
		_, _ = c.out.Write(append(line, '\n')) // Main learns of an error when it flushes
	}
	if !options.Has("noheader") {
		write(func(c *column[Row]) string {
			if style == "" {
				return c.header[:min(len(c.header), c.Width)]
			}
			return c.header
		})
		if style == "" {
			write(func(c *column[Row]) string { return strings.Repeat("-", c.Width) })
		}
	}
	for _, r := range rows {
		write(func(c *column[Row]) string { return c.value(r) })
	}
}

// date writes milliseconds since 1970 as SLURM_TIME_FORMAT says, and 0 as unset.
func (c *command) date(millis int64, unset string) string {
	if millis == 0 {
		return unset
	}
	t := time.UnixMilli(millis)
	if !strings.Contains(c.timeFormat, "%") {
		return t.Format(syntax.DateLayout)
	}
	return syntax.ExpandPattern(c.timeFormat, func(letter byte) (string, bool) {
		if letter == 's' {
			return strconv.FormatInt(t.Unix(), 10), true
		}
		i := strings.IndexByte("YymdeHMSFTRDabzZj", letter)
		layouts := [...]string{"2006", "06", "01", "02", "_2", "15", "04", "05", time.DateOnly, time.TimeOnly, "15:04", "01/02/06", "Mon", "Jan", "-0700", "MST", "002"}
		return t.Format(layouts[max(i, 0)]), i >= 0
	})
}

// orNull is how Slurm shows text that is unset.
func orNull(text string) string { return cmp.Or(text, "(null)") }

func fixed[Row any](text string) func(Row) string { return func(Row) string { return text } }
