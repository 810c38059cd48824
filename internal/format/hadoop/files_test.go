package hadoop

import (
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/textfile"
	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func publicFile(t *testing.T, name string) []byte {
	return must(textfile.ReadFile(filepath.Join(sharedtest.Path(t, "capacity-scheduler"), name), MaxSize))
}

func publicTree(t *testing.T, name string) *queue.Tree {
	return must(queue.Build(must(Read(name, publicFile(t, name))).Config))
}

func publicRows(t *testing.T, name string) (rows [][]string) {
	for line := range strings.Lines(string(publicFile(t, name))) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return rows[1:]
}

// checkRow compares path, guarantee, maximum and state.
func checkRow(t *testing.T, file, label string, row []string) {
	t.Helper()
	tree := publicTree(t, file)
	q := tree.Get(row[0])
	if q == nil {
		t.Fatalf("%s has no %s", file, row[0])
	}
	near := func(got queue.Decimal, want string) bool {
		if want == "-" || got == queue.Unknown {
			return want == "-" && got == queue.Unknown
		}
		return math.Abs(float64(got)/float64(queue.Whole)-must(strconv.ParseFloat(want, 64))) <= 0.001
	}
	if got := tree.Percentages(label, nil)[q.Index]; !near(got.Guarantee, row[1]) || !near(got.Max, row[2]) || q.Stopped != (row[3] == "STOPPED") {
		t.Errorf("%s %s: got %v, stopped %v; want %v", file, label, got, q.Stopped, row)
	}
}

func TestRealFilesGiveYARNsShares(t *testing.T) {
	causes := map[string]string{"no-queues": "root.queues is not set", "malformed-xml": "malformed XML", "out-of-range": "out of range", "sum": "sum to"}
	queues := map[string]int{}
	for _, row := range publicRows(t, "expected.tsv") {
		if row[1] != "INVALID" {
			queues[row[0]]++
			checkRow(t, row[0], "", row[1:])
			continue
		}
		kind, _, _ := strings.Cut(row[2], ":")
		if _, err := Read(row[0], publicFile(t, row[0])); err == nil || !strings.Contains(err.Error(), causes[kind]) {
			t.Errorf("%s: got %v, want %s", row[0], err, row[2])
		}
	}
	for file, want := range queues {
		tree := publicTree(t, file)
		if got := len(tree.Queues()); got != want {
			t.Errorf("%s has %d queues, want %d", file, got, want)
		}
		checkExport(t, tree)
	}
	for _, row := range publicRows(t, "expected-labels.tsv") {
		checkRow(t, row[0], row[1], row[2:])
	}
}

func TestEveryKindOfCapacityCanGiveTheSameShares(t *testing.T) {
	cluster := must(resource.ParseQuantities("cpus:32;mem:32G;disk:1T;ports:1000"))
	for _, file := range []string{"hadoop-test-percent", "hadoop-test-weights", "hadoop-test-absolute", "hadoop-doc-vectors"} {
		tree := publicTree(t, file+".properties")
		var got []string
		for _, leaf := range tree.Leaves() {
			got = append(got, tree.Percentages("", cluster)[leaf.Index].Guarantee.String())
		}
		if strings.Join(got, " ") != "12.5 6.25 6.25 37.5 37.5" {
			t.Errorf("%s gives %v", file, got)
		}
		checkExport(t, tree)
	}
}
