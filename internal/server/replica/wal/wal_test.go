package wal

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, segmentBytes int64) *Log {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "log")
	check(t, Create(dir))
	l, err := Open(dir, segmentBytes)
	check(t, err)
	return l
}

// crash lets go of a log's files without the last word that Close has.
func crash(l *Log) {
	_ = l.tail.close()
	l.manifestFile.Close()
	l.markFile.Close()
}

// storeAndCrash leaves the files as if the process had died during the write, for the test to tear it.
func storeAndCrash(t *testing.T, l *Log, added []*raft.Log) {
	path := filepath.Join(l.dir, markName)
	before, err := os.ReadFile(path)
	check(t, errors.Join(err, l.StoreLogs(added)))
	crash(l)
	check(t, os.WriteFile(path, before, 0o600))
}

func reopen(t *testing.T, l *Log) *Log {
	t.Helper()
	l, err := Open(l.dir, l.segmentBytes)
	check(t, err)
	return l
}

func entries(first, count, term uint64, size int) (made []*raft.Log) {
	for index := first; index < first+count; index++ {
		made = append(made, &raft.Log{Index: index, Term: term, Type: raft.LogType(index % 3), Extensions: []byte{byte(term)}, Data: bytes.Repeat([]byte{byte(index)}, size)})
	}
	return made
}

func expect(t *testing.T, l *Log, want []*raft.Log) {
	t.Helper()
	var wantFirst, wantLast uint64
	if len(want) > 0 {
		wantFirst, wantLast = want[0].Index, want[len(want)-1].Index
	}
	first, _ := l.FirstIndex()
	last, _ := l.LastIndex()
	if first != wantFirst || last != wantLast {
		t.Fatalf("it has entries %d to %d, want %d to %d", first, last, wantFirst, wantLast)
	}
	var got raft.Log
	for _, entry := range want {
		check(t, l.GetLog(entry.Index, &got))
		if got.Term != entry.Term || got.Type != entry.Type || !bytes.Equal(got.Data, entry.Data) || !bytes.Equal(got.Extensions, entry.Extensions) {
			t.Fatalf("got %v, want %v", got, entry)
		}
	}
	for _, outside := range []uint64{first - 1, last + 1} {
		if err := l.GetLog(outside, &got); !errors.Is(err, raft.ErrLogNotFound) {
			t.Fatalf("entry %d, beside %d to %d: %v", outside, first, last, err)
		}
	}
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	check(t, os.WriteFile(path, change(data), 0o600))
}

func TestItAgreesWithAListThroughTrimsAndCrashes(t *testing.T) {
	t.Parallel()
	random, l := rand.New(rand.NewPCG(1, 2)), create(t, 600)
	var want []*raft.Log
	next, vote := uint64(1), uint64(0)
	for term := range uint64(400) {
		switch at, action := random.IntN(max(len(want), 1)), random.IntN(16); {
		case action == 0:
			crash(l)
			l = reopen(t, l)
		case action == 1:
			check(t, l.Close())
			l = reopen(t, l)
		case action == 2:
			vote = term
			check(t, l.SetUint64([]byte("vote"), vote))
		case action < 5 && len(want) > 0:
			check(t, l.DeleteRange(want[0].Index, want[at].Index))
			want = want[at+1:]
		case action < 7 && len(want) > 0:
			check(t, l.DeleteRange(want[at].Index, next-1))
			next, want = want[at].Index, want[:at]
		case action == 7:
			next, want = next+10, nil // as after the leader's snapshot
			fallthrough
		default:
			added := entries(next, 1+random.Uint64N(4), term, random.IntN(200))
			check(t, l.StoreLogs(added))
			next, want = next+uint64(len(added)), append(want, added...)
		}
		expect(t, l, want)
		files, err := os.ReadDir(l.dir)
		if got, _ := l.GetUint64([]byte("vote")); got != vote || len(files) != 2+len(l.segments) {
			t.Fatalf("the vote is %d, not %d, or %d segments take %d files (%v)", got, vote, len(l.segments), len(files), err)
		}
	}
	check(t, l.Close())
}

func TestATornLastWriteIsDroppedWhicheverPartIsMissing(t *testing.T) {
	t.Parallel()
	for _, segmentBytes := range []int64{1, 1 << 20} { // alone in its file, and not
		for torn := range uint64(3) {
			l, want := create(t, segmentBytes), entries(1, 5, 1, 100)
			check(t, l.StoreLogs(want[:2]))
			storeAndCrash(t, l, want[2:])
			edit(t, l.newest().path, func(data []byte) []byte {
				clear(data[l.newest().start(3+torn)+20:][:50])
				return data
			})
			l = reopen(t, l)
			if expect(t, l, want[:2+torn]); l.Dropped() < 100 {
				t.Errorf("it says that it dropped %d bytes", l.Dropped())
			}
			// What followed the tear must not come back after an entry of the same size.
			want = append(want[:2+torn], entries(3+torn, 1, 2, 100)...)
			check(t, l.StoreLog(want[2+torn]))
			crash(l)
			l = reopen(t, l)
			expect(t, l, want)
			check(t, l.Close())
		}
	}
}

