//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func awaitText(t *testing.T, dev *Dev, want string, args ...string) {
	t.Helper()
	Eventually(t, func() error {
		if result := dev.Try(args...); !strings.Contains(result.Stdout+result.Stderr, want) {
			return fmt.Errorf("stint %s has no %q: %s", args, want, result)
		}
		return nil
	})
}

func TestAVolumeKeepsItsDataUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	const key, volume = "shop/prod/db", "shop/prod/db/0/my-data"
	dev := StartDev(t)
	db := dev.File(`{kind: service, job: shop/prod/db, volumes: [{name: my-data, size: 1MiB}], availability: {upFor: 0s},
		command: 'cd "$STINT_VOLUME_MY_DATA"; printf x >> starts; echo "<$(cat starts)>"; exec sleep 600'}`)
	dev.Run("apply", "--detach", db)
	awaitText(t, dev, "<x>", "logs", key)
	var volumes []struct{ Name, Status, Directory string }
	if dev.JSON(&volumes, "volume", "list", key); len(volumes) != 1 || volumes[0].Name != volume || volumes[0].Status != "IN_USE" {
		t.Fatalf("the volumes are %+v", volumes)
	}
	found, _ := filepath.Glob(filepath.Join(dev.Dir, "*", volumes[0].Directory))
	if refused := dev.Try("volume", "delete", volume); refused.Code == 0 || len(found) != 1 {
		t.Fatalf("it is at %q, and deleting it in use: %s", found, refused)
	}

	dev.Stop(syscall.SIGKILL)
	dev.KillProcesses()
	dev.Start()
	awaitText(t, dev, "<xx>", "logs", key)

	// A node that has lost the directory makes no empty one.
	dev.Run("job", "kill", key)
	awaitText(t, dev, "IDLE", "volume", "list")
	aside := filepath.Join(dev.Dir, "aside")
	if err := os.Rename(found[0], aside); err != nil {
		t.Fatal(err)
	}
	dev.Run("apply", "--detach", db)
	awaitText(t, dev, "came back without it", "why", key)
	if err := os.Rename(aside, found[0]); err != nil {
		t.Fatal(err)
	}
	awaitText(t, dev, "<xxx>", "logs", key)

	dev.Run("exec", key, "--", "sh", "-c", `head -c 2000000 /dev/urandom > "$STINT_VOLUME_MY_DATA/large"`)
	awaitText(t, dev, "over its size of 1MiB", "job", "status", key)
	dev.Run("job", "kill", key)
	awaitText(t, dev, "deleted", "volume", "delete", key)
	awaitText(t, dev, "No volumes", "volume", "list")
	if left, _ := os.ReadDir(filepath.Dir(found[0])); len(left) > 0 {
		t.Errorf("%v is left on the node", left)
	}
	dev.Run("apply", "--detach", db)
	awaitText(t, dev, "<x>", "logs", key)
}

func TestABadSecretIsRolledBack(t *testing.T) {
	t.Parallel()
	const key = "shop/prod/web"
	dev := StartDev(t)
	set := func(value string) string { return dev.Run("secret", "set", "shop/key", "--file", dev.File(value)) }
	set("first")
	dev.Run("apply", dev.File(`{kind: service, job: shop/prod/web, secrets: [{name: key, env: KEY}], update: {watch: 1s},
		command: 'test $KEY != bad && echo "<$KEY>" && exec sleep 600'}`))
	awaitText(t, dev, "<first>", "logs", key)
	if said := set("second"); !strings.Contains(said, key) {
		t.Errorf("setting it said %q", said)
	}
	awaitText(t, dev, "ROLLED_FORWARD", "update", "status", key)
	set("bad")
	awaitText(t, dev, "ROLLED_BACK", "update", "status", key)
	awaitText(t, dev, "<second>", "logs", key)
	if refused := dev.Try("secret", "delete", "shop/key"); refused.Code == 0 || !strings.Contains(refused.Stderr, key) {
		t.Errorf("deleting it in use: %s", refused)
	}
}

func TestSettingAMissingSecretEndsTheBackOff(t *testing.T) {
	t.Parallel()
	const key = "shop/prod/web"
	dev := StartDev(t, "--least-back-off", "5m")
	dev.Run("apply", "--detach", dev.File(`{kind: service, job: shop/prod/web, secrets: [{name: key, env: KEY}], command: exec sleep 600}`))
	dev.AwaitTasks(key, "THROTTLED", 1)
	dev.Run("secret", "set", "shop/key", "--file", dev.File("late"))
	dev.AwaitTasks(key, "RUNNING", 1)
}

func TestAFixedPortThatAnotherProcessHasFailsTheTask(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	other, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	port := other.Addr().(*net.TCPAddr).Port
	if refused := dev.Try("apply", dev.File(`{kind: batch, job: a/b/c, ports: [8080], command: "true"}`)); refused.Code == 0 || !strings.Contains(refused.Stderr, "{name: http, number: 8080}") {
		t.Errorf("a number for a name: %s", refused)
	}
	dev.Run("apply", "--detach", dev.File(fmt.Sprintf(`{kind: service, job: a/b/c, ports: [{name: http, number: %d}], command: 'echo "<$STINT_PORT_HTTP>"; exec sleep 600'}`, port)))
	awaitText(t, dev, fmt.Sprintf("port %d is in use", port), "task", "list", "a/b/c")
	other.Close()
	awaitText(t, dev, fmt.Sprintf("<%d>", port), "logs", "a/b/c")
}
