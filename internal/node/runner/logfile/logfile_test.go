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
		writer := log.NewWriter(files, fileBytes, never)
		defer func() { _ = writer.Close() }()
		var all string
		for _, text := range rapid.SliceOfN(rapid.StringMatching("[ab\n]{0,12}"), 0, 6).Draw(r, "writes") {
			if rapid.Bool().Draw(r, "restart") {
				_ = writer.Close()
				writer = log.NewWriter(files, fileBytes, never)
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

func never() bool { return false }

func content(t *testing.T, log Log) string {
	var all strings.Builder
	if _, err := log.Read(0, func(_ int64, data []byte) error {
		_, err := all.Write(data)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return all.String()
}

func TestOutputThatAFullDiskLosesLeavesAMark(t *testing.T) {
	log := Log{Dir: t.TempDir(), Name: "stdout"}
	writer := log.NewWriter(1, 1000, never)
	_, _ = writer.Write([]byte("before"))
	file := writer.file
	fill := func() {
		var err error
		if writer.file, err = os.OpenFile("/dev/full", os.O_WRONLY, 0); err != nil {
			t.Fatal(err)
		}
		_, _ = writer.Write([]byte("lost"))
		_, _ = writer.Write([]byte("too"))
	}
	fill()
	_, writer.file = writer.file.Close(), file
	_, _ = writer.Write([]byte("after"))
	if got := content(t, log); got != "before\n[stint: 7 bytes of output were lost here, as the node's disk would not take them]\nafter" {
		t.Errorf("the log is %q", got)
	}
	if fill(); writer.Finish() != 7 {
		t.Error("it does not tell of a gap that it could not mark")
	}
}

func TestALogYieldsToAShortDiskAndToTrimming(t *testing.T) {
	log, short := Log{Dir: t.TempDir(), Name: "stdout"}, false
	writer := log.NewWriter(1, 1<<40, func() bool { return short })
	defer writer.Close()
	wantFiles := func(when string, want int) {
		t.Helper()
		if starts, _ := log.starts(); len(starts) != want {
			t.Errorf("%s it has %d files, want %d", when, len(starts), want)
		}
	}
	// The files are sparse, so that the test writes little.
	grow := func(files int) {
		for range files {
			if _, err := writer.Write([]byte("x")); err != nil || writer.file.Truncate(writer.fileBytes) != nil {
				t.Fatal(err)
			}
			writer.size = writer.fileBytes
		}
	}
	grow(10)
	wantFiles("with room", 10)
	short = true
	grow(2)
	wantFiles("on a short disk", 8)
	if err := log.Trim(6 * writer.fileBytes); err != nil {
		t.Fatal(err)
	}
	wantFiles("trimmed", 6)
	if err := log.Trim(0); err != nil {
		t.Fatal(err)
	}
	wantFiles("trimmed to nothing", 4)
	grow(10)
	wantFiles("on a disk that stays short", 4)
}
