//go:build linux

package hub_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/agent"
)

func serviceOf(name, command string) *job.Spec {
	spec := job.NewSpec(keyOf(name), job.Service)
	spec.Config.Command.Shell = command
	return &spec
}

func backend() *job.Spec {
	spec := serviceOf("app", "exec sleep 600")
	spec.Config.Ports, spec.Config.Stop.Delay = []string{"http"}, new(time.Duration(0))
	return spec
}

func (n *node) sandboxFile(id state.TaskID, name string) string {
	return filepath.Join(n.config.DataDir, "tasks", id.String(), "sandbox", name)
}

func (n *node) awaitFile(id state.TaskID, name, want string) {
	n.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if text, _ := os.ReadFile(n.sandboxFile(id, name)); string(text) == want {
			return
		} else if time.Now().After(deadline) {
			n.t.Fatalf("%s holds %q, want %q", name, text, want)
		}
	}
}

func TestATemplateFollowsAServiceAcrossTheAgentsRestarts(t *testing.T) {
	c := newCluster(t)
	n := c.addNode("n1", func(config *agent.Config) { config.Address = "127.0.0.1" })
	spec := serviceOf("proxy", "trap 'cat list >>reloads' HUP; : >reloads; while :; do sleep 0.02; done")
	spec.Config.Env = map[string]string{"BACKEND": "app"}
	spec.Config.Files = []job.File{
		{Path: "list", OnChange: "HUP", Template: `[{{range endpoints (env "BACKEND") "http"}}{{.Address}}:{{.Port}}{{end}}]`},
		{Path: "fails", Template: `{{range endpoints "app" "http"}}{{.Missing}}{{end}}first`},
	}
	proxy := c.submit(spec)
	c.awaitTask(proxy, job.Running)
	n.awaitFile(proxy, "list", "[]")

	app := c.submit(backend())
	c.awaitTask(app, job.Running)
	listed := fmt.Sprintf("[127.0.0.1:%d]", c.replica.View().Detail(app).Ports[0])
	n.awaitFile(proxy, "reloads", listed)
	c.await("the template's error", func(view *state.State) bool { return strings.Contains(view.Detail(proxy).Message, "Missing") })
	n.awaitFile(proxy, "fails", "first")

	// A new agent neither rewrites nor signals, until there is a change.
	n.halt()
	n.start()
	c.await("the error again", func(view *state.State) bool { return strings.Contains(view.Detail(proxy).Message, "Missing") })
	c.kill("app")
	n.awaitFile(proxy, "reloads", listed+"[]")
	c.await("no error", func(view *state.State) bool { return view.Detail(proxy).Message == "" })
	equal(t, "the proxy", c.task(proxy).State, job.Running)
}

func TestAChangeRestartsTasksWithinTheirAvailability(t *testing.T) {
	c := newCluster(t)
	n := c.addNode("n1")
	spec := serviceOf("proxy", "cp count seen; exec sleep 600")
	spec.Instances, spec.Config.Files = 3, []job.File{{Path: "count", OnChange: job.Restart, Template: `{{len (endpoints "app" "http")}}`}}
	spec.Policy.Availability.SetUpFor(0)
	c.submit(spec)
	proxy := func(view *state.State) *state.Job { return view.JobByKey(spec.Key) }
	c.await("three tasks", func(view *state.State) bool { return proxy(view).Tasks[job.Running] == 3 })
	c.submit(backend())
	c.await("three new tasks", func(view *state.State) bool {
		if up := proxy(view).Tasks[job.Running]; up < 2 {
			t.Fatalf("only %d are up", up)
		}
		return proxy(view).Tasks[job.Running] == 3 && proxy(view).Tasks[job.Killed] == 3
	})
	for task := range c.replica.View().ActiveTasks(proxy(c.replica.View()).ID) {
		n.awaitFile(task.ID, "seen", "1")
	}
}

