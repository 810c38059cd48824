//go:build linux

package upgrade

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stint-scheduler/stint/internal/testing/e2e"
)

// A fixture is the data directory of `stint dev` after a power cut, with a backup
// and the account of that moment inside. One task had ended unreported.
const backupFile, accountFile = "saved.backup", "account.json"

func unpack(t *testing.T, fixture, dir string) (before account) {
	t.Helper()
	check(t, os.MkdirAll(dir, 0o755))
	if result := e2e.Wait(t, exec.Command("tar", "--no-same-owner", "-xzf", fixture, "-C", dir)); result.Code != 0 {
		t.Fatal(result)
	}
	text, err := os.ReadFile(filepath.Join(dir, accountFile))
	check(t, err)
	check(t, json.Unmarshal(text, &before))
	return before
}

func eachFixture(t *testing.T, test func(t *testing.T, fixture string)) {
	t.Parallel()
	fixtures, err := filepath.Glob("testdata/*.tar.gz")
	if err != nil || len(fixtures) == 0 {
		t.Fatalf("there are no fixtures: %v", err)
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) { test(t, fixture) })
	}
}

func TestAnOldDataDirectoryOpensWhole(t *testing.T) {
	eachFixture(t, func(t *testing.T, fixture string) {
		d := e2e.NewDev(t, append(patient, "--sandbox-age", "3650d")...)
		before := unpack(t, fixture, d.Dir)

		// Without its agent, the server knows only what it stored.
		server := d.StartMachine(append([]string{"server", "--data-dir", d.Dir, "--listen", "127.0.0.1:0"}, patient...)...)
		usePlainHTTP(t, d, server)
		wantAccount(t, d, "after the upgrade", before)
		wantNothingToApply(t, d, before)
		d.Run("server", "snapshot")
		server.Stop(syscall.SIGKILL)

		d.Start()
		wantExitCode(t, d, before)
		wantLogs(t, d, ended+"/1", "result 1")
		wantSecretToOpen(t, d)
		finishUpdate(t, d)
		wantLogs(t, d, d.AwaitTasks(thermos, "RUNNING", 1)[0].Job, "staged")
		if tasks := d.Tasks(ended); len(tasks) != 2 {
			t.Errorf("a job that had ended ran again: %+v", tasks)
		}
	})
}

func TestAnOldBackupRestores(t *testing.T) {
	eachFixture(t, func(t *testing.T, fixture string) {
		dir := t.TempDir()
		before := unpack(t, fixture, dir)
		wantBackupToRestore(t, filepath.Join(dir, backupFile), filepath.Join(dir, "cluster.keys"), before)
	})
}
