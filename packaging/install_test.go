//go:build linux && packages

package main

import (
	"debug/buildinfo"
	"debug/elf"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/stint-scheduler/stint/internal/testing/e2e"
	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

var foreign = flag.Bool("foreign", false, "also build for the other platforms, which takes minutes")

const (
	module = "github.com/stint-scheduler/stint"
	tag    = "v1.2.3"
	native = "linux/" + runtime.GOARCH
	deb    = "stint_1.2.3_" + runtime.GOARCH + ".deb"
)

// run runs a command line that must succeed. Leading words with = are variables.
func run(t *testing.T, dir string, words ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "env", words...)
	cmd.Dir = dir
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(words, " "), err, printed)
	}
	return string(printed)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// needs skips a test whose tool is absent, or fails it if CI is set.
func needs(t *testing.T, program string) {
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

// publish commits the working tree to a new repository, and tags it.
func publish(t *testing.T) string {
	repository := filepath.Join(t.TempDir(), "stint.git")
	run(t, "", "git", "init", "--bare", repository)
	git := []string{"GIT_CONFIG_GLOBAL=/dev/null", "git", "--git-dir", repository, "--work-tree", ".", "-c", "user.name=Stint tests", "-c", "user.email=tests@stint.example"}
	for _, command := range []string{"add --all", "commit --message=Release", "tag " + tag} {
		run(t, sharedtest.ModuleRoot(t), slices.Concat(git, strings.Fields(command))...)
	}
	return repository
}

// buildRelease builds in a fresh clone, and returns the directory of the results.
func buildRelease(t *testing.T, repository string, targets ...string) string {
	clone := t.TempDir()
	run(t, clone, "git", "clone", repository, ".")
	dist := filepath.Join(clone, "dist")
	if err := (release{source: clone, out: dist}).build(targets); err != nil {
		t.Fatal(err)
	}
	return dist
}

func TestARelease(t *testing.T) {
	repository, targets := publish(t), []string{native}
	if *foreign {
		targets = allTargets
	}
	dist := buildRelease(t, repository, targets...)

	t.Run("has a small static binary for each platform", func(t *testing.T) {
		verified := run(t, dist, "sha256sum", "--check", "--strict", "SHA256SUMS")
		for _, target := range targets {
			system, architecture, _ := strings.Cut(target, "/")
			name := "stint-" + system + "-" + architecture
			wantText(t, verified, name+": OK")
			wantBinary(t, filepath.Join(dist, name), "GOOS="+system, "GOARCH="+architecture)
			if system == "linux" {
				wantStatic(t, filepath.Join(dist, name))
				wantText(t, verified, "stint_1.2.3_"+architecture+".deb: OK")
				wantText(t, run(t, dist, "dpkg-deb", "--field", "stint_1.2.3_"+architecture+".deb"), "Architecture: "+architecture)
			}
		}
		wantText(t, run(t, dist, "cat", noticesFile), "==== Go: LICENSE", "==== github.com/hashicorp/raft ", "Mozilla Public License")
	})

	t.Run("is the same when built elsewhere and later", func(t *testing.T) {
		t.Setenv("TZ", "Asia/Tokyo")
		t.Setenv("GOFLAGS", "-tags=other")
		defer syscall.Umask(syscall.Umask(0o077))
		run(t, "", "cmp", filepath.Join(dist, deb), filepath.Join(buildRelease(t, repository, native), deb))
	})

	t.Run("passes lintian", func(t *testing.T) {
		needs(t, "lintian")
		run(t, dist, "lintian", "--allow-root", "--fail-on", "error,warning", deb)
	})

	t.Run("installs from its package", func(t *testing.T) { installPackage(t, filepath.Join(dist, deb)) })

	t.Run("installs with go install", func(t *testing.T) {
		// Dependencies come from the module cache, as from a proxy, into a cache
		// of the test's own, so that the made-up version is kept nowhere.
		run(t, sharedtest.ModuleRoot(t), "go", "mod", "download")
		home, cache := t.TempDir(), strings.TrimSpace(run(t, "", "go", "env", "GOMODCACHE"))
		run(t, home, "GOBIN="+home, "GOMODCACHE="+filepath.Join(home, "modules"),
			"GOPROXY=file://"+filepath.Join(cache, "cache", "download"), "GOSUMDB=off", "GOPRIVATE="+module,
			"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
			// These let it reuse the release's compiled dependencies.
			"CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw",
			"go", "install", module+"/cmd/stint@"+tag)
		wantBinary(t, filepath.Join(home, "stint"))
		runQuickstart(t, filepath.Join(home, "stint"))
	})
}

// Checking types takes seconds where a build takes minutes, and finds what a platform lacks.
func TestTheProgramIsWellTypedOnEveryPlatform(t *testing.T) {
	for _, target := range allTargets {
		system, architecture, _ := strings.Cut(target, "/")
		loaded, err := packages.Load(&packages.Config{
			Mode: packages.LoadAllSyntax, Env: append(os.Environ(), "GOOS="+system, "GOARCH="+architecture, "CGO_ENABLED=0"),
		}, module+"/cmd/stint")
		if err != nil || len(loaded) != 1 || packages.PrintErrors(loaded) > 0 {
			t.Errorf("it would not build for %s (%v)", target, err)
		}
	}
}

func wantBinary(t *testing.T, path string, settings ...string) {
	t.Helper()
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, info.String(), append(settings, module+"\t"+tag+"\t")...)
	stat, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	if t.Logf("%s has %d bytes", filepath.Base(path), stat.Size()); stat.Size() >= 60e6 {
		t.Error("that is over 60 MB")
	}
}

