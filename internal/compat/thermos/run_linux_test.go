package thermos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const roleVariable = "THERMOS_TEST_ROLE"

// TestMain lets the test's binary stand in for `stint thermos`.
func TestMain(m *testing.M) {
	var code int
	var err error
	switch os.Getenv(roleVariable) {
	case "run":
		code, err = Run()
	case "check":
		err = Check(context.Background())
	default:
		code = m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// sandbox is a task as its node would set it up.
type sandbox struct {
	*testing.T
	dir string
	env []string
	cmd *exec.Cmd
}

func newSandbox(t *testing.T, fields ...string) *sandbox {
	s := &sandbox{T: t, dir: t.TempDir()}
	s.env = []string{"PATH=/usr/bin:/bin", "STINT_SANDBOX=" + s.dir, "STINT_INSTANCE=3", "STINT_TASK=t42", "STINT_NODE=n1", "USER=www"}
	s.write(payloadFile, document(fields...))
	return s
}

func (s *sandbox) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *sandbox) write(name, text string) {
	path := filepath.Join(s.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		s.Error(err)
	}
}

func (s *sandbox) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, name))
	return strings.Join(strings.Fields(string(text)), " ")
}

func (s *sandbox) start(role string) *sandbox {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	s.Cleanup(cancel)
	s.cmd = exec.CommandContext(ctx, os.Args[0])
	s.cmd.Env = append([]string{roleVariable + "=" + role}, s.env...)
	for name, stream := range map[string]*io.Writer{"stdout": &s.cmd.Stdout, "stderr": &s.cmd.Stderr} {
		file, err := os.Create(filepath.Join(s.dir, name))
		s.must(err)
		defer file.Close()
		*stream = file
	}
	s.must(s.cmd.Start())
	return s
}

func (s *sandbox) eventually(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("never saw %s; stderr: %s", what, s.read("stderr"))
		}
	}
}

// stop signals the supervisor alone, as the keeper does, once a process has written "ready".
func (s *sandbox) stop() *sandbox {
	s.Helper()
	s.eventually("ready", func() bool { return s.read("ready") != "" })
	s.must(s.cmd.Process.Signal(syscall.SIGTERM))
	return s
}

// ends waits for an exit code, and for standard output with its spaces folded.
func (s *sandbox) ends(code int, output string) {
	s.Helper()
	_ = s.cmd.Wait()
	if got := s.cmd.ProcessState.ExitCode(); got != code || s.read("stdout") != output {
		s.Errorf("got %d and %q, want %d and %q; stderr: %s", got, s.read("stdout"), code, output, s.read("stderr"))
	}
}

func (s *sandbox) awaitGone(pidFile string) {
	s.Helper()
	pid, err := strconv.Atoi(s.read(pidFile))
	s.must(err)
	s.eventually("the end of "+pidFile, func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func (s *sandbox) serve(port string, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	s.Cleanup(server.Close)
	s.env = append(s.env, "STINT_PORT_"+port+"="+server.URL[strings.LastIndexByte(server.URL, ':')+1:])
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
		"whatever a final one does": {task(proc("a", "echo a"), proc("f", count+"echo $n; exit 2", final, `"max_failures": 2`)), 0, "a 1 2"},
		"with the profile":          {task(proc("a", "echo X=set > .thermos_profile"), proc("b", "[[ $X ]] && echo $X"), order("a b")), 0, "set"},
		"silent if its logger says": {task(proc("a", "echo a", `"logger": {"destination": "none"}`)), 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newSandbox(t, c.task).start("run").ends(c.code, c.output)
		})
	}
}

func TestMinDurationSeparatesRuns(t *testing.T) {
	t.Parallel()
	s, began := newSandbox(t, task(`{"name": "a", "cmdline": "echo oops >&2; exit 1", "max_failures": 2, "min_duration": 0.3}`)), time.Now()
	s.start("run").ends(1, "")
	want(t, "it waited", time.Since(began) >= 300*time.Millisecond, true)
	want(t, "stderr", s.read("stderr"),
		`oops thermos: process "a" exited with code 1, and runs again in 300ms oops thermos: process "a" exited with code 1, and has failed`)
}

func TestReferencesAreFilledInAtLaunch(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, `"role": "shop"`, `"announce": {"portmap": {"alias": "{{primary_port}}", "tls": "443"}}`, task(proc("p",
		"echo {{thermos.ports[http]}} {{thermos.ports[alias]}} {{thermos.ports[tls]}} {{thermos.ports[my.port-0]}} "+
			"{{mesos.instance}} {{mesos.hostname}} {{thermos.task_id}} {{thermos.user}} {{name}} {{role}} '{{&mesos.instance}} {{.State}}'")))
	s.env = append(s.env, "STINT_PORT_HTTP=20001", "STINT_PORT_MY_PORT_0=20002")
	s.start("run").ends(0, "20001 20001 443 20002 3 n1 t42 www p shop {{mesos.instance}} {{.State}}")
}

