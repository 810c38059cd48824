package protocol

import (
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"os"
	"reflect"
	"syscall"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/progress"
	"github.com/stint-scheduler/stint/internal/testing/filltest"
)

var create = flag.Bool("create", false, "write the fixtures that are missing; existing ones are never rewritten")

var (
	program   = Program{Argv: []string{"run", "\xff"}, Env: []string{"A=1"}, User: &User{UID: 1000, GID: 100, Groups: []uint32{7}}}
	group     = cgroup.Group{Dirs: map[string]string{"cpu": "/g/a"}, Unified: "/g/a", Others: []string{"/h/a"}}
	container = &Container{Runtime: "/sbin/runc", Image: "/i", Pins: []Pin{{"/data", true}}, Root: User{UID: 1000, GID: 100}, StopSignal: 3}
	denied    = []cgroup.Device{{Major: 195, Minor: 1}}
	config    = job.Config{
		Scheduling: job.Scheduling{Tier: job.Revocable, TimeLimit: time.Hour},
		Template: job.Template{
			Resources: resource.Quantities{resource.CPUs: 500, resource.Mem: resource.One}, CPUCap: true, MaxProcesses: 9,
			Logs: job.Logs{Files: 3, FileBytes: 1024}, KillGrace: time.Second, AtMostOnce: true, LostAfter: time.Minute,
		},
	}
	launch = Launch{
		Assignment: Assignment{ID: "a", Job: "shop/prod/web", Instance: 2, Config: config, Ports: []uint32{80}, GPUs: []int{1}},
		Plan: job.Plan{MaxFailures: 1, MaxRunning: 2, Grace: time.Second, HelperBytes: 1 << 20, Processes: []job.Process{
			{Name: "first", Command: job.Command{Args: program.Argv}},
			{Name: "last", Phase: job.Final, After: []int{0}, Sidecar: true, Repeats: true, MaxFailures: 3, Pause: time.Second, Silent: true},
		}},
		Env: program.Env, User: program.User, Container: container, Denied: denied, View: &View{Kept: []string{"/tmp/a"}},
	}
	start  = &Start{Main: proc.ID{PID: 42, Start: 4200}, UnixMilli: 1_800_000_000_000, Uptime: 42 * time.Second}
	ending = &Ending{Reason: job.ReasonTimeLimit, Message: "too long", KillAt: 2 * time.Hour}
	exit   = &Exit{Reason: job.ReasonTimeLimit, Code: 143, Message: "too long", UnixMilli: 1_800_003_600_000}
	status = Status{ID: "a", Start: start, Exit: exit, Group: group, Mark: 77, Image: "/i"}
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

func wantMessages(t *testing.T, name string, messages ...any) {
	decoder := decoding().NewDecoder(bytes.NewReader(fixture(t, name, messages...)))
	for _, want := range messages {
		got := reflect.New(reflect.TypeOf(want).Elem()).Interface()
		check(t, decoder.Decode(got))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

// shared returns the messages that are the same in both versions, with a request in its place.
func shared(version int, request any) []any {
	return []any{
		&Hello{Version: version, Build: "b", LeasesFrom: time.Second, Command: &Command{Task: "a", Program: program, BeforeStart: true, Terminal: true}},
		&Welcome{Version: version, Refusal: "no", PID: 9, Cgroups: cgroup.Tree{Root: group, Path: "p", Unenforced: []string{"x"}}, Tasks: []Status{status}},
		request,
		&status,
		&Result{Code: 3, NotRunning: true, Error: "e"},
	}
}

var stop = &Stop{ID: "a", Grace: time.Second, Reason: job.ReasonKilled, Message: "m"}

func TestMessagesOfVersion1StillRead(t *testing.T) {
	// A keeper of that version is sent no Start.
	type request struct {
		Stop       *Stop         `cbor:"2,keyasint"`
		LeasesFrom time.Duration `cbor:"3,keyasint"`
	}
	wantMessages(t, "messages-v1.cbor", shared(1, &request{stop, time.Minute})...)
}

func TestMessagesOfVersion2StillRead(t *testing.T) {
	wantMessages(t, "messages-v2.cbor",
		shared(2, &Request{Start: &launch, Stop: stop, LeasesFrom: time.Minute, Edit: &Edit{ID: "a", TimeLimit: time.Hour}, Adopt: "a"})...)
}

// The library drops a field in silence if an embedded struct's number is taken.
func TestEveryFieldOfEveryMessageSurvives(t *testing.T) {
	for _, want := range []any{new(Hello), new(Welcome), new(Request), new(Status), new(Result), new(Record)} {
		filltest.Fill(reflect.ValueOf(want).Elem())
		data, err := cbor.Marshal(want)
		got := reflect.New(reflect.TypeOf(want).Elem()).Interface()
		check(t, errors.Join(err, decoding().Unmarshal(data, got)))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestRecordOfVersion1ReadsAsOneOfToday(t *testing.T) {
	dir := DirV1(t.TempDir())
	check(t, os.Mkdir(dir.Records(), 0o700))
	check(t, os.WriteFile(dir.Record("a"), fixture(t, "record-v1.cbor"), 0o600))
	got, err := dir.ReadRecord("a")
	check(t, err)
	want := Record{
		Version: 1, Boot: "boot", Group: group, Mark: 77, Start: start, Ending: ending, Code: new(0), Exit: exit,
		Launch: Launch{
			Assignment: Assignment{ID: "a", Config: config}, Env: program.Env, User: program.User, Denied: denied,
			Container: &Container{Runtime: "/sbin/runc", Image: "/i"},
			Plan:      job.Plan{MaxFailures: 1, Grace: time.Second, Processes: []job.Process{{Command: job.Command{Args: program.Argv}, MaxFailures: 1}}},
		},
		Runs: []progress.Run{{State: progress.Finished, Leader: start.Main, Ended: start.Uptime}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWhatAnAgentOfVersion1KeptOfATaskStillReads(t *testing.T) {
	got := launchV1{Meta: fixture(t, "task-v1.json"), Supervised: true, Limits: cgroup.Limits{MilliCPUs: 500, MemoryBytes: 288 << 20}}.translate("t7")
	want := Assignment{ID: "t7", Job: "shop/prod/web", Instance: 2, Ports: []uint32{20000}, Config: job.Config{Template: job.Template{
		Resources: resource.Quantities{resource.CPUs: 500, resource.Mem: 256 * resource.One, resource.Disk: resource.One}, Ports: []string{"http"},
		Health: &job.Health{
			HTTP: "/healthz", Port: "http", Command: job.Command{Shell: "sh", Args: []string{"a"}}, Grace: 1, Interval: 2, Timeout: 3, Failures: 4, Successes: 5,
		},
	}}}
	if diff := cmp.Diff(want, got.Assignment); diff != "" || got.Plan.IsPlain() {
		t.Errorf("%s\nthe plan is %+v", diff, got.Plan)
	}
}

func TestRecordOfVersion2ReadsWhereverItIsCutShort(t *testing.T) {
	running, failed := progress.Run{State: progress.Running, Leader: start.Main}, progress.Run{State: progress.Failed, Failures: 1, Code: 3, Ended: time.Hour}
	late := &Ending{Reason: job.ReasonTimeLimit, Message: "too long", KillAt: 2 * time.Hour, Stage: Finalizing}
	whole := Record{Version: 2, Launch: launch, Boot: "boot", Group: group, Mark: 77}
	data := fixture(t, "record-v2.cbor", whole, Record{Start: start, Step: &Step{Run: running}}, Record{Edit: &Edit{ID: "a"}},
		Record{Step: &Step{Run: failed}}, Record{Ending: late, Code: new(3)}, Record{Exit: exit})
	stages := []Record{{Launch: Launch{Assignment: Assignment{ID: "a"}}}}
	for _, part := range []func(){
		func() { whole.Runs = make([]progress.Run, 2) },
		func() { whole.Start, whole.Runs = start, []progress.Run{running, {}} },
		func() { whole.Launch.Config.TimeLimit = 0 },
		func() { whole.Runs = []progress.Run{failed, {}} },
		func() { whole.Ending, whole.Code = late, new(3) },
		func() { whole.Exit = exit },
	} {
		part()
		stages = append(stages, whole)
	}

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

func TestAPartThatTheDiskCutsShortHidesNoLaterOne(t *testing.T) {
	dir := Dir(t.TempDir())
	check(t, errors.Join(os.Mkdir(dir.Records(), 0o700), dir.CreateRecord(Record{Launch: launch})))
	info, err := os.Stat(dir.Record("a"))
	var own syscall.Rlimit
	check(t, errors.Join(err, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &own)))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(info.Size()) + 5, Max: own.Max}))
	cutShort := dir.AppendRecord("a", Record{Ending: ending})
	check(t, errors.Join(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &own), dir.AppendRecord("a", Record{Exit: exit})))
	if got, err := dir.ReadRecord("a"); cutShort == nil || err != nil || !reflect.DeepEqual(got.Exit, exit) {
		t.Errorf("after %v, the exit reads as %+v (%v)", cutShort, got.Exit, err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
