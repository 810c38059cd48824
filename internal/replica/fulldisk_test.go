package replica

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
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
