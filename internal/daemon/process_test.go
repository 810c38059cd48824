package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestADaemonThatDidNotStartIsReportedWithItsCause(t *testing.T) {
	for log, want := range map[string]string{
		"level=INFO msg=earlier\nstint: it belongs to server vm\n{\"error\":\"refused\"}\n": "did not start: it belongs to server vm (see ",
		"stint: unknown flag\n": "did not start: unknown flag (see ",
	} {
		p := &process{name: "server-1", logPath: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
		if err := os.WriteFile(p.logPath, []byte(log), 0o600); err != nil {
			t.Fatal(err)
		}
		close(p.exited)
		if err := p.awaitReady(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after the log %q: got %v, want %q", log, err, want)
		}
	}
}
