package metrics_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/hub"
	"github.com/stint-scheduler/stint/internal/server/metrics"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

const shipped = "../../../packaging/monitoring/"

type cluster struct {
	*servertest.Cluster
	t       *testing.T
	handler http.Handler
}

func start(t *testing.T) cluster {
	c := servertest.Start(t)
	// Each task uses a quarter of a cpu and 1,000 bytes.
	usage := func(_ context.Context, nodes []state.NodeID) (answers []hub.NodeAnswer) {
		for _, node := range nodes {
			answer := hub.NodeAnswer{Node: node}
			for task := range c.Replica.View().NodeTasks(node) {
				answer.Usage = append(answer.Usage, &stintv1.AgentUsage{Task: uint64(task.ID), MilliCpus: 250, MemoryBytes: 1000})
			}
			answers = append(answers, answer)
		}
		return answers
	}
	return cluster{c, t, metrics.Handler(metrics.Config{Replica: c.Replica, Release: "test", Webhooks: c.Server.Webhooks, Usage: usage})}
}

// await returns the first scrape that has each of the lines.
func (c cluster) await(lines ...string) string {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		response := httptest.NewRecorder()
		c.handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		var missing []string
		for _, line := range lines {
			if !strings.Contains(response.Body.String(), "\n"+line+"\n") {
				missing = append(missing, line)
			}
		}
		if missing == nil {
			return response.Body.String()
		} else if time.Now().After(deadline) {
			c.t.Fatalf("%q are not in:\n%s", missing, response.Body)
		}
	}
}

// busy returns the metrics of a cluster where ml borrows, and one of its tasks
// has been preempted.
func busy(t *testing.T) string {
	c := start(t)
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	receiver := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(receiver.Close)
	servertest.Must(c.CreateWebhook(t.Context(), &stintv1.CreateWebhookRequest{Name: "quiet", Url: receiver.URL, Role: "nobody"}))
	c.Submit(`{"queues": {"root": {"queues": [{"name": "web", "capacity": "75%"}, {"name": "ml", "capacity": "25%"}]}}}`,
		`{"job": {"kind": "service", "job": "ann/dev/train", "queue": "ml", "instances": 5, "resources": {"cpus": 1}, "command": {"shell": "work"}}}`)
	c.Advance("ann/dev/train", 4, job.Assigned, engine.Report{State: job.Running})
	c.await(
		`stint_queue_guarantee{pool="",queue="root.ml",resource="cpus"} 1`, `stint_queue_maximum{pool="",queue="root",resource="mem"} 4096`,
		`stint_queue_used{pool="",queue="root.ml",resource="cpus"} 4`, `stint_queue_borrowed{pool="",queue="root.ml",resource="cpus"} 3`,
		`stint_queue_demand{pool="",queue="root.ml",resource="cpus"} 1`, `stint_queue_tasks{pool="",queue="root.ml",state="pending"} 1`,
		`stint_role_used{resource="cpus",role="ann"} 4`, `stint_role_charged{class="nonProdShared",resource="cpus",role="ann"} 5`,
		`stint_tasks{state="RUNNING"} 4`, `stint_nodes{maintenance="IN_SERVICE",status="UP"} 1`, `stint_raft_leading 1`,
		`stint_scheduling_latency_seconds_count 4`, `stint_start_latency_seconds_count 4`, `stint_preemptions_total{queue="root.ml"} 0`,
		`stint_job_instances{stint_job="ann/dev/train"} 5`, `stint_job_instances_up{stint_job="ann/dev/train"} 4`, `stint_job_restarts_total{stint_job="ann/dev/train"} 0`,
		`stint_job_cpus_used{stint_job="ann/dev/train"} 1`, `stint_job_memory_used_bytes{stint_job="ann/dev/train"} 4000`,
	)
	c.Do(func(e *engine.Engine) error {
		if err := e.Do(state.SetQuota{Role: "ann", Quota: resource.Limits{"cpus": resource.One}, Limit: resource.Limits{"cpus": 9 * resource.One}}); err != nil {
			return err
		}
		var first job.Instances
		first.Append(0)
		return e.Do(state.MoveInstances{Job: 1, Instances: first, Placed: job.Preempting, Reason: job.ReasonPreempted})
	})
	c.Advance("ann/dev/train", 1, job.Preempting, engine.Report{State: job.Killed})
	return c.await(`stint_job_restarts_total{stint_job="ann/dev/train"} 1`, `stint_preemptions_total{queue="root.ml"} 1`, `stint_tasks_ended_total{reason="preempted",state="KILLED"} 1`, `stint_role_quota{resource="cpus",role="ann"} 1`)
}

