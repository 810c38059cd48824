package reaper

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// supervise runs a reaper whose keepers are shell scripts, one after the other.
// They write their pulses to descriptor 3. The reaper waits for any child of
// the process, so these tests cannot run in parallel.
func supervise(t *testing.T, scripts ...string) *Journal {
	t.Chdir(t.TempDir())
	journal, err := OpenJournal(".", Command)
	if err == nil {
		err = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	r := &reaper{journal: journal, leases: NewLeases("leases"), interval: 150 * time.Millisecond, start: func(pulse int) (int, error) {
		if len(scripts) == 0 {
			t.Fatal("a keeper was replaced that should not have been")
		}
		script := scripts[0]
		scripts = scripts[1:]
		return syscall.ForkExec("/bin/sh", []string{"sh", "-c", script}, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2, uintptr(pulse)}})
	}}
	if err := r.run(); err != nil || len(scripts) > 0 {
		t.Fatalf("it returned %v, with keepers %q still to start", err, scripts)
	}
	return journal
}

func TestTheExitOfADeadKeepersChildIsWrittenDown(t *testing.T) {
	journal := supervise(t,
		`setsid sh -c 'until [ -e go ]; do sleep 0.01; done; exit 7' & echo $! >task; kill -9 $$`,
		`touch go; while [ -e /proc/$(cat task) ]; do echo >&3; sleep 0.01; done`)
	if exits := journal.Exits(); len(exits) != 1 || exits[0].Code != 7 {
		t.Errorf("the exits are %+v", exits)
	}
}

func TestAStoppedKeeperIsWoken(t *testing.T) {
	supervise(t, "kill -STOP $$")
}

func TestAKeeperIsReplacedOnlyIfItHasNoPulse(t *testing.T) {
	supervise(t, "exec sleep 600", "for i in $(seq 30); do echo >&3; sleep 0.05; done")
}

func TestExitsOfAnEarlierBootDoNotCount(t *testing.T) {
	dir := t.TempDir()
	journal, err := OpenJournal(dir, Command)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "keeper.exits"), []byte("a whole entry of thirty-two bytes and a part"), 0o600)
	}
	if err != nil || len(journal.Exits()) > 0 {
		t.Errorf("the exits are %+v (%v)", journal.Exits(), err)
	}
}
