package thermos

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner"
	"github.com/stint-scheduler/stint/internal/node/runner/runnertest"
)

// TestMain lets the test's binary stand in for `stint thermos`.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != Command {
		_ = flag.Set("test.parallel", "8") // these tests mostly wait
		os.Exit(m.Run())
	}
	if err := map[string]func(context.Context) error{"--" + CheckFlag: Check, "--" + StopFlag: AskToStop}[os.Args[2]](context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run starts a payload under a real keeper, as an agent would.
func run(t *testing.T, text string, env ...string) *runnertest.Task {
	self, _ := os.Executable()
	launch := runner.Launch{Env: append(env, "STINT_BIN="+self, "STINT_INSTANCE=3", "STINT_TASK=t42", "STINT_NODE=n1", "USER=www")}
	launch.Config.Command.Shell, launch.Config.Files = runLine, []job.File{{Path: payloadFile, Content: text}}
	var err error
	if launch.Plan, err = Plan(&launch.Config.Template, launch.Getenv); err != nil {
		t.Fatal(err)
	}
	return runnertest.Start(t, launch)
}

// check probes a task once, and returns its code and output.
func check(t *testing.T, task *runnertest.Task) string {
	var output bytes.Buffer
	code, err := task.Exec(t.Context(), runnertest.ID, runner.Command{Argv: job.Command{Shell: checkLine}.Argv(), Stdout: &output, Stderr: &output})
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(fmt.Sprint(code, " ", &output)), " ")
}

func awaitGone(task *runnertest.Task, pidFile string) {
	pid, _ := strconv.Atoi(task.Read(pidFile))
	task.Await("the end of "+pidFile, func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

// serve returns the variable of a port that a handler answers on.
func serve(t *testing.T, port string, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return "STINT_PORT_" + port + "=" + server.URL[strings.LastIndexByte(server.URL, ':')+1:]
}

func await(file string) string { return "until [ -e " + file + " ]; do sleep 0.02; done; " }

const (
	final, daemon, ephemeral = `"final": 1`, `"daemon": true`, `"ephemeral": true`
	// count sets n to the number of this run.
	count = "echo >> runs; n=$(wc -l < runs); "
	idle  = "while :; do sleep 0.02; done"
)

func TestProcessesRunAsThermosWouldRunThem(t *testing.T) {
	for name, c := range map[string]struct {
		task   string
		code   int
		output string
	}{
		"in order":                     {task(proc("c", "echo c"), proc("b", "echo b"), proc("a", "sleep 0.05; echo a"), order("a b", "b c")), 0, "a b c"},
		"together without an order":    {task(proc("a", "touch a; "+await("b")), proc("b", "touch b; "+await("a"))), 0, ""},
		"one at a time":                {task(proc("a", "echo in; sleep 0.05; echo out"), proc("b", "echo in; sleep 0.05; echo out"), `"max_concurrency": 1`), 0, "in out in out"},
		"again until one run succeeds": {task(proc("a", count+"echo $n; [ $n = 3 ]", `"max_failures": 0`)), 0, "1 2 3"},
		"again until max_failures":     {task(proc("a", count+"echo $n; exit 7", `"max_failures": 2`)), 7, "1 2"},
		"a daemon until it fails":      {task(proc("a", count+"echo $n; [ $n -lt 3 ] || exit 4", daemon)), 4, "1 2 3"},
		"a daemon leaves its slot to others": {
			task(proc("a", "[ ! -e b ]", daemon), proc("b", "touch b; echo b"), `"max_concurrency": 1`), 1, "b"},
		"with a signal's code":           {task(proc("a", "kill -9 $$")), 137, ""},
		"with failures that it allows":   {task(proc("a", "exit 3"), proc("b", "echo b"), `"max_failures": 2`), 0, "b"},
		"with any number of them":        {task(proc("a", "exit 3"), `"max_failures": 0`), 0, ""},
		"but not if one can never start": {task(proc("a", "exit 3"), proc("b", "echo b"), proc("e", idle, ephemeral), order("a b"), `"max_failures": 2`), 3, ""},
		"whatever an ephemeral one does": {task(proc("e", "touch e; exit 9", ephemeral), proc("a", await("e")+"echo a")), 0, "a"},
		"stopping an ephemeral one before the final": {task(
			proc("e", "trap 'echo stopped; exit 1' TERM; touch e; "+idle, ephemeral), proc("a", await("e")), proc("f", "echo final", final)), 0, "stopped final"},
		"stopping the rest after a failure": {task(
			proc("a", "trap 'echo stopped; exit' TERM; touch a; "+idle), proc("b", await("a")+"exit 5"),
			proc("g", "echo g", final), proc("f", "echo f", final), order("f g")), 5, "stopped f g"},
		"whatever a final one does":    {task(proc("a", "echo a"), proc("f", count+"echo $n; exit 2", final, `"max_failures": 2`)), 0, "a 1 2"},
		"with the profile":             {task(proc("a", "echo X=set > .thermos_profile"), proc("b", "[[ $X ]] && echo $X"), order("a b")), 0, "set"},
		"with nothing but a final one": {task(proc("f", "echo f", final)), 0, "f"},
		"silent if its logger says":    {task(proc("a", "echo a", `"logger": {"destination": "none"}`)), 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, document(c.task)).Ends(c.code, c.output)
		})
	}
}

