package thermos

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/node/runner/progress"
	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

// proc is a process that runs again at once. Each of more is a field.
func proc(name, line string, more ...string) string {
	return fmt.Sprintf(`{%s}`, strings.Join(append([]string{fmt.Sprintf(`"name": %q, "cmdline": %q, "min_duration": 0`, name, line)}, more...), ","))
}

// task is a task's fields. Each part is a process, or else a field.
func task(parts ...string) string {
	isField := func(part string) bool { return part[0] == '"' }
	fields := slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return !isField(part) })
	return `"task": {` + strings.Join(append(fields, `"processes": [`+strings.Join(slices.DeleteFunc(parts, isField), ",")+`]`), ",") + `}`
}

func document(fields ...string) string { return "{" + strings.Join(fields, ",") + "}" }

func order(chains ...string) string {
	for i, chain := range chains {
		chains[i] = `{"order": ["` + strings.ReplaceAll(chain, " ", `","`) + `"]}`
	}
	return `"constraints": [` + strings.Join(chains, ",") + `]`
}

var oneProcess = task(proc("p", "work"))

func install(t *testing.T, text string, ports ...string) *stintv1.JobSpec {
	t.Helper()
	spec := &stintv1.JobSpec{Job: "www/prod/app", Ports: ports}
	if err := Install(spec, text); err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return spec
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %#v, want %#v", what, got, wanted)
	}
}

func TestRealPayloadsAreAcceptedAndReadBackAsSent(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(sharedtest.Path(t, "aurora/thermos"), "*.json"))
	if len(files) == 0 {
		t.Fatal("there are no payloads")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		spec := install(t, string(text))
		back, _ := Payload(spec)
		want(t, file, back, string(text))
		want(t, file+" is checked without a health port", spec.GetHealth(), nil)
	}
}

func TestWhatClientsSendByDefaultIsAccepted(t *testing.T) {
	for _, text := range []string{
		document(task(proc("p", "work", `"Final": false`), `"constraints": null`, `"resources": {}`)),
		document(task(proc("p", "work"), `"constraints": [{}]`, `"user": "www"`, `"max_failures": "2"`, `"finalization_wait": 30.0`)),
		document(task(proc("p", "work", `"daemon": 1`), proc("last", "tidy", `"final": true`), order("p last"))),
		document(oneProcess, `"executor_config": {"name": "AuroraExecutor", "data": ""}`, `"metadata": []`, `"tier": "preferred"`,
			`"announce": {"primary_port": "http", "portmap": {"aurora": "{{primary_port}}"}}`, `"lifecycle": {}`,
			`"health_check_config": {"endpoint": "/health", "type": "http", "min_consecutive_successes": 1, "health_checker": {"http": {}}}`),
		"\uFEFF" + document(task(proc("p", `awk '{{print $1}}'; docker inspect -f {{.State}}`))) + "\r\n",
	} {
		install(t, text)
	}
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	a, b := proc("a", "work"), proc("b", "work")
	for _, c := range []struct{ text, field, words string }{
		{`{"task": `, "", "not JSON"},
		{`[]`, "", "JSON object"},
		{document(oneProcess, `"contact": "`+strings.Repeat("x", job.MaxConfigBytes)+`"`), "", "limit"},
		{`{}`, "task.processes", "0 processes"},
		{document(oneProcess, `"sidecars": [1]`), "sidecars", "not a field"},
		{document(task(proc("a", "work", `"deamon": true`))), "task.processes[0].deamon", "not a field"},
		{document(task(proc("a", "work", `"daemon": 2`))), "task.processes[0].daemon", "true, false"},
		{document(task(proc("a", "work", `"max_failures": -1`))), "task.processes[0].max_failures", "from 0"},
		{document(task(a, `"max_concurrency": 1.5`)), "task.max_concurrency", "whole"},
		{document(task(`{"name": "a"}`)), "task.processes[0].cmdline", "missing"},
		{document(task(`{"name": "a", "cmdline": "\u0000"}`)), "task.processes[0].cmdline", "NUL"},
		{document(task(proc("../a", "work"))), "task.processes[0].name", "without '/'"},
		{document(task(a, a)), "task.processes[1].name", "its own"},
		{document(task(a, `"user": "root"`)), "task.user", "role, www"},
		{document(task(a, order("a c"))), "task.constraints[0].order[1]", `"c"`},
		{document(task(a, b, proc("c", "work"), order("a b", "b c b"))), "task.constraints", "b after c after b"},
		{document(task(proc("a", "work", `"daemon": true`), b, order("a b"))), "task.constraints[0].order[1]", "daemon"},
		{document(task(proc("a", "work", `"ephemeral": true`), b, order("a b"))), "task.constraints[0].order[1]", "ephemeral"},
		{document(task(proc("a", "work", `"final": true`), b, order("a b"))), "task.constraints[0].order[1]", "final"},
		{document(task(proc("a", "echo {{mesos.rack}}"))), "task.processes[0].cmdline", "{{mesos.rack}}"},
		{document(task(proc("a", "echo {{thermos.ports[a b]}}"))), "task.processes[0].cmdline", "port name"},
		{document(task(proc("a", strings.Repeat("{{role}}", 5000))), `"role": "`+strings.Repeat("x", 100<<10)+`"`), "task.processes[0].cmdline", "longer"},
		{document(task(proc("a", "work", `"logger": {"destination": "syslog"}`))), "task.processes[0].logger.destination", "console"},
		{document(oneProcess, `"announce": {"zk_path": "/x"}`), "announce.zk_path", "ZooKeeper"},
		{document(oneProcess, `"announce": {"portmap": {"a": "b", "b": "a"}}`), "announce.portmap.a", "cycle"},
		{document(oneProcess, `"announce": {"portmap": {"a": 70000}}`), "announce.portmap.a", "65535"},
		{document(oneProcess, `"health_check_config": {"health_checker": {"grpc": {}}}`), "health_check_config.health_checker.grpc", "not a field"},
		{document(oneProcess, `"health_check_config": {"health_checker": {"shell": {}}}`), "health_check_config.health_checker.shell.shell_command", "missing"},
		{document(oneProcess, `"lifecycle": {"http": {"shutdown_endpoint": "@elsewhere/"}}`), "lifecycle.http.shutdown_endpoint", "path"},
	} {
		spec := &stintv1.JobSpec{Job: "www/prod/app"}
		refused, ok := errors.AsType[*refusal.Error](Install(spec, c.text))
		if !ok || refused.Field != c.field || !strings.Contains(refused.Message, c.field) || !strings.Contains(refused.Message, c.words) {
			t.Errorf("%.200s\ngot %+v, want %s refused with %q", c.text, refused, c.field, c.words)
		}
		want(t, "the job is unchanged", proto.Equal(spec, &stintv1.JobSpec{Job: "www/prod/app"}), true)
	}
}

