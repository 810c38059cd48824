# A job on two nodes: its script runs once, and srun spreads steps over its tasks.
cat >job.sh <<'END'
#!/bin/bash
#SBATCH -N 2 --ntasks-per-node=2 -o out
echo "once: $SLURM_NTASKS $SLURM_NPROCS $SLURM_JOB_NUM_NODES $SLURM_TASKS_PER_NODE $SLURM_JOB_CPUS_PER_NODE $SLURM_NTASKS_PER_NODE"
scontrol show hostnames | sort | xargs
[ "$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -1)" = "$SLURMD_NODENAME" ] && echo "the script is on the first node"
export LATE=set
unset EARLY
srun -l sh -c 'echo $SLURM_PROCID $SLURM_LOCALID $SLURM_NODEID $SLURM_GTIDS $SLURM_STEP_ID $SLURM_STEP_NUM_TASKS $SLURM_STEP_TASKS_PER_NODE $LATE ${EARLY-unset}' | sort
srun -n 2 printenv SLURMD_NODENAME | sort | xargs
srun -N1 -n1 -w agent-2 sh -c 'echo $SLURMD_NODENAME $SLURM_STEP_NODELIST $SLURM_NTASKS $SLURM_NNODES $SLURM_JOB_NUM_NODES $SLURM_STEP_ID'
srun -m cyclic -l printenv SLURM_NODEID | sort | xargs
echo shared | srun -n 2 cat
mkdir sub && (cd sub && srun -N1 -n1 pwd)
srun -o 'rank-%s-%2t-%n' printenv SLURM_PROCID
srun -n 2 -l -o both-ranks echo hello
srun -n 3 sh -c 'exit $SLURM_PROCID' 2>/dev/null
echo "the highest code is $?"
srun -n 2 -K sh -c '[ $SLURM_PROCID = 0 ] && exec sleep 100; exit 1' 2>/dev/null || echo "one failure ends all"
srun -n 5 true 2>/dev/null || echo "five tasks do not fit"
srun -N 3 true 2>/dev/null || echo "nor do three nodes"
printf '0 echo first %%t\n1-3 echo other %%t %%o\n' >programs
srun --multi-prog programs | sort
for i in 1 2 3 4; do
	srun -N1 -n1 --exact sh -c 'touch "up-$0"; until [ "$(ls up-* | wc -l)" = 4 ]; do sleep 0.1; done; echo $SLURMD_NODENAME' $i &
done | sort | xargs
END
EARLY=set sbatch -W job.sh >said
id=$(cut -d' ' -f4 said)
{
	cat out
	grep . rank-*
	sort both-ranks
	recorded "$id"
	sacct -nXP -j "$id" -o State,NNodes,AllocCPUS
} | hide none

sbatch -W -n 8 -o out --wrap 'echo "eight tasks take $SLURM_JOB_NUM_NODES nodes: $SLURM_TASKS_PER_NODE"' >/dev/null && cat out
sbatch -W --exclusive -o out --wrap 'echo "a whole node has $SLURM_CPUS_ON_NODE cpus"' >/dev/null && cat out
sbatch -W -x agent-1 -o out --wrap 'echo "$SLURM_JOB_NODELIST"' >/dev/null && cat out
