package cli

import (
	"bytes"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/term"
)

// guardTerminal returns a writer for a task's output. Anything but a terminal
// gets the bytes unchanged.
func guardTerminal(w io.Writer) io.Writer {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return &terminalGuard{w: w}
	}
	return w
}

// terminalGuard lets text, line breaks and colours through, and escapes the
// sequences with which a task could retitle the window or write to the clipboard.
type terminalGuard struct {
	w io.Writer
	// held is the start of a character or colour whose end is in the next write.
	held []byte
}

func (g *terminalGuard) Write(data []byte) (int, error) {
	rest, held := cutUnfinishedRune(append(g.held, data...))
	var safe []byte
	for len(rest) > 0 {
		n := bytes.IndexAny(rest, "\n\r\t\x1b")
		switch {
		case n < 0:
			n = len(rest)
			fallthrough
		case n > 0:
			safe = append(safe, printable(string(rest[:n]))...)
		case rest[0] != '\x1b':
			n, safe = 1, append(safe, rest[0])
		default:
			var unfinished bool
			if n, unfinished = colourLength(rest); unfinished && len(held) == 0 {
				n, held = len(rest), rest
			} else if n > 0 {
				safe = append(safe, rest[:n]...)
			} else {
				n, safe = 1, append(safe, printable("\x1b")...)
			}
		}
		rest = rest[n:]
	}
	g.held = bytes.Clone(held)
	_, err := g.w.Write(safe)
	return len(data), err
}

// colourLength measures the sequence at the start of text that sets a colour or
// clears the line, as progress bars do. It is 0 for any other.
func colourLength(text []byte) (n int, unfinished bool) {
	const longest = 64
	parameters, opened := bytes.CutPrefix(text[:min(len(text), longest)], []byte("\x1b["))
	end := bytes.TrimLeft(parameters, "0123456789;:")
	switch {
	case len(text) == 1 || opened && len(end) == 0 && len(text) < longest:
		return 0, true
	case opened && len(end) > 0 && (end[0] == 'm' || end[0] == 'K'):
		return 2 + len(parameters) - len(end) + 1, false
	}
	return 0, false
}

// cutUnfinishedRune splits off the bytes of a character that text ends in the middle of.
func cutUnfinishedRune(text []byte) (whole, unfinished []byte) {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return text[:i], text[i:]
		}
	}
	return text, nil
}
