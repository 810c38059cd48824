package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Dev is a `stint dev` cluster in a directory of its own.
type Dev struct {
	// Dir is its data directory.
	Dir string
	// WorkDir, if set, is where it is started.
	WorkDir string
	// Program is the binary that the next start or command runs.
	Program string

	t      T
	flags  []string
	log    string
	cmd    *exec.Cmd
	exited chan struct{}
}

// NewDev prepares a cluster that every Start gives the same flags. Its node has
// 4 cpus and 4 GiB, whatever the machine has, unless they say otherwise.
func NewDev(t T, flags ...string) *Dev {
	dir := t.TempDir()
	d := &Dev{Dir: filepath.Join(dir, "data"), Program: binary, t: t, log: filepath.Join(dir, "dev.log")}
	d.flags = append([]string{"dev", "--data-dir", d.Dir, "--listen", "127.0.0.1:0"}, flags...)
	if i := slices.Index(d.flags, "--resources"); i < 0 {
		d.flags = append(d.flags, "--resources", "cpus:4;mem:4GiB;"+ownPorts())
	} else if !strings.Contains(d.flags[i+1], "ports") {
		d.flags[i+1] += ";" + ownPorts()
	}
	t.Cleanup(d.cleanUp)
	return d
}

// StartDev is NewDev and Start.
func StartDev(t T, flags ...string) *Dev {
	t.Helper()
	d := NewDev(t, flags...)
	d.Start()
	return d
}

// Config returns the path of the administrator's client configuration.
func (d *Dev) Config() string { return filepath.Join(d.Dir, "client.yaml") }

// Log returns what the cluster has printed, over all its starts.
func (d *Dev) Log() string {
	text, _ := os.ReadFile(d.log)
	return string(text)
}

// Start starts the cluster with files to apply, and returns once it is ready.
func (d *Dev) Start(files ...string) {
	d.t.Helper()
	log, err := os.OpenFile(d.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		d.t.Fatalf("%v", err)
	}
	defer log.Close()
	cmd, exited := exec.Command(d.Program, slices.Concat(d.flags, files)...), make(chan struct{})
	cmd.Dir, cmd.Stdout, cmd.Stderr = d.WorkDir, log, log
	// The file from before a kill would pass for readiness.
	if err := errors.Join(os.RemoveAll(d.Config()), cmd.Start()); err != nil {
		d.t.Fatalf("%v", err)
	}
	d.cmd, d.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Stop returns the exit code
		close(exited)
	}()
	Eventually(d.t, func() error {
		if !d.running() {
			d.t.Fatalf("stint dev ended with %s:\n%s", cmd.ProcessState, d.Log())
		}
		_, err := os.Stat(d.Config())
		return err
	})
}

func (d *Dev) running() bool {
	select {
	case <-d.exited:
		return false
	default:
		return d.cmd != nil
	}
}

// Stop signals the cluster's process, waits for it to end and returns its exit code.
func (d *Dev) Stop(signal os.Signal) int {
	_ = d.cmd.Process.Signal(signal) // it may have ended already
	select {
	case <-d.exited:
	case <-time.After(Patience):
		d.t.Logf("stint dev did not end on %s", signal)
		_ = d.cmd.Process.Kill()
		<-d.exited
	}
	return d.cmd.ProcessState.ExitCode()
}

// cleanUp stops the cluster in the way that also stops its tasks and removes their cgroups.
func (d *Dev) cleanUp() {
	defer func() {
		if d.t.Failed() {
			d.t.Logf("stint dev printed:\n%s", d.Log())
		}
		for _, pid := range d.Processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}()
	if !d.running() && len(d.Processes()) > 0 {
		d.Start()
	}
	if d.running() {
		if code := d.Stop(syscall.SIGTERM); code != 0 {
			d.t.Fatalf("stint dev exited with %d on SIGTERM:\n%s", code, d.Log())
		}
	}
	Eventually(d.t, func() error {
		if left := d.Processes(); len(left) > 0 {
			return fmt.Errorf("processes %v outlive stint dev", left)
		}
		return nil
	})
}

// Processes returns the cluster's daemons, keepers and tasks: whatever was told
// its data directory, or works inside it.
func (d *Dev) Processes() []int {
	var pids []int
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		arguments, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "cmdline"))
		directory, _ := os.Readlink(filepath.Join("/proc", entry.Name(), "cwd"))
		if bytes.Contains(arguments, []byte(d.Dir)) || strings.HasPrefix(directory, d.Dir) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Command prepares a client command, run as the cluster's administrator.
func (d *Dev) Command(args ...string) *exec.Cmd {
	cmd := Command(d.t, args...)
	cmd.Path = d.Program
	cmd.Env = append(os.Environ(), "STINT_CONFIG="+d.Config())
	return cmd
}

// Try runs a client command that may fail.
func (d *Dev) Try(args ...string) Result {
	d.t.Helper()
	return Wait(d.t, d.Command(args...))
}

// Run runs a client command that must succeed, and returns its output.
func (d *Dev) Run(args ...string) string {
	d.t.Helper()
	result := d.Try(args...)
	if result.Code != 0 {
		d.t.Fatalf("stint %s: %s", strings.Join(args, " "), result)
	}
	return result.Stdout
}

// JSON runs a client command with -o json, and reads its result.
func (d *Dev) JSON(into any, args ...string) {
	d.t.Helper()
	if err := json.Unmarshal([]byte(d.Run(append([]string{"-o", "json"}, args...)...)), into); err != nil {
		d.t.Fatalf("stint %s: %v", strings.Join(args, " "), err)
	}
}

// File writes documents to a new file and returns its path.
func (d *Dev) File(documents string) string {
	d.t.Helper()
	path := filepath.Join(d.t.TempDir(), "documents.yaml")
	if err := os.WriteFile(path, []byte(documents), 0o600); err != nil {
		d.t.Fatalf("%v", err)
	}
	return path
}

// Task is a row of `stint task list`.
type Task struct {
	ID, Job, State, Reason, Node string
	Instance, Version            int
	ExitCode                     *int
	Ports                        map[string]int
}

// Tasks runs `stint task list` with the given arguments.
func (d *Dev) Tasks(args ...string) []Task {
	d.t.Helper()
	var tasks []Task
	d.JSON(&tasks, append([]string{"task", "list"}, args...)...)
	return tasks
}

// AwaitTasks waits until a job has exactly n tasks in a state, and returns them.
func (d *Dev) AwaitTasks(job, state string, n int) []Task {
	d.t.Helper()
	var found []Task
	Eventually(d.t, func() error {
		all := d.Tasks(job)
		if found = slices.DeleteFunc(slices.Clone(all), func(task Task) bool { return task.State != state }); len(found) != n {
			return fmt.Errorf("%s has not %d %s tasks: %+v", job, n, state, all)
		}
		return nil
	})
	return found
}
