package apiserver_test

import (
	"fmt"
	"iter"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

const (
	sharedQueues = `{"queues": {"root": {"queues": [
		{"name": "web", "capacity": "25%", "max": "75%", "submit": ["ann", "sam", "group:shopkeepers"], "administer": ["wes"]},
		{"name": "ml", "capacity": "75%", "administer": ["mia"]}]}}}`
	shopRole = `{"role": {"role": "shop", "members": ["ann", "group:shopkeepers"]}}`
)

var (
	running  = engine.Report{State: job.Running, ExitCode: -1}
	finished = engine.Report{State: job.Finished, Reason: job.ReasonExited}
	killed   = engine.Report{State: job.Killed, ExitCode: -1}
)

// service is a document of 1-cpu tasks in root.web.
func service(key string, instances int, command string) string {
	return fmt.Sprintf(`{"job": {"job": %q, "kind": "service", "queue": "web", "instances": %d,
		"resources": {"cpus": 1}, "command": {"shell": %q}, "update": {"watch": "0s"}}}`, key, instances, command)
}

// batch is a document of tasks of the default size in the default queue.
func batch(key string, instances int) string {
	return fmt.Sprintf(`{"job": {"job": %q, "kind": "batch", "instances": %d, "command": {"shell": "work"}}}`, key, instances)
}

func must[T any](value T, err error) T { return servertest.Must(value, err) }

func errorOf[T any](_ T, err error) error { return err }

func wantError(t *testing.T, err error, code connect.Code, text string) {
	t.Helper()
	if connect.CodeOf(err) != code || err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %s with %q", err, code, text)
	}
}

func want[T any](t *testing.T, got, wanted T) {
	t.Helper()
	if diff := cmp.Diff(wanted, got, protocmp.Transform()); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

// listed describes each item of a list, with spaces between.
func listed[T any](items iter.Seq2[T, error], describe func(T) string) string {
	var texts []string
	for _, item := range must(client.Collect(items)) {
		texts = append(texts, describe(item))
	}
	return strings.Join(texts, " ")
}

// pull reads a watch one item at a time.
func pull[T any](t *testing.T, items iter.Seq2[T, error]) func() (T, error) {
	next, stop := iter.Pull2(items)
	t.Cleanup(stop)
	return func() (T, error) {
		t.Helper()
		item, err, ok := next()
		if !ok {
			t.Fatal("the stream has ended")
		}
		return item, err
	}
}

func h2c() *http.Client {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return &http.Client{Transport: transport}
}
