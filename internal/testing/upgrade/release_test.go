//go:build linux && upgrade

package upgrade

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/testing/e2e"
)

var (
	oldBinary = flag.String("old", "", "the binary of the last release")
	record    = flag.String("record", "", "write that release's fixture to this .tar.gz file")
)

func oldDev(t *testing.T, flags ...string) *e2e.Dev {
	if *oldBinary == "" {
		t.Fatal("give the last release's binary with -old")
	}
	d := e2e.NewDev(t, append(flags, patient...)...)
	d.Program = *oldBinary
	return d
}

// populate fills a cluster, part in a snapshot and part in the log after it. It
// returns the pids of the tasks that run, by instance.
func populate(t *testing.T, d *e2e.Dev) (account, map[string]int) {
	set := d.Command("secret", "set", "www/key")
	set.Stdin = strings.NewReader(secret)
	if result := e2e.Wait(t, set); result.Code != 0 {
		t.Fatal(result)
	}
	d.Run("apply", "--detach", settled, rollingFrom)
	d.Run("job", "wait", ended)
	d.AwaitTasks(rolling, "RUNNING", 3)
	d.AwaitTasks(web, "RUNNING", 2)
	d.AwaitTasks(running, "RUNNING", 1)
	d.Run("server", "snapshot")
	applyThermos(t, d)
	d.Run("apply", "--detach", rollingTo)
	e2e.Eventually(t, func() error {
		a := accountOf(d)
		waits := slices.ContainsFunc(a.Tasks, func(task e2e.Task) bool { return task.Job == rolling && task.Instance == 1 && task.State == "STARTING" })
		if !waits || !slices.Contains(a.Updates, struct{ Job, State string }{thermos, "ROLLED_FORWARD"}) {
			return fmt.Errorf("the updates have not come to rest: %+v", a)
		}
		return nil
	})
	before, pids := accountOf(d), map[string]int{}
	for _, task := range before.Tasks {
		if task.State == "RUNNING" || task.State == "STARTING" {
			e2e.Eventually(t, func() (err error) {
				first, _, _ := strings.Cut(d.Run("logs", "--task", task.ID, "--stream", "stdout"), "\n")
				pids[fmt.Sprint(task.Job, "/", task.Instance)], err = strconv.Atoi(first)
				return err
			})
		}
	}
	if len(pids) != 7 {
		t.Fatalf("the running tasks are %v", pids)
	}
	d.Run("backup", "create", filepath.Join(d.Dir, backupFile))
	return before, pids
}

func awaitExit(t *testing.T, d *e2e.Dev, pid int) {
	t.Helper()
	e2e.Eventually(t, func() error {
		if slices.Contains(d.Processes(), pid) {
			return fmt.Errorf("process %d is still there", pid)
		}
		return nil
	})
}

// wantWhole checks an upgraded cluster with the old command and the new, and then uses it.
func wantWhole(t *testing.T, d *e2e.Dev, before account, pids map[string]int) {
	for _, d.Program = range []string{*oldBinary, e2e.Binary()} {
		// Logs come from the agent, so it has said by then which tasks it found.
		wantLogs(t, d, ended+"/1", "result 1")
		wantLogs(t, d, web+"/0", "key "+secret)
		wantLogs(t, d, thermos, "staged")
		wantAccount(t, d, "after the upgrade", before)
		wantNothingToApply(t, d, before)
		if out := d.Run("exec", web+"/1", "--", "sh", "-c", "echo $KEY"); out != secret+"\n" {
			t.Errorf("a command in an old task printed %q", out)
		}
	}
	for instance, pid := range pids {
		if !slices.Contains(d.Processes(), pid) {
			t.Errorf("the process of %s has gone", instance)
		}
	}

	d.Program = *oldBinary
	check(t, syscall.Kill(pids[running+"/0"], syscall.SIGUSR1))
	wantExitCode(t, d, before)
	wantSecretToOpen(t, d)
	finishUpdate(t, d)
	for _, command := range []string{"status", "node list", "queue tree", "quota get www", "usage", "audit", "why www/dev/gang", "job status " + web, "plan " + settled} {
		d.Run(strings.Fields(command)...)
	}
	if out := d.Run("run", "--job", "www/dev/new", "--", "echo", "hello"); out != "hello\n" {
		t.Errorf("a new job printed %q", out)
	}
	for _, job := range []string{web, thermos} {
		d.Run("job", "kill", "--wait", job)
		awaitExit(t, d, pids[job+"/0"])
	}
	d.Program = e2e.Binary()
	wantBackupToRestore(t, filepath.Join(d.Dir, backupFile), filepath.Join(d.Dir, "cluster.keys"), before)
}

