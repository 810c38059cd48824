package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// table prints rows in aligned columns. Its cells may hold users' text.
type table struct {
	rows   [][]string
	indent string
}

// newTable starts a table; without headings it is a plain list of aligned rows.
func newTable(headings ...string) *table {
	if len(headings) == 0 {
		return &table{}
	}
	return &table{rows: [][]string{headings}}
}

// row adds a row. An empty cell shows as "-", so that columns stay countable.
func (t *table) row(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		if row[i] = printable(fmt.Sprint(cell)); row[i] == "" {
			row[i] = "-"
		}
	}
	t.rows = append(t.rows, row)
}

func (t *table) write(w io.Writer) {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range t.rows {
		fmt.Fprintln(columns, t.indent+strings.TrimRight(strings.Join(row, "\t"), " \t"))
	}
	_ = columns.Flush() // w keeps its own error
}
