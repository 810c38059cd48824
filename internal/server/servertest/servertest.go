// Package servertest runs the API for tests: a real replica on disk behind real
// HTTP. Its nodes have no agents; a test says what becomes of their tasks.
package servertest

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/hub"
	"github.com/stint-scheduler/stint/internal/server/replica"
	"github.com/stint-scheduler/stint/internal/server/replica/replicatest"
)

// Cluster is one server, which lasts as long as its test.
type Cluster struct {
	// Client calls as the administrator "root", whose secret is Token.
	*client.Client
	Token   string
	URL     string
	Replica *replica.Replica
	Server  *apiserver.Server

	t testing.TB
}

// Start runs a server. Each option may change its configuration first.
func Start(t testing.TB, options ...func(*apiserver.Config)) *Cluster {
	t.Helper()
	return StartOn(t, replicatest.Start(t), options...)
}

// StartOn is Start on a replica of the test's own.
func StartOn(t testing.TB, r *replica.Replica, options ...func(*apiserver.Config)) *Cluster {
	t.Helper()
	config := apiserver.Config{
		Replica: r,
		Hub: hub.New(r, hub.Options{
			Key: func() ([]byte, error) { return make([]byte, 32), nil },
		}),
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Limits: apiserver.DefaultLimits(),
	}
	for _, option := range options {
		option(&config)
	}
	c := &Cluster{Replica: r, Server: apiserver.New(config), t: t}
	listener := httptest.NewUnstartedServer(c.Server)
	listener.Config.Protocols = new(http.Protocols)
	listener.Config.Protocols.SetHTTP1(true)
	listener.Config.Protocols.SetUnencryptedHTTP2(true)
	listener.Start()
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	c.URL, c.Token = listener.URL, c.Issue(auth.Token{Caller: access.Caller{User: "root", Admin: true}})
	c.Client = c.Dial(c.Token)
	return c
}

// Must returns a call's value. It panics on its error, which fails the test at that line.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Do runs fn on the engine and waits for it to commit.
func (c *Cluster) Do(fn func(*engine.Engine) error) {
	c.t.Helper()
	if err := c.Replica.Do(c.t.Context(), fn); err != nil {
		c.t.Fatal(err)
	}
}

// Issue stores a token and returns its secret.
func (c *Cluster) Issue(token auth.Token) string {
	c.t.Helper()
	secret := auth.NewSecret()
	c.Do(func(e *engine.Engine) error { return e.Do(auth.Put(secret, token)) })
	return secret
}

// Dial returns a client that sends a token, and retries nothing.
func (c *Cluster) Dial(token string) *client.Client {
	dialed := Must(client.New(client.Config{Address: c.URL, Token: token}, client.WithRetryFor(0)))
	c.t.Cleanup(dialed.Close)
	return dialed
}

// As returns a client for a user who is no administrator.
func (c *Cluster) As(user string, groups ...string) *client.Client {
	c.t.Helper()
	return c.Dial(c.Issue(auth.Token{Caller: access.Caller{User: user, Groups: groups}}))
}

// Documents reads documents in the API's JSON.
func Documents(texts ...string) []*stintv1.Document {
	documents := make([]*stintv1.Document, len(texts))
	for i, text := range texts {
		documents[i] = new(stintv1.Document)
		Must(0, protojson.Unmarshal([]byte(text), documents[i]))
	}
	return documents
}

// Submit applies documents in the API's JSON as the administrator.
func (c *Cluster) Submit(texts ...string) *stintv1.ApplyResponse {
	c.t.Helper()
	response, err := c.Apply(c.t.Context(), &stintv1.ApplyRequest{Documents: Documents(texts...)})
	if err != nil {
		c.t.Fatal(err)
	}
	return response
}

// AddNode connects a node with resources such as "cpus:4;mem:4096".
func (c *Cluster) AddNode(name, resources string, attributes map[string]string) {
	c.t.Helper()
	machine := state.Machine{Name: name, Address: "127.0.0.1", Resources: Must(resource.ParseResources(resources, "")), Attributes: attributes}
	c.Do(func(e *engine.Engine) error {
		_, err := e.Connect(engine.Hello{Machine: machine})
		return err
	})
}

// Await waits for a view that meets a condition, and returns it.
func (c *Cluster) Await(met func(*state.State) bool) *state.State {
	c.t.Helper()
	deadline := time.After(time.Minute)
	for {
		view, newer := c.Replica.Watch()
		if met(view) {
			return view
		}
		select {
		case <-newer:
		case <-deadline:
			c.t.Fatal("the cluster never came to the awaited state")
		}
	}
}

// Advance waits until n tasks of a job are in one state, and then reports the
// same of each in its agent's place.
func (c *Cluster) Advance(key string, n int, from job.State, report engine.Report) {
	c.t.Helper()
	parsed := Must(job.ParseKey(key))
	view := c.Await(func(view *state.State) bool {
		j := view.JobByKey(parsed)
		return j != nil && int(j.Tasks[from]) >= n
	})
	tasks := slices.DeleteFunc(slices.Collect(view.ActiveTasks(view.JobByKey(parsed).ID)), func(task state.Task) bool { return task.State != from })
	c.Do(func(e *engine.Engine) error {
		for _, task := range tasks[:n] {
			report.Task = task.ID
			if err := e.Report(task.Node, view.Node(task.Node).Epoch, []engine.Report{report}); err != nil {
				return err
			}
		}
		return nil
	})
}