func TestAKilledClusterGoesOnUnderTheNewBinary(t *testing.T) {
	t.Parallel()
	d := oldDev(t)
	d.Start()
	before, pids := populate(t, d)
	d.Stop(syscall.SIGKILL)
	d.Program = e2e.Binary()
	d.Start()
	wantWhole(t, d, before, pids)
}

// servers is a cluster of production daemons, whose client is d.
type servers struct {
	t        *testing.T
	d        *e2e.Dev
	machines []*e2e.Machine
	token    string
	written  atomic.Int64
}

func startOldServers(t *testing.T, count int) *servers {
	s := &servers{t: t, d: oldDev(t)}
	first := s.d.StartMachine(s.flags(0, "127.0.0.1:0")...)
	s.machines = []*e2e.Machine{first}
	for i := 1; i < count; i++ {
		s.machines = append(s.machines, s.d.StartMachine(append(s.flags(i, "127.0.0.1:0"), "--join", first.Address, "--token", first.ServerToken)...))
	}
	s.d.Run("server", "admin-config", s.d.Config(), "--data-dir", s.d.Dir)
	s.token = first.AgentToken
	return s
}

func (s *servers) flags(i int, address string) []string {
	dir := s.d.Dir
	if i > 0 {
		dir = filepath.Join(dir, fmt.Sprint("s", i))
	}
	return append([]string{"server", "--name", fmt.Sprint("s", i), "--data-dir", dir, "--listen", address}, patient...)
}

// launch starts a server that has been stopped, with the given binary.
func (s *servers) launch(i int, program string) (awaitReady func()) {
	address := s.machines[i].Address
	s.d.Program = program
	s.machines[i], awaitReady = s.d.LaunchMachine(s.flags(i, address)...)
	s.machines[i].Address, s.d.Program = address, *oldBinary
	return awaitReady
}

// replace restarts a server. The cluster must take writes while it is away, and when it is back.
func (s *servers) replace(i int, program string) {
	s.machines[i].Stop(syscall.SIGTERM)
	s.awaitWrites()
	s.launch(i, program)()
	s.awaitWrites()
}

func (s *servers) awaitWrites() {
	want := s.written.Load() + 10
	e2e.Eventually(s.t, func() error {
		if s.written.Load() < want {
			return errors.New("the cluster takes no writes")
		}
		return nil
	})
}

func (s *servers) leader() string {
	var status struct{ Leader string }
	s.d.JSON(&status, "status")
	return status.Leader
}

func (s *servers) wantOneState() {
	e2e.Eventually(s.t, func() error {
		var list []struct{ Report struct{ StateHash string } }
		if s.d.JSON(&list, "server", "list", "--hash"); len(slices.Compact(list)) != 1 || list[0].Report.StateHash == "" {
			return fmt.Errorf("the servers differ: %v", list)
		}
		return nil
	})
}

// keepWriting gives new roles quota until stop is called, which checks that every request
// succeeded and that all are there.
func (s *servers) keepWriting() (stop func()) {
	config, err := client.ReadConfig(s.d.Config())
	check(s.t, err)
	api, err := client.New(config)
	check(s.t, err)
	ctx, cancel := context.WithCancel(s.t.Context())
	result := make(chan error, 1)
	var slowest time.Duration
	go func() {
		var err error
		for ; ctx.Err() == nil && err == nil; s.written.Add(1) {
			began, quota := time.Now(), &stintv1.QuotaSpec{Role: fmt.Sprint("written-", s.written.Load()), Quota: map[string]float64{"cpus": 1}}
			_, err = api.Apply(s.t.Context(), &stintv1.ApplyRequest{Documents: []*stintv1.Document{{Kind: &stintv1.Document_Quota{Quota: quota}}}})
			slowest = max(slowest, time.Since(began))
			time.Sleep(10 * time.Millisecond) // a steady load
		}
		result <- err
	}()
	return func() {
		defer api.Close()
		cancel()
		check(s.t, <-result)
		s.t.Logf("%d writes, of which the slowest took %s", s.written.Load(), slowest)
		for i := range s.written.Load() {
			reply, err := api.GetRole(s.t.Context(), &stintv1.GetRoleRequest{Role: fmt.Sprint("written-", i)})
			if err != nil || reply.GetRole().GetQuota()["cpus"] != 1 {
				s.t.Fatalf("write %d is lost: %v, %v", i, reply, err)
			}
		}
	}
}

