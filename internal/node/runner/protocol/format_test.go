package protocol

import (
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
)

var create = flag.Bool("create", false, "write the fixtures that are missing; existing ones are never rewritten")

var (
	program = Program{Argv: []string{"run", "\xff"}, Env: []string{"A=1"}, User: &User{UID: 1000, GID: 100, Groups: []uint32{7}}}
	group   = cgroup.Group{Dirs: map[string]string{"cpu": "/g/a"}, Unified: "/g/a", Others: []string{"/h/a"}}
	launch  = Launch{
		ID: "a", Program: program, Container: &Container{Runtime: "/sbin/runc", Image: "/i", Pins: []string{"/data"}},
		Limits: cgroup.Limits{MilliCPUs: 500, CPUCap: true, Revocable: true, MemoryBytes: 1 << 20, Processes: 9},
		Denied: []cgroup.Device{{Major: 195, Minor: 1}}, Logs: job.Logs{Files: 3, FileBytes: 1024},
		KillGrace: time.Second, TimeLimit: time.Hour, Lease: time.Minute, Meta: []byte("meta"),
	}
	start  = &Start{Main: proc.ID{PID: 42, Start: 4200}, UnixMilli: 1_800_000_000_000, Uptime: 42 * time.Second}
	ending = &Ending{Reason: job.ReasonTimeLimit, Message: "too long", KillAt: 2 * time.Hour}
	exit   = &Exit{Reason: job.ReasonTimeLimit, Code: 143, Message: "too long", UnixMilli: 1_800_003_600_000}
	status = Status{ID: "a", Meta: []byte("meta"), Start: start, Exit: exit, Group: group, Mark: 77, Image: "/i"}
)

func fixture(t *testing.T, name string, values ...any) []byte {
	path := "testdata/" + name
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && *create {
		var buffer bytes.Buffer
		for _, value := range values {
			check(t, cbor.NewEncoder(&buffer).Encode(value))
		}
		data, err = buffer.Bytes(), os.WriteFile(path, buffer.Bytes(), 0o644)
	}
	check(t, err)
	return data
}

func TestMessagesOfVersion1StillRead(t *testing.T) {
	messages := []any{
		&Hello{Version: 1, Build: "b", LeasesFrom: time.Second, Command: &Command{Task: "a", Program: program, BeforeStart: true, Terminal: true}},
		&Welcome{Version: 1, Refusal: "no", PID: 9, Cgroups: cgroup.Tree{Root: group, Path: "p", Unenforced: []string{"x"}}, Tasks: []Status{status}},
		&Request{Start: &launch, Stop: &Stop{ID: "a", Grace: time.Second, Reason: job.ReasonKilled, Message: "m"}, LeasesFrom: time.Minute},
		&status,
		&Result{Code: 3, NotRunning: true, Error: "e"},
	}
	decoder := decoding().NewDecoder(bytes.NewReader(fixture(t, "messages-v1.cbor", messages...)))
	for _, want := range messages {
		got := reflect.New(reflect.TypeOf(want).Elem()).Interface()
		check(t, decoder.Decode(got))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestRecordOfVersion1ReadsWhereverItIsCutShort(t *testing.T) {
	first := Record{Version: 1, Launch: launch, Boot: "boot", Group: group, Mark: 77}
	data := fixture(t, "record-v1.cbor", first, Record{Start: start}, Record{Ending: ending, Code: new(0)}, Record{Exit: exit})
	stages := []Record{{Launch: Launch{ID: "a"}}, first, first, first, first}
	for i := 2; i < len(stages); i++ {
		stages[i].Start = start
	}
	stages[3].Ending, stages[3].Code = ending, new(0)
	stages[4].Ending, stages[4].Code, stages[4].Exit = ending, new(0), exit

	dir := Dir(t.TempDir())
	check(t, os.Mkdir(dir.Records(), 0o700))
	stage := 0
	for length := range len(data) + 1 {
		_ = os.Remove(dir.Record("a"))
		check(t, os.WriteFile(dir.Record("a"), data[:length], 0o600))
		got, err := dir.RecoverRecord("a")
		check(t, err)
		if stage+1 < len(stages) && reflect.DeepEqual(got, stages[stage+1]) {
			stage++
		} else if !reflect.DeepEqual(got, stages[stage]) {
			t.Fatalf("cut at %d: %s", length, cmp.Diff(stages[stage], got))
		}
		check(t, dir.AppendRecord("a", Record{Exit: exit}))
		if got, _ := dir.RecoverRecord("a"); !reflect.DeepEqual(got.Exit, exit) {
			t.Fatalf("cut at %d, a later part is lost", length)
		}
	}
	if stage != len(stages)-1 {
		t.Errorf("the whole record reads only to part %d", stage)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
