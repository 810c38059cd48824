//go:build linux

package runner

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// inEachWay runs a test with tasks that sh takes to their place, with those that
// bash does, and with those that the binary does, since a shell could drop one of their variables.
func inEachWay(t *testing.T, test func(t *testing.T, n *node, env []string)) {
	t.Parallel()
	binary, err := os.Executable()
	must(t, err)
	const greet = "BASH_FUNC_greet%%=() { echo hello; }"
	for name, env := range map[string][]string{"sh": nil, "bash": {greet, "BASH_FUNC_cd%%=() { exit 9; }"}, "binary": {greet, "a.b=1"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newNode(t, Options{NoCgroups: true, Binary: binary}), env)
		})
	}
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	wantEqual(t, string(text), want)
}

func TestTaskStartsInItsWorkdirAndWritesToItsFiles(t *testing.T) {
	inEachWay(t, func(t *testing.T, n *node, env []string) {
		dir := filepath.Join(t.TempDir(), `a "$b" {c}`)
		must(t, errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(filepath.Join(dir, "in"), []byte("input\n"), 0o644)))
		writeProgram(t, filepath.Join(dir, "script"), `cat; echo "$1" >&2; test "$PWD" = "$STINT_WORKDIR" && ! test -e /dev/fd/4`)
		run := func(id string, output job.Output) {
			task := program(id, "./script", id)
			task.Job, task.Instance, task.Env = "ml/dev/sweep", 7, env
			task.Config.Workdir, task.Config.Output, task.Config.Umask = job.LiteralPath(dir), output, "027"
			wantEqual(t, n.output(task)+n.log(id, Stderr), "")
		}
		both := job.Output{Stdin: "in", Stdout: "new/{name}-{instance:3}.log"}
		run("a", both)
		run("b", both)
		wantFile(t, filepath.Join(dir, "new/sweep-007.log"), "input\na\ninput\nb\n")
		run("c", job.Output{Stdin: "in", Stdout: both.Stdout, Stderr: job.LiteralPath(dir) + "/{task}.err", Truncate: true})
		wantFile(t, filepath.Join(dir, "new/sweep-007.log"), "input\n")
		wantFile(t, filepath.Join(dir, "c.err"), "c\n")
		info, err := os.Stat(filepath.Join(dir, "c.err"))
		must(t, err)
		wantEqual(t, info.Mode().Perm(), 0o640)

		task := program("e", "/bin/bash", "-c", "greet 2>/dev/null; true")
		task.Env, task.Config.Workdir = env, "/"
		wantEqual(t, n.output(task) == "hello\n", env != nil)

		task = program("d", "/bin/bash", "-c", "greet; echo logged >&2")
		task.Env, task.Config.Output = env, job.Output{Stdout: "out", Stderr: "/dev/stderr"}
		n.output(task)
		if wantEqual(t, strings.HasSuffix(n.log("d", Stderr), "logged\n"), true); env != nil {
			wantFile(t, filepath.Join(n.SandboxDir("d"), "out"), "hello\n")
		}
	})
}

func TestPathThatCannotBeUsedFailsTheStartAndIsNamed(t *testing.T) {
	inEachWay(t, func(t *testing.T, n *node, env []string) {
		for i, c := range []struct {
			program, workdir string
			output           job.Output
			want             string
		}{
			{"true", "/no/such/dir", job.Output{}, `workdir "/no/such/dir": no such file`},
			{"true", "/", job.Output{Stdout: "/dev/null/x"}, `output "/dev/null/x": not a directory`},
			{"true", "", job.Output{Stdin: "absent"}, `input "./absent": no such file`},
			{"no-such-program", "", job.Output{Stdout: "out"}, `command "no-such-program" not found`},
		} {
			task := program(fmt.Sprint("t", i), c.program)
			task.Env, task.Config.Workdir, task.Config.Output = env, c.workdir, c.output
			n.start(task)
			wantError(t, errors.New(n.wantExit(task.ID, job.ReasonStartFailed, -1).Message), c.want)
		}
		task := shell("own", "exit 126")
		task.Config.Workdir = "/"
		n.start(task)
		n.wantExit("own", job.ReasonExited, 126)
	})
}

func TestPathThatHangsHoldsUpOnlyItsTask(t *testing.T) {
	inEachWay(t, func(t *testing.T, n *node, env []string) {
		fifo := filepath.Join(t.TempDir(), "nobody-reads")
		must(t, syscall.Mkfifo(fifo, 0o600))
		task := program("hung", "true")
		task.Env, task.Config.Output = env, job.Output{Stdout: fifo}
		n.start(task)
		wantEqual(t, n.output(shell("other", "echo fine")), "fine\n")
		n.Stop("hung", time.Minute, job.ReasonKilled, "")
		n.wantExit("hung", job.ReasonKilled, 128+int(syscall.SIGTERM))
	})
}

