// Package textfile reads text as people really save it. Whatever the byte
// order mark, UTF-16 or line endings, callers get UTF-8 with "\n", in which
// every line keeps its number.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// ReadFile is Read on the file at path.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer file.Close()
	return Read(file, path, limit)
}

// Read returns all of r as UTF-8, refusing more than limit bytes of input.
// Errors begin with name.
func Read(r io.Reader, name string, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, unreadable(name, err)
	}
	if int64(len(data)) > limit {
		return nil, refusal.New(refusal.Invalid, "%s:%d: the file passes the limit of %s here; split or shorten it",
			name, bytes.Count(data[:limit], []byte("\n"))+1, size(limit))
	}
	if order := utf16Order(data); order != nil {
		data = fromUTF16(data, order)
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	if !isText(data) {
		return nil, notText(data, name)
	}
	return data, nil
}

func unreadable(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

func size(n int64) string {
	if n >= 1<<20 && n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}

// utf16Order returns the byte order of UTF-16 text, or nil for anything else.
// Without a mark, two leading characters from Latin-1 give it away.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		return binary.BigEndian
	case len(data) < 4:
		return nil
	case data[0] != 0 && data[1] == 0 && data[2] != 0 && data[3] == 0:
		return binary.LittleEndian
	case data[0] == 0 && data[1] != 0 && data[2] == 0 && data[3] != 0:
		return binary.BigEndian
	}
	return nil
}

// fromUTF16 ends the text with a NUL where it is damaged, so that it is
// refused at that line like any other damage.
func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	text := make([]byte, 0, len(data)/2)
	for len(data) >= 2 {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) {
			if len(data) < 4 {
				break
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(data[2:]))); r == utf8.RuneError {
				break
			}
			data = data[2:]
		}
		text, data = utf8.AppendRune(text, r), data[2:]
	}
	if len(data) > 0 {
		text = append(text, 0)
	}
	return text
}

func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

func notText(data []byte, name string) error {
	if bytes.HasPrefix(data, []byte{0x1F, 0x8B}) {
		return refusal.New(refusal.Invalid, "%s: the file is compressed; unpack it with gunzip first", name)
	}
	number := 0
	for line := range bytes.Lines(data) {
		if number++; !isText(line) {
			break
		}
	}
	return refusal.New(refusal.Invalid, "%s:%d: this line is not UTF-8 or UTF-16 text; save the file as UTF-8", name, number)
}