func TestAFollowerHearsOfALeavingBeforeTheTaskIsStopped(t *testing.T) {
	c := newCluster(t)
	s := c.addStandIn("n1")
	// Many followers lengthen the pause between changes, within which the kill falls.
	for i := range 100 {
		hello := helloOf(fmt.Sprint("idle", i))
		hello.Resources = "cpus:0.01"
		idle, _, err := c.open(hello)
		must(t, err)
		must(t, idle.stream.Send(&stintv1.SessionRequest{Follow: &stintv1.AgentFollow{Jobs: []string{"shop/test/app"}}}))
	}
	must(t, s.stream.Send(&stintv1.SessionRequest{Follow: &stintv1.AgentFollow{Jobs: []string{"shop/test/app"}}}))
	s.until(func(m *stintv1.SessionResponse) bool { return len(m.GetEndpoints()) > 0 })
	app := c.submit(backend())
	s.until(hasLaunches)
	must(t, s.stream.Send(&stintv1.SessionRequest{Reports: []*stintv1.AgentReport{reportOf(app, job.Running)}}))
	s.until(func(m *stintv1.SessionResponse) bool { return len(m.GetEndpoints()) > 0 })
	c.kill("app")
	heard := false
	s.until(func(m *stintv1.SessionResponse) bool {
		heard = heard || slices.ContainsFunc(m.GetEndpoints(), func(e *stintv1.AgentEndpoints) bool { return slices.Contains(e.GetRemoved(), uint64(app)) })
		return len(m.GetStop()) > 0
	})
	equal(t, "heard before the stop", heard, true)
}

func TestATaskOverItsTimeLimitLeavesDiscoveryBeforeItFails(t *testing.T) {
	c := newCluster(t)
	c.addNode("n1")
	spec := batch("slow", "trap '' TERM; exec sleep 600")
	spec.Config.Ports, spec.Config.TimeLimit, spec.Config.Stop.Delay = []string{"http"}, 100*time.Millisecond, new(time.Second)
	spec.Config.KillGrace = 0
	id := c.submit(spec)
	task := c.awaitTask(id, job.Failed)
	equal(t, "its end", fmt.Sprint(task.Before, task.Reason), "RESTARTING time-limit")
	c.await("the job to fail", func(view *state.State) bool { return view.JobByKey(spec.Key).Outcome == state.Failed })
	c.do(func(e *engine.Engine) error { return e.State().Check() })
}

func TestATaskThatStaysRunningWhileItEndsLeavesDiscovery(t *testing.T) {
	for name, gang := range map[string]bool{"one that has succeeded": false, "a gang's member that has failed": true} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			n := c.addNode("n1")
			follower := serviceOf("proxy", "exec sleep 600")
			follower.Config.Files = []job.File{{Path: "count", Template: `{{len (endpoints "app" "http")}}`}}
			proxy := c.submit(follower)
			code, end := 0, job.Finished
			if gang {
				code, end = 1, job.Failed
			}
			spec := batch("app", fmt.Sprintf("until [ -e ready -a -e exit ]; do sleep 0.02; done; exit %d", code))
			spec.Config.Ports, spec.Config.KillGrace, spec.Policy.Gang = []string{"http"}, time.Hour, gang
			spec.Config.Sidecars = []job.NamedCommand{{Name: "slow", Command: job.Command{Shell: "trap '' TERM; : >ready; until [ -e flushed ]; do sleep 0.02; done"}}}
			app := c.submit(spec)
			n.awaitFile(proxy, "count", "1")
			must(t, os.WriteFile(n.sandboxFile(app, "exit"), nil, 0o644))
			n.awaitFile(proxy, "count", "0")
			equal(t, "meanwhile", c.task(app).State, job.Running)
			c.do(func(e *engine.Engine) error { return e.State().Check() })
			must(t, os.WriteFile(n.sandboxFile(app, "flushed"), nil, 0o644))
			c.awaitTask(app, end)
		})
	}
}
