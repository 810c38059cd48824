//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestANewServerLeavesNoTokenInTheJournal(t *testing.T) {
	t.Parallel()
	admin := NewDev(t)
	journal, err := os.Create(filepath.Join(t.TempDir(), "journal"))
	var stat syscall.Stat_t
	if err != nil || syscall.Fstat(int(journal.Fd()), &stat) != nil {
		t.Fatal(err)
	}
	defer journal.Close()
	server := &Machine{Cmd: Command(t, "server", "--data-dir", admin.Dir, "--listen", "127.0.0.1:0")}
	server.Env, server.Stdout, server.Stderr = append(os.Environ(), fmt.Sprintf("JOURNAL_STREAM=%d:%d", stat.Dev, stat.Ino)), journal, journal
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	defer server.Stop(syscall.SIGTERM)
	Eventually(t, func() error {
		if text, _ := os.ReadFile(journal.Name()); !strings.Contains(string(text), "stint server join-token") || strings.Contains(string(text), "stint-join-") {
			return fmt.Errorf("the journal has:\n%s", text)
		}
		return nil
	})
	wantText(t, admin.Run("server", "join-token"), "stint-join-")
}
