package cli

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

func linesOf(t *table) []string {
	var text bytes.Buffer
	t.write(&text)
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}

func TestUsersTextCannotActOnATerminalOrBreakATable(t *testing.T) {
	table := newTable("NAME", "NOTE", "END")
	table.row("é", "a\nb\t\x1b[2J\u202e\u009b\xff", 1)
	table.row("longer", "", 2)
	want := []string{
		`NAME    NOTE                           END`,
		`é       a\nb\t\x1b[2J\u202e\u009b\xff  1`,
		`longer  -                              2`,
	}
	if diff := cmp.Diff(want, linesOf(table)); diff != "" {
		t.Error(diff)
	}
}

func TestATasksOutputKeepsOnlyItsColoursHoweverItIsSplit(t *testing.T) {
	const written = "\x1b[1;31m€\x1b[0m\tx\r\x1b[K\x1b]52;c;aGk=\x07\x1b[2J\x1b€\xff\n"
	const want = "\x1b[1;31m€\x1b[0m\tx\r\x1b[K" + `\x1b]52;c;aGk=\a\x1b[2J\x1b€\xff` + "\n"
	for size := 1; size <= len(written); size++ {
		var shown bytes.Buffer
		guard := &terminalGuard{w: &shown}
		for rest := written; rest != ""; rest = rest[min(size, len(rest)):] {
			if _, err := guard.Write([]byte(rest[:min(size, len(rest))])); err != nil {
				t.Fatal(err)
			}
		}
		if shown.String() != want {
			t.Errorf("in pieces of %d: %q", size, shown.String())
		}
	}
}

func TestJSONHasEveryFieldAndPlainNumbers(t *testing.T) {
	var got []map[string]any
	text, err := json.Marshal([]plain{
		{&stintv1.Task{ExitCode: new(int32(0)), Created: timestamppb.New(time.Unix(60, 0))}},
		{&stintv1.Task{}},
		{&stintv1.Event{Sequence: 7}},
	})
	if err != nil || json.Unmarshal(text, &got) != nil {
		t.Fatal(err, string(text))
	}
	for i, want := range []map[string]any{
		{"instance": 0.0, "exitCode": 0.0, "node": "", "gpus": []any{}, "ports": map[string]any{}, "created": "1970-01-01T00:01:00Z"},
		{"exitCode": nil, "created": nil},
		{"sequence": 7.0},
	} {
		for name, value := range want {
			if field, present := got[i][name]; !present || !cmp.Equal(field, value) {
				t.Errorf("%s is %#v in %v, want %#v", name, field, got[i], value)
			}
		}
	}
}

func TestTheQueueTreeDrawsUseIdleGuaranteeAndBorrowing(t *testing.T) {
	queue := func(path string, leaf bool, used, guarantee float64) *stintv1.Queue {
		cpus := func(n float64) map[string]float64 { return map[string]float64{"cpus": n} }
		return &stintv1.Queue{Path: path, Leaf: leaf, State: "RUNNING", Used: cpus(used), Guarantee: cpus(guarantee), Borrowed: cpus(max(0, used-guarantee)), Maximum: cpus(20)}
	}
	var drawn strings.Builder
	writeQueueTree(&drawn, []*stintv1.Queue{
		queue("root", false, 14.1, 20), queue("root.ml", false, 14, 10), queue("root.ml.train", true, 14, 10), queue("root.web", true, 0.1, 10),
	}, []string{"cpus"})
	const want = `QUEUE                                    USED  GUARANTEE  BORROWED  MAX  WAITING
root         cpus  ██████████████░░░░░░  14.1  20         -         20   -
├─ ml        cpus  ██████████▓▓▓▓······  14    10         4         20   -
│  └─ train  cpus  ██████████▓▓▓▓······  14    10         4         20   -
└─ web       cpus  █░░░░░░░░░··········  0.1   10         -         20   -
`
	if !strings.HasPrefix(drawn.String(), want) {
		t.Errorf("got\n%s", drawn.String())
	}
}

func TestPlainProgressPrintsOnlyWhatIsNew(t *testing.T) {
	var printed strings.Builder
	p := &progress{w: &printed}
	p.show("job", 0, 2, "0: working", "1: waiting")
	p.show("job", 0, 2, "0: working", "1: waiting")
	p.show("job", 1, 2, "0: done", "1: waiting", "")
	if want := "job\n0: working\n1: waiting\n0: done\n"; printed.String() != want {
		t.Errorf("got %q", printed.String())
	}
}

func TestAServiceIsJudgedByEachInstancesLatestTasks(t *testing.T) {
	for history, want := range map[string]string{
		"RUNNING":                                      "up",
		"FAILED:exited FAILED:exited RUNNING":          "up",
		"KILLED:killed":                                "up",
		"PENDING":                                      "coming",
		"FAILED:exited STARTING":                       "coming",
		"FAILED:exited KILLED:preempted PENDING":       "coming",
		"FAILED:exited FINISHED:exited THROTTLED":      "failed",
		"FAILED:unhealthy STARTING":                    "failed",
		"KILLED:drained FAILED:start-failed THROTTLED": "failed",
	} {
		tasks := taskSet{}
		for i, word := range strings.Fields(history) {
			state, reason, _ := strings.Cut(word, ":")
			id := []string{"t9", "t10", "t11"}[i]
			tasks[id] = &stintv1.Task{Id: id, State: state, Reason: reason}
		}
		got := "coming"
		if up, failed := judgeService(tasks); failed != nil {
			got = "failed"
		} else if up {
			got = "up"
		}
		if got != want {
			t.Errorf("%s: %s, want %s", history, got, want)
		}
	}
}
