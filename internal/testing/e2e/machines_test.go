//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// pidWriters is a service whose tasks each append their pid to a file.
func pidWriters(name string, instances int, file string) string {
	return fmt.Sprintf(`{kind: service, job: shop/prod/%s, instances: %d, command: "echo $$ >> %s; exec sleep 600"}`, name, instances, file)
}

func pidsIn(t T, file string, n int) (pids []int) {
	t.Helper()
	Eventually(t, func() error {
		text, _ := os.ReadFile(file)
		pids = nil
		for word := range strings.FieldsSeq(string(text)) {
			pid, _ := strconv.Atoi(word)
			pids = append(pids, pid)
		}
		if len(pids) != n {
			return fmt.Errorf("%s has pids %v, not %d", file, pids, n)
		}
		return nil
	})
	return pids
}

// wantUndisturbed checks that a file's tasks started once each, and still run.
func wantUndisturbed(t *testing.T, dev *Dev, file string, n int) {
	t.Helper()
	for _, pid := range pidsIn(t, file, n) {
		if !slices.Contains(dev.Processes(), pid) {
			t.Fatalf("task %d has gone", pid)
		}
	}
}

func signalProcess(t *testing.T, dev *Dev, name string, signal syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pidsIn(t, filepath.Join(dev.Dir, name+".pid"), 1)[0], signal); err != nil {
		t.Fatal(err)
	}
}

func leaderOf(dev *Dev) string {
	var status struct{ Leader string }
	dev.JSON(&status, "status")
	return status.Leader
}

func killWithDaemons(t *testing.T, dev *Dev) {
	t.Helper()
	dev.Stop(syscall.SIGKILL)
	Eventually(t, func() error {
		for _, pid := range dev.Processes() {
			if arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(arguments), "--dev") {
				return fmt.Errorf("daemon %d outlives dev", pid)
			}
		}
		return nil
	})
}

func TestThreeServersOutliveTheirLeaders(t *testing.T) {
	t.Parallel()
	dev, pids := NewDev(t, "--servers", "3", "--agents", "2"), filepath.Join(t.TempDir(), "pids")
	dev.Start(dev.File(pidWriters("web", 2, pids)))
	dev.AwaitTasks("shop/prod/web", "RUNNING", 2)
	before, _ := os.ReadFile(dev.Config())

	frozen := leaderOf(dev)
	signalProcess(t, dev, frozen, syscall.SIGSTOP)
	dev.Run("quota", "set", "shop", "cpus:1")
	signalProcess(t, dev, frozen, syscall.SIGCONT)
	Eventually(t, func() error {
		var servers []struct{ Report struct{ StateHash string } }
		if dev.JSON(&servers, "server", "list", "--hash"); len(servers) != 3 || len(slices.Compact(servers)) != 1 {
			return fmt.Errorf("the servers differ: %v", servers)
		}
		return nil
	})

	killed := leaderOf(dev)
	signalProcess(t, dev, killed, syscall.SIGKILL)
	if out := dev.Run("run", "--", "echo", "after"); out != "after\n" || leaderOf(dev) == killed {
		t.Errorf("got %q from %s", out, leaderOf(dev))
	}
	signalProcess(t, dev, "agent-1", syscall.SIGTERM)
	wantUndisturbed(t, dev, pids, 2)

	killWithDaemons(t, dev)
	dev.Start()
	dev.AwaitTasks("shop/prod/web", "RUNNING", 2)
	wantUndisturbed(t, dev, pids, 2)
	token, _, _ := strings.Cut(string(before[strings.Index(string(before), "token:"):]), "\n")
	if after, _ := os.ReadFile(dev.Config()); !strings.Contains(string(after), token) {
		t.Error("the token changed")
	}
	signalProcess(t, dev, "agent-2", syscall.SIGKILL) // its tasks must stop with dev all the same
}

