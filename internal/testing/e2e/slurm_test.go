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

func TestSlurmScriptsGiveWhatSlurmDoes(t *testing.T) {
	t.Parallel()
	s := startSlurmShell(t, "--agents", "2")
	// This uses up the ids that could be mistaken for other numbers.
	s.want(`scancel $(sbatch --parsable -H -a 1-5000 --wrap true); sinfo -h -o %D`, "2")
	for name, c := range slurmCases(t) {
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

func TestSlurmJobsSteerThemselves(t *testing.T) {
	t.Parallel()
	s := startSlurmShell(t)
	// The job has neither the submitter's PATH nor their token.
	s.want(`cat >job.sh <<'END'
#!/bin/bash
echo "run ${SLURM_RESTART_COUNT:-0} of $SLURM_ARRAY_TASK_ID" >>runs
if [ "$SLURM_ARRAY_TASK_ID ${SLURM_RESTART_COUNT:-0}" = "2 0" ]; then scontrol requeue "$SLURM_JOB_ID"; sleep 100; fi
[ "$SLURM_ARRAY_TASK_ID" = 1 ] || sbatch -W -o nested --wrap 'echo "nested ${SLURM_ARRAY_TASK_ID-in no array} $(squeue -h --me -j $SLURM_JOB_ID -o %j)"'
END
		sbatch -W --export=NONE -a 1-2 job.sh >/dev/null; echo $?; sort runs; cat nested`, `
		0
		run 0 of 1
		run 0 of 2
		run 1 of 2
		nested in no array wrap`)
	s.want(`id=$(sbatch --parsable -t 0:01 --wrap 'sleep 100'); recorded $id; sacct -nP -j $id -o State,ExitCode
		sacct -nP -j $id.batch -o MaxRSS | grep -cE '^[1-9][0-9]*K$'
		id=$(sbatch --parsable --no-requeue -H --wrap true); scontrol requeue $id 2>/dev/null || echo refused; scancel $id`, `
		TIMEOUT|0:0
		CANCELLED|0:15
		1
		refused`)
	s.want(`echo PATH=/usr/bin:/bin >.bash_profile; printf '%s\n' '#!/bin/bash -l' '#SBATCH -o login' 'echo $LINENO; srun echo found' | sbatch -WQ; tail -n 2 login`, `
		3
		found`)
	s.want(`printf '%s\n' 'echo noise' 'module() { echo "module $*"; }' 'export -f module' 'export SITE=login BOTH=login' >.bash_profile
		for flags in --export=NONE '--export=ALL,BOTH=given --get-user-env' --export=NIL ''; do
			printf '%s\n' '#!/bin/bash' 'echo "$(module load 2>/dev/null)/$SITE/$BOTH"' | SHELL=/bin/bash sbatch -WQ -o env $flags; cat env
		done`, `
		module load/login/login
		module load/login/given
		//
		//`)
	s.want(`sacct -j 1.0 2>/dev/null || echo "no such record"; sbatch --gres=tmp:10G --wrap true 2>&1 | grep -o 'only GPUs have types'`, `
		no such record
		only GPUs have types`)
	s.want(`printf '#!/bin/sh\n# caf\xe9\necho ran\n' >latin.sh; sbatch -W --hint=nomultithread -A lab -o '{x}' latin.sh 2>notices | cut -d' ' -f1-3
		cat '{x}'; cut -d' ' -f1-2 notices; sbatch --container=x latin.sh 2>&1 | cut -d' ' -f1-3`, `
		Submitted batch job
		ran
		sbatch: --hint
		sbatch: --account=lab
		sbatch: error: --container`)
}

// The script dies of the first signal, and the ranks take their time.
func TestSlurmStepsAreHeardToTheirEnd(t *testing.T) {
	t.Parallel()
	s := startSlurmShell(t, "--agents", "2")
	s.want(`echo 'trap "trap \"\" TERM; sleep 0.5; echo saved; exit" TERM; touch up-$SLURM_PROCID; sleep 100 & wait' >rank.sh
		id=$(sbatch --parsable -N2 -o out --wrap 'srun sh rank.sh; echo never'); eventually test -e up-0 -a -e up-1
		scancel $id; recorded $id; grep -v ^srun: out; sacct -nXP -j $id -o State`, `
		saved
		saved
		CANCELLED`)
}

func TestSlurmStepsShareTheirJobsGPUs(t *testing.T) {
	t.Parallel()
	s := startSlurmShell(t, "--resources", "cpus:4;mem:4GiB;gpus:4", "--attribute", "model=NVIDIA A100-SXM4-40GB")
	s.want(`sbatch -W -n2 --gpus-per-task=a100:2 -o out --wrap 'echo $SLURM_GPUS_ON_NODE; srun -l printenv CUDA_VISIBLE_DEVICES | sort
			srun -n1 printenv SLURM_GPUS_ON_NODE
			for i in 1 2 3; do srun -n1 sh -c "mkdir \$CUDA_VISIBLE_DEVICES && sleep 0.1 && rmdir \$CUDA_VISIBLE_DEVICES && echo alone" & done; wait' >/dev/null
		cat out; sbatch --gres=gpu:a10:1 --wrap true 2>/dev/null || echo refused`, `
		4
		0: 0,1
		1: 2,3
		2
		alone
		alone
		alone
		refused`)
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

func TestSlurmJobsHaveOnlyTheirAccountsRights(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it takes root to run tasks as another account")
	}
	t.Parallel()
	s := newSlurmShell(t, NewDev(t))
	server := s.StartMachine("server", "--data-dir", s.Dir, "--listen", "127.0.0.1:0")
	t.Cleanup(s.KillProcesses)
	s.StartMachine("agent", "--data-dir", filepath.Join(s.Dir, "n"), "--isolation", "none", "--node-address", "127.0.0.1", "--join", server.Address, "--token", server.AgentToken)
	s.Run("apply", s.File("{kind: role, role: lab, account: nobody}"))
	for _, dir := range []string{filepath.Dir(Binary()), filepath.Dir(s.dir), filepath.Dir(s.Dir), s.Dir} {
		if err := os.Chmod(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	s.want(`export STINT_ROLE=lab; chmod 777 .; echo kept >roots; chmod 600 roots
		sbatch -W -o out --wrap 'srun id -un' >/dev/null; cat out; stat -c %U out
		for flag in -o -e -i; do sbatch -W $flag roots --wrap cat >/dev/null || echo refused; done
		cat roots slurm-*`, `
		nobody
		nobody
		refused
		refused
		refused
		kept`)
}

// Tools take a job that they are not told of for one that has succeeded, or has gone.
func TestSlurmCommandsLoseNoJob(t *testing.T) {
	t.Parallel()
	s := startSlurmShell(t, "--history-jobs", "1")
	s.want(`sbatch -W -a 1-2 --wrap 'exit $((SLURM_ARRAY_TASK_ID - 1))' >/dev/null; for i in 1 2; do sbatch -W --wrap true; done
		dropped() { ! stint job status $(id -un)/slurm/1 &>/dev/null; }; eventually dropped
		sacct -nXP -j 1,1_2,2,3 -o JobID,State,ExitCode; squeue -h -t all -j 1 -o %t
		id=$(sbatch --parsable -d afterok:1 --wrap true 2>/dev/null) && recorded $id; ls slurm-*`, `
		Submitted batch job 3
		Submitted batch job 4
		1|FAILED|1:0
		1_2|FAILED|1:0
		2|FAILED|1:0
		3|COMPLETED|0:0
		F
		slurm-1_1.out
		slurm-1_2.out
		slurm-3.out
		slurm-4.out`)
	// Enough for a job's instances to go on in the next message.
	s.want(`seq 4100 | sed 's#.*#{"kind": "batch", "job": "a/b/n&", "hold": true, "command": "true"}#' | stint apply - &>/dev/null
		squeue -h -o '%j %t' | sort -u | grep -c PD`, "4100")
	s.Stop(syscall.SIGTERM)
	s.want(`squeue -h -j 4 2>&1 | cut -d'(' -f1-1 | xargs; sacct -j 4 2>/dev/null || echo failed`, `
		slurm_load_jobs error: Unable to contact slurm controller
		failed`)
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
