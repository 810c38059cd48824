package mesos

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/gateway"
	"github.com/stint-scheduler/stint/internal/compat/mesos/mesostest"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

// testPatience bounds every wait. Only a failing test sits it out.
const testPatience = 40 * time.Second

// rig is a cluster with the gateway in front of it. Its nodes have no agents, so tests report in their place.
type rig struct {
	*testing.T
	*servertest.Cluster
	url string
	// done tells the gateway that its server stops.
	done chan struct{}
}

type lone struct{ done chan struct{} }

func (l lone) Done() <-chan struct{}                               { return l.done }
func (lone) Name() string                                          { return "only" }
func (lone) Leader() (string, bool)                                { return "10.1.2.3:7420", true }
func (lone) Relay(http.ResponseWriter, *http.Request, string) bool { return false }

// newRig has the queues and roles ml and shop, with half each, and their members ann and bob.
func newRig(t *testing.T, nodes ...string) *rig {
	t.Parallel()
	c, done := servertest.Start(t), make(chan struct{})
	listener := httptest.NewServer(New(gateway.NewAPI(c.Server.Services()), lone{done}))
	t.Cleanup(listener.Close)
	c.Submit(`{"queues": {"root": {"submit": ["*"], "queues": [{"name": "ml", "capacity": "50%"}, {"name": "shop", "capacity": "50%"}]}}}`,
		`{"role": {"role": "ml", "members": ["ann"]}}`, `{"role": {"role": "shop", "members": ["bob"]}}`)
	for _, node := range nodes {
		c.AddNode(node, "cpus:4;mem:4096;disk:1000;ports:[31000-31009]", map[string]string{"rack": "a"})
	}
	return &rig{t, c, listener.URL, done}
}

func (r *rig) as(user string) mesostest.Client {
	return mesostest.Client{URL: r.url, Encoding: schema.JSON, Token: r.Issue(auth.Token{Caller: access.Caller{User: user, Admin: user == "root"}})}
}

func infoOf(role string, capabilities ...schema.CapabilityType) schema.FrameworkInfo {
	info := schema.FrameworkInfo{User: "root", Name: "test framework", Role: role, FailoverTimeout: 3600}
	for _, capability := range capabilities {
		info.Capabilities = append(info.Capabilities, schema.Capability{Type: capability})
	}
	return info
}

// framework keeps the events that a test has not asked for yet.
type framework struct {
	*mesostest.Framework
	r       *rig
	info    schema.FrameworkInfo
	events  chan schema.Event
	skipped []schema.Event
}

func (r *rig) subscribe(c mesostest.Client, info schema.FrameworkInfo) *framework {
	r.Helper()
	subscribed, err := c.Subscribe(r.Context(), info)
	if err != nil {
		r.Fatal(err)
	}
	info.ID = subscribed.ID
	f := &framework{Framework: subscribed, r: r, info: info, events: make(chan schema.Event, 10_000)}
	go func() {
		defer close(f.events)
		for {
			var event schema.Event
			if f.Read(&event) != nil {
				return
			}
			if event.Offers == nil {
				f.events <- event
				continue
			}
			for _, offer := range event.Offers.Offers {
				f.events <- schema.Event{Type: event.Type, Offers: &schema.Offers{Offers: []schema.Offer{offer}}}
			}
		}
	}()
	return f
}

func (f *framework) next(kind schema.EventType) schema.Event {
	f.r.Helper()
	for deadline := time.After(testPatience); ; {
		if at := slices.IndexFunc(f.skipped, func(e schema.Event) bool { return e.Type == kind }); at >= 0 {
			event := f.skipped[at]
			f.skipped = slices.Delete(f.skipped, at, at+1)
			return event
		}
		select {
		case event, open := <-f.events:
			if open {
				f.skipped = append(f.skipped, event)
				continue
			}
		case <-deadline:
		}
		var others []string
		for _, event := range f.skipped {
			others = append(others, string(schema.JSON.Append(nil, &event)))
		}
		f.r.Fatalf("no %s came, only %s", kind, strings.Join(others, "\n"))
	}
}

// none fails if an event of a kind has come by the end of a round that begins now.
func (f *framework) none(kind schema.EventType) {
	f.r.Helper()
	time.Sleep(shortestRound)
	// The answer to the second follows the look that came after the first.
	for range 2 {
		f.call(schema.Call{Type: "RECONCILE_OPERATIONS", ReconcileOperations: &schema.ReconcileOperations{Operations: []schema.OperationName{{OperationID: "probe"}}}})
		f.next("UPDATE_OPERATION_STATUS")
	}
	if at := slices.IndexFunc(f.skipped, func(e schema.Event) bool { return e.Type == kind }); at >= 0 {
		f.r.Fatalf("got %s", schema.JSON.Append(nil, &f.skipped[at]))
	}
}

func (f *framework) call(call schema.Call) {
	f.r.Helper()
	if err := f.Call(f.r.Context(), call); err != nil {
		f.r.Fatal(err)
	}
}

func (f *framework) offer(cpus float64) schema.Offer {
	f.r.Helper()
	offer := f.next("OFFERS").Offers.Offers[0]
	if got := mesostest.Amount(offer.Resources, "cpus"); got != cpus {
		f.r.Fatalf("the offer has %v cpus, want %v: %s", got, cpus, schema.JSON.Append(nil, &offer))
	}
	return offer
}

// launch starts a task of so many cpus for each id.
func (f *framework) launch(offer schema.Offer, cpus float64, ids ...string) {
	f.r.Helper()
	var tasks []schema.TaskInfo
	for _, id := range ids {
		tasks = append(tasks, mesostest.Task(id, offer.AgentID, cpus, "work"))
	}
	f.call(mesostest.Acceptance(offer.ID, mesostest.Launch(tasks...)))
}

// update returns the next, which must read as "ID STATE" or "ID STATE REASON".
func (f *framework) update(want string) schema.TaskStatus {
	f.r.Helper()
	status := f.next("UPDATE").Update.Status
	if got := fmt.Sprint(status.TaskID, " ", status.State, " ", status.Reason); !strings.HasPrefix(got, want) {
		f.r.Fatalf("got the update %s (%s), want %s", got, status.Message, want)
	}
	return status
}

func (f *framework) acknowledge(want string) schema.TaskStatus {
	f.r.Helper()
	status := f.update(want)
	f.call(mesostest.Acknowledgement(status))
	return status
}

func (f *framework) job(id string) string { return f.info.Role + "/" + string(f.ID) + "/" + id }

func (f *framework) spec(id string) *stintv1.JobSpec {
	return servertest.Must(f.r.GetJob(f.r.Context(), &stintv1.GetJobRequest{Job: f.job(id)})).GetSpec()
}

func (f *framework) start(id string) {
	f.r.Helper()
	f.r.Advance(f.job(id), 1, job.Assigned, engine.Report{State: job.Running})
	f.acknowledge(id + " TASK_RUNNING")
}

var (
	finished = engine.Report{State: job.Finished, Reason: job.ReasonExited}
	stopped  = engine.Report{State: job.Killed, Reason: job.ReasonKilled}
)

func wantRefusal(t *testing.T, err error, status int, words string) {
	t.Helper()
	if refused, ok := errors.AsType[*mesostest.Refused](err); !ok || refused.Status != status || !strings.Contains(refused.Body, words) {
		t.Errorf("got %v, want %d with %q", err, status, words)
	}
}
