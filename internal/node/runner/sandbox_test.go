//go:build linux

package runner

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// The kernel takes any numbers, so these accounts need not exist.
var (
	tenant    = &Account{Name: "tenant", UID: 61001, GID: 61002, Groups: []uint32{61003}}
	neighbour = &Account{Name: "neighbour", UID: 61011, GID: 61012}
)

// writeProgram is safe while other tests fork.
func writeProgram(t *testing.T, path, text string, whileOpen ...func(*os.File)) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o755)
	must(t, err)
	for _, use := range whileOpen {
		use(file)
	}
	_, err = file.WriteString(text)
	must(t, errors.Join(err, closeProgram(file)))
}

func TestAProgramRunsThoughAChildWasForkedWhileItWasWritten(t *testing.T) {
	t.Parallel()
	path, child := filepath.Join(t.TempDir(), "program"), exec.Command("sleep", "0.2")
	writeProgram(t, path, "#!/bin/sh\n", func(file *os.File) {
		child.ExtraFiles = []*os.File{file}
		must(t, child.Start())
	})
	must(t, errors.Join(exec.Command(path).Run(), child.Wait()))
}

func needRoot(t testing.TB) {
	if os.Geteuid() != 0 {
		unavailable(t, "needs root")
	}
}

func TestTaskRunsAsItsAccountAndSeesOnlyItsOwnSandbox(t *testing.T) {
	t.Parallel()
	needRoot(t)
	n := newNode(t, Options{NoCgroups: true})
	other := shell("other", "echo private | tee file; sleep 600")
	other.Account = neighbour
	n.start(other)
	n.awaitOutput("other", "private")

	sandbox, err := n.Prepare("a", tenant)
	must(t, err)
	must(t, sandbox.WriteFile("bin/run", strings.NewReader("#!/bin/sh\nid -u; id -G; touch bin/new; echo $USER >/dev/stdout; sleep 600\n"), true))
	var early bytes.Buffer
	_, err = sandbox.Run(t.Context(), Command{Argv: sh("id -u >/dev/stdout; touch fetched"), Stdout: &early})
	must(t, err)
	wantEqual(t, early.String(), "61001\n")
	task := program("a", "bin/run")
	task.Account = tenant
	n.start(task)
	n.awaitOutput("a", "61001\n61002 61003\ntenant\n")
	wantEqual(t, n.exec("a", "id -u; ls fetched bin/new", 0), "61001\nbin/new\nfetched\n")
	for _, script := range []string{
		"cat ../../other/sandbox/file", "cat ../../other/stdout.0", "echo >../../other/stdout.pipe", "ls ../..",
		"cat " + n.dir.Record("a"), "ls " + n.dir.Keeper(), "touch ../new",
	} {
		if output := n.exec("a", "("+script+") || exit 42", 42); !strings.Contains(output, "Permission denied") {
			t.Errorf("%s: %s", script, output)
		}
	}
}

func TestAnAccountHasItsOwnTemporaryDirectoryAndSeesOnlyItsOwnProcesses(t *testing.T) {
	t.Parallel()
	needRoot(t)
	n := newCgroupNode(t, Options{})
	other := shell("other", "umask 0; echo theirs >/tmp/stint-shared; echo theirs >/var/tmp/stint-kept; echo written; "+untilGo)
	other.Account = neighbour
	pid := n.start(other).PID
	n.awaitOutput("other", "written")
	wantEqual(t, exists("/tmp/stint-shared") || exists("/var/tmp/stint-kept"), false)
	wantEqual(t, n.exec("other", "cat $TMPDIR/stint-shared /tmp/stint-kept", 0), "theirs\ntheirs\n")

	task := shell("a", fmt.Sprintf(`ls /tmp/stint-shared /var/tmp/stint-kept /proc/%d /proc/1; test -d /proc/$$ && head -c 1048576 /dev/urandom >/tmp/mine`, pid))
	task.Account = tenant
	wantEqual(t, n.output(task), "")
	if used, err := n.DiskUse("a"); err != nil || used < 1<<20 {
		t.Errorf("disk use is %d, %v", used, err)
	}
	// The thread that forked those has come back to the node's own mounts.
	mounts, err := os.Readlink("/proc/self/ns/mnt")
	must(t, err)
	wantEqual(t, n.output(shell("next", "readlink /proc/self/ns/mnt")), mounts+"\n")
}

func TestSharedMemoryIsATasksOrAGangsOwnAndGoesWithItsLastTask(t *testing.T) {
	t.Parallel()
	needRoot(t)
	n := newCgroupNode(t, Options{})
	of := func(key, id, script string) Launch {
		task := shell(id, script)
		task.Job, task.Account, task.Gang = key, tenant, key == "ml/dev/mpi"
		return task
	}
	n.start(of("ml/dev/mpi", "first", "touch /dev/shm/segment; echo made; "+untilGo))
	n.awaitOutput("first", "made")
	wantEqual(t, n.output(of("ml/dev/mpi", "second", "ls /dev/shm")), "segment\n")
	n.start(of("ml/dev/array", "stays", untilGo))
	wantEqual(t, n.output(of("ml/dev/array", "leaves", "ls /dev/shm; touch /dev/shm/left")), "")
	wantEqual(t, n.exec("stays", "ls /dev/shm", 0), "")
	n.release("first")
	n.exit("first")
	wantEqual(t, n.output(of("ml/dev/mpi", "again", "ls /dev/shm")), "")
}