func TestAJobGetsThePortsThatOnlyItsPayloadNames(t *testing.T) {
	text := document(task(proc("p", "serve {{thermos.ports[web]}} {{thermos.ports[debug]}} {{thermos.ports[tls]}} {{thermos.ports[admin]}}")),
		`"announce": {"portmap": {"web": "aurora", "aurora": "http", "tls": 443}}`)
	want(t, "ports", strings.Join(install(t, text, "debug", "spare").GetPorts(), " "), "debug spare admin http")
}

func TestHealthKillGraceAndLogsFollowThePayload(t *testing.T) {
	text := document(
		task(proc("p", "work", `"logger": {"mode": "rotate", "rotate": {"log_size": 4096, "backups": 2}}`), `"finalization_wait": 600`),
		`"health_check_config": {"initial_interval_secs": 2.5, "interval_secs": 3, "max_consecutive_failures": 2, "min_consecutive_successes": 4}`,
		`"lifecycle": {"http": {"graceful_shutdown_wait_secs": 20}}`)
	spec := install(t, text, "health")
	h := spec.GetHealth()
	want(t, "health", fmt.Sprint(h.GetGrace().AsDuration(), h.GetInterval().AsDuration(), h.GetFailures(), h.GetSuccesses()), "2.5s 3s 3 4")
	want(t, "kill grace", spec.GetKillGrace().AsDuration(), time.Minute+25*time.Second+2*lifecycleTimeout+slack)
	want(t, "logs", fmt.Sprint(spec.GetLogs().GetFiles(), spec.GetLogs().GetFileBytes()), "3 4096")
	want(t, "kill grace without the port", install(t, text).GetKillGrace().AsDuration(), time.Minute+slack)
}

// FuzzInstall holds that a payload is refused, or else can be run to its end.
func FuzzInstall(f *testing.F) {
	f.Add(document(task(proc("a", "x {{thermos.ports[p]}} {{&q}} {{name}}"), proc("b", "{{role}}", `"ephemeral": 1`), proc("c", "z", `"final": true`),
		order("a b", "a c"), `"max_concurrency": 1`), `"role": "r"`, `"announce": {"portmap": {"p": "q", "q": "80"}}`))
	f.Add(document(task(proc("a", "x", `"logger": {"mode": "rotate"}`)), `"lifecycle": {"http": {"port": "p", "shutdown_endpoint": "/x"}}`,
		`"health_check_config": {"interval_secs": 1, "health_checker": {"shell": {"shell_command": "{{mesos.instance}}"}}}`))
	f.Add(`{"processes": [{"name": "a", "cmdline": "x", "daemon": 0, "max_failures": 5}], "user": "{{thermos.user}}"}`)
	f.Add(document(task(proc("a", "{{a[\n]}}"))))
	f.Add(document(oneProcess, `"\u001b": 1`))
	f.Fuzz(func(t *testing.T, text string) {
		spec := &stintv1.JobSpec{Job: "www/prod/app"}
		if err := Install(spec, text); err != nil {
			if refusal.CodeOf(err) != refusal.Invalid || len(err.Error()) > 2000 || strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("%q is no short and printable refusal", err)
			}
			return
		}
		again := proto.CloneOf(spec)
		if err := Install(again, text); err != nil || !proto.Equal(spec, again) {
			t.Fatalf("installed again, %v becomes %v: %v", spec, again, err)
		}
		p, _ := parse(text)
		p.getenv = func(string) string { return "1" }
		plan := p.plan()
		runs := progress.Progress{Plan: &plan, Runs: make([]progress.Run, len(plan.Processes))}
		for _, phase := range []job.Phase{job.Work, job.Stop, job.Final} {
			for _, over := runs.Outcome(phase); !over; _, over = runs.Outcome(phase) {
				next, _ := runs.Next(phase)
				if next < 0 {
					t.Fatal("the plan is stuck")
				}
				plan.Processes[next].Repeats = false
				runs.End(next, 0, time.Second)
			}
			if code, _ := runs.Outcome(phase); code != 0 {
				t.Fatalf("processes that all succeed give %d", code)
			}
		}
	})
}