func TestAClusterIsFormedBackedUpAndRestored(t *testing.T) {
	t.Parallel()
	// The client of whichever server has written its configuration there.
	admin := NewDev(t)
	in := func(name string) string { return filepath.Join(admin.Dir, name) }
	first := admin.StartMachine("server", "--name", "a", "--data-dir", admin.Dir, "--listen", "127.0.0.1:0")
	second := admin.StartMachine("server", "--name", "b", "--data-dir", in("b"), "--listen", "127.0.0.1:0", "--join", first.Address, "--token", first.ServerToken)
	agentFlags := admin.AgentFor("shop")
	agent := admin.StartMachine(append(agentFlags, "--join", second.Address, "--token", first.AgentToken)...)
	for _, daemon := range []*Machine{second, agent} {
		if arguments, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", daemon.Process.Pid)); err != nil || strings.Contains(string(arguments), "stint-join") {
			t.Errorf("ps shows %q (%v)", arguments, err)
		}
	}
	admin.Run("server", "admin-config", admin.Config(), "--data-dir", in("b"))
	admin.Run("apply", "--wait", admin.File(pidWriters("old", 1, in("old.pids"))))
	admin.Run("server", "snapshot")
	admin.Run("backup", "create", in("saved.backup"))
	admin.Run("apply", "--wait", admin.File(pidWriters("new", 1, in("new.pids"))))
	newer := admin.AwaitTasks("shop/prod/new", "RUNNING", 1)[0]

	agent.Stop(syscall.SIGTERM)
	admin.StartMachine(agentFlags...)
	wantUndisturbed(t, admin, in("old.pids"), 1)
	second.Stop(syscall.SIGTERM)
	first.Stop(syscall.SIGTERM)

	var contents struct{ Jobs []string }
	if admin.JSON(&contents, "backup", "inspect", in("saved.backup")); !slices.Equal(contents.Jobs, []string{"shop/prod/old"}) {
		t.Errorf("the backup holds %v", contents.Jobs)
	}
	restore := []string{"backup", "restore", in("saved.backup"), "--name", "c", "--data-dir", in("c")}
	if result := admin.Try(restore...); result.Code != 1 || !strings.Contains(result.Stderr, "--keys") {
		t.Errorf("a restore without keys gave %s", result)
	}
	admin.Run(append(restore, "--keys", in("cluster.keys"), "--keep-tokens")...)
	// On the first server's port, agent and client find it unaided.
	if err := os.Rename(in("port"), filepath.Join(in("c"), "port")); err != nil {
		t.Fatal(err)
	}
	restored := admin.StartMachine("server", "--data-dir", in("c"), "--listen", "127.0.0.1:0")
	if restored.Address != first.Address {
		t.Skip("another process took the old server's port")
	}
	Eventually(t, func() error {
		if strays := admin.Run("node", "strays"); !strings.Contains(strays, "shop/prod/new/0") {
			return fmt.Errorf("the strays are %q", strays)
		}
		return nil
	})
	admin.Run("apply", "--wait", admin.File(`{kind: batch, job: shop/prod/later, command: "true"}`))
	if later := admin.Tasks("shop/prod/later")[0]; later.ID == newer.ID {
		t.Errorf("task id %s was given out twice", later.ID)
	}
	wantUndisturbed(t, admin, in("new.pids"), 1)
	admin.Run("node", "strays", "--stop")
	Eventually(t, func() error {
		if slices.Contains(admin.Processes(), pidsIn(t, in("new.pids"), 1)[0]) {
			return errors.New("the stray still runs")
		}
		return nil
	})
	wantUndisturbed(t, admin, in("old.pids"), 1)
}

func TestAnAgentOutlivesTheOnlyServerThatThereWasWhenItJoined(t *testing.T) {
	t.Parallel()
	admin := NewDev(t)
	first := admin.StartMachine("server", "--name", "a", "--data-dir", admin.Dir, "--listen", "127.0.0.1:0")
	admin.StartMachine(append(admin.AgentFor("shop"), "--join", first.Address, "--token", first.AgentToken)...)
	for _, name := range []string{"b", "c"} {
		admin.StartMachine("server", "--name", name, "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--join", first.Address, "--token", first.ServerToken)
	}
	admin.Run("server", "admin-config", admin.Config(), "--data-dir", admin.Dir)
	first.Stop(syscall.SIGKILL)
	admin.Run("apply", "--wait", "--timeout", "30s", admin.File(`{kind: batch, job: shop/prod/later, command: "true"}`))
}

