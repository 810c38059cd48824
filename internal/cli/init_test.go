package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/format/spec"
)

func TestInitWritesTheExamplesAndReplacesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	if code, _, stderr := invoke("init", "--examples"); code != 0 {
		t.Fatal(stderr)
	}
	if set, err := spec.Read([]string{"examples/quickstart"}, nil); err != nil || len(set.Documents) == 0 {
		t.Errorf("read %v, %v", set, err)
	}
	const edited = "examples/quickstart/shop.yaml"
	if err := os.WriteFile(edited, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	code, _, stderr := invoke("init", "--examples")
	if text, _ := os.ReadFile(edited); code != 1 || !strings.Contains(stderr, "exists already") || string(text) != "mine" {
		t.Errorf("exit code %d, %s, and the file holds %s", code, stderr, text)
	}
	if code, _, _ := invoke("init", "--examples", "--kind", "cron", "other"); code != 2 {
		t.Errorf("with --kind, exit code %d", code)
	}
}