func TestALastWriteCutAtAnyByteKeepsItsWholeEntries(t *testing.T) {
	t.Parallel()
	l, want := create(t, 1<<20), entries(1, 3, 1, 2)
	check(t, l.StoreLogs(want[:1]))
	storeAndCrash(t, l, want[1:])
	s := l.newest()
	whole, err := os.ReadFile(s.path)
	check(t, err)
	for cut := s.start(2); cut <= s.size(); cut++ {
		check(t, os.WriteFile(s.path, append(whole[:cut:cut], make([]byte, cut%2*100)...), 0o600)) // with zeros after, and without
		l = reopen(t, l)
		expect(t, l, want[:cut/s.ends[0]])
		crash(l)
	}
}

func TestDamageToALastWriteThatHadReturnedIsNotTakenForATear(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(data []byte, at int64) []byte{
		"a bit": func(data []byte, at int64) []byte { data[at+50] ^= 1; return data },
		"zeros": func(data []byte, at int64) []byte { clear(data[at:]); return data },
		"a cut": func(data []byte, at int64) []byte { return data[:at] },
	} {
		l, want := create(t, 1<<20), entries(1, 5, 1, 100)
		check(t, errors.Join(l.StoreLogs(want[:2]), l.StoreLogs(want[2:]), l.SetUint64([]byte("term"), 2)))
		crash(l)
		edit(t, l.newest().path, func(data []byte) []byte { return damage(data, l.newest().start(4)) })
		_, err := Open(l.dir, l.segmentBytes)
		lost, _ := errors.AsType[LostEnd](err)
		if lost.First != 4 || lost.Last != 5 {
			t.Fatalf("%s: got %v", name, err)
		}
		check(t, os.Remove(lost.Mark))
		l = reopen(t, l)
		expect(t, l, want[:3])
		check(t, l.Close())
	}
}

func TestAMarkFromBeforeATruncationProvesNothing(t *testing.T) {
	t.Parallel()
	l, want := create(t, 1<<20), entries(1, 5, 1, 100)
	check(t, l.StoreLogs(want))
	stale, err := os.ReadFile(filepath.Join(l.dir, markName))
	check(t, errors.Join(err, l.DeleteRange(3, 5)))
	crash(l)
	check(t, os.WriteFile(filepath.Join(l.dir, markName), stale, 0o600))
	l = reopen(t, l)
	expect(t, l, want[:2])
	check(t, l.Close())
}

func TestAFailedWriteThatCannotBeUndoneStopsTheLog(t *testing.T) {
	t.Parallel()
	l, want := create(t, 1<<20), entries(1, 2, 1, 100)
	check(t, l.StoreLog(want[0]))
	working := l.tail.file
	failing, err := os.Open(working.Name()) // takes neither writes nor a cut
	check(t, err)
	defer failing.Close()
	for _, l.tail.file = range []*os.File{failing, working} {
		if err := l.StoreLog(want[1]); !errors.Is(err, syscall.EIO) {
			t.Errorf("got %v", err)
		}
	}
	expect(t, l, want[:1])
	crash(l)
}

func TestDamageToAnEarlierWriteIsRefused(t *testing.T) {
	t.Parallel()
	l := create(t, 200)
	for index := uint64(1); index <= 16; index += 2 {
		check(t, l.StoreLogs(entries(index, 2, 1, 20)))
	}
	crash(l)
	for _, s := range l.segments {
		whole, err := os.ReadFile(s.path)
		check(t, err)
		whole = whole[:s.size()]
		for at := int64(0); at < s.start(min(s.next(), 15)); at += 3 {
			damaged := bytes.Clone(whole)
			damaged[at] ^= 0x10
			check(t, os.WriteFile(s.path, damaged, 0o600))
			if _, err := Open(l.dir, 200); err == nil {
				t.Fatalf("it opened with byte %d of %s changed", at, s.path)
			}
		}
		check(t, os.Remove(s.path))
		if _, err := Open(l.dir, 200); err == nil {
			t.Fatalf("it opened without %s", s.path)
		}
		check(t, os.WriteFile(s.path, whole, 0o600))
	}
	check(t, reopen(t, l).Close())
}

func TestEitherCopyOfTheManifestWillDo(t *testing.T) {
	t.Parallel()
	l := create(t, 200)
	check(t, l.Set([]byte("vote"), []byte("a")))
	spoil := func(at int) {
		edit(t, filepath.Join(l.dir, manifestName), func(data []byte) []byte { data[at]++; return data })
	}
	for _, at := range []int{10, copyBytes + 10, 10} { // each opening mends the other
		crash(l)
		spoil(at)
		l = reopen(t, l)
		if vote, _ := l.Get([]byte("vote")); string(vote) != "a" {
			t.Errorf("the vote is %q", vote)
		}
	}
	crash(l)
	spoil(10)
	spoil(copyBytes + 10)
	if _, err := Open(l.dir, 200); err == nil {
		t.Error("it opened with neither")
	}
}

// The limit binds the whole process, so this test does not run beside others.
func TestAWriteThatFailsPartWayLeavesNoTrace(t *testing.T) {
	l, want := create(t, 1<<20), entries(1, 2, 1, 100)
	check(t, l.StoreLogs(want))
	var before syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: zeroedAhead, Max: before.Max}))
	err := l.StoreLogs(entries(3, 3, 1, zeroedAhead/3))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before))
	if !errors.Is(err, syscall.EFBIG) {
		t.Fatalf("got %v", err)
	}
	expect(t, l, want)
	want = append(want, entries(3, 1, 2, zeroedAhead/3)...)
	check(t, l.StoreLog(want[2]))
	crash(l)
	l = reopen(t, l)
	expect(t, l, want)
	check(t, l.Close())
}
