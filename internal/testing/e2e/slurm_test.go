package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// slurmShell runs scripts that have Slurm's commands, and the functions of the prelude.
type slurmShell struct {
	*Dev
	t        *testing.T
	bin, dir string
	env      []string
}

func startSlurmShell(t *testing.T, flags ...string) *slurmShell {
	return newSlurmShell(t, StartDev(t, flags...))
}

func newSlurmShell(t *testing.T, dev *Dev) *slurmShell {
	s := &slurmShell{Dev: dev, t: t, bin: t.TempDir(), dir: t.TempDir()}
	s.Run("slurm", "install", s.bin)
	prelude, err := filepath.Abs("testdata/slurm/prelude.sh")
	if err != nil {
		t.Fatal(err)
	}
	s.env = []string{
		"PATH=" + s.bin + ":" + filepath.Dir(Binary()) + ":/usr/bin:/bin", "HOME=" + s.dir, "STINT_CONFIG=" + s.Config(), "BASH_ENV=" + prelude,
	}
	return s
}

func (s *slurmShell) try(script string) Result {
	s.t.Helper()
	cmd := Command(s.t)
	cmd.Path, cmd.Args, cmd.Dir, cmd.Env = "/bin/bash", []string{"bash", "-c", script}, s.dir, s.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return Wait(s.t, cmd)
}

// want compares what a script prints with lines that may be indented.
func (s *slurmShell) want(script, lines string) {
	s.t.Helper()
	var wanted strings.Builder
	for line := range strings.Lines(strings.TrimSpace(lines) + "\n") {
		wanted.WriteString(strings.TrimLeft(line, "\t"))
	}
	if result := s.try(script); result.Stdout != wanted.String() {
		s.t.Errorf("%s\n%s\nwant:\n%s", script, result, &wanted)
	}
}

// slurmCases returns the scripts whose output is the same on Debian's Slurm, which TestDebiansSlurm holds, by name.
func slurmCases(t *testing.T) map[string]struct{ script, output string } {
	cases := map[string]struct{ script, output string }{}
	paths, _ := filepath.Glob("testdata/slurm/same/*.sh")
	for _, path := range paths {
		script, err := os.ReadFile(path)
		output, outputErr := os.ReadFile(strings.TrimSuffix(path, ".sh") + ".out")
		if err != nil || outputErr != nil {
			t.Fatal(err, outputErr)
		}
		cases[strings.TrimSuffix(filepath.Base(path), ".sh")] = struct{ script, output string }{string(script), string(output)}
	}
	if len(cases) == 0 {
		t.Fatal("there are no scripts")
	}
	return cases
}

// everydayCase is the one that every run of the tests has time for.
const everydayCase = "script"

func TestSlurmScriptGivesWhatSlurmDoes(t *testing.T) {
	t.Parallel()
	wantWhatSlurmGives(t, func(name string) bool { return name == everydayCase })
}

func wantWhatSlurmGives(t *testing.T, chosen func(name string) bool) {
	s := startSlurmShell(t, "--agents", "2")
	// This uses up the ids that could be mistaken for other numbers.
	s.want(`scancel $(sbatch --parsable -H -a 1-5000 --wrap true); sinfo -h -o %D`, "2")
	for name, c := range slurmCases(t) {
		if !chosen(name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			s.t, s.dir = t, t.TempDir()
			if result := s.try(c.script); result.Stdout != c.output {
				t.Errorf("%s\n%s", firstDifference(result.Stdout, c.output), result)
			}
		})
	}
}

func firstDifference(got, want string) string {
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			return fmt.Sprintf("line %d is %q, not %q", i+1, gotLines[i], wantLines[i])
		}
	}
	return fmt.Sprintf("there are %d lines, not %d", len(gotLines), len(wantLines))
}

func TestSlurmUsersAccountsAndPrivacy(t *testing.T) {
	t.Parallel()
	s := startSlurmShell(t)
	s.Run("apply", s.File(`
{kind: queues, queues: [{name: default, submit: "*"}, {name: short, submit: "*", maxTimeLimit: 10m}]}
---
{kind: role, role: vision, members: [ann]}
---
{kind: role, role: speech, members: [bob]}
---
{kind: service, job: vision/prod/web, command: sleep 1000}`))
	for _, user := range []string{"ann", "bob"} {
		s.Run("token", "create", user, "--save", filepath.Join(s.dir, user))
	}
	s.want(`export STINT_CONFIG=$PWD/ann
		id=$(PASSWORD=hunter2 sbatch --parsable -H -J $'a\e[2Jb' --comment=private -p short --wrap true)
		squeue -h -o '%u %g %a %P %j %l %k'; sacctmgr -nP -s list user ann format=account
		sbatch -A nobodys --wrap true 2>/dev/null || echo "no such account"
		sbatch -p short -t 11 --wrap true 2>/dev/null || echo "too long"
		export STINT_CONFIG=$PWD/bob
		squeue -h -o '%u %j %k %Z'; sacct -nX; scancel -n $'a\e[2Jb'; scancel -u '' 2>/dev/null || echo "no filter"
		scancel $id 2>/dev/null || echo "not his"
		{ scontrol show job $id; scontrol write batch_script $id -; stint job export vision/slurm/$id; } 2>&1 | grep -c 'hunter2\|private'
		STINT_CONFIG=$PWD/ann scancel -u ann; recorded $id; sacct -nXP -j $id -o State`, `
		ann vision short short a?[2Jb 10:00 private
		default
		short
		no such account
		too long
		ann a?[2Jb (null) (null)
		no filter
		not his
		0
		CANCELLED`)
	s.AwaitTasks("vision/prod/web", "RUNNING", 1)
}

func TestSlurmInstallSparesSlurm(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "sinfo"), nil, 0o755); err != nil {
		t.Fatal(err)
	}
	result := Wait(t, Command(t, "slurm", "install", dir))
	if entries, _ := os.ReadDir(dir); result.Code != 1 || len(entries) != 1 {
		t.Errorf("%s\nleft %v", result, entries)
	}
}
