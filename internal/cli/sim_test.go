package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const smallScenario = `kind: scenario
nodes: [{name: n, resources: {cpus: 2, mem: 1GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/fits, command: work}, runsFor: 1m}
  - {at: 1s, apply: {kind: batch, job: ann/dev/huge, resources: {cpus: 3}, command: work}}
  - {at: 2s, kill: ann/dev/absent}
`

func simulateText(text string, args ...string) (code int, stdout, stderr string) {
	var out, messages bytes.Buffer
	code = Main(append([]string{"sim"}, args...), strings.NewReader(text), &out, &messages)
	return code, out.String(), messages.String()
}

func TestSimPrintsItsSummaryAndWritesItsFiles(t *testing.T) {
	events, report := filepath.Join(t.TempDir(), "events"), filepath.Join(t.TempDir(), "report")
	code, stdout, stderr := simulateText(smallScenario, "-", "--events", events, "--report", report)
	if code != 0 || !strings.Contains(stdout, "1 impossible job:\n  ann/dev/huge: ") || !strings.Contains(stderr, ":6: at 2s, kill ann/dev/absent was refused") {
		t.Errorf("exit code %d, with\n%s\n%s", code, stdout, stderr)
	}
	for path, want := range map[string]string{events: `"state":"FINISHED"`, report: "<svg"} {
		if content, err := os.ReadFile(path); err != nil || !bytes.Contains(content, []byte(want)) {
			t.Errorf("%s lacks %s: %v", path, want, err)
		}
	}
	_, stdout, _ = simulateText(smallScenario, "-", "-o", "json")
	var summary struct{ Refused, Impossible []any }
	if err := json.Unmarshal([]byte(stdout), &summary); err != nil || len(summary.Refused) != 1 || len(summary.Impossible) != 1 {
		t.Errorf("%v: %s", err, stdout)
	}
}

func TestSimRefusesBadInputAndLeavesFilesAlone(t *testing.T) {
	file := filepath.Join(t.TempDir(), "scenario.yaml")
	if err := os.WriteFile(file, []byte(smallScenario), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		stdin string
		args  []string
		code  int
		want  string
	}{
		{"; MaxProcs: 4\n1 2 3\n", []string{"-", "--events", file}, 1, "stdin:2: "},
		{"name,cpu_milli\na,1\n", []string{"-"}, 1, "--nodes"},
		{"", []string{file, "--fill"}, 1, "--fill is for openb"},
		{"", []string{file, "--ordering", "lifo"}, 2, "default, fifo or fair"},
		{"", []string{file, "--shuffle", "1"}, 2, "go with --fill"},
		{"", []string{file, "--report", file}, 2, "would be overwritten"},
	} {
		if code, _, stderr := simulateText(test.stdin, test.args...); code != test.code || !strings.Contains(stderr, test.want) {
			t.Errorf("%v: exit code %d and %q; want %d and %q", test.args, code, stderr, test.code, test.want)
		}
	}
	if content, _ := os.ReadFile(file); string(content) != smallScenario {
		t.Error("the file was overwritten")
	}
}