func TestMinDurationSeparatesRuns(t *testing.T) {
	t.Parallel()
	began := time.Now()
	s := run(t, document(task(`{"name": "a", "cmdline": "echo oops >&2; exit 1", "max_failures": 2, "min_duration": 0.3}`)))
	s.Ends(1, "")
	want(t, "it waited", time.Since(began) >= 300*time.Millisecond, true)
	want(t, "stderr", s.Log(runner.Stderr),
		`oops stint: process "a" exited with code 1, and runs again in 300ms oops stint: process "a" exited with code 1, and has failed`)
}

func TestReferencesAreFilledInAtLaunch(t *testing.T) {
	t.Parallel()
	run(t, document(`"role": "shop"`, `"announce": {"portmap": {"alias": "{{primary_port}}", "tls": "443"}}`, task(proc("p",
		"echo {{thermos.ports[http]}} {{thermos.ports[alias]}} {{thermos.ports[tls]}} {{thermos.ports[my.port-0]}} "+
			"{{mesos.instance}} {{mesos.hostname}} {{thermos.task_id}} {{thermos.user}} {{name}} {{role}} '{{&mesos.instance}} {{.State}}'"))),
		"STINT_PORT_HTTP=20001", "STINT_PORT_MY_PORT_0=20002").Ends(0, "20001 20001 443 20002 3 n1 t42 www p shop {{mesos.instance}} {{.State}}")
}

func TestWhatARunLeavesBehindIsKilled(t *testing.T) {
	t.Parallel()
	s := run(t, document(task(proc("a", "sleep 100 & echo $! > left; touch a"), proc("b", await("done")))))
	awaitGone(s, "left")
	s.Touch("done")
	s.Ends(0, "")
}

func TestAStoppedTaskWaitsForChildrenAndThenRunsItsFinalProcesses(t *testing.T) {
	t.Parallel()
	// The process's own shell dies at once, and its child takes its time.
	child := `sh -c "trap 'sleep 0.1; echo drained; exit' TERM; echo yes > ready; ` + idle + `"; echo unreached`
	run(t, document(task(proc("a", child, `"max_failures": 0`), proc("b", "echo unreached"), proc("f", "echo final", final), order("a b")))).
		Stop().Ends(143, "drained final")
}

func TestAStoppedTaskHasItsProcessesOwnCode(t *testing.T) {
	t.Parallel()
	for _, code := range []int{0, 6} {
		run(t, document(task(proc("a", fmt.Sprintf("trap 'exit %d' TERM; echo yes > ready; %s", code, idle))))).Stop().Ends(code, "")
	}
}

