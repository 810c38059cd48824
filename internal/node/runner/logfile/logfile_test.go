package logfile

import (
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

// A log must read like the end of one long string, across restarts of its writer.
func TestLogIsTheBoundedEndOfAllThatWasWritten(t *testing.T) {
	sharedtest.CheckProperty(t, func(r *rapid.T) {
		log := Log{Dir: t.TempDir(), Name: "stdout"}
		files, fileBytes := rapid.IntRange(1, 4).Draw(r, "files"), rapid.Int64Range(1, 12).Draw(r, "fileBytes")
		writer := log.NewWriter(files, fileBytes)
		defer func() { _ = writer.Close() }()
		var all string
		for _, text := range rapid.SliceOfN(rapid.StringMatching("[ab\n]{0,12}"), 0, 6).Draw(r, "writes") {
			if rapid.Bool().Draw(r, "restart") {
				_ = writer.Close()
				writer = log.NewWriter(files, fileBytes)
			}
			if n, err := writer.Write([]byte(text)); n != len(text) || err != nil {
				r.Fatalf("wrote %d of %q: %v", n, text, err)
			}
			all += text
		}
		read := func(from int64) (text string) {
			next, err := log.Read(from, func(offset int64, data []byte) error {
				if !strings.HasPrefix(all[offset:], string(data)) {
					r.Fatalf("%q is not at offset %d of %q", data, offset, all)
				}
				text += string(data)
				return nil
			})
			if err != nil || next != int64(len(all)) || !strings.HasSuffix(all, text) {
				r.Fatalf("read %q of %q, up to %d: %v", text, all, next, err)
			}
			return text
		}
		kept := read(0)
		entries, _ := os.ReadDir(log.Dir)
		if len(entries) > files || len(kept) > files*int(fileBytes) || len(kept) < min(len(all), (files-1)*int(fileBytes)+1) {
			r.Fatalf("%d files keep %q of %q", len(entries), kept, all)
		}
		from := rapid.IntRange(0, len(all)).Draw(r, "offset")
		if got := read(int64(from)); len(got) != min(len(kept), len(all)-from) {
			r.Fatalf("from %d of %q: %q", from, all, got)
		}
		count := rapid.IntRange(1, 4).Draw(r, "lines")
		lines := slices.Collect(strings.Lines(kept))
		offset, err := log.Tail(count)
		if got, want := read(offset), strings.Join(lines[max(0, len(lines)-count):], ""); err != nil || got != want {
			r.Fatalf("the last %d lines of %q are %q, not %q: %v", count, kept, want, got, err)
		}
	})
}
