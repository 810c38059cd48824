package replica

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
)

// A limit on file size fails writes as a full disk does, and needs no root. It
// binds the whole process, so this test does not run beside others.
func TestAFullDiskIsReportedAndOutlived(t *testing.T) {
	config := loneConfig(t.TempDir())
	config.ElectionTimeout = DefaultElectionTimeout / 10
	r := openLeading(t, config)
	var before syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 2 << 20, Max: before.Max}))
	var (
		acknowledged int
		err          error
	)
	for ; acknowledged < 100; acknowledged++ {
		if err = r.Do(t.Context(), note(fmt.Sprint(acknowledged), 100<<10)); err != nil {
			break
		}
	}
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before))
	if !errors.Is(err, ErrUnknownOutcome) || !strings.Contains(err.Error(), "free some space") {
		t.Fatalf("after %d writes got %v", acknowledged, err)
	}
	trio{r}.write(t, "recovered")
	check(t, r.Close())
	view := openLeading(t, config).View()
	if !hasNote(view, fmt.Sprint(acknowledged-1)) || hasNote(view, fmt.Sprint(acknowledged)) || !hasNote(view, "recovered") {
		t.Error("the disk does not hold just what was acknowledged")
	}
}

// It is not parallel either.
func TestEntriesThatReplaceOthersWaitForRoom(t *testing.T) {
	s, err := openStorage(t.Context(), t.TempDir(), defaultSnapshotAfter, slog.New(slog.DiscardHandler), func(err error) { t.Error(err) })
	check(t, err)
	defer s.Close()
	check(t, s.StoreLogs([]*raft.Log{{Index: 1, Term: 1}, {Index: 2, Term: 1}}))
	var before syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: before.Max}))
	defer syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before) //nolint:errcheck // it is checked below

	check(t, s.DeleteRange(2, 2))
	stored := make(chan error)
	go func() { stored <- s.StoreLog(&raft.Log{Index: 2, Term: 2, Data: make([]byte, 2<<20)}) }()
	eventually(t, "the write has failed", func() bool { return s.trouble() != nil })
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before))
	check(t, <-stored)
	var entry raft.Log
	if check(t, s.GetLog(2, &entry)); entry.Term != 2 || s.trouble() != nil {
		t.Errorf("entry 2 is of term %d, and the disk's trouble is %v", entry.Term, s.trouble())
	}
}
