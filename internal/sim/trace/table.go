package trace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

// headerSearchLines is how far down a table's header may be, below titles and comments.
const headerSearchLines = 20

// table reads CSV by column name. The first error sticks, so that a row is
// read whole and then checked once.
type table struct {
	place
	reader  *csv.Reader
	offset  int // lines above the header
	columns []string
	row     []string
	err     error
}

// findHeader returns the line that names a column, and the text from there on.
func findHeader(text, column string) (rest string, above int, separator rune, ok bool) {
	rest = text
	for line := range strings.Lines(text) {
		for _, separator := range ",;\t|" {
			cells := strings.Split(line, string(separator))
			if len(cells) > 1 && slices.ContainsFunc(cells, func(cell string) bool { return columnName(cell) == column }) {
				return rest, above, separator, true
			}
		}
		rest = rest[len(line):]
		if above++; above == headerSearchLines {
			break
		}
	}
	return "", 0, 0, false
}

func columnName(cell string) string {
	return strings.ReplaceAll(strings.ToLower(strings.Trim(cell, "\" \t\r\n\u00a0")), " ", "_")
}

// openTable finds the header, which must have all the required columns.
func openTable(file, text string, required ...string) (*table, error) {
	rest, above, separator, ok := findHeader(text, openbColumn)
	if !ok {
		return nil, fmt.Errorf("%s:1: there is no header; the first line must name the columns %s", file, strings.Join(required, ", "))
	}
	t := &table{place: place{file: file}, reader: csv.NewReader(strings.NewReader(rest)), offset: above}
	t.reader.Comma, t.reader.FieldsPerRecord, t.reader.ReuseRecord = separator, -1, true
	t.reader.TrimLeadingSpace = separator != '\t'
	if !t.read() {
		return nil, t.err
	}
	for _, cell := range t.row {
		name := columnName(cell)
		if name != "" && t.has(name) {
			return nil, t.errorf("there are two columns %.40q; remove one", name)
		}
		if len(t.columns) == maxColumns {
			return nil, t.errorf("a table may have %d columns; remove those that are not needed", maxColumns)
		}
		t.columns = append(t.columns, name)
	}
	for len(t.columns) > 0 && t.columns[len(t.columns)-1] == "" {
		t.columns = t.columns[:len(t.columns)-1]
	}
	for _, name := range required {
		if !t.has(name) {
			return nil, t.errorf("there is no column %s; this list needs %s", name, strings.Join(required, ", "))
		}
	}
	return t, nil
}

const maxColumns = 256

func filled(cell string) bool { return strings.TrimSpace(cell) != "" }

// read moves to the next row that is not blank.
func (t *table) read() bool {
	for t.err == nil {
		row, err := t.reader.Read()
		if errors.Is(err, io.EOF) {
			return false
		}
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			t.line = t.offset + malformed.StartLine
			t.fail("%v; check the line's quotes", malformed.Err)
		} else if t.err = err; err == nil && slices.ContainsFunc(row, filled) {
			line, _ := t.reader.FieldPos(0)
			t.row, t.line = row, t.offset+line
			return true
		}
	}
	return false
}

// next moves to the next row, unless there is none or an error has occurred.
func (t *table) next() bool {
	if !t.read() {
		return false
	}
	if len(t.row) < len(t.columns) || slices.ContainsFunc(t.row[len(t.columns):], filled) {
		t.fail("the header has %[2]d columns and this line has %[1]d; give one for each column, empty if it is unknown", len(t.row), len(t.columns))
	}
	if strings.EqualFold(strings.TrimSpace(t.row[0]), "total") {
		t.fail("this looks like a spreadsheet's row of totals; remove it")
	}
	return t.err == nil
}

func (t *table) fail(format string, args ...any) { t.keep(t.errorf(format, args...)) }

func (t *table) keep(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *table) has(column string) bool { return slices.Contains(t.columns, column) }

// text returns a cell, or "" if the table lacks the column.
func (t *table) text(column string) string {
	if i := slices.Index(t.columns, column); i >= 0 {
		return strings.TrimSpace(t.row[i])
	}
	return ""
}

// optional is text, with the ways in which programs write a missing value as "".
func (t *table) optional(column string) string {
	switch text := t.text(column); strings.ToLower(text) {
	case "nan", "na", "n/a", "#n/a", "null", "none":
		return ""
	default:
		return text
	}
}

// whole returns a cell's whole number, if it has a value.
func (t *table) whole(column string) (float64, bool) {
	text := t.optional(column)
	if text == "" {
		return 0, false
	}
	// Data frames write 12.0 where a column has gaps, but 12.000 may be twelve thousand.
	value, ok := parseNumber(text)
	if _, decimals, _ := strings.Cut(text, "."); !ok || value != float64(int64(value)) || len(decimals) == 3 {
		t.fail("%s is %.40q; write a whole number without separators", column, text)
	}
	return value, true
}

func (t *table) amount(column string, unit resource.Amount) resource.Amount {
	value, known := t.whole(column)
	if !known && column == openbColumn {
		t.fail("%s has no value; write 0 if none is meant", column)
	}
	amount, err := t.place.amount(column, value, unit)
	t.keep(err)
	return amount
}

func (t *table) seconds(column string) (time.Duration, bool) {
	value, known := t.whole(column)
	duration, err := t.duration(column, value, time.Second)
	t.keep(err)
	return duration, known
}
