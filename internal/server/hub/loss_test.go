//go:build linux

package hub_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/agent"
	"github.com/stint-scheduler/stint/internal/server/hub"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

// successor waits for the task that replaces one to run.
func (c *cluster) successor(id state.TaskID) (next state.Task) {
	c.t.Helper()
	c.await("a replacement", func(view *state.State) bool {
		old, _ := view.Task(id)
		next, _ = view.ActiveTask(old.Key())
		return next.ID != id && next.State == job.Running
	})
	return next
}

// pid returns the first line that a task prints.
func (c *cluster) pid(id state.TaskID) int {
	c.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		line, _, _ := strings.Cut(c.logs(hub.LogQuery{Task: id, Stdout: true, Tail: -1}, nil), "\n")
		if pid, err := strconv.Atoi(line); err == nil {
			return pid
		}
	}
	c.t.Fatalf("task %v printed no pid", id)
	return 0
}

func TestAnAtMostOnceTaskIsGoneBeforeItsReplacementStarts(t *testing.T) {
	c := newCluster(t, func(o *engine.Options) { o.Control.SilentAfter, o.Control.LeaderGrace = 2*time.Second, 0 })
	first := c.addNode("n1")
	// Each run says whether the run before it is still alive.
	last := t.TempDir() + "/last"
	spec := batch("single", fmt.Sprintf(`if kill -0 "$(cat %[1]s)"; then echo double >> %[1]s.seen; fi; echo $$ | tee %[1]s; exec sleep 100`, last))
	spec.Config.AtMostOnce, spec.Config.LostAfter = true, 10*time.Second
	id := c.submit(spec)
	c.awaitTask(id, job.Running)
	pid := c.pid(id)
	c.addNode("n2")

	first.halt()
	next := c.successor(id)
	equal(t, "the first is gone", syscall.Kill(pid, 0) != nil, true)
	c.pid(next.ID)
	equal(t, "they never overlapped", syscall.Access(last+".seen", 0) != nil, true)
}

func TestANodeThatComesBackLateStopsWhatWasReplaced(t *testing.T) {
	c := newCluster(t, func(o *engine.Options) { o.Control.SilentAfter, o.Control.LeaderGrace = time.Millisecond, 0 })
	first := c.addNode("n1")
	brief, patient := batch("brief", "echo $$; exec sleep 100"), batch("patient", "exec sleep 100")
	brief.Config.LostAfter = time.Second
	replaced, kept := c.submit(brief), c.submit(patient)
	c.awaitTask(replaced, job.Running)
	c.awaitTask(kept, job.Running)
	pid := c.pid(replaced)
	c.addNode("n2")

	first.halt()
	c.successor(replaced)
	equal(t, "meanwhile", fmt.Sprint(c.task(replaced).State, c.task(kept).State, syscall.Kill(pid, 0)), "LOST PARTITIONED <nil>")
	first.start()
	c.awaitTask(kept, job.Running)
	c.await("the room to be freed", func(view *state.State) bool { return view.NodeByName("n1").LingeringTasks == 0 })
	equal(t, "the replaced task is gone", syscall.Kill(pid, 0) != nil, true)
}

func TestLogsOnASilentNodeAreRefusedAndNotRetried(t *testing.T) {
	c := newCluster(t, func(o *engine.Options) { o.Control.SilentAfter, o.Control.LeaderGrace = time.Millisecond, 0 })
	n := c.addNode("n1")
	id := c.submit(batch("talk", "echo hello; exec sleep 100"))
	c.awaitTask(id, job.Running)
	n.halt()
	c.awaitTask(id, job.Partitioned)
	err := c.hub.Logs(t.Context(), hub.LogQuery{Task: id, Stdout: true, Tail: -1}, func(hub.LogChunk) error { return nil })
	failsWith(t, err, "node n1 is SILENT")
	equal(t, "code", connect.CodeOf(err), connect.CodeFailedPrecondition)
}