func TestAServerIsRemovedByAClientThatKnowsNoOther(t *testing.T) {
	t.Parallel()
	admin := NewDev(t)
	first := admin.StartMachine("server", "--name", "a", "--data-dir", admin.Dir, "--listen", "127.0.0.1:0")
	second := admin.StartMachine("server", "--name", "b", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--join", first.Address, "--token", first.ServerToken)
	if result := admin.Try("server", "remove", "a"); result.Code != 0 || !strings.Contains(result.Stderr, second.Address) {
		t.Errorf("want success and the address that is left, got %s", result)
	}
}

func TestDevRefusesWhatItCannotRun(t *testing.T) {
	t.Parallel()
	dev := NewDev(t)
	for want, args := range map[string][]string{
		"documents.yaml:1": {dev.File("{kind: batch, job: a/b/c, comand: x}")},
		"not on loopback":  {"--listen", "0.0.0.0:0"},
		"not an address":   {"--listen", "127.0.0.1:99999"},
		"1 to 9 --servers": {"--servers", "0"},
	} {
		result := dev.Try(append([]string{"dev", "--data-dir", dev.Dir}, args...)...)
		if _, err := os.Stat(dev.Dir); result.Code == 0 || !strings.Contains(result.Stderr, want) || err == nil {
			t.Errorf("want %q and no data directory, got %s", want, result)
		}
	}
}

func TestARestoreWithNewKeysKeepsTasksAndAsksForSecretsAgain(t *testing.T) {
	t.Parallel()
	admin := NewDev(t)
	in := func(name string) string { return filepath.Join(admin.Dir, name) }
	old := admin.StartMachine("server", "--name", "a", "--data-dir", admin.Dir, "--listen", "127.0.0.1:0")
	agentFlags := admin.AgentFor("shop")
	agent := admin.StartMachine(append(agentFlags, "--join", old.Address, "--token", old.AgentToken)...)
	admin.Run("apply", "--wait", admin.File(pidWriters("web", 1, in("pids"))))
	before := admin.AwaitTasks("shop/prod/web", "RUNNING", 1)[0]
	setSecret := func(value string) {
		cmd := admin.Command("secret", "set", "shop/key")
		cmd.Stdin = strings.NewReader(value)
		if result := Wait(t, cmd); result.Code != 0 {
			t.Fatal(result)
		}
	}
	setSecret("old")
	admin.Run("backup", "create", in("saved.backup"))
	agent.Stop(syscall.SIGTERM)
	old.Stop(syscall.SIGTERM)

	admin.Run("backup", "restore", in("saved.backup"), "--new-keys", "--name", "b", "--data-dir", in("b"))
	restored := admin.StartMachine("server", "--data-dir", in("b"), "--listen", "127.0.0.1:0")
	join := []string{"agent", "--name", "other", "--role", "shop", "--data-dir", in("other"), "--join", restored.Address, "--token", old.AgentToken}
	if result := admin.Try(join...); result.Code != 1 {
		t.Errorf("a token with the old keys gave %s", result)
	}
	if err := os.Rename(restored.ClientConfig, admin.Config()); err != nil {
		t.Fatal(err)
	}
	admin.StartMachine(append(agentFlags, "--join", restored.Address, "--token", restored.AgentToken)...)

	reader := admin.File(`{kind: batch, job: shop/prod/reader, secrets: [{name: key, env: KEY}], command: "test $KEY = new"}`)
	wantText(t, admin.Try("apply", "--wait", reader).Stderr, "set it again")
	setSecret("new")
	admin.Run("job", "restart", "shop/prod/reader")
	admin.Run("job", "wait", "shop/prod/reader")
	if after := admin.AwaitTasks("shop/prod/web", "RUNNING", 1)[0]; after.ID != before.ID {
		t.Errorf("task %s became %s", before.ID, after.ID)
	}
	wantUndisturbed(t, admin, in("pids"), 1)
}

func TestARefusedFileLeavesTheTasksOfSeparateProcessesRunning(t *testing.T) {
	t.Parallel()
	dev, pids := NewDev(t, "--servers", "1"), filepath.Join(t.TempDir(), "pids")
	dev.Start(dev.File(pidWriters("web", 1, pids)))
	dev.AwaitTasks("shop/prod/web", "RUNNING", 1)
	killWithDaemons(t, dev)
	result := dev.Try(append(dev.flags, dev.File("{kind: batch, job: a/b/c, queue: nowhere, command: x}"))...)
	wantText(t, result.Stderr, "nowhere")
	wantUndisturbed(t, dev, pids, 1)
}
