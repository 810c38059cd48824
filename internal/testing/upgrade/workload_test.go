//go:build linux

package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/compat/aurora/auroratest"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/testing/e2e"
)

const (
	settled, rollingFrom, rollingTo = "testdata/settled.yaml", "testdata/rolling-1.yaml", "testdata/rolling-2.yaml"

	web, rolling, thermos = "www/prod/web", "www/prod/rolling", "www/prod/thermos"
	running, ended, cron  = "www/dev/running", "www/dev/ended", "www/dev/yearly"
	secret                = "hunter2"
)

// patient keeps time from changing a cluster, however old its fixture has become.
var patient = []string{"--history-age", "3650d", "--passing-timeout", "3650d"}

func TestMain(m *testing.M) { e2e.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// applyThermos submits a service as Aurora's client does.
func applyThermos(t *testing.T, d *e2e.Dev) {
	t.Helper()
	config, err := client.ReadConfig(d.Config())
	check(t, err)
	c := auroratest.Client{T: t, URL: strings.Replace(config.Address, "https:", "http:", 1), Token: config.Token, Protocol: schema.JSON}
	c.OK("startJobUpdate", auroratest.Update(auroratest.Service("thermos", "echo staged > note", "echo $$; cat note; exec sleep 600"), 1))
}

// account is what a user sees of a cluster, and must see again after an upgrade.
type account struct {
	Tasks []e2e.Task
	Jobs  []struct {
		Job, Kind, State, Queue string
		Version, Instances      int
	}
	Updates []struct{ Job, State string }
	Secrets []struct{ Role, Name string }
	Crons   []struct{ Job, Schedule, TimeZone string }
}

func accountOf(d *e2e.Dev) (a account) {
	// Cron may fire on any day.
	a.Tasks = slices.DeleteFunc(d.Tasks(), func(task e2e.Task) bool { return task.Job == cron })
	d.JSON(&a.Jobs, "job", "list", "--kind", "service")
	batch := a.Jobs[:0:0]
	d.JSON(&batch, "job", "list", "--kind", "batch")
	a.Jobs = append(a.Jobs, batch...)
	d.JSON(&a.Updates, "update", "list")
	d.JSON(&a.Secrets, "secret", "list", "www")
	d.JSON(&a.Crons, "cron", "list")
	return a
}

func wantAccount(t *testing.T, d *e2e.Dev, when string, want account) {
	t.Helper()
	if diff := cmp.Diff(want, accountOf(d)); diff != "" {
		t.Fatalf("%s, the cluster differs (-before +after):\n%s", when, diff)
	}
}

// wantNothingToApply checks that the same files mean the same, whatever defaults have changed.
func wantNothingToApply(t *testing.T, d *e2e.Dev, want account) {
	t.Helper()
	out := d.Run("apply", "--detach", settled, rollingTo)
	// A cron job that states no onOverlap takes the new default, which starts and stops nothing.
	if strings.Count(strings.Replace(out, "yearly updated", "yearly unchanged", 1), "unchanged") != 9 {
		t.Errorf("applying the same files again printed:\n%s", out)
	}
	applyThermos(t, d)
	wantAccount(t, d, "after applying the same files again", want)
}

func wantLogs(t *testing.T, d *e2e.Dev, instance, want string) {
	t.Helper()
	e2e.Eventually(t, func() error {
		if got := d.Try("logs", instance); !strings.Contains(got.Stdout, want) {
			return fmt.Errorf("the logs of %s lack %q: %s", instance, want, got)
		}
		return nil
	})
}

func wantExitCode(t *testing.T, d *e2e.Dev, before account) {
	t.Helper()
	failed := d.AwaitTasks(running, "FAILED", 1)[0]
	if !slices.ContainsFunc(before.Tasks, func(task e2e.Task) bool { return task.ID == failed.ID }) || failed.ExitCode == nil || *failed.ExitCode != 7 {
		t.Errorf("the old task ended as:\n%s", d.Run("task", "list", running))
	}
	wantLogs(t, d, running, "bye")
}

func wantSecretToOpen(t *testing.T, d *e2e.Dev) {
	t.Helper()
	d.Run("apply", "--wait", d.File(`{kind: batch, job: www/dev/reader, secrets: [{name: key, env: KEY}], command: "test $KEY = `+secret+`"}`))
}

func finishUpdate(t *testing.T, d *e2e.Dev) {
	t.Helper()
	e2e.Eventually(t, func() error {
		if status := d.Run("update", "status", rolling, "-o", "json"); !strings.Contains(status, `"ROLLED_FORWARD"`) {
			return fmt.Errorf("the update is %s, after %s", status, d.Try("exec", rolling+"/1", "--", "touch", "ready"))
		}
		return nil
	})
	wantLogs(t, d, rolling+"/2", "second")
}

// wantBackupToRestore starts a new cluster from a backup, which is to have the given tasks.
func wantBackupToRestore(t *testing.T, backup, keys string, want account) {
	t.Helper()
	d := e2e.NewDev(t)
	d.Run("backup", "restore", backup, "--keys", keys, "--name", "restored", "--data-dir", d.Dir)
	server := d.StartMachine(append([]string{"server", "--data-dir", d.Dir, "--listen", "127.0.0.1:0"}, patient...)...)
	usePlainHTTP(t, d, server)
	wantAccount(t, d, "after a restore", want)
	wantNothingToApply(t, d, want)
}

// usePlainHTTP does without the certificates, which may be from a fixture and of another time.
func usePlainHTTP(t *testing.T, d *e2e.Dev, server *e2e.Machine) {
	t.Helper()
	config, err := client.ReadConfig(server.ClientConfig)
	check(t, err)
	check(t, client.Config{Address: "http://" + server.Address, Token: config.Token}.Save(d.Config()))
}
