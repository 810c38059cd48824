//go:build outside

package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// These start the binary hundreds of times, which is too slow for every run of the tests.

func TestSlurmOtherScriptsGiveWhatSlurmDoes(t *testing.T) {
	t.Parallel()
	wantWhatSlurmGives(t, func(name string) bool { return name != everydayCase })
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
		for id in 1,3 1_2 2 1_3; do sacct -nXP -j $id -o JobID,JobIDRaw,State,ExitCode; done; squeue -h -t all -j 1 -o %t
		id=$(sbatch --parsable -d afterok:1 --wrap true 2>/dev/null) && recorded $id; ls slurm-*`, `
		Submitted batch job 3
		Submitted batch job 4
		1_1|2|COMPLETED|0:0
		1_2|1|FAILED|Unknown
		3|3|COMPLETED|0:0
		1_2|1|FAILED|Unknown
		1_1|2|COMPLETED|0:0
		CD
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

func TestSlurmRanksLoseNoLineOfAFileThatTheyShare(t *testing.T) {
	t.Parallel()
	s := startSlurmShell(t, "--agents", "2")
	s.want(`for file in node-agent-1 node-agent-2 errors; do echo old >$file; done
		sbatch -WQ -N2 -O -n48 --wrap 'srun -o node-%N echo line; srun -l -o rank-%t -e errors sh -c "echo out; echo err >&2"
			srun -n1 -o both-%t sh -c "echo out; echo err >&2"'
		cat node-* | uniq -c | xargs; cut -d: -f2 errors | uniq -c | xargs; sort -u errors | wc -l; cat rank-* | uniq -c | xargs; xargs <both-0`, `
		48 line
		48 err
		48
		48 out
		out err`)
}

func TestSlurmJobThatRunsAgainHasItsOutputOnce(t *testing.T) {
	t.Parallel()
	s := startSlurmShell(t, "--agents", "2")
	s.want(`printf '%s\n' '#!/bin/sh' 'echo "run ${SLURM_RESTART_COUNT:-0}"' '[ "$SLURM_RESTART_COUNT" ] || exec sleep 100' >job.sh
		submit() { sbatch --parsable -o "$@" job.sh; eventually test -s $1; }
		scontrol update nodename=agent-2 state=drain
		ids=$(submit fresh),$(submit kept --open-mode=append),$(submit once --no-requeue)
		scontrol update nodename=agent-1 state=down; eventually queued $ids "PD PD"
		sacct -nXP -j $ids -o State | xargs; xargs <fresh
		scontrol update nodename=agent-2 state=resume; recorded $ids 3
		sacct -nXP -j $ids -o State | xargs; for file in fresh kept once; do xargs <$file; done`, `
		PENDING PENDING NODE_FAIL
		run 0
		COMPLETED COMPLETED NODE_FAIL
		run 1
		run 0 run 1
		run 0`)
}

func TestSlurmCommandsReachOnlyWhatTheyName(t *testing.T) {
	t.Parallel()
	s := startSlurmShell(t)
	s.want(`for name in a b 'a b' N/A; do id=$(sbatch --parsable -H -J "$name" -D /RUN/A1 --wrap true); done
		scontrol show job $id | grep -o 'JobName=.*\|WorkDir=.*\|StartTime=[^ ]*'
		scancel -n 'a b'; scancel --me "$unset" 2>/dev/null || echo refused; squeue -h -o %j | xargs; scancel --me`, `
		JobName=N/A
		StartTime=Unknown
		WorkDir=/RUN/A1
		refused
		a b N/A`)
	// The last member's id is the array's own.
	s.want(`requeued() { [ "$(squeue -h -j ${id}_2 -O RestartCnt:1,StateCompact:2)" = 1PD ]; }
		id=$(sbatch --parsable -a 1-2 --wrap 'case $SLURM_ARRAY_TASK_ID${SLURM_RESTART_COUNT} in 11) exit;; 1) touch up;;
			2) until [ -e up ]; do sleep 0.1; done; scontrol requeuehold $SLURM_JOB_ID;; esac; sleep 100')
		eventually requeued; scontrol requeue ${id}_1; eventually ended ${id}_1; sacct -nXP -j $id -o State | xargs`, "COMPLETED PENDING")
}

func TestSlurmStepsDropNoFlag(t *testing.T) {
	t.Parallel()
	s := startSlurmShell(t, "--resources", "cpus:4;mem:4GiB")
	s.want(`sbatch -WQ -n4 --mem=900 -o out --wrap '
			srun -n1 --mem=600 sh -c "touch up; until [ -e done ]; do sleep 0.1; done" & until [ -e up ]; do sleep 0.1; done
			srun -n1 --mem=300 echo fits; srun -n2 --mem-per-cpu=200 --immediate true; srun -n1 --mem=0 -C fast true
			touch done; srun -n1 --mem=900 echo waited; srun -m plane=2 true'
		grep -o 'fits\|nodes are busy\|constraint is ignored\|waited\|plane=2 is not supported' out`, `
		fits
		nodes are busy
		constraint is ignored
		waited
		plane=2 is not supported`)
}

// These are the flags and queries of tools that are too large to install.
func TestSlurmAnswersNextflowAndBatchspawner(t *testing.T) {
	t.Parallel()
	s := startSlurmShell(t)
	s.want(`printf '%s\n' '#!/bin/bash' '#SBATCH -J nf-align_(1)' "#SBATCH -o $PWD/.command.log" '#SBATCH --no-requeue' '#SBATCH --signal B:USR2@30' \
			'#SBATCH -c 1' '#SBATCH -t 01:00:00' '#SBATCH --mem 100M' 'exit 3' >.command.run
		id=$(sbatch .command.run | cut -d' ' -f4); recorded $id; squeue --noheader -o '%i %t' -t all -p default -u $(id -un) | hide $id`, "ID F")
	s.want(`id=$(printf '%s\n' '#!/bin/bash' '#SBATCH --export=PATH,TOKEN' '#SBATCH --get-user-env=L' 'echo $TOKEN$OTHER >seen; exec sleep 100' |
			TOKEN=kept OTHER=dropped sbatch --parsable)
		eventually test -s seen; cat seen; squeue -h -j $id -o '%T %B'; scancel $id; recorded $id; squeue -h -j $id -o '%T %B'`, `
		kept
		RUNNING local`)
}