func TestRulesDashboardAndManualNameTheMetricsThatExist(t *testing.T) {
	t.Parallel()
	scraped := busy(t)
	for _, path := range []string{shipped + "alerts.yaml", shipped + "dashboard.json", "../../../docs/monitoring.md"} {
		names := regexp.MustCompile(`\b(stint|process)_[a-z_]+`).FindAllString(string(servertest.Must(os.ReadFile(path))), -1)
		if len(names) < 10 {
			t.Errorf("%s names only %v", path, names)
		}
		for _, name := range names {
			if !strings.Contains(scraped, "# TYPE "+name+" ") && !strings.Contains(scraped, "\n"+name+"{") && !strings.Contains(scraped, "{"+name+"=") {
				t.Errorf("%s names %s, which does not exist", path, name)
			}
		}
	}
	manual := string(servertest.Must(os.ReadFile("../../../docs/monitoring.md")))
	for _, match := range regexp.MustCompile(`# TYPE (stint_\w+)`).FindAllStringSubmatch(scraped, -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") {
			t.Errorf("the manual lacks %s", match[1])
		}
	}
}

func TestPromtoolAcceptsTheMetricsAndTheRulesFire(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") == "" {
		t.Skip("promtool is not installed")
	}
	lint := exec.Command("promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(busy(t))
	for _, cmd := range []*exec.Cmd{lint, exec.Command("promtool", "check", "rules", shipped+"alerts.yaml"), exec.Command("promtool", "test", "rules", shipped+"alerts_test.yaml")} {
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", cmd, err, output)
		}
	}
}

func TestOnlyTheBusiestRolesAreShown(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	c.Submit(`{"job": {"kind": "batch", "job": "zoe/dev/x", "resources": {"cpus": 1}, "command": {"shell": "work"}}}`)
	c.Do(func(e *engine.Engine) (err error) {
		for i := 0; i < 1200 && err == nil; i++ {
			err = e.Do(state.SetQuota{Role: fmt.Sprint("idle", i), Quota: resource.Limits{"cpus": resource.One}})
		}
		return err
	})
	scraped := c.await(`stint_metrics_omitted{kind="role"} 201`, `stint_role_used{resource="cpus",role="zoe"} 1`)
	if n := strings.Count(scraped, "\nstint_role_quota{"); n != 999 {
		t.Errorf("%d idle roles are shown", n)
	}
}

func TestServicesAreShownBeforeOtherJobs(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	documents := []string{`{"job": {"kind": "batch", "job": "ann/dev/first", "command": {"shell": "work"}}}`}
	for i := range 1000 {
		documents = append(documents, fmt.Sprintf(`{"job": {"kind": "service", "job": "ann/dev/s%d", "instances": 0, "command": {"shell": "work"}}}`, i))
	}
	c.Submit(documents...)
	if scraped := c.await(`stint_metrics_omitted{kind="job"} 1`); strings.Count(scraped, "\nstint_job_instances{") != 1000 || strings.Contains(scraped, "ann/dev/first") {
		t.Errorf("other jobs than the 1,000 services are shown:\n%.2000s", scraped)
	}
}