func TestPathsAreOpenedWithTheAccountsRightsAlone(t *testing.T) {
	t.Parallel()
	needRoot(t)
	n, dir := newCgroupNode(t, Options{}), searchableDir(t)
	own, roots := filepath.Join(dir, "own"), filepath.Join(dir, "roots")
	must(t, errors.Join(os.Mkdir(own, 0o700), os.Chown(own, int(tenant.UID), int(tenant.GID)),
		os.WriteFile(roots, []byte("kept"), 0o600), os.Symlink(roots, filepath.Join(own, "link"))))
	start := func(id string, output job.Output) {
		task := program(id, "id", "-u")
		task.Account, task.Config.Workdir, task.Config.Output = tenant, own, output
		n.start(task)
	}
	start("a", job.Output{Stdout: "out"})
	n.wantExit("a", job.ReasonExited, 0)
	wantFile(t, filepath.Join(own, "out"), fmt.Sprintln(tenant.UID))
	for id, output := range map[string]job.Output{"b": {Stdout: "link", Truncate: true}, "c": {Stdin: "link"}} {
		start(id, output)
		wantError(t, errors.New(n.wantExit(id, job.ReasonStartFailed, -1).Message), "permission denied")
	}
	wantFile(t, roots, "kept")
}

// filling is a shell command that holds so many MiB for a moment, without a file.
func filling(mib int) string {
	return fmt.Sprintf("head -c %dM /dev/zero | tail -c %[1]dM | wc -c", mib)
}

func TestUseIsMeasuredWithoutTheFileCache(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		n.start(shell("a", "head -c 200M /dev/zero >file; ( (ulimit -t 1; while :; do :; done) & wait ); "+filling(64)+"; kill -SEGV $$"))
		n.start(shell("idle", "exit 139"))
		n.start(shell("deleting", "head -c 200M /dev/zero >file; rm file"))
		if peak := n.exit("deleting").PeakBytes; peak > 60<<20 {
			t.Errorf("a task that only wrote a file used %d MiB", peak>>20)
		}
		exit := n.wantExit("a", job.ReasonExited, 139)
		if exit.PeakBytes < 64<<20 || exit.PeakBytes > 150<<20 || exit.CPU < 900*time.Millisecond || exit.Signal != int(syscall.SIGSEGV) {
			t.Errorf("it used %d MiB and %s, and died of signal %d", exit.PeakBytes>>20, exit.CPU, exit.Signal)
		}
		if idle := n.exit("idle"); idle.PeakBytes == 0 || idle.PeakBytes > 60<<20 || idle.CPU > 200*time.Millisecond || idle.Signal != 0 {
			t.Errorf("the idle task has %+v", idle)
		}
	})
}

func TestUseIsKnownAfterAnOutOfMemoryKill(t *testing.T) {
	t.Parallel()
	n := newCgroupNode(t, Options{})
	task := shell("a", hog)
	task.Config.Resources = resource.Quantities{resource.Mem: 32 * resource.One}
	n.start(task)
	if exit := n.exit("a"); exit.Reason != job.ReasonOutOfMemory || exit.PeakBytes < 30<<20 || exit.PeakBytes > 33<<20 || exit.CPU == 0 {
		t.Errorf("it ended with %+v", exit)
	}
}

func TestArchiveNeverLeavesTheSandbox(t *testing.T) {
	t.Parallel()
	n, outside := newNode(t, Options{NoCgroups: true}), t.TempDir()
	must(t, os.WriteFile(filepath.Join(outside, "key"), []byte("secret"), 0o600))
	n.output(shell("a", "mkdir out; echo result >out/file; ln -s "+outside+" out/away; ln -s out/file near; ln -s .. up; mkfifo out/fifo"))
	n.Forget("a")
	list := func(path string) (string, error) {
		var data bytes.Buffer
		var entries []string
		err := n.Archive("a", path, &data)
		for archive := tar.NewReader(&data); ; {
			header, end := archive.Next()
			if end != nil {
				return strings.Join(entries, " "), err
			}
			content, _ := io.ReadAll(archive)
			entries = append(entries, header.Name+"="+header.Linkname+string(content))
		}
	}
	for path, want := range map[string]string{"out": ".= away=" + outside + " file=result\n", "near": ".=result\n"} {
		got, err := list(path)
		must(t, err)
		wantEqual(t, got, want)
	}
	for _, path := range []string{"out/away", "out/away/key", "up", "..", outside, "out/fifo", "absent"} {
		if got, err := list(path); err == nil || got != "" {
			t.Errorf("%s gave %q, %v", path, got, err)
		}
	}
	if os.Chown(filepath.Join(n.SandboxDir("a"), "out/file"), os.Getuid()+1, -1) == nil {
		_, err := list("near")
		wantError(t, err, "another account")
	}
	wantEqual(t, n.Archive("b", ".", io.Discard), ErrNoSandbox)
}
