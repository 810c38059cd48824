package yarn

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/compat/gateway"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

const queues = `{"queues": {"root": {"minRunTime": "60s", "queues": [
	{"name": "web", "capacity": "25%", "max": "75%", "submit": ["*"], "maxJobs": 20, "userLimitFactor": 2},
	{"name": "ml", "capacity": "75%", "maxPriority": 5, "queues": [{"name": "train", "capacity": "2w"}, {"name": "eval"}]}]}}}`

// rig is a cluster with the gateway in front of it.
type rig struct {
	testing.TB
	*servertest.Cluster
	root string
	// header goes with each request.
	header http.Header
}

func newRig(t testing.TB) *rig {
	c := servertest.Start(t)
	listener := httptest.NewServer(Reword(apiserver.Guard(New(gateway.NewAPI(c.Server.Services())))))
	t.Cleanup(listener.Close)
	c.Submit(queues)
	return &rig{t, c, listener.URL + Root, http.Header{"Authorization": {"Bearer " + c.Token}}}
}

func batch(key, queue string, instances int, cpus float64) string {
	return fmt.Sprintf(`{"job": {"job": %q, "kind": "batch", "queue": %q, "instances": %d,
		"resources": {"cpus": %g, "mem": 256}, "command": {"shell": "work"}}}`, key, queue, instances, cpus)
}

// newBusyRig has a job that is half done, one that waits, one that has failed and a cron job.
func newBusyRig(t testing.TB) *rig {
	r := newRig(t)
	r.AddNode("n1", "cpus:8;mem:8192", map[string]string{"rack": "a"})
	r.Submit(batch("ml/dev/bad", "eval", 1, 1))
	r.Advance("ml/dev/bad", 1, job.Assigned, engine.Report{State: job.Failed, Reason: job.ReasonExited, ExitCode: 1})
	r.Submit(batch("shop/dev/half", "web", 2, 0.5))
	r.Advance("shop/dev/half", 1, job.Assigned, engine.Report{State: job.Finished, Reason: job.ReasonExited})
	r.Submit(`{"job": {"job": "ml/dev/waits", "kind": "batch", "queue": "train", "resources": {"cpus": 2, "mem": 512},
		"constraints": [{"attribute": "rack", "in": ["b"]}], "command": {"shell": "work"}}}`,
		`{"job": {"job": "ml/dev/yearly", "kind": "cron", "queue": "train", "schedule": "0 0 29 2 *", "command": {"shell": "work"}}}`)
	return r
}

func (r *rig) with(name, value string) *rig {
	other := *r
	other.header = r.header.Clone()
	other.header.Set(name, value)
	return &other
}

func (r *rig) as(user string) *rig {
	return r.with("Authorization", "Bearer "+r.Issue(auth.Token{Caller: access.Caller{User: user}}))
}

type answer struct {
	testing.TB
	status int
	header http.Header
	body   string
}

func (r *rig) do(method, path, body string) answer {
	request := servertest.Must(http.NewRequest(method, r.root+path, strings.NewReader(body)))
	request.Header = r.header.Clone()
	response := servertest.Must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return answer{r.TB, response.StatusCode, response.Header, string(servertest.Must(io.ReadAll(response.Body)))}
}

func (r *rig) get(path string) answer { return r.do(http.MethodGet, path, "") }

func (r *rig) put(path, body string) answer { return r.do(http.MethodPut, path, body) }

func (r *rig) idOf(key string) string { return r.get("/apps?name=" + key).at("apps.app.0.id") }

// at returns the value at a path such as "apps.app.0.id", where * stands for each item of a list.
func (a answer) at(path string) string {
	a.Helper()
	decoder := json.NewDecoder(strings.NewReader(a.body))
	decoder.UseNumber()
	values := make([]any, 1)
	if err := decoder.Decode(&values[0]); err != nil {
		a.Fatalf("%v in %d %.300s", err, a.status, a.body)
	}
	for step := range strings.SplitSeq(path, ".") {
		var next []any
		for _, value := range values {
			list, _ := value.([]any)
			if object, ok := value.(map[string]any); ok && object[step] != nil {
				next = append(next, object[step])
			} else if i, err := strconv.Atoi(step); err == nil && i < len(list) {
				next = append(next, list[i])
			} else if step == "*" {
				next = append(next, list...)
			}
		}
		values = next
	}
	return strings.TrimSpace(fmt.Sprintln(values...))
}

// has checks pairs such as "a=1 b.c=2" beneath a path.
func (a answer) has(path, pairs string) {
	a.Helper()
	for pair := range strings.FieldsSeq(pairs) {
		name, want, _ := strings.Cut(pair, "=")
		if got := a.at(path + "." + name); got != want {
			a.Errorf("%s.%s is %q, want %q (status %d)", path, name, got, want, a.status)
		}
	}
}

func (a answer) is(status int, texts ...string) {
	a.Helper()
	for _, text := range append(texts, "") {
		if a.status != status || !strings.Contains(a.body, text) {
			a.Errorf("got %d %.600s\nwant %d with %s", a.status, a.body, status, text)
			return
		}
	}
}

func (a answer) refuses(status int, exception, words string) {
	a.Helper()
	if a.status != status || a.at("RemoteException.exception") != exception ||
		!strings.HasSuffix(a.at("RemoteException.javaClassName"), "."+exception) || !strings.Contains(a.at("RemoteException.message"), words) {
		a.Errorf("got %d %.600s\nwant %d, a %s with %s", a.status, a.body, status, exception, words)
	}
}
