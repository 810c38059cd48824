package health

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

func TestMonitorKeepsGraceIntervalAndThresholds(t *testing.T) {
	const never = time.Hour
	between := func(from, to time.Duration) func(time.Duration) bool {
		return func(age time.Duration) bool { return from <= age && age < to }
	}
	for name, c := range map[string]struct {
		up                func(age time.Duration) bool
		passed            bool
		successes         int
		passFrom, passBy  time.Duration
		failsFrom, failBy time.Duration
	}{
		"a quick starter passes long before the interval": {
			up: between(100*time.Millisecond, never), passFrom: 100 * time.Millisecond, passBy: 200 * time.Millisecond, failsFrom: never, failBy: never},
		"a slow starter passes within a second of being up": {
			up: between(20*time.Second, never), passFrom: 20 * time.Second, passBy: 21 * time.Second, failsFrom: never, failBy: never},
		"quick probes do not use up the failures": {
			up: between(0, 0), passFrom: never, passBy: never, failsFrom: 25 * time.Second, failBy: 28 * time.Second},
		"a healthy task fails after three failures": {
			up: between(0, 31*time.Second), failsFrom: 45 * time.Second, failBy: 45 * time.Second},
		"and is healthy again after its successes": {
			up: func(age time.Duration) bool { return age < 31*time.Second || age >= time.Minute }, successes: 2,
			passFrom: 65 * time.Second, passBy: 65 * time.Second, failsFrom: 45 * time.Second, failBy: 45 * time.Second},
		"a success clears the failures": {
			up: func(age time.Duration) bool { return age%(15*time.Second) == 0 }, failsFrom: never, failBy: never},
		"successes are counted at the interval": {
			up: between(0, never), successes: 3, passFrom: 10 * time.Second, passBy: 10 * time.Second, failsFrom: never, failBy: never},
		"an adopted healthy task does not pass again": {
			up: between(0, never), passed: true, passFrom: never, passBy: never, failsFrom: never, failBy: never},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
				defer cancel()
				check := *job.NewHealth()
				check.Successes = max(c.successes, 1)
				start, passed, failed := time.Now(), never, never
				err := Monitor{
					Check: check, Started: start, Passed: c.passed,
					OnPass: func() { passed = time.Since(start) },
					OnFail: func(error) { failed = time.Since(start) },
					Probe: func(context.Context) error {
						if c.up(time.Since(start)) {
							return nil
						}
						return errors.New("down")
					},
				}.Run(ctx)
				if err != nil {
					failed = time.Since(start)
				}
				if passed < c.passFrom || passed > c.passBy || failed < c.failsFrom || failed > c.failBy {
					t.Errorf("passed after %v and failed after %v, want %v to %v and %v to %v", passed, failed, c.passFrom, c.passBy, c.failsFrom, c.failBy)
				}
			})
		})
	}
}

func TestAProbeThatHangsFailsAtItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := Monitor{Check: *job.NewHealth(), Started: time.Now(), Probe: func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}}.Run(t.Context())
		if err == nil || !strings.Contains(err.Error(), "3 times in a row: no answer within 2s") {
			t.Errorf("got %v", err)
		}
	})
}

func portOf(server *httptest.Server) Port {
	return Port{Number: server.Listener.Addr().(*net.TCPAddr).Port}
}

func TestHTTPReachesOnlyTheTasksPort(t *testing.T) {
	var strayed atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	defer elsewhere.Close()
	t.Setenv("HTTP_PROXY", elsewhere.URL)
	task := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.RequestURI() {
		case "/ok?deep=1":
		case "/moved":
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer task.Close()

	host := elsewhere.Listener.Addr().String()
	for path, healthy := range map[string]bool{"/ok?deep=1": true, "/moved": true, "/down": false, "@" + host: false, "//" + host: false} {
		if err := HTTP(portOf(task), path)(t.Context()); (err == nil) != healthy {
			t.Errorf("%s: got %v", path, err)
		}
	}
	if strayed.Load() != 0 {
		t.Error("a probe reached another server")
	}
}

func TestTCPPassesWhileThePortIsOpen(t *testing.T) {
	task := httptest.NewServer(http.NotFoundHandler())
	probe := TCP(portOf(task))
	if err := probe(t.Context()); err != nil {
		t.Error(err)
	}
	task.Close()
	if err := probe(t.Context()); err == nil || !strings.Contains(err.Error(), "nothing listens") {
		t.Errorf("got %v", err)
	}
}

func TestAFailedCommandIsQuotedBriefly(t *testing.T) {
	err := Command(func(_ context.Context, output io.Writer) (int, error) {
		_, err := io.WriteString(output, "no database\n"+strings.Repeat("x", 1<<20))
		return 2, err
	})(t.Context())
	if err == nil || !strings.Contains(err.Error(), `exited with 2: "no database\nx`) || len(err.Error()) > 2*maxOutput {
		t.Errorf("got %.500v", err)
	}
}
