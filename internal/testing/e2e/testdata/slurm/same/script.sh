# Directives, the variables and flags that override them, arguments, and the submitter's directory and environment.
cat >job.sh <<'END'
#!/bin/bash
# A comment does not end the directives.

#SBATCH --job-name="two words"   # nor is this part of one
#SBATCH -t 1-2 --mem 100M
#SBATCH --cpus-per-t=2 -e err-%x.txt
#SBATCH --comment=script
##SBATCH --mem=1T
set -u
#SBATCH --job-name=late
echo "arguments: $# $1|$2"
echo "$PWD $GREETING $(greet) $(umask) $ENVIRONMENT"
for name in JOB_NAME SUBMIT_DIR JOB_NUM_NODES NNODES CPUS_PER_TASK CPUS_ON_NODE JOB_CPUS_PER_NODE TASKS_PER_NODE MEM_PER_NODE \
	NTASKS PROCID LOCALID NODEID RESTART_COUNT ARRAY_TASK_ID STEP_ID CLUSTER_NAME JOB_QOS; do
	echo "$name=$(printenv "SLURM_$name")"
done
[ "$SLURM_JOB_ID $SLURM_JOB_NODELIST" = "$SLURM_JOBID $SLURM_NODELIST" ] && [ "$SLURMD_NODENAME" = "$SLURM_NODELIST" ] && echo aliases agree
echo complaint >&2
exit 3
END
greet() { echo "from a function"; }
export -f greet
umask 027
GREETING=hello SBATCH_MEM_PER_NODE=200 SBATCH_TIMELIMIT=5 sbatch -Wt 1:30 job.sh -x "a b" >said
echo "sbatch exits with $?"
id=$(cut -d' ' -f4 said)
{
	cat said "slurm-$id.out" "err-two words.txt"
	stat -c %a "slurm-$id.out"
	recorded "$id"
	sacct -j "$id" -P -o JobID,JobIDRaw,JobName,State,ExitCode,Timelimit,ReqMem,AllocCPUS,NNodes
	sacct -j "$id" -Xp -o jobname%5,state --delimiter=,
	sacct -j "$id" -o jobname,state%-12,exitcode,ncpus%3
	squeue -j "$id" -t all -o '%j|%.8T|%3t|%l|%C|%m|%k|%Z|%r'
	scontrol show job "$id" | tr ' ' '\n' | grep -E '^(JobState|Reason|ExitCode|TimeLimit|NumCPUs|CPUs/Task|MinMemoryNode|WorkDir|StdOut|StdIn|Requeue|BatchFlag)='
} | hide "$id"

mkdir elsewhere
echo input >elsewhere/in
echo old >elsewhere/appended
echo old >elsewhere/emptied
printf '#!/bin/sh\necho "${KEPT-} ${LOST-} ${SET-}"; /bin/cat\n' >from-stdin
KEPT=1 LOST=2 sbatch -WQ -D elsewhere -i in -o appended --open-mode=append --export=KEPT,SET=3 <from-stdin >/dev/null &
sbatch -W --chdir elsewhere -o emptied --wrap 'echo "$SLURM_JOB_NAME $PWD $SLURM_SUBMIT_DIR"' >/dev/null
wait
cat elsewhere/appended elsewhere/emptied | hide none

for bad in "--no-such-flag" "-t soon" "--mem=lots" "-p nowhere" "--mem=1T" "--gres=gpu:1" "-C nothing" "-w nowhere" "-a 5-1" "-d whenever:1" "-N 0x"; do
	sbatch $bad --wrap true 2>/dev/null || echo "refused: $bad"
done
echo true | sbatch 2>/dev/null || echo "refused: no first line"
