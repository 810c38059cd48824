// Package textfile reads users' text files. Callers get UTF-8 with "\n", in
// which every line keeps its number.
package textfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// ReadFile is Read on the file at path, which is unpacked if its name ends in .gz.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer file.Close()
	var r io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if r, err = gzip.NewReader(file); err != nil {
			return nil, unreadable(path, err)
		}
	}
	return Read(r, path, limit)
}

// Read returns all of r, which is UTF-8, or UTF-16 with a byte order mark. It
// refuses more than limit bytes of input. Errors begin with name.
func Read(r io.Reader, name string, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, unreadable(name, err)
	}
	if int64(len(data)) > limit {
		return nil, refusal.New(refusal.Invalid, "%s:%d: the file passes the limit of %s here; split or shorten it", name, lineAfter(data[:limit]), size(limit))
	}
	// Decoding would copy a large trace for nothing.
	text, valid := bytes.TrimPrefix(data, []byte("\uFEFF")), utf8.Valid(data)
	if !valid {
		if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
			return nil, unreadable(name, err)
		}
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	// Damage decodes as U+FFFD, which only valid UTF-8 can mean as written.
	if at := bytes.IndexFunc(text, func(r rune) bool { return r == 0 || r == utf8.RuneError && !valid }); at >= 0 {
		return nil, refusal.New(refusal.Invalid, "%s:%d: this line is not UTF-8 text; save the file as UTF-8, or unpack it if it is compressed", name, lineAfter(text[:at]))
	}
	return text, nil
}

func lineAfter(text []byte) int { return bytes.Count(text, []byte("\n")) + 1 }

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
