//go:build linux

package hub_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/agent"
	"github.com/stint-scheduler/stint/internal/protocol"
	"github.com/stint-scheduler/stint/internal/server/hub"
	"github.com/stint-scheduler/stint/internal/server/replica"
	"github.com/stint-scheduler/stint/internal/server/replica/replicatest"
)

const patience = 30 * time.Second

var (
	admin      = access.Caller{User: "ann", Admin: true}
	clusterKey = bytes.Repeat([]byte{1}, 32)
	// programs are what the test binary does instead of testing when its first argument names one.
	programs = map[string]func(args []string){}
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && programs[os.Args[1]] != nil {
		programs[os.Args[1]](os.Args[2:])
		return
	}
	_ = flag.Set("test.parallel", "32") // these tests mostly wait
	os.Exit(m.Run())
}

// cluster is a real replica and hub behind a TLS socket.
type cluster struct {
	t       testing.TB
	replica *replica.Replica
	hub     *hub.Hub
	server  *httptest.Server
}

func newCluster(t testing.TB, configure ...func(*engine.Options)) *cluster {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	options := engine.DefaultOptions()
	for _, change := range configure {
		change(&options)
	}
	c := &cluster{t: t, replica: replicatest.StartIn(t, t.TempDir(), options)}
	c.hub = hub.New(c.replica, hub.Options{
		Cluster: func() (string, string, error) { return "ours", "", nil },
		Key:     func() ([]byte, error) { return clusterKey, nil },
		Authorize: func(_ context.Context, node string) error {
			if node == "impostor" {
				return errors.New("not your node")
			}
			return nil
		},
	})
	services, mux := connect.NewServer(), http.NewServeMux()
	stintv1connect.RegisterAgentServiceHandler(services, c.hub)
	connecthttp.Mount(mux, services, connecthttp.WithCompressors())
	c.server = httptest.NewUnstartedServer(mux)
	c.server.EnableHTTP2 = true
	c.server.StartTLS()
	t.Cleanup(func() {
		c.server.CloseClientConnections()
		c.server.Close()
	})
	return c
}

func (c *cluster) transport() connect.Transport {
	return connecthttp.NewTransport(c.server.Client(), c.server.URL)
}

// node is a real agent.
type node struct {
	t      testing.TB
	config agent.Config
	agent  *agent.Agent
	halt   func()
}

func (c *cluster) addNode(name string, configure ...func(*agent.Config)) *node {
	n := &node{t: c.t, config: agent.Config{
		Name: name, DataDir: c.t.TempDir(), Dev: true, LeaveTasks: true, Isolation: agent.IsolationNone, Resources: "cpus:4;mem:8GiB",
		Dial: func(context.Context) (connect.Transport, error) { return c.transport(), nil },
	}}
	for _, change := range configure {
		change(&n.config)
	}
	n.start()
	c.t.Cleanup(func() {
		n.halt()
		n.config.LeaveTasks = false
		n.run()
		n.halt()
	})
	return n
}

func (n *node) run() {
	var err error
	n.agent, err = agent.New(n.config)
	must(n.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	done, running := make(chan error, 1), n.agent
	go func() { done <- running.Run(ctx) }()
	n.halt = sync.OnceFunc(func() {
		cancel()
		must(n.t, <-done)
	})
}

func (n *node) start() {
	n.run()
	receive(n.t, n.agent.Ready(), "the agent to connect")
}

// standIn is an agent whose every word the test chooses.
type standIn struct {
	t      testing.TB
	stream stintv1connect.AgentServiceSessionClientStream
}

func helloOf(name string, tasks ...*stintv1.AgentReport) *stintv1.AgentHello {
	return &stintv1.AgentHello{
		Protocol: protocol.Version, Node: name, Address: name + ".test", Resources: "cpus:4;mem:8192;gpus:2;ports:[20000-20100]", Tasks: tasks,
	}
}

func (c *cluster) open(hello *stintv1.AgentHello) (*standIn, *stintv1.SessionResponse, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	c.t.Cleanup(cancel)
	stream, err := stintv1connect.NewAgentServiceClient(connect.NewClient(c.transport())).Session(ctx)
	must(c.t, err)
	must(c.t, stream.Send(&stintv1.SessionRequest{Hello: hello}))
	context.AfterFunc(ctx, func() { stream.Close() })
	first, err := stream.Receive()
	return &standIn{c.t, stream}, first, err
}

func (c *cluster) addStandIn(name string) *standIn {
	s, _, err := c.open(helloOf(name))
	must(c.t, err)
	return s
}

// until returns the first message that is wanted.
func (s *standIn) until(wanted func(*stintv1.SessionResponse) bool) *stintv1.SessionResponse {
	s.t.Helper()
	for {
		message, err := s.stream.Receive()
		must(s.t, err)
		if wanted(message) {
			return message
		}
	}
}

func hasLaunches(message *stintv1.SessionResponse) bool { return len(message.GetLaunches()) > 0 }

func reportOf(id state.TaskID, now job.State) *stintv1.AgentReport {
	return &stintv1.AgentReport{Task: uint64(id), State: uint32(now), ExitCode: -1}
}

func (s *standIn) report(id state.TaskID, now job.State) {
	s.t.Helper()
	must(s.t, s.stream.Send(&stintv1.SessionRequest{Reports: []*stintv1.AgentReport{reportOf(id, now)}}))
	s.until((*stintv1.SessionResponse).GetReportsCommitted)
}

func keyOf(name string) job.Key { return job.Key{Role: "shop", Env: "test", Name: name} }

func batch(name, command string) *job.Spec {
	spec := job.NewSpec(keyOf(name), job.Batch)
	spec.Config.Command.Shell = command
	return &spec
}

func (c *cluster) do(change func(*engine.Engine) error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	must(c.t, c.replica.Do(ctx, change))
}

// submit returns the first task of the job.
func (c *cluster) submit(spec *job.Spec) state.TaskID {
	c.t.Helper()
	c.do(func(e *engine.Engine) error {
		_, err := e.Apply(admin, []document.Document{{Job: spec}})
		return err
	})
	var id state.TaskID
	c.await("a task", func(view *state.State) bool {
		for task := range view.History(view.Instance(state.KeyOf(view.JobByKey(spec.Key).ID, 0))) {
			id = task.ID
		}
		return id != 0
	})
	return id
}

func (c *cluster) kill(name string) {
	c.do(func(e *engine.Engine) error { return e.Kill(admin, keyOf(name), nil) })
}

func (c *cluster) await(what string, holds func(*state.State) bool) {
	c.t.Helper()
	for view, newer := c.replica.Watch(); !holds(view); view, newer = c.replica.Watch() {
		receive(c.t, newer, what)
	}
}

func (c *cluster) task(id state.TaskID) state.Task {
	task, _ := c.replica.View().Task(id)
	return task
}

func (c *cluster) awaitTask(id state.TaskID, want job.State) state.Task {
	c.t.Helper()
	c.await(fmt.Sprintf("task %v to be %v", id, want), func(view *state.State) bool {
		task, _ := view.Task(id)
		if task.State != want && task.State.Ended() {
			c.t.Fatalf("task %v is %v (%v: %s), want %v", id, task.State, task.Reason, view.Detail(id).Message, want)
		}
		return task.State == want
	})
	return c.task(id)
}

func receive[T any](t testing.TB, from <-chan T, what string) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func failsWith(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}