func wantStatic(t *testing.T, path string) {
	t.Helper()
	binary, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Errorf("%s needs a dynamic loader", path)
	}
}

// installPackage has dpkg install, upgrade and purge it under an empty root.
func installPackage(t *testing.T, deb string) {
	needs(t, "systemd-sysusers")
	root := t.TempDir()
	run(t, root, "mkdir", "-p", "var/lib/dpkg", "var/lib/stint-server")
	dpkg := func(args ...string) string {
		return run(t, "", append([]string{"PATH=/usr/sbin:/sbin:" + os.Getenv("PATH"), "dpkg", "--root", root, "--log", "/dev/null",
			"--force-script-chrootless", "--force-not-root", "--path-include=*"}, args...)...)
	}
	dpkg("--install", deb)
	if changed := dpkg("--verify", "stint"); changed != "" {
		t.Error(changed)
	}
	wantText(t, run(t, root, "cat", "etc/passwd"), "stint:x:")
	wantText(t, run(t, root, "stat", "--format=%a", "etc/stint/agent.env", "etc/stint/server.env"), "600\n600")
	run(t, root, "test", "!", "-e", "etc/systemd") // no unit is enabled
	binary := filepath.Join(root, "usr/bin/stint")
	runQuickstart(t, binary)
	wantText(t, run(t, root, filepath.Join(root, "usr/lib/stint/slurm/scontrol"), "show", "hostnames", "n[1-2]"), "n1\nn2")
	run(t, root, "test", "!", "-e", "usr/bin/scontrol")

	t.Run("with man pages", func(t *testing.T) {
		needs(t, "man")
		wantText(t, run(t, root, "MANWIDTH=120", "man", "--manpath", filepath.Join(root, "usr/share/man"), "stint", "run"), "stint run [flags] -- ", "stint run -- sh -c 'echo hi; exit 3'", "--output format")
	})
	t.Run("with completion", func(t *testing.T) {
		const script = `. usr/share/bash-completion/completions/stint
			_init_completion() { words=(stint queue tr) cword=2 cur=tr prev=queue; }
			__start_stint 2>/dev/null; echo "${COMPREPLY[@]}"`
		wantText(t, run(t, root, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "bash", "-c", script), "tree")
	})
	t.Run("with sound units", func(t *testing.T) {
		needs(t, "systemd-analyze")
		run(t, root, "sh", "-c", "mkdir -p etc/systemd/system && cp /lib/systemd/system/*.target etc/systemd/system")
		printed := run(t, root, "systemd-analyze", "verify", "--man=no", "--root", root, "stint-server.service", "stint-agent.service")
		for line := range strings.Lines(printed) {
			// Before version 254, systemd ignores that setting.
			if !strings.Contains(line, "DelegateSubgroup") {
				t.Error(line)
			}
		}
	})

	run(t, root, "sh", "-c", "echo STINT_AGENT_FLAGS=--pool=big >>etc/stint/agent.env; touch var/lib/stint-server/state")
	dpkg("--install", deb)
	wantText(t, run(t, root, "cat", "etc/stint/agent.env"), "--pool=big")
	dpkg("--purge", "stint")
	run(t, root, "test", "-e", "var/lib/stint-server/state", "-a", "!", "-e", "usr", "-a", "!", "-e", "etc/stint")
}

// runQuickstart follows the README in an empty directory.
func runQuickstart(t *testing.T, binary string) {
	t.Chdir(t.TempDir())
	e2e.UseBinary(binary)
	wantText(t, run(t, "", binary, "version"), "stint "+tag+" ")
	run(t, "", binary, "init", "--examples")
	run(t, "", binary, "sim", "examples/sim/two-teams.yaml")

	dev := e2e.NewDev(t)
	dev.Start("examples/quickstart")
	response, err := http.Get(fmt.Sprint("http://127.0.0.1:", dev.AwaitTasks("shop/prod/frontend", "RUNNING", 2)[0].Ports["http"]))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	wantText(t, string(page), "The shop is open")
	dev.AwaitTasks("ml/dev/train", "RUNNING", 3)
	wantText(t, dev.Run("queue", "tree"), "web", "train")
	wantText(t, dev.Run("why", "ml/dev/train"), "role-limit")
	if result := dev.Try("run", "--", "sh", "-c", "echo hi; exit 3"); result.Code != 3 || result.Stdout != "hi\n" {
		t.Error(result)
	}
	dev.Stop(syscall.SIGTERM)
}
