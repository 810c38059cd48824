package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/format/spec"
)

// invoke runs a command line in this process.
func invoke(args ...string) (code int, stdout, stderr string) {
	var out, errOut bytes.Buffer
	code = Main(args, strings.NewReader(""), &out, &errOut)
	return code, out.String(), errOut.String()
}

func TestWrongUsageExitsWithTwoAndFailureWithOne(t *testing.T) {
	t.Setenv("STINT_CONFIG", filepath.Join(t.TempDir(), "absent.yaml"))
	for _, c := range []struct {
		line    string
		code    int
		message string
	}{
		{"aply", 2, "did you mean `stint apply`"},
		{"job kil", 2, "did you mean `stint job kill`"},
		{"job stop a/b/c", 2, "did you mean `stint job kill`"},
		{"status --nonsense", 2, "unknown flag"},
		{"status -o yaml", 2, "use text or json"},
		{"status extra", 2, `unexpected argument "extra"`},
		{"job scale a/b/c", 2, "COUNT is missing"},
		{"run", 2, "COMMAND is missing"},
		{"run --time-limit 5 true", 2, "give it a unit"},
		{"dev --isolation off --help", 2, "use auto or none"},
		{"logs", 2, "name either a job"},
		{"apply --detach --wait f.yaml", 2, "none of the others"},
		{"completion nonsense", 2, "unknown command"},
		{"apply absent\x1b.yaml", 1, `absent\x1b.yaml: no such file`},
		{"status", 1, "absent.yaml"},
	} {
		code, stdout, stderr := invoke(strings.Fields(c.line)...)
		if code != c.code || stdout != "" || !strings.Contains(stderr, c.message) {
			t.Errorf("stint %s: exit code %d, stdout %q, stderr %q; want %d and %q", c.line, code, stdout, stderr, c.code, c.message)
		}
	}
}

func TestTheVersionIsAlsoAFlag(t *testing.T) {
	if code, stdout, _ := invoke("--version"); code != 0 || stdout != "stint version "+version()+"\n" {
		t.Errorf("exit code %d, stdout %q", code, stdout)
	}
}

func TestInitWritesValidDocumentsAndReplacesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, kind := range spec.Kinds() {
		if code, _, stderr := invoke("init", "--kind", kind, kind+".yaml"); code != 0 {
			t.Fatal(stderr)
		}
	}
	if set, err := spec.Read([]string{"."}, nil); err != nil || len(set.Documents) != len(spec.Kinds()) {
		t.Errorf("read %v, %v", set, err)
	}
	code, _, _ := invoke("init", "cron.yaml")
	if text, _ := os.ReadFile("cron.yaml"); code != 1 || !bytes.Contains(text, []byte("kind: cron")) {
		t.Errorf("exit code %d, and the file holds %s", code, text)
	}
}

func TestSchemaIsJSONWithEveryKind(t *testing.T) {
	_, stdout, _ := invoke("schema")
	var schema struct {
		Definitions map[string]struct{ Properties map[string]any }
	}
	if err := json.Unmarshal([]byte(stdout), &schema); err != nil {
		t.Fatal(err)
	}
	for _, kind := range spec.Kinds() {
		if schema.Definitions[kind].Properties["kind"] == nil {
			t.Errorf("%s is not described", kind)
		}
	}
}
