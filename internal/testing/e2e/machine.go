package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"syscall"
	"time"
)

// Machine is a production daemon, and what it printed when it became ready.
type Machine struct {
	*exec.Cmd
	Address, ClientConfig, ServerToken, AgentToken string
}

// StartMachine runs a server or an agent in place of the dev cluster, of which
// only the client is then used. It returns once the daemon is ready.
func (d *Dev) StartMachine(args ...string) *Machine {
	d.t.Helper()
	m, ready := d.LaunchMachine(args...)
	ready()
	return m
}

// LaunchMachine is StartMachine for a daemon that is not ready without others.
func (d *Dev) LaunchMachine(args ...string) (m *Machine, awaitReady func()) {
	d.t.Helper()
	var log bytes.Buffer
	m = &Machine{Cmd: exec.Command(d.Program, append(args, "-o", "json")...)}
	m.Stderr = &log
	stdout, err := m.StdoutPipe()
	if err == nil {
		err = m.Start()
	}
	if err != nil {
		d.t.Fatalf("%v", err)
	}
	d.t.Cleanup(func() {
		if m.Stop(syscall.SIGTERM); d.t.Failed() {
			d.t.Logf("%s logged:\n%s", m, &log)
		}
	})
	return m, func() {
		d.t.Helper()
		defer time.AfterFunc(Patience, func() { stdout.Close() }).Stop()
		if err := json.NewDecoder(stdout).Decode(m); err != nil {
			d.t.Fatalf("%s did not become ready: %v", m, err)
		}
	}
}

// Stop signals the daemon and waits for it to end.
func (m *Machine) Stop(signal os.Signal) {
	_ = m.Process.Signal(signal) // it may have been stopped before
	_ = m.Wait()
}

// AgentFor lets a role run as the present user, and returns the command line of
// an agent for it. The agent's tasks end with the test.
func (d *Dev) AgentFor(role string) []string {
	me, err := user.Current()
	if err != nil {
		d.t.Fatalf("%v", err)
	}
	d.Run("apply", d.File(fmt.Sprintf("{kind: role, role: %s, account: %q}", role, me.Username)))
	d.t.Cleanup(d.KillProcesses)
	return []string{"agent", "--name", "n", "--data-dir", filepath.Join(d.Dir, "n"), "--role", role, "--allow-root", role, "--isolation", "none",
		"--resources", "cpus:4;mem:4GiB;" + ownPorts()}
}

// KillProcesses ends all of Processes, as a power cut would.
func (d *Dev) KillProcesses() {
	Eventually(d.t, func() error {
		left := d.Processes()
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		if len(left) > 0 {
			return fmt.Errorf("processes %v are left", left)
		}
		return nil
	})
}