func TestThreeServersAreUpgradedOneAtATimeUnderWrites(t *testing.T) {
	t.Parallel()
	s := startOldServers(t, 3)
	d := s.d
	agentFlags := d.AgentFor("www")
	agent := d.StartMachine(append(agentFlags, "--join", s.machines[0].Address, "--token", s.token)...)
	before, pids := populate(t, d)
	stopWriting := s.keepWriting()

	s.replace(0, e2e.Binary())
	s.replace(0, *oldBinary) // there is still a way back
	s.replace(0, e2e.Binary())
	s.replace(1, e2e.Binary())
	if leader := s.leader(); leader != "s2" {
		t.Errorf("%s leads while s2 cannot read its entries", leader)
	}
	s.replace(2, e2e.Binary())
	stopWriting()
	s.wantOneState()
	wantLogs(t, d, ended+"/1", "result 1")
	wantAccount(t, d, "after the servers' upgrade", before)

	// The old agent serves the new servers until its turn.
	if out := d.Run("run", "--job", "www/dev/between", "--", "echo", "hello"); out != "hello\n" {
		t.Errorf("a job on the old agent printed %q", out)
	}
	before = accountOf(d)
	d.Program = e2e.Binary()
	d.Run("backup", "create", "--force", filepath.Join(d.Dir, backupFile))
	agent.Stop(syscall.SIGKILL)
	d.StartMachine(agentFlags...)
	wantWhole(t, d, before, pids)
}

func TestFiveServersAreUpgradedWhileOneIsDown(t *testing.T) {
	t.Parallel()
	s := startOldServers(t, 5)
	s.machines[4].Stop(syscall.SIGKILL)
	stopWriting := s.keepWriting()
	for i := range 3 {
		s.replace(i, e2e.Binary())
	}
	if leader := s.leader(); leader != "s3" {
		t.Errorf("%s leads while s3 cannot read its entries", leader)
	}
	s.replace(3, e2e.Binary())
	s.launch(4, e2e.Binary())()
	stopWriting()
	s.wantOneState()
}

func TestAServerThatMissedTheUpgradeIsToldSo(t *testing.T) {
	t.Parallel()
	s := startOldServers(t, 3)
	s.d.Run("quota", "set", "www", "cpus:1")
	for _, m := range s.machines {
		m.Stop(syscall.SIGKILL)
	}
	first, second := s.launch(0, e2e.Binary()), s.launch(1, e2e.Binary())
	first()
	second()
	s.d.Run("quota", "set", "www", "cpus:2")
	if result := s.d.Try(s.flags(2, s.machines[2].Address)...); result.Code != 1 || !strings.Contains(result.Stderr, "; upgrade ") {
		t.Errorf("the old server ended with %s", result)
	}
	s.launch(2, e2e.Binary())()
	s.wantOneState()
}

func TestRecordAFixture(t *testing.T) {
	if *record == "" {
		t.Skip("only with -record")
	}
	// The keeper's records name the directory and the binary, so both get plain paths.
	dir := "/tmp/stint-fixture"
	check(t, os.Mkdir(dir, 0o755))
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	t.Setenv("PATH", "/usr/bin:/bin")
	d := oldDev(t, "--isolation", "none", "--data-dir", dir+"/data")
	program, err := os.ReadFile(d.Program)
	check(t, err)
	d.Dir, d.Program = dir+"/data", dir+"/stint"
	check(t, os.WriteFile(d.Program, program, 0o755))
	d.Start()
	before, pids := populate(t, d)
	d.Stop(syscall.SIGKILL)
	check(t, syscall.Kill(pids[running+"/0"], syscall.SIGUSR1))
	awaitExit(t, d, pids[running+"/0"])
	time.Sleep(time.Second) // for the keeper to write its record
	d.KillProcesses()
	text, err := json.MarshalIndent(before, "", " ")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(d.Dir, accountFile), text, 0o600))
	pack := exec.Command("tar", "--owner=0", "--group=0", "--numeric-owner", "--exclude=client.yaml", "--exclude=port", "--exclude=servers", "--exclude=*.lock", "-czf", *record, "-C", d.Dir, ".")
	if result := e2e.Wait(t, pack); result.Code != 0 {
		t.Fatal(result)
	}
}
