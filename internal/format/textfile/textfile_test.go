package textfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestEveryWayOfSavingReadsTheSame(t *testing.T) {
	const want = "name: Zoë 🚀\n\nnext\n"
	windows := strings.ReplaceAll(want, "\n", "\r\n")
	saved := []string{want, "\uFEFF" + want, windows, strings.ReplaceAll(want, "\n", "\r")}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(windows)
		if err != nil {
			t.Fatal(err)
		}
		saved = append(saved, encoded)
	}
	for _, content := range saved {
		if got, err := Read(strings.NewReader(content), "f", int64(len(content))); string(got) != want || err != nil {
			t.Errorf("%q reads as %q, %v", content, got, err)
		}
	}
}

func TestDamageIsRefusedWithItsLine(t *testing.T) {
	for content, want := range map[string]string{
		"a\nZo\xeb\n":                      "f:2: this line is not UTF-8",
		"a\r\nb\r\n\x00":                   "f:3: this line is not UTF-8",
		"\xff\xfea\x00\n\x00b":             "f:2: this line is not UTF-8",
		"\xff\xfea\x00\n\x00\x00\xd8b\x00": "f:2: this line is not UTF-8",
		"\x1f\x8b\x08\x00":                 "f:1: this line is not UTF-8",
		"a\x00:\x00":                       "f:1: this line is not UTF-8",
		"\uFEFFa\n\xeb":                    "f:2: this line is not UTF-8",
		"a\nb\n" + strings.Repeat("c", 99): "f:3: the file passes the limit of 100 bytes",
	} {
		if _, err := Read(strings.NewReader(content), "f", 100); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

func TestEndlessStreamIsRefused(t *testing.T) {
	if _, err := Read(rand.NewChaCha8([32]byte{}), "stdin", 1<<20); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestMissingFileIsNamedOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent")
	if _, err := ReadFile(path, 1); !errors.Is(err, fs.ErrNotExist) || strings.Count(err.Error(), path) != 1 {
		t.Errorf("got %v", err)
	}
}

func TestAFileIsUnpackedByItsNameAndLimitedByWhatItHolds(t *testing.T) {
	text := strings.Repeat("line\n", 1000)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(text))
	path := filepath.Join(t.TempDir(), "trace.swf.gz")
	if err := errors.Join(err, w.Close(), os.WriteFile(path, packed.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadFile(path, 5000); string(got) != text || err != nil {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	if _, err := ReadFile(path, 4999); err == nil || !strings.Contains(err.Error(), "passes the limit") {
		t.Errorf("got %v", err)
	}
	if err := os.Truncate(path, int64(packed.Len()-4)); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadFile(path, 5000); err == nil {
		t.Errorf("a file that was cut off gave %d bytes", len(got))
	}
}
