package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// progress shows how something stands while it goes on. On a terminal it
// redraws one block in place; elsewhere it prints each line when it first appears.
type progress struct {
	w     io.Writer
	shown []string
	at    time.Time
}

// due reports whether a passing state is worth showing yet. Plain lines pile up,
// so they come less often than redraws.
func (p *progress) due() bool {
	_, _, live := terminalSize(p.w)
	return live || time.Since(p.at) >= time.Second
}

// show replaces the block. The heading gets a bar of done out of total.
func (p *progress) show(heading string, done, total int32, details ...string) {
	lines := slices.DeleteFunc(append([]string{heading}, details...), func(line string) bool { return line == "" })
	p.at = time.Now()
	columns, rows, live := terminalSize(p.w)
	if !live {
		for _, line := range lines {
			if !slices.Contains(p.shown, line) {
				linef(p.w, "%s", line)
			}
		}
		p.shown = lines
		return
	}
	lines[0] = bar(float64(done), float64(total)) + " " + heading
	// The cursor can only come back over rows that we count and that are still on the screen.
	var wrapped []string
	for _, line := range lines {
		for row := range slices.Chunk([]rune(printable(line)), max(columns-1, 1)) {
			wrapped = append(wrapped, string(row))
		}
	}
	wrapped = wrapped[:min(len(wrapped), max(rows-1, 1))]
	if slices.Equal(wrapped, p.shown) {
		return
	}
	up := ""
	if len(p.shown) > 0 {
		up = fmt.Sprintf("\x1b[%dA", len(p.shown))
	}
	fmt.Fprintf(p.w, "%s\r%s\x1b[K\n\x1b[J", up, strings.Join(wrapped, "\x1b[K\n"))
	p.shown = wrapped
}
