//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/compat/mesos/mesostest"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

func mesosClient(t *testing.T, d *Dev) mesostest.Client {
	config, err := client.ReadConfig(d.Config())
	if err != nil {
		t.Fatal(err)
	}
	return mesostest.Client{URL: config.Address, Token: config.Token, Encoding: schema.Protobuf}
}

func TestAMesosFrameworkRunsRealCommands(t *testing.T) {
	t.Parallel()
	// heard is set once a check has been heard to fail. A task whose check has passed is killed at once.
	var heard atomic.Bool
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/tool" && (r.URL.Path != "/heard" || !heard.Load()) {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, "#!/bin/sh\necho \"$1 $GREETING\" > data/kept; test \"$MESOS_SANDBOX\" = \"$PWD\"")
	}))
	defer files.Close()
	d := StartDev(t, "--resources", "cpus:4;mem:4GiB;disk:1GiB")
	f, err := mesosClient(t, d).Subscribe(t.Context(), schema.FrameworkInfo{Name: "real", Role: "shop"})
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	call := func(call schema.Call) {
		t.Helper()
		if err := f.Call(t.Context(), call); err != nil {
			t.Fatal(err)
		}
	}
	// run launches a task once the offers have what it needs, and returns its updates.
	var offers []schema.Offer
	run := func(needs string, task schema.TaskInfo, before ...schema.Operation) (updates string) {
		t.Helper()
		for launched := false; ; {
			if !launched && strings.Contains(string(schema.JSON.Append(nil, &schema.Offers{Offers: offers})), needs) {
				task.AgentID = offers[0].AgentID
				accept := mesostest.Acceptance(offers[0].ID, append(before, mesostest.Launch(task))...)
				for _, offer := range offers[1:] {
					accept.Accept.OfferIDs = append(accept.Accept.OfferIDs, offer.ID)
				}
				call(accept)
				launched, offers = true, nil
			}
			var event schema.Event
			if err := f.Read(&event); err != nil {
				t.Fatal(err)
			} else if event.Offers != nil {
				offers = append(offers, event.Offers.Offers...)
			} else if event.Update != nil {
				status := event.Update.Status
				if updates += " " + string(status.State); status.Healthy != nil {
					updates += fmt.Sprint(":", *status.Healthy)
				}
				if check := status.CheckStatus; check != nil && check.Command.ExitCode != nil && !status.State.Terminal() {
					if updates += fmt.Sprint(":", *check.Command.ExitCode); *check.Command.ExitCode == 0 {
						call(schema.Call{Type: "KILL", Kill: &schema.Kill{TaskID: status.TaskID, KillPolicy: &schema.KillPolicy{GracePeriod: &schema.Nanoseconds{}}}})
					}
					heard.Store(true)
				}
				if status.UUID != nil {
					call(mesostest.Acknowledgement(status))
				}
				if status.State.Terminal() {
					return fmt.Sprint(updates[1:], " ", status.Reason, " ", status.Message)
				}
			}
		}
	}
	want := func(got, want string) {
		t.Helper()
		if !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	disk := mesostest.Scalar("disk", 10)
	disk.Role, disk.Reservation = "shop", &schema.Reservation{}
	volume := disk
	volume.Disk = &schema.DiskInfo{Persistence: &schema.Persistence{ID: "db"}, Volume: &schema.Volume{ContainerPath: "data", Mode: "RW"}}
	writer := mesostest.Task("writer", "", 1, "./tool")
	writer.Resources, writer.Command.Shell, writer.Command.Arguments = append(writer.Resources, volume), new(false), []string{"tool", "it's"}
	writer.Command.URIs = []schema.URI{{Value: files.URL + "/tool", Executable: true}}
	writer.Command.Environment = &schema.Environment{Variables: []schema.Variable{{Name: "GREETING", Value: new("me")}}}
	want(run("cpus", writer, schema.Operation{Type: "RESERVE", Reserve: &schema.Reserve{Resources: []schema.Resource{disk}}},
		schema.Operation{Type: "CREATE", Create: &schema.Volumes{Volumes: []schema.Resource{volume}}}), "TASK_RUNNING TASK_FINISHED")

	reader := mesostest.Task("reader", "", 1, `test "$(cat data/kept)" = "it's me"`)
	reader.Resources = append(reader.Resources, volume)
	want(run("persistence", reader), "TASK_RUNNING TASK_FINISHED")

	missing := mesostest.Task("missing", "", 1, "true")
	missing.Command.URIs = []schema.URI{{Value: files.URL + "/missing"}}
	want(run("cpus", missing), "TASK_FAILED REASON_CONTAINER_LAUNCH_FAILED")

	sick := mesostest.Task("sick", "", 1, "exec sleep 600")
	sick.HealthCheck = &schema.HealthCheck{
		Type: "HTTP", HTTP: &schema.HTTPHealth{Path: "/missing"}, DelaySeconds: new(0.0), GracePeriodSeconds: new(0.0), ConsecutiveFailures: new(uint32(1)),
	}
	_, _ = fmt.Sscanf(files.URL, "http://127.0.0.1:%d", &sick.HealthCheck.HTTP.Port)
	want(run("cpus", sick), "TASK_RUNNING TASK_KILLED:false")

	deaf := mesostest.Task("deaf", "", 1, "trap '' TERM; touch ready; exec sleep 600")
	deaf.KillPolicy = &schema.KillPolicy{GracePeriod: &schema.Nanoseconds{Nanoseconds: int64(time.Hour)}}
	deaf.Check = &schema.CheckInfo{
		Type: "COMMAND", DelaySeconds: new(0.0), IntervalSeconds: new(0.1),
		Command: &schema.CommandCheck{Command: schema.CommandInfo{Value: `test -e ready && "$STINT_BIN" mesos probe ` + files.URL + "/heard || exit 3"}},
	}
	want(run("cpus", deaf), "TASK_RUNNING TASK_RUNNING:3 TASK_RUNNING:0 TASK_KILLED")
}
