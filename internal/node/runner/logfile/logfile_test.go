package logfile

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

// A log must read like the start and the end of one long string, across restarts of its writer.
func TestLogIsTheStartAndTheBoundedEndOfAllThatWasWritten(t *testing.T) {
	sharedtest.CheckProperty(t, func(r *rapid.T) {
		log := Log{Dir: t.TempDir(), Name: "stdout"}
		files, fileBytes := rapid.IntRange(1, 4).Draw(r, "files"), rapid.Int64Range(1, 12).Draw(r, "fileBytes")
		writer := log.NewWriter(files, fileBytes, roomy())
		defer func() { _ = writer.Close() }()
		var all string
		for _, text := range rapid.SliceOfN(rapid.StringMatching("[ab\n]{0,12}"), 0, 6).Draw(r, "writes") {
			if rapid.Bool().Draw(r, "restart") {
				_ = writer.Close()
				writer = log.NewWriter(files, fileBytes, roomy())
			}
			if n, err := writer.Write([]byte(text)); n != len(text) || err != nil {
				r.Fatalf("wrote %d of %q: %v", n, text, err)
			}
			all += text
		}
		// It returns what follows the last gap, and leaves what precedes that in head.
		var head string
		read := func(from int64) (text string) {
			head = ""
			next, err := log.Read(from, func(offset int64, data []byte) error {
				if !strings.HasPrefix(all[offset:], string(data)) {
					r.Fatalf("%q is not at offset %d of %q", data, offset, all)
				}
				if offset > from {
					head, text = text, ""
				}
				text, from = text+string(data), offset+int64(len(data))
				return nil
			})
			if err != nil || next != int64(len(all)) || !strings.HasSuffix(all, text) {
				r.Fatalf("read %q of %q, up to %d: %v", text, all, next, err)
			}
			return text
		}
		kept := read(0)
		entries, _ := os.ReadDir(log.Dir)
		if len(kept) < len(all) && head != all[:fileBytes/4] {
			r.Fatalf("of the start of %q, %q is kept", all, head)
		}
		if len(entries) > files+min(len(head), 1) || len(kept) > files*int(fileBytes) || len(kept) < min(len(all), (files-1)*int(fileBytes)+1) {
			r.Fatalf("%d files keep %q of %q", len(entries), kept, all)
		}
		from := rapid.IntRange(0, len(all)).Draw(r, "offset")
		if got := read(int64(from)); len(got) != min(len(kept), len(all)-from) {
			r.Fatalf("from %d of %q: %q", from, all, got)
		}
		count := rapid.IntRange(1, 4).Draw(r, "lines")
		lines := slices.Collect(strings.Lines(kept))
		if len(kept) < len(all) && count >= len(lines) {
			return // they reach back into the gap
		}
		offset, err := log.Tail(count)
		if got, want := read(offset), strings.Join(lines[max(0, len(lines)-count):], ""); err != nil || got != want {
			r.Fatalf("the last %d lines of %q are %q, not %q: %v", count, kept, want, got, err)
		}
	})
}

func roomy() *Share {
	return NewDisk(func() (size, free int64) { return 1 << 40, 1 << 40 }).Share("")
}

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
	writer := log.NewWriter(1, 1000, roomy())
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

// smallDisk is a ledger of a directory that is taken for a disk of 8 MiB.
func smallDisk(t *testing.T) (disk *Disk, dir string, used func() int64) {
	dir = t.TempDir()
	used = func() (total int64) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return total
	}
	return NewDisk(func() (size, free int64) { return 8 << 20, 8<<20 - used() }), dir, used
}

func write(t *testing.T, log Log, share *Share, bytes int) {
	writer := log.NewWriter(5, 10<<20, share)
	if _, err := writer.Write(append(make([]byte, bytes-4), "last"...)); err != nil || writer.Finish() != 0 {
		t.Fatal(err)
	}
}

func TestOneRolesOutputCostsAnotherNone(t *testing.T) {
	disk, dir, used := smallDisk(t)
	write(t, Log{dir, "before"}, disk.Share("bob"), 1<<20)
	// One flood, and then many logs that are small.
	for i := range 70 {
		write(t, Log{dir, fmt.Sprint("ann", i)}, disk.Share("ann"), max(10<<20-i*(10<<20), 100<<10))
		if used() > 6<<20 {
			t.Fatalf("after %d logs, %d bytes are used", i+1, used())
		}
	}
	write(t, Log{dir, "after"}, disk.Share("bob"), 1<<20)
	for name, want := range map[string]int{"before": 1 << 20, "after": 1 << 20, "ann0": leastHeadBytes + leastBytes, "ann1": leastHeadBytes + leastBytes, "ann69": 100 << 10} {
		if got := content(t, Log{dir, name}); len(got) != want || !strings.HasSuffix(got, "last") {
			t.Errorf("log %s has %d bytes, want the last %d", name, len(got), want)
		}
	}
}

func TestLogsLeaveTheDiskThatOtherRolesHaveReserved(t *testing.T) {
	disk, dir, used := smallDisk(t)
	disk.Share("bob").Reserve(6 << 20)
	write(t, Log{dir, "ann"}, disk.Share("ann"), 5<<20)
	if used() > 2<<20 {
		t.Errorf("%d bytes are used", used())
	}
	write(t, Log{dir, "bob"}, disk.Share("bob"), 3<<20)
	if got := len(content(t, Log{dir, "bob"})); got != 3<<20 {
		t.Errorf("the role that reserved it has kept %d bytes", got)
	}
}

func TestTheLedgerForgetsLogsThatHaveBeenDeleted(t *testing.T) {
	share := NewDisk(func() (size, free int64) { return 1 << 40, 1 << 40 }).Share("shop")
	for range 10 {
		log := Log{Dir: t.TempDir(), Name: "stdout"}
		w := log.NewWriter(2, 1<<20, share)
		_, err := w.Write(make([]byte, 2*leastBytes))
		if w.Finish(); err != nil || os.RemoveAll(log.Dir) != nil {
			t.Fatal("cannot write and delete a log: ", err)
		}
	}
	if len(share.ended) != 1 || share.held != 2*leastBytes {
		t.Errorf("it has %d logs of %d bytes, want only the last", len(share.ended), share.held)
	}
}
