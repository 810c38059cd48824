//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/compat/thermos"
)

func TestAThermosTaskIsCheckedAndAskedToStopBeforeAnySignal(t *testing.T) {
	t.Parallel()
	const key = "www/prod/app"
	dev, quit := StartDev(t), filepath.Join(t.TempDir(), "quit")
	var healthy atomic.Bool
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/quitquitquit" {
			_ = os.WriteFile(quit, nil, 0o600)
		} else if healthy.Load() {
			_, _ = io.WriteString(w, "ok")
		}
	}))
	defer service.Close()

	spec := &stintv1.JobSpec{Job: key, Kind: "service", Resources: map[string]float64{"mem": 2}}
	err := thermos.Install(spec, fmt.Sprintf(`{
		"task": {"constraints": [{"order": ["stage", "serve"]}], "processes": [
			{"name": "serve", "cmdline": "trap 'echo signalled' TERM; echo serving; until [ -e %s ]; do sleep 0.05; done; echo asked"},
			{"name": "stage", "cmdline": "echo staged {{mesos.instance}} {{thermos.task_id}} {{thermos.ports[http]}}"},
			{"name": "tidy", "cmdline": "echo tidied", "final": true}]},
		"announce": {"portmap": {"health": %d}},
		"health_check_config": {"initial_interval_secs": 100, "timeout_secs": 30},
		"lifecycle": {"http": {"graceful_shutdown_wait_secs": 30}}}`, quit, service.Listener.Addr().(*net.TCPAddr).Port))
	if err != nil {
		t.Fatal(err)
	}
	config, err := client.ReadConfig(dev.Config())
	if err != nil {
		t.Fatal(err)
	}
	api, err := client.New(config)
	if err != nil {
		t.Fatal(err)
	}
	defer api.Close()
	if _, err := api.Apply(t.Context(), &stintv1.ApplyRequest{Documents: []*stintv1.Document{{Kind: &stintv1.Document_Job{Job: spec}}}}); err != nil {
		t.Fatal(err)
	}

	task := dev.AwaitTasks(key, "STARTING", 1)[0]
	want := fmt.Sprintf("staged 0 %s %d\nserving\n", task.ID, task.Ports["http"])
	Eventually(t, func() error {
		if got := dev.Try("logs", key); got.Stdout != want {
			return fmt.Errorf("the logs are %s, want %q", got, want)
		}
		return nil
	})
	dev.AwaitTasks(key, "STARTING", 1)
	healthy.Store(true)
	dev.AwaitTasks(key, "RUNNING", 1)
	dev.Run("job", "kill", key)
	dev.AwaitTasks(key, "KILLED", 1)
	if got := dev.Run("logs", key); got != want+"asked\ntidied\n" {
		t.Errorf("the logs end as %q", got)
	}
}