func TestWhatARunLeavesBehindIsKilled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, task(proc("a", "sleep 100 & echo $! > left; touch a"), proc("b", await("done")))).start("run")
	s.eventually("the run", func() bool { return s.read("left") != "" })
	s.awaitGone("left")
	s.write("done", "")
	s.ends(0, "")
}

func TestAStoppedTaskWaitsForChildrenAndThenRunsItsFinalProcesses(t *testing.T) {
	t.Parallel()
	// The process's own shell dies at once, and its child takes its time.
	child := `sh -c "trap 'sleep 0.1; echo drained; exit' TERM; echo yes > ready; ` + idle + `"; echo unreached`
	newSandbox(t, task(proc("a", child, `"max_failures": 0`), proc("b", "echo unreached"), proc("f", "echo final", final), order("a b"))).
		start("run").stop().ends(143, "drained final")
}

func TestAStoppedTaskHasItsProcessesOwnCode(t *testing.T) {
	t.Parallel()
	for _, code := range []int{0, 6} {
		newSandbox(t, task(proc("a", fmt.Sprintf("trap 'exit %d' TERM; echo yes > ready; %s", code, idle)))).start("run").stop().ends(code, "")
	}
}

func TestFinalizationWaitBoundsStoppingAndFinalProcesses(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, task(proc("a", "trap '' TERM; echo $$ > ready; "+idle), proc("f", "echo unreached", final), `"finalization_wait": 0.1`))
	s.start("run").stop().ends(143, "")
	s.awaitGone("ready")

	s = newSandbox(t, task(proc("a", "true"), proc("f", idle, final), `"finalization_wait": 0.1`))
	s.start("run").ends(0, "")
	want(t, "stderr", s.read("stderr"), "thermos: finalization_wait of 100ms is over; killing what still runs")
}

func TestATaskIsAskedOverHTTPBeforeItIsSignalled(t *testing.T) {
	for obeyed, c := range map[string]struct{ waits, calls, output string }{
		"/quitquitquit":    {`"graceful_shutdown_wait_secs": 100`, "POST /quitquitquit", "quit"},
		"/abortabortabort": {`"graceful_shutdown_wait_secs": 0.05, "shutdown_wait_secs": 100`, "POST /quitquitquit POST /abortabortabort", "quit"},
		"/none":            {`"graceful_shutdown_wait_secs": 0, "shutdown_wait_secs": 0.05`, "POST /quitquitquit POST /abortabortabort", "signalled"},
	} {
		t.Run(obeyed[1:], func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t, task(proc("a", "trap 'echo signalled; exit 0' TERM; echo yes > ready; "+await("quit")+"echo quit")),
				`"lifecycle": {"http": {"port": "admin", `+c.waits+`}}`)
			s.serve("ADMIN", func(_ http.ResponseWriter, r *http.Request) {
				s.write("calls", s.read("calls")+" "+r.Method+" "+r.URL.Path)
				if r.URL.Path == obeyed {
					s.write("quit", "")
				}
			})
			s.start("run").stop().ends(0, c.output)
			want(t, "calls", s.read("calls"), c.calls)
		})
	}
}

func TestAnHTTPCheckComparesTheAnswer(t *testing.T) {
	t.Parallel()
	for checker, complaint := range map[string]string{
		``:                         "",
		`"endpoint": "/200/sick"`:  `GET /200/sick answered "sick", not "ok"`,
		`"endpoint": "/500/ok"`:    "GET /500/ok answered 500",
		`"endpoint": "/302/moved"`: `GET /302/moved answered "moved", not "ok"`,
		`"endpoint": "/200/ok", "expected_response_code": 204`:                         "GET /200/ok answered 200, not 204",
		`"endpoint": "/418/x", "expected_response_code": 418, "expected_response": ""`: "",
	} {
		s := newSandbox(t, oneProcess, `"health_check_config": {"timeout_secs": 60, "health_checker": {"http": {`+checker+`}}}`)
		s.serve("HEALTH", func(w http.ResponseWriter, r *http.Request) {
			code, body := http.StatusOK, "OK\n"
			if r.URL.Path != "/health" {
				_, _ = fmt.Sscanf(r.URL.Path, "/%d/%s", &code, &body)
			}
			w.Header().Set("Location", "/health")
			w.WriteHeader(code)
			fmt.Fprint(w, body)
		})
		s.start("check").ends(min(len(complaint), 1), "")
		want(t, checker, s.read("stderr"), complaint)
	}
}

func TestAShellCheckHasItsTimeoutAndCanBeSnoozed(t *testing.T) {
	t.Parallel()
	check := func(line string, timeout float64) *sandbox {
		return newSandbox(t, oneProcess, fmt.Sprintf(`"health_check_config": {"timeout_secs": %g, "health_checker": {"shell": {"shell_command": %q}}}`, timeout, line))
	}
	check("[ {{mesos.instance}} = 3 ]", 60).start("check").ends(0, "")
	s := check("echo sick; false", 60)
	s.start("check").ends(1, "sick")
	s.write(snoozeFile, "")
	s.start("check").ends(0, "")
	s = check("sleep 100", 0.05)
	s.start("check").ends(1, "")
	want(t, "stderr", s.read("stderr"), "no answer within 50ms")
}
