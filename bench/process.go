//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A process runs beside a trial, which fails if it fails by itself.
type process struct {
	pid int
	// log is the path of its output.
	log string

	cmd      *exec.Cmd
	stopping atomic.Bool
	exited   chan struct{}
}

// start starts a command, and stops it after the trial. Output that the command
// does not direct elsewhere goes to its log.
func (t *trial) start(cmd *exec.Cmd) *process {
	log, err := os.CreateTemp(t.dir, "*.log")
	t.check(err)
	defer log.Close()
	if cmd.Stderr = log; cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	}
	t.check(cmd.Start())
	p := &process{pid: cmd.Process.Pid, log: log.Name(), cmd: cmd, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		if err := cmd.Wait(); err != nil && !p.stopping.Load() {
			t.fail(fmt.Errorf("%s: %w\n%s", cmd, err, tail(p.printed())))
		}
	}()
	// A peer may take minutes to tidy up, and its sandbox is about to go anyway.
	if t.system == stint {
		t.cleanup(func() { p.stop(syscall.SIGTERM) })
	} else {
		t.cleanup(func() { p.stop(syscall.SIGKILL) })
	}
	return p
}

// helperCommand prepares this program as one of its helpers.
func helperCommand(name string, args ...string) *exec.Cmd {
	return exec.Command("/proc/self/exe", append([]string{helperWord + name}, args...)...)
}

func (t *trial) startHelper(name string, args ...string) *process {
	return t.start(helperCommand(name, args...))
}

// run runs a command that must succeed, and returns its output.
func (t *trial) run(program string, args ...string) string {
	text, err := output(exec.CommandContext(t.ctx, program, args...))
	t.check(err)
	return text
}

// file writes a file in the trial's directory and returns its path.
func (t *trial) file(name, text string) string {
	path := filepath.Join(t.dir, name)
	t.check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (p *process) printed() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// stop sends a signal and waits for the end, which it forces after a minute.
func (p *process) stop(signal os.Signal) {
	p.stopping.Store(true)
	_ = p.cmd.Process.Signal(signal) // it may have ended already
	force := time.AfterFunc(time.Minute, func() { _ = p.cmd.Process.Kill() })
	defer force.Stop()
	<-p.exited
}

// footprint is what running processes use. Memory is in bytes.
type footprint struct {
	cpu time.Duration
	// resident counts once the pages that processes share, such as a binary's.
	resident float64
	// peak is the sum of their largest resident sizes so far.
	peak float64
}

// footprintOf counts nothing for a process that has ended.
func footprintOf(pids ...int) (sum footprint) {
	for _, pid := range pids {
		var spent unix.Timespec
		// This is the id that clock_getcpuclockid(3) gives.
		if unix.ClockGettime(int32(^pid<<3|2), &spent) == nil {
			sum.cpu += time.Duration(spent.Nano())
		}
		sum.resident += procBytes(fmt.Sprint(pid, "/smaps_rollup"), "Pss:")
		sum.peak += procBytes(fmt.Sprint(pid, "/status"), "VmHWM:")
	}
	return sum
}

func procBytes(file, label string) float64 {
	text, _ := os.ReadFile("/proc/" + file)
	words := strings.Fields(string(text))
	at := slices.Index(words, label)
	if at < 0 {
		return 0
	}
	kibibytes, _ := strconv.ParseFloat(words[at+1], 64)
	return kibibytes * 1024
}

// stolenSeconds is the time since boot for which a virtual machine's cores had work and were not run.
func stolenSeconds() float64 {
	const column, ticksPerSecond = 8, 100
	text, _ := os.ReadFile("/proc/stat")
	words := strings.Fields(string(text))
	if len(words) <= column {
		return 0
	}
	ticks, _ := strconv.ParseFloat(words[column], 64)
	return ticks / ticksPerSecond
}

// processesOf returns the processes that run any of these programs.
func processesOf(programs ...string) []int {
	var pids []int
	links, _ := filepath.Glob("/proc/[0-9]*/exe")
	for _, program := range programs {
		want, _ := os.Stat(program)
		for _, link := range links {
			if found, err := os.Stat(link); err == nil && os.SameFile(want, found) {
				pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