func TestSecretFilesGoWithTheirTask(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	outside := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(outside, nil, 0o600))
	sandbox, err := n.Prepare("a", nil)
	must(t, err)
	must(t, sandbox.WriteSecrets(map[string][]byte{"tls/key": []byte("s3"), "swapped/key": []byte("moved")}))
	task := shell("a", "cat tls/key; touch tls/own; chmod 500 tls; mv swapped renamed; ln -s "+filepath.Dir(outside)+" swapped")
	task.Config.Secrets = []job.Secret{{Name: "key", Path: "tls/key"}}
	wantEqual(t, n.output(task), "s3")
	wantEqual(t, exists(filepath.Join(sandbox.Dir, "tls/key")), false)
	wantEqual(t, exists(filepath.Join(sandbox.Dir, "tls/own")) && exists(outside), true)
	moved, err := os.ReadFile(filepath.Join(sandbox.Dir, "renamed/key"))
	must(t, err)
	wantEqual(t, string(moved), "")
	must(t, os.Chmod(filepath.Join(sandbox.Dir, "tls"), private))
}

func TestClosedDirectoryAboveTheSandboxIsNamed(t *testing.T) {
	t.Parallel()
	needRoot(t)
	closed := searchableDir(t)
	must(t, os.Chmod(closed, private))
	n := newNode(t, Options{Dir: filepath.Join(closed, "run"), NoCgroups: true})
	task := program("a", "true")
	task.Account = tenant
	err := n.Start(t.Context(), task)
	wantError(t, err, "cannot reach the sandbox through "+closed+";")
	wantEqual(t, errors.Is(err, ErrNodeFault), true)
}

func TestLookupAccount(t *testing.T) {
	t.Parallel()
	for _, lookup := range []func(string) (*Account, error){LookupAccount, lookupByTools} {
		root, err := lookup("root")
		if err != nil || root.UID != 0 || !slices.Contains(root.Groups, 0) {
			t.Errorf("root is %+v, %v", root, err)
		}
		for _, name := range []string{"no-such-account", "0", "--help"} {
			_, err = lookup(name)
			wantError(t, err, "does not exist on this node")
		}
	}
}

func TestFilesNeverLeadOutOfTheSandbox(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	outside := t.TempDir()
	must(t, os.WriteFile(filepath.Join(outside, "key"), bytes.Repeat([]byte("k"), 1<<20), 0o600))
	plant := "ln -s " + outside + " dir; ln -s " + outside + "/key link; ln -s .. up; mkfifo fifo"

	sandbox, err := n.Prepare("a", nil)
	must(t, err)
	_, err = sandbox.Run(t.Context(), Command{Argv: sh(plant)})
	must(t, err)
	for _, path := range []string{"../new", outside + "/new", "dir/new", "link", "up/new"} {
		if sandbox.WriteFile(path, strings.NewReader("x"), false) == nil {
			t.Errorf("wrote %s", path)
		}
	}
	if used, err := n.DiskUse("a"); err != nil || used >= 1<<20 {
		t.Errorf("disk use is %d, %v", used, err)
	}
	must(t, n.Remove("a"))
	wantEqual(t, exists(filepath.Join(outside, "key")), true)
}

func TestDiskUseCountsEachFileOnce(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	n.output(shell("a", "mkdir -p a/b; head -c 1048576 /dev/urandom >a/b/file; ln a/b/file again"))
	if used, err := n.DiskUse("a"); err != nil || used < 1<<20 || used >= 2<<20 {
		t.Errorf("disk use is %d, %v", used, err)
	}
}

func TestDiskUseCountsADeletedFileWhileItIsOpen(t *testing.T) {
	t.Parallel()
	n := newCgroupNode(t, Options{})
	n.start(shell("a", "exec 3>file 4>&3; rm file; head -c 1048576 /dev/urandom >&3; echo written; "+untilGo))
	n.awaitOutput("a", "written\n")
	if used, err := n.DiskUse("a"); err != nil || used < 1<<20 || used >= 2<<20 {
		t.Errorf("disk use is %d, %v", used, err)
	}
	n.release("a")
	n.exit("a")
}

func TestRemainsStayUntilRemovedAndHoldNoEnvironment(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	task := shell("a", "echo kept; mkdir -p a/b; chmod 500 a")
	task.Env = []string{"TOKEN=hunter2"}
	n.output(task)
	wantError(t, n.Remove("a"), "yet to be acknowledged")
	n.Forget("a")
	n.restart()
	wantEqual(t, len(n.Tasks()), 0)
	wantEqual(t, n.log("a", Stdout), "kept\n")
	must(t, filepath.WalkDir(string(n.dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); bytes.Contains(content, []byte("hunter2")) {
				t.Errorf("%s holds the environment", path)
			}
		}
		return err
	}))
	if remains, err := n.Ended(); err != nil || len(remains) != 1 || remains[0].ID != "a" {
		t.Fatalf("remains are %v, %v", remains, err)
	}
	must(t, n.Remove("a"))
	wantEqual(t, errors.Is(n.Logs(t.Context(), "a", LogQuery{Stream: Stdout}, nil), fs.ErrNotExist), true)
}