func TestAnUnkillableTaskKeepsItsGPUsUntilItIsGone(t *testing.T) {
	c := newCluster(t, func(o *engine.Options) { o.Control.PassingTimeout = 2 * time.Second })
	s := c.addStandIn("n1")
	withGPUs := func(name string) *job.Spec {
		spec := batch(name, "train")
		spec.Config.Resources, spec.Config.KillGrace = resource.Quantities{resource.GPUs: 2 * resource.One}, 0
		return spec
	}
	stuck := c.submit(withGPUs("stuck"))
	s.until(hasLaunches)
	s.report(stuck, job.Running)
	next := c.submit(withGPUs("next"))
	c.kill("stuck")
	c.await("the node to be flagged", func(view *state.State) bool { return view.NodeByName("n1").LingeringTasks == 1 })
	equal(t, "the next task", c.task(next).State, job.Pending)

	s.report(stuck, job.Killed)
	c.awaitTask(next, job.Assigned)
	equal(t, "lingering tasks", c.replica.View().NodeByName("n1").LingeringTasks, 0)
}

// freezable is a connection that can go dead without closing, as one to a
// stopped process does.
type freezable struct {
	net.Conn
	frozen *atomic.Bool
}

func (f freezable) Read(data []byte) (int, error) {
	for {
		if n, err := f.Conn.Read(data); err != nil || !f.frozen.Load() {
			return n, err
		}
	}
}

// addFreezableNode adds a node whose first connection goes dead once the result is set.
func (c *cluster) addFreezableNode(name string) *atomic.Bool {
	var frozen atomic.Bool
	doomed := c.server.Client().Transport.(*http.Transport).Clone()
	doomed.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return freezable{conn, &frozen}, err
	}
	c.addNode(name, func(config *agent.Config) {
		config.Dial = func(context.Context) (connect.Transport, error) {
			if frozen.Load() {
				return c.transport(), nil
			}
			return connecthttp.NewTransport(&http.Client{Transport: doomed}, c.server.URL), nil
		}
	})
	return &frozen
}

func TestAShortLeaseOutlastsAFrozenLeader(t *testing.T) {
	c := newCluster(t)
	frozen := c.addFreezableNode("n1")
	spec := batch("single", "exec sleep 100")
	spec.Config.AtMostOnce, spec.Config.LostAfter = true, 10*time.Second
	id := c.submit(spec)
	c.awaitTask(id, job.Running)
	frozen.Store(true)
	c.await("the agent's second session", func(view *state.State) bool { return view.NodeByName("n1").Epoch == 2 })
	equal(t, "the task", c.task(id).State, job.Running)
}

// pauseAll breaks every engine that takes the server's own work.
func (c *cluster) pauseAll() {
	paused := make(chan struct{})
	tell := sync.OnceFunc(func() { close(paused) })
	c.replica.Lead(func(term *replica.Term) {
		if errors.Is(term.Do(term.Context(), func(*engine.Engine) error { panic("bug") }), replica.ErrAllPaused) {
			tell()
		}
	})
	receive(c.t, paused, "the controllers to be paused")
}

func TestAShortLeaseOutlastsPausedControllers(t *testing.T) {
	c := newCluster(t)
	c.addNode("n1")
	spec := batch("single", "echo $$; exec sleep 100")
	spec.Config.AtMostOnce, spec.Config.LostAfter = true, job.MinLease
	id := c.submit(spec)
	c.awaitTask(id, job.Running)
	pid := c.pid(id)
	c.pauseAll()
	// A node that the cluster does not know to run the task gets no lease for it.
	_, _, err := c.open(helloOf("n2", reportOf(id, job.Running)))
	equal(t, "another node is refused", err != nil, true)
	time.Sleep(job.MinLease + 2*time.Second)
	equal(t, "the task runs on", syscall.Kill(pid, 0), nil)
}

func TestBothEndsGiveUpASilentStream(t *testing.T) {
	c := newCluster(t)
	frozen := c.addFreezableNode("n1")
	id := c.submit(batch("work", "exec sleep 100"))
	c.awaitTask(id, job.Running)
	frozen.Store(true)

	_, err := c.addStandIn("mute").stream.Receive()
	failsWith(t, err, "silent for too long")
	c.await("the agent's second session", func(view *state.State) bool { return view.NodeByName("n1").Epoch == 2 })
	c.awaitTask(id, job.Running)
}