func TestFinalizationWaitBoundsStoppingAndFinalProcesses(t *testing.T) {
	t.Parallel()
	s := run(t, document(task(proc("a", "trap '' TERM; echo $$ > ready; "+idle), proc("f", "echo unreached", final), `"finalization_wait": 0.1`)))
	s.Stop().Ends(137, "")
	awaitGone(s, "ready")

	s = run(t, document(task(proc("a", "true"), proc("f", idle, final), `"finalization_wait": 0.1`)))
	s.Ends(0, "")
	want(t, "stderr", s.Log(runner.Stderr), "stint: the time to stop is over; killing what still runs")
}

func TestATaskIsAskedOverHTTPBeforeItIsSignalled(t *testing.T) {
	for obeyed, c := range map[string]struct{ waits, calls, output string }{
		"/quitquitquit":    {`"graceful_shutdown_wait_secs": 100`, "POST /quitquitquit", "quit"},
		"/abortabortabort": {`"graceful_shutdown_wait_secs": 0.05, "shutdown_wait_secs": 100`, "POST /quitquitquit POST /abortabortabort", "quit"},
		"/none":            {`"graceful_shutdown_wait_secs": 0, "shutdown_wait_secs": 0.05`, "POST /quitquitquit POST /abortabortabort", "signalled"},
	} {
		t.Run(obeyed[1:], func(t *testing.T) {
			t.Parallel()
			var mu sync.Mutex
			var s *runnertest.Task
			var calls []string
			port := serve(t, "ADMIN", func(_ http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				if calls = append(calls, r.Method, r.URL.Path); r.URL.Path == obeyed {
					s.Touch("quit")
				}
			})
			mu.Lock()
			s = run(t, document(task(proc("a", "trap 'echo signalled; exit 0' TERM; echo yes > ready; "+await("quit")+"echo quit")),
				`"lifecycle": {"http": {"port": "admin", `+c.waits+`}}`), port)
			mu.Unlock()
			s.Stop().Ends(0, c.output)
			mu.Lock()
			defer mu.Unlock()
			want(t, "calls", strings.Join(calls, " "), c.calls)
		})
	}
}

func TestAnHTTPCheckComparesTheAnswer(t *testing.T) {
	t.Parallel()
	port := serve(t, "HEALTH", func(w http.ResponseWriter, r *http.Request) {
		code, body := http.StatusOK, "OK\n"
		if r.URL.Path != "/health" {
			_, _ = fmt.Sscanf(r.URL.Path, "/%d/%s", &code, &body)
		}
		w.Header().Set("Location", "/health")
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	})
	for checker, answer := range map[string]string{
		``:                         "0",
		`"endpoint": "/200/sick"`:  `1 GET /200/sick answered "sick", not "ok"`,
		`"endpoint": "/500/ok"`:    "1 GET /500/ok answered 500",
		`"endpoint": "/302/moved"`: `1 GET /302/moved answered "moved", not "ok"`,
		`"endpoint": "/200/ok", "expected_response_code": 204`:                         "1 GET /200/ok answered 200, not 204",
		`"endpoint": "/418/x", "expected_response_code": 418, "expected_response": ""`: "0",
	} {
		s := run(t, document(task(proc("a", "sleep 600")), `"health_check_config": {"timeout_secs": 60, "health_checker": {"http": {`+checker+`}}}`), port)
		want(t, checker, check(t, s), answer)
	}
}

func TestAShellCheckHasItsTimeoutAndCanBeSnoozed(t *testing.T) {
	t.Parallel()
	checked := func(line string, timeout float64) *runnertest.Task {
		return run(t, document(task(proc("a", "sleep 600")),
			fmt.Sprintf(`"health_check_config": {"timeout_secs": %g, "health_checker": {"shell": {"shell_command": %q}}}`, timeout, line)))
	}
	want(t, "healthy", check(t, checked("[ {{mesos.instance}} = 3 ]", 60)), "0")
	s := checked("echo sick; false", 60)
	want(t, "sick", check(t, s), "1 sick exit status 1")
	s.Touch(snoozeFile)
	want(t, "snoozed", check(t, s), "0")
	want(t, "slow", check(t, checked("sleep 100", 0.05)), "1 no answer within 50ms")
}
